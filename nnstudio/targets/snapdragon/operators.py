"""What each runtime accepts."""

from collections.abc import Iterable

from nnstudio.graph.operators import Kind
from nnstudio.targets import rules
from nnstudio.targets.rules import Rule
from nnstudio.targets.snapdragon.parameters import CPU, DSP, GPU

_USUAL_KINDS = (
    *rules.MATRIX_KINDS,
    *rules.POOLING_KINDS,
    *rules.ELEMENTWISE_KINDS,
    *rules.ROUTING_KINDS,
    *rules.REORDERING_KINDS,
    Kind.NORM,
    Kind.SOFTMAX,
    Kind.REDUCE,
    Kind.MATH,
)
_RULES = {
    DSP: (
        Rule(DSP, _USUAL_KINDS, ("Expand", "GridSample", "Tile", "TopK")),
        Rule(DSP, ops=("Gather",), note="indices that depend on the data are assumed not to be negative"),
    ),
    GPU: (Rule(GPU, (*_USUAL_KINDS, Kind.GATHER), note="the GPU's operator list is assumed"),),
    CPU: (Rule(CPU, ops=("*",), note="the CPU takes every operator", takes_open_shapes=True),),
}


def rules_of(runtimes: Iterable[str]) -> list[Rule]:
    return [rule for runtime in runtimes for rule in _RULES[runtime]]
