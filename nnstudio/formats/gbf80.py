"""MemryX's formats: bfloat16 with ties away from zero, and GBF80, in which eight channels share an exponent."""

import math
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from nnstudio.formats.base import Format

GROUP_CHANNELS = 8
GROUP_BYTES = 10
_EXPONENT_MASK = np.uint32(0x7F800000)


def round_bfloat16(values: np.ndarray) -> np.ndarray:
    bits = np.array(values, np.float32).view(np.uint32)
    bits += np.uint32(0x8000)
    bits &= np.uint32(0xFFFF0000)
    return bits.view(np.float32)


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
    rounded = round_bfloat16(values)
    if rounded.ndim == 0 or rounded.size == 0:
        return rounded
    shape, channels = rounded.shape, rounded.shape[channel_axis]
    rounded = rounded.reshape(math.prod(shape[:channel_axis]), channels, -1)
    if not isolated and channels % GROUP_CHANNELS == 0:
        return _share_exponents(rounded).reshape(shape)
    positions = padded_positions(channels, isolated)
    padded_channels = (positions[-1] // GROUP_CHANNELS + 1) * GROUP_CHANNELS
    padded = np.zeros((len(rounded), padded_channels, rounded.shape[2]), np.float32)
    padded[:, positions] = rounded
    return np.ascontiguousarray(_share_exponents(padded)[:, positions]).reshape(shape)


def _share_exponents(values: np.ndarray) -> np.ndarray:
    groups = values.reshape(-1, GROUP_CHANNELS, values.shape[2])
    magnitude = np.abs(groups)
    exponent = magnitude.view(np.uint32).max(axis=1, keepdims=True) & _EXPONENT_MASK
    step = np.ldexp(np.float32(1), np.where(exponent, (exponent >> 23).astype(np.int32) - 134, 0))
    with np.errstate(over="ignore", invalid="ignore"):
        magnitude /= step
        within_reach = magnitude >= 1  # a gap of 8 or more gives zero, even where rounding would give one step
        magnitude += 0.5
        np.floor(magnitude, out=magnitude)
        magnitude *= within_reach
        magnitude *= step
    np.copysign(magnitude, groups, out=magnitude)
    magnitude += 0.0  # a zero loses its sign
    # The codec leaves a group of zeros and subnormals as bfloat16 made it.
    np.copyto(magnitude, groups, where=exponent == 0)
    return magnitude.reshape(values.shape)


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
