"""Half precision: as IEEE 754 rounds it, and as the Myriad X's host does."""

from dataclasses import dataclass

import numpy as np

from nnstudio.formats.base import Format
from nnstudio.formats.blocks import cache_blocks

LARGEST = 65504.0
_SMALLEST_NORMAL = 2.0**-14
_DROPPED_BITS = 13  # of float32's 23 fraction bits
_SIGN = np.uint32(0x80000000)
_EXPONENT_MASK = np.uint32(0x7F800000)


@dataclass(frozen=True)
class Float16(Format):
    """Ties go to even and subnormals are kept, but what would overflow saturates."""

    @property
    def label(self) -> str:
        return "FP16"

    @property
    def bounds(self) -> tuple[float, float]:
        return -LARGEST, LARGEST

    def round(self, values: np.ndarray) -> np.ndarray:
        flat, result = np.ravel(np.asarray(values, np.float32)), np.empty(np.size(values), np.float32)
        for block in cache_blocks(flat.size, flat.size):
            clipped = np.clip(flat[block], -LARGEST, LARGEST, out=result[block])
            # Beside this offset float32's last place is FP16's, so going there and back rounds.
            offset = (clipped.view(np.uint32) & _EXPONENT_MASK).view(np.float32)
            offset.clip(_SMALLEST_NORMAL, LARGEST, out=offset)
            offset *= np.float32(1.5 * 2**_DROPPED_BITS)
            clipped += offset
            clipped -= offset
        return result.reshape(np.shape(values))


@dataclass(frozen=True)
class MyriadFloat16(Format):
    """Ties go away from zero, there are no subnormals, and finite values saturate.

    Values are stored times 2 ** `shift`, which moves both ends of the range down by that factor.
    """

    shift: int = 0

    @property
    def label(self) -> str:
        return f"FP16 scaled by 2^{self.shift}" if self.shift else "FP16"

    @property
    def bounds(self) -> tuple[float, float]:
        largest = LARGEST * 2.0**-self.shift
        return -largest, largest

    def round(self, values: np.ndarray) -> np.ndarray:
        flat, result = np.ravel(np.asarray(values, np.float32)), np.empty(np.size(values), np.float32)
        # Scaling by a power of two leaves the fraction bits alone, so only the limits need to move.
        smallest, largest = np.float32(_SMALLEST_NORMAL * 2.0**-self.shift), np.float32(self.bounds[1])
        for block in cache_blocks(flat.size, flat.size):
            given = flat[block]
            magnitude = np.abs(given, out=result[block])
            is_kept = magnitude >= smallest / 2
            magnitude.clip(smallest, largest, out=magnitude)
            bits = magnitude.view(np.uint32)
            bits += np.uint32(1 << (_DROPPED_BITS - 1))
            bits &= np.uint32(0xFFFFFFFF >> _DROPPED_BITS << _DROPPED_BITS)
            bits *= is_kept
            bits |= given.view(np.uint32) & _SIGN
            if not (is_finite := np.isfinite(given)).all():
                np.copyto(magnitude, given, where=~is_finite)
        return result.reshape(np.shape(values))
