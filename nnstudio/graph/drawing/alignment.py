"""Places ordered ranks across the flow: joins vertices into straight columns, then packs the columns."""

from bisect import bisect_left
from graphlib import TopologicalSorter
from statistics import median

from nnstudio.graph.drawing.layering import Layering, Link

_GAPS_BY_LANE_COUNT = (26.0, 18.0, 11.0)  # between two boxes, a box and a lane, and two lanes
_RELAXATIONS = 4
_Neighbours = dict[int, list[tuple[int, float]]]  # column -> other columns, each with a distance


def align(layering: Layering) -> list[float]:
    """The middle of every vertex."""
    column = list(range(len(layering.widths)))
    shift = [0.0] * len(column)
    for link in _straight_links(layering):
        column[link.lower] = column[link.upper]
        shift[link.lower] = shift[link.upper] + link.upper_offset - link.lower_offset
    lefts: _Neighbours = {each: [] for each in column}
    rights: _Neighbours = {each: [] for each in column}
    pulls: _Neighbours = {each: [] for each in column}
    for rank in layering.ranks:
        for left, right in zip(rank, rank[1:], strict=False):
            gap = _GAPS_BY_LANE_COUNT[layering.is_lane(left) + layering.is_lane(right)]
            distance = shift[left] - shift[right] + (layering.widths[left] + layering.widths[right]) / 2 + gap
            lefts[column[right]].append((column[left], distance))
            rights[column[left]].append((column[right], distance))
    for links in layering.links:
        for upper, lower, _, upper_offset, lower_offset in links:
            if column[upper] != column[lower]:
                distance = shift[upper] + upper_offset - shift[lower] - lower_offset
                pulls[column[lower]].append((column[upper], distance))
                pulls[column[upper]].append((column[lower], -distance))
    places = _pack(lefts, rights, pulls)
    return [places[each] + offset for each, offset in zip(column, shift, strict=True)]


def _straight_links(layering: Layering) -> list[Link]:
    """At most one link above and below each vertex, none crossing another: the trunk first, then lanes."""
    weights = [item.weight for item in layering.items] + [0] * (len(layering.widths) - len(layering.items))
    above, below = list(weights), list(weights)
    for links in layering.links:
        for link in links:
            above[link.lower] = max(above[link.lower], above[link.upper] + weights[link.lower])
    for links in reversed(layering.links):
        for link in links:
            below[link.upper] = max(below[link.upper], below[link.lower] + weights[link.upper])
    heaviest, positions = max(above, default=0), layering.positions()

    def priority(link: Link) -> tuple[bool, bool, int]:
        path_weight = above[link.upper] + below[link.lower]
        return path_weight < heaviest, not (layering.is_lane(link.upper) and layering.is_lane(link.lower)), -path_weight

    straight = []
    for links in layering.links:
        taken: list[tuple[int, int]] = []
        for link in sorted(links, key=priority):
            ends = (positions[link.upper], positions[link.lower])
            at = bisect_left(taken, ends)
            if (at == 0 or _is_left_of(taken[at - 1], ends)) and (at == len(taken) or _is_left_of(ends, taken[at])):
                taken.insert(at, ends)
                straight.append(link)
    return straight


def _is_left_of(first: tuple[int, int], second: tuple[int, int]) -> bool:
    return first[0] < second[0] and first[1] < second[1]


def _pack(lefts: _Neighbours, rights: _Neighbours, pulls: _Neighbours) -> dict[int, float]:
    """Packs to the left, then slides each column within its slack towards those it is wired to."""
    order = list(TopologicalSorter({each: [left for left, _ in lefts[each]] for each in lefts}).static_order())
    places: dict[int, float] = {}
    for each in order:
        places[each] = max((places[left] + distance for left, distance in lefts[each]), default=0.0)
    for sweep in range(_RELAXATIONS):
        for each in order if sweep % 2 else reversed(order):
            if pulls[each]:
                wanted = median(places[other] + distance for other, distance in pulls[each])
                wanted = min([wanted] + [places[right] - distance for right, distance in rights[each]])
                places[each] = max([wanted] + [places[left] + distance for left, distance in lefts[each]])
    return places
