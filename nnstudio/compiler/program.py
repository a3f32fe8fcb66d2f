"""The compiler's results: a Plan before mapping, and a Program after it."""

from collections.abc import Mapping as MappingOf
from dataclasses import dataclass
from functools import cached_property

from nnstudio.graph.crop import Partition
from nnstudio.graph.ir import Graph
from nnstudio.graph.layer import Layer
from nnstudio.targets.base import AnyTarget
from nnstudio.targets.rules import HOST, Verdict
from nnstudio.targets.workload import Mapping, Workload

_LARGE_HOST_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class Plan:
    """Which layers there are and where each runs. It exists even when the model does not fit."""

    target: AnyTarget
    partition: Partition
    pre: tuple[Layer, ...]
    core: tuple[Layer, ...]
    post: tuple[Layer, ...]
    verdicts: MappingOf[str, Verdict]  # of the core's layers

    @property
    def graph(self) -> Graph:
        return self.partition.graph

    @cached_property
    def layers(self) -> tuple[Layer, ...]:
        return (*self.pre, *self.core, *self.post)

    @cached_property
    def layer_of(self) -> dict[str, Layer]:
        """By the id of any of its nodes."""
        return {node.id: layer for layer in self.layers for node in layer.nodes}

    @cached_property
    def refused(self) -> tuple[Layer, ...]:
        return tuple(layer for layer in self.core if self.verdicts[layer.name].device is None)

    @cached_property
    def host_share(self) -> float:
        """Of the MACs that can be counted."""
        on_host = sum(layer.macs or 0 for layer in (*self.pre, *self.post))
        return on_host / (on_host + sum(layer.macs or 0 for layer in self.core) or 1)

    @property
    def leaves_much_on_host(self) -> bool:
        return self.host_share >= _LARGE_HOST_SHARE

    def device(self, layer: Layer) -> str:
        return self.verdicts[layer.name].device or "refused" if layer.name in self.verdicts else HOST


@dataclass(frozen=True, eq=False)
class Program:
    plan: Plan
    workload: Workload
    mappings: tuple[Mapping, ...]  # the few best, the one in use first
    mappings_tried: int  # 0 when it was replayed from a file

    @property
    def target(self) -> AnyTarget:
        return self.plan.target

    @property
    def graph(self) -> Graph:
        return self.plan.graph
