"""Shared by targets that find their integer scales from samples."""

from typing import Annotated, Literal

from nnstudio.targets.parameters import ANY_CASE, parameter

Calibration = Annotated[
    Literal["minmax", "percentile"], ANY_CASE, parameter("setting", "How the range of each integer tensor is chosen")
]
Percentile = Annotated[float, parameter("setting", "Where percentile calibration cuts each end", gt=50, le=100)]
MIN_MAX_PERCENTILE = 100.0
SAMPLES_NEEDED = "Calibration inputs: the core is in floating point, and the vendor's tools quantize it."


def covered_percentile(calibration: Calibration, percentile: float) -> float:
    return percentile if calibration == "percentile" else MIN_MAX_PERCENTILE
