"""Fit a family's constants to published figures."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.optimize import least_squares

from benchmarks.validation.published import Constants, Figure, Prediction, predict, program_of, timing_of
from nnstudio.compiler.program import Program

_EXPECTED_MISS = math.log(1.15)


@dataclass(frozen=True)
class Prior:
    """What is believed before any figure is seen. It holds the constants that the figures say little about."""

    value: float
    spread: float = 3.0  # the factor by which it may well be off
    highest: float = math.inf


def fit_constants(priors: Mapping[str, Prior], log_ratios: Callable[[Constants], Sequence[float]]) -> dict[str, float]:
    """`log_ratios` gives log(predicted / published) for each figure. Far misses count less than their square."""
    centre = np.log([prior.value for prior in priors.values()])
    widths = np.log([prior.spread for prior in priors.values()])

    def constants(point: np.ndarray) -> dict[str, float]:
        return dict(zip(priors, np.exp(point).tolist(), strict=True))

    def residuals(point: np.ndarray) -> np.ndarray:
        return np.concatenate([np.array(log_ratios(constants(point))) / _EXPECTED_MISS, (point - centre) / widths])

    bounds = -np.inf, np.log([prior.highest for prior in priors.values()])
    # A step of a few percent, since cycles are whole numbers and mappings change in jumps.
    found = least_squares(
        residuals, centre, lambda point: _slopes(residuals, point), bounds, loss="soft_l1", ftol=1e-4, max_nfev=30
    )
    return {name: float(f"{value:.4g}") for name, value in constants(found.x).items()}


def _slopes(function: Callable[[np.ndarray], np.ndarray], point: np.ndarray, step: float = -0.02) -> np.ndarray:
    here = function(point)
    return np.transpose([(function(point + step * direction) - here) / step for direction in np.eye(len(point))])


@dataclass(frozen=True)
class Family:
    """Each module in `families` has one, as FAMILY. One that needs another method overrides `fit` or `predict`."""

    targets: tuple[str, ...]  # these share their fitted constants
    figures: Sequence[Figure]
    priors: Mapping[str, Prior]

    def fit(self, figures: Sequence[Figure]) -> Constants:
        """For targets whose mapping does not depend on the constants."""

        def log_ratios(constants: Constants) -> list[float]:
            timings = (timing_of(_program(each), constants) for each in figures)
            return [
                math.log(getattr(timing, each.metric) / each.value)
                for each, timing in zip(figures, timings, strict=True)
            ]

        return fit_constants(self.priors, log_ratios)

    def predict(self, figure: Figure, constants: Constants) -> Prediction:
        """With no `constants`, those in the target's file apply."""
        return predict(figure, constants)


@cache
def _program(figure: Figure) -> Program:
    return program_of(figure, {}, "normal")
