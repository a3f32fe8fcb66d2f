"""Save a mapping, and replay it on a model that still matches."""

import json
from pathlib import Path
from typing import Annotated

from pydantic import Field

from nnstudio.compiler.program import Program
from nnstudio.errors import InputError
from nnstudio.files import write_atomically
from nnstudio.graph.layer import Layer
from nnstudio.targets.base import AnyTarget
from nnstudio.targets.workload import Mapping, Piece, Workload
from nnstudio.units import format_shape
from nnstudio.validation import Frozen, read_versioned, validated

FORMAT_VERSION = 1
_Index = Annotated[int, Field(ge=0, le=10_000)]
_Amount = Annotated[int, Field(ge=0, lt=2**48)]


class SavedLayer(Frozen):
    signature: str
    pieces: tuple[tuple[_Index, _Index, _Amount, _Amount], ...]  # group, cluster, compute, memory


class SavedMapping(Frozen):
    family: str
    chips: int = Field(ge=1)
    layers: dict[str, SavedLayer]

    def matched(self, workload: Workload, target: AnyTarget, file_name: str) -> Mapping:
        mapping = Mapping(
            {name: tuple(Piece(*each) for each in saved.pieces) for name, saved in self.layers.items() if saved.pieces}
        )
        if (
            fault := self._mismatch(workload, target)
            or target.mapping_fault(workload, mapping)
            or _overuse(workload, target, mapping)
        ):
            raise InputError(f"{file_name} does not match: {fault}. Compile without it to search again.")
        return mapping

    def _mismatch(self, workload: Workload, target: AnyTarget) -> str:
        if self.family != target.description.family:
            return f"it was made for {self.family}, not {target.name}"
        if self.chips != workload.chips:
            return f"it was made for {self.chips} chips, not {workload.chips}"
        for layer in workload.layers:
            if layer.name not in self.layers:
                return f"layer '{layer.name}' is new"
            if (saved := self.layers[layer.name].signature) != (current := _signature(layer, workload)):
                return f"layer '{layer.name}' changed from [{saved}] to [{current}]"
        return next((f"layer '{name}' is gone" for name in self.layers if name not in workload.by_name), "")


def read_mapping(path: Path) -> SavedMapping:
    return validated(SavedMapping, read_versioned(path, "mapping", FORMAT_VERSION), path.name)


def write_mapping(program: Program, mapping: Mapping, path: Path) -> None:
    workload = program.workload
    layers = {
        layer.name: {"signature": _signature(layer, workload), "pieces": mapping.pieces.get(layer.name, ())}
        for layer in workload.layers
    }
    header = {"format_version": FORMAT_VERSION, "family": program.target.description.family, "chips": workload.chips}
    rows = ",\n".join(f"  {json.dumps(name)}: {json.dumps(saved)}" for name, saved in layers.items())
    write_atomically(path, f'{json.dumps(header)[:-1]}, "layers": {{\n{rows}\n}}}}\n')


def _signature(layer: Layer, workload: Workload) -> str:
    """Part of the file format: a change here would turn away every saved mapping."""
    shapes = [" ".join(format_shape(each.dims) for each in side) for side in (layer.inputs, layer.outputs)]
    text = (
        f"{layer.title} {shapes[0]} to {shapes[1]}, {layer.weights} weights of {workload.weight_bits[layer.name]} bits"
    )
    return text.replace("×", "x")


def _overuse(workload: Workload, target: AnyTarget, mapping: Mapping) -> str:
    for cluster in target.simulate(workload, mapping).clusters if mapping.pieces else ():
        if any((share or 0) > 100.001 for share in (cluster.control_pct, cluster.compute_pct, cluster.memory_pct)):
            return f"it asks more of {cluster.group}, {cluster.name} than there is"
    return ""
