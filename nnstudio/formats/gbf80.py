"""MemryX's formats: bfloat16 with ties away from zero, and GBF80, in which eight channels share an exponent."""

import math
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from nnstudio.formats.base import Format
from nnstudio.formats.blocks import cache_blocks

GROUP_CHANNELS = 8
GROUP_BYTES = 10
_EXPONENT_MASK = np.uint32(0x7F800000)
_HUGE_EXPONENT = np.uint32(239 << 23)  # from here on, 2²³ of a group's steps overflow float32
_SHRINK_LOG2 = 32


def round_bfloat16(values: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    out = np.empty(np.shape(values), np.float32) if out is None else out
    bits = out.view(np.uint32)
    np.add(np.asarray(values, np.float32).view(np.uint32), np.uint32(0x8000), out=bits)
    bits &= np.uint32(0xFFFF0000)
    return out


def exponent_groups(channels: int, isolated: Collection[int] = ()) -> list[list[int]]:
    """The channels that share each exponent. Dummy channels give an isolated one a group to itself, in order."""
    groups: list[list[int]] = []
    alone = set(isolated)
    for channel in range(channels):
        if not groups or len(groups[-1]) == GROUP_CHANNELS or channel in alone or channel - 1 in alone:
            groups.append([])
        groups[-1].append(channel)
    return groups


def padded_positions(channels: int, isolated: Collection[int]) -> np.ndarray:
    """Where each real channel sits once the dummies are inserted."""
    groups = exponent_groups(channels, isolated)
    return np.array([index * GROUP_CHANNELS + slot for index, group in enumerate(groups) for slot in range(len(group))])


def round_gbf80(values: np.ndarray, channel_axis: int = -1, isolated: Collection[int] = ()) -> np.ndarray:
    values = np.asarray(values, np.float32)
    if values.ndim == 0 or values.size == 0:
        return round_bfloat16(values)
    shape, channels = values.shape, values.shape[channel_axis]
    values = values.reshape(math.prod(shape[:channel_axis]), channels, -1)
    if not isolated and channels % GROUP_CHANNELS == 0:
        return _round_whole_groups(values).reshape(shape)
    positions = padded_positions(channels, isolated)
    padded_channels = (positions[-1] // GROUP_CHANNELS + 1) * GROUP_CHANNELS
    padded = np.zeros((len(values), padded_channels, values.shape[2]), np.float32)
    padded[:, positions] = values
    return np.ascontiguousarray(_round_whole_groups(padded)[:, positions]).reshape(shape)


def _round_whole_groups(values: np.ndarray) -> np.ndarray:
    groups = values.reshape(-1, GROUP_CHANNELS, values.shape[2])
    result = np.empty(groups.shape, np.float32)
    with np.errstate(over="ignore", under="ignore", invalid="ignore"):
        for block in cache_blocks(len(groups), groups.size):
            _share_exponents(round_bfloat16(groups[block], result[block]))
    return result.reshape(values.shape)


def _share_exponents(groups: np.ndarray) -> None:
    magnitude = np.abs(groups)
    exponent = magnitude.view(np.uint32).max(axis=1, keepdims=True) & _EXPONENT_MASK
    if exponent.max() < _HUGE_EXPONENT:
        _round_to_steps(groups, magnitude, exponent)
        return
    shift = np.where(exponent < _HUGE_EXPONENT, 0, _SHRINK_LOG2).astype(np.int32)
    shrunk = np.ldexp(groups, -shift)
    _round_to_steps(shrunk, np.abs(shrunk), exponent - (shift.view(np.uint32) << 23))
    np.ldexp(shrunk, shift, out=groups)


def _round_to_steps(groups: np.ndarray, magnitude: np.ndarray, exponent: np.ndarray) -> None:
    """In place. A group of zeros and subnormals has a step of 0 and is left as it is, as the codec leaves it."""
    step = exponent.view(np.float32) * np.float32(2**-7)
    groups *= magnitude >= step  # a gap of 8 or more gives zero, even where rounding would give one step
    # Far less than a bfloat16's last place, so it only sends ties away from zero.
    groups *= (exponent != 0) * np.float32(2**-12) + np.float32(1)
    # Beside this offset float32's last place is one step, so going there and back rounds, and a zero loses its sign.
    offset = step * np.float32(1.5 * 2**23)
    groups -= offset
    groups -= 0 - offset  # adding it would also unsign the zeros of a group whose offset is 0


@dataclass(frozen=True)
class BFloat16(Format):
    @property
    def label(self) -> str:
        return "BF16"

    def round(self, values: np.ndarray) -> np.ndarray:
        return round_bfloat16(values)


@dataclass(frozen=True)
class Gbf80(Format):
    channel_axis: int
    isolated: tuple[int, ...] = ()

    @property
    def label(self) -> str:
        return "GBF80 with HPOC" if self.isolated else "GBF80"

    def round(self, values: np.ndarray) -> np.ndarray:
        return round_gbf80(values, self.channel_axis, self.isolated)
