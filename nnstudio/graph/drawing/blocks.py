"""Finds blocks in a run of boxes from its structure alone: they end where few tensors are alive."""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise

from nnstudio.graph.drawing.parts import Box
from nnstudio.graph.operators import OPS_BY_KIND, Kind

_WINDOW = 10  # a block ends where no gap this near, on one side or the other, is crossed by fewer tensors
_TRAILING_OPS = frozenset(f"{OPS_BY_KIND[Kind.ACTIVATION]} BatchNormalization".split())


def split_into_blocks(run: Sequence[int], boxes: Sequence[Box], readers: Sequence[list[int]]) -> list[Sequence[int]]:
    """`run` is in topological order, so any stretch of it can close into one box without making a cycle."""
    alive = _alive_before(run, readers)
    cuts = [0]
    for gap in range(1, len(run)):
        before, after = alive[max(1, gap - _WINDOW) : gap + 1], alive[gap : gap + _WINDOW + 1]
        is_valley = alive[gap] <= alive[gap - 1] and alive[gap] <= max(min(before), min(after))
        if (is_valley or alive[gap] == 1) and boxes[run[gap]].title not in _TRAILING_OPS:
            cuts.append(gap)
    return [run[start:end] for start, end in pairwise([*cuts, len(run)])]


def split_evenly(members: Sequence[int], most: int) -> list[Sequence[int]]:
    size = min(most, max(most // 3, math.isqrt(len(members))))
    count = math.ceil(len(members) / size)
    return [members[len(members) * part // count : len(members) * (part + 1) // count] for part in range(count)]


def _alive_before(run: Sequence[int], readers: Sequence[list[int]]) -> list[int]:
    """For each box, how many earlier boxes of the run are still to be read."""
    position = {box: index for index, box in enumerate(run)}
    changes = [0] * (len(run) + 1)
    for index, box in enumerate(run):
        changes[index + 1] += 1
        changes[max((position.get(reader, index) for reader in readers[box]), default=index) + 1] -= 1
    return list(accumulate(changes))[:-1]
