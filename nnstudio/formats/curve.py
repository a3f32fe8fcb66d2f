"""Activation functions as a chip approximates them: by straight pieces."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nnstudio.formats.base import Format

REACH = 16  # beyond ± this, the outer pieces follow the function's own slope
CELLS_PER_UNIT = 64
_GRID = np.arange(-REACH * CELLS_PER_UNIT, REACH * CELLS_PER_UNIT + 1) / CELLS_PER_UNIT


@dataclass(frozen=True)
class Curve(Format):
    """Knots lie on a fixed grid, so finding a value's piece is one multiplication and one lookup."""

    knots: tuple[float, ...]
    heights: tuple[float, ...]
    outer_slopes: tuple[float, float]

    @classmethod
    def through(cls, function: Callable[[np.ndarray], np.ndarray], pieces: int) -> "Curve":
        values = function(_GRID)
        # Spacing knots by the square root of the curvature gives every piece about the same error.
        density = np.sqrt(np.abs(np.diff(values, 2))) + 1e-6
        share = np.concatenate([[0], np.cumsum(density) / density.sum(), [1]])
        inner = np.searchsorted(share, np.arange(1, pieces) / pieces)
        cells = np.unique([0, *inner, len(_GRID) - 1])
        slopes = np.round(np.diff(values)[[0, -1]] * CELLS_PER_UNIT, 4)
        return cls(tuple(_GRID[cells].tolist()), tuple(values[cells].tolist()), (float(slopes[0]), float(slopes[1])))

    @property
    def label(self) -> str:
        return f"{len(self.knots) - 1} straight pieces"

    @cached_property
    def table(self) -> tuple[np.ndarray, np.ndarray]:
        """Slope and intercept in each grid cell, with one more cell at each end."""
        heights = np.interp(_GRID, self.knots, self.heights)
        slopes = np.concatenate([self.outer_slopes[:1], np.diff(heights) * CELLS_PER_UNIT, self.outer_slopes[1:]])
        anchors = np.concatenate([[0], np.arange(len(_GRID))])
        return slopes.astype(np.float32), (heights[anchors] - slopes * _GRID[anchors]).astype(np.float32)

    def round(self, values: np.ndarray) -> np.ndarray:
        slopes, intercepts = self.table
        position = np.clip(values * np.float32(CELLS_PER_UNIT) + np.float32(len(slopes) // 2), 0, len(slopes) - 1)
        with np.errstate(invalid="ignore"):
            cells = position.astype(np.intp)
            return np.asarray(
                slopes.take(cells, mode="clip") * values + intercepts.take(cells, mode="clip"), np.float32
            )
