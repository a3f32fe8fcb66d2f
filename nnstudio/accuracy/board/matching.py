"""Which tensor each entry of a dump holds."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nnstudio.data.arrays import read_arrays
from nnstudio.graph.ir import Graph
from nnstudio.progress import Progress
from nnstudio.settings import Settings


@dataclass(frozen=True)
class Match:
    entry: str
    tensor: str | None
    how: str  # or why not
    doubt: str = ""
    stored: str = ""  # a NumPy type's name, "bfloat16" or "text"
    step: float | None = None  # between neighbouring integers
    layout: str = ""
    zero_point: float | None = None
    is_fitted: bool = False  # the step and zero point come from the CPU's values, so a constant scale cannot show
    correlation: float | None = None  # with the CPU's values


@dataclass(frozen=True, eq=False)
class MatchedDump:
    name: str
    matches: tuple[Match, ...]  # in the network's order, then the entries without a tensor
    tensors: Mapping[str, np.ndarray]  # float32, in each tensor's own shape and layout
    notices: tuple[str, ...]


def match_dump(
    path: Path, graph: Graph, reference: Mapping[str, np.ndarray], settings: Settings, progress: Progress
) -> MatchedDump:
    """`reference` holds the CPU's value of every input and node output, for the sample that the board ran."""
    arrays = read_arrays(path)
    found = {name: arrays[name].astype(np.float32) for name in reference if name in arrays}
    matches = [Match(name, name, "name", stored=arrays[name].dtype.name) for name in found]
    matches += [Match(name, None, "no tensor fits") for name in arrays if name not in found]
    return MatchedDump(path.name, tuple(matches), found, ())
