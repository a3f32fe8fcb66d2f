"""The power of two by which the vendor's compiler scales the weights of each NCE layer."""

from collections.abc import Iterable

import numpy as np

from nnstudio.formats.fp16 import MyriadFloat16
from nnstudio.graph.layer import Layer
from nnstudio.graph.operators import Kind

_LARGEST_EXPONENT = 15


def weight_shifts(kernels: Iterable[tuple[Layer, np.ndarray]], input_scale: float) -> dict[str, int]:
    """By layer name, given the NCE's layers in running order. 0 leaves a layer as it is."""
    shifts: dict[str, int] = {}
    headroom = 0
    for layer, kernel in kernels:
        shift = _room_to_grow(kernel)
        if not shifts:
            headroom = 5 if shift < 4 and layer.channels_in > 1 and input_scale >= 0.1 else 0
            shift -= 8 if shift > 10 else 0
        shifts[layer.name] = max(0, min(shift, 9 if layer.kind is Kind.DENSE else 8) - headroom)
    return shifts


def _room_to_grow(kernel: np.ndarray) -> int:
    stored = MyriadFloat16().round(kernel)
    exponents = np.frexp(stored[stored != 0])[1] - 1
    return min(_LARGEST_EXPONENT - int(exponents.max()), -int(exponents.mean())) if exponents.size else 0
