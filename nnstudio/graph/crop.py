"""Split a graph into the host's pre part, the accelerator's core and the host's post part."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from nnstudio.errors import InputError, suggest
from nnstudio.graph.ir import Graph, Node
from nnstudio.graph.operators import macs_of
from nnstudio.units import format_names

_RUNTIME_DOMAINS = ("ai.onnx.ml", "ai.onnx.preview", "com.microsoft")


@dataclass(frozen=True, eq=False)
class Part:
    nodes: tuple[Node, ...]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Partition:
    graph: Graph
    pre: Part
    core: Part
    post: Part
    starts: tuple[str, ...]  # the crop points, as tensors
    ends: tuple[str, ...]
    missing_starts: tuple[str, ...]  # tensors that cross the cut without being crop points
    missing_ends: tuple[str, ...]

    @property
    def parts(self) -> dict[str, Part]:
        return {"pre": self.pre, "core": self.core, "post": self.post}

    @cached_property
    def host_ids(self) -> frozenset[str]:
        return frozenset(node.id for node in (*self.pre.nodes, *self.post.nodes))

    @cached_property
    def host_macs(self) -> int | None:
        counts = [macs_of(self.graph, node) for node in (*self.pre.nodes, *self.post.nodes)]
        return None if None in counts else sum(count or 0 for count in counts)

    @cached_property
    def custom_in_post(self) -> tuple[Node, ...]:
        """Operators that only the user's own code can run."""
        nodes = self.post.nodes
        return tuple(each for each in nodes if not (each.is_standard or each.proto.domain.startswith(_RUNTIME_DOMAINS)))

    def bytes_of(self, names: Iterable[str]) -> int | None:
        tensors = [self.graph.tensors[name] for name in names]
        return sum(each.size_bytes for each in tensors) if all(each.is_static for each in tensors) else None

    def require_complete(self) -> None:
        sides = (("--inputs", self.starts, self.missing_starts), ("--outputs", self.ends, self.missing_ends))
        for flag, given, missing in sides:
            if missing:
                raise InputError(
                    f"The cut is incomplete: it misses {format_names(missing, 20)}, which also cross it. "
                    f"Add them: {flag} {','.join((*given, *missing))}"
                )


def partition(graph: Graph, inputs: Sequence[str] = (), outputs: Sequence[str] = ()) -> Partition:
    """Crop points are tensor names, or node names that stand for the node's inputs or outputs."""
    starts, ends = _resolve(graph, inputs, at_start=True), _resolve(graph, outputs, at_start=False)
    live = graph.upstream(graph.outputs)
    pre_ids = graph.upstream(starts)
    if early := [name for name in ends if name in graph.inputs or graph.producer[name].id in pre_ids]:
        raise InputError(f"The end point '{early[0]}' is not after the start of the cut. Remove one of them.")
    cut_models = {graph.producer[name].model for name in ends}
    whole = [name for name in graph.outputs if name in graph.producer and graph.producer[name].model not in cut_models]
    core_ids = graph.upstream([*ends, *whole]) - pre_ids
    post_ids = live - core_ids - pre_ids
    wanted = {name for each in core_ids | post_ids for name in graph.by_id[each].reads} | set(graph.outputs)
    pre = _part(graph, pre_ids, wanted, starts)
    wanted = {name for each in post_ids for name in graph.by_id[each].reads} | {*graph.outputs, *ends}
    core = _part(graph, core_ids, wanted, (*ends, *graph.outputs))
    post = _part(graph, post_ids, set(graph.outputs), graph.outputs)
    from_pre = {*pre.inputs, *pre.outputs}
    missing_starts = tuple(name for name in core.inputs if name in from_pre and name not in starts)
    missing_ends = tuple(name for name in core.outputs if name not in ends and name not in whole)
    return Partition(graph, pre, core, post, starts, ends, missing_starts, missing_ends)


def _part(graph: Graph, ids: set[str], wanted: set[str], order: Sequence[str]) -> Part:
    nodes = tuple(node for node in graph.nodes if node.id in ids)
    produced = dict.fromkeys(name for node in nodes for name in node.outputs)
    read = dict.fromkeys(name for node in nodes for name in graph.activations(node) if name not in produced)
    inputs = tuple(dict.fromkeys([*(name for name in graph.inputs if name in read), *read]))
    outputs = tuple(name for name in dict.fromkeys([*order, *produced]) if name in produced and name in wanted)
    return Part(nodes, inputs, outputs)


def _resolve(graph: Graph, names: Sequence[str], at_start: bool) -> tuple[str, ...]:
    tensors: list[str] = []
    for name in names:
        if name in graph.producer or name in graph.inputs:
            tensors.append(name)
        elif node := graph.by_id.get(name):
            tensors += graph.activations(node) if at_start else node.outputs
        elif name in graph.constants:
            raise InputError(f"'{name}' is a constant, so no cut can pass through it. Name a tensor between nodes.")
        else:
            known = [*graph.inputs, *graph.producer, *graph.by_id]
            raise InputError(f"{graph.name} has no tensor or node '{name}' to crop at. {suggest(name, known)}")
    return tuple(dict.fromkeys(tensors))
