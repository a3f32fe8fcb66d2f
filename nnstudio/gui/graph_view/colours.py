"""Colour scales for overlays."""

import re
from collections.abc import Iterable
from functools import lru_cache

from PySide6.QtGui import QColor

from nnstudio.gui.graph_view.overlay import KINDS_BY_FAMILY
from nnstudio.gui.theme import CATEGORY_COLOURS

# Points on viridis, whose brightness rises evenly, so that it also reads without colour vision.
SCALE_COLOURS = ("#440154", "#414487", "#2a788e", "#22a884", "#7ad151", "#fde725")
_SCALE_STEPS = 12  # between two points; few distinct colours keep the painter's batches large


@lru_cache(maxsize=4096)
def mix(base: str, tint: str, share: float) -> str:
    pairs = zip(bytes.fromhex(base[1:]), bytes.fromhex(tint[1:]), strict=True)
    return "#" + bytes(round(start + (end - start) * share) for start, end in pairs).hex()


def scale_colour(fraction: float) -> str:
    last = len(SCALE_COLOURS) - 1
    point, step = divmod(round(min(1.0, max(0.0, fraction)) * last * _SCALE_STEPS), _SCALE_STEPS)
    return mix(SCALE_COLOURS[point], SCALE_COLOURS[min(last, point + 1)], step / _SCALE_STEPS)


@lru_cache(maxsize=256)
def ink_on(fill: str) -> str:
    colour = QColor(fill)
    return "#10141a" if 0.3 * colour.redF() + 0.59 * colour.greenF() + 0.11 * colour.blueF() > 0.46 else "#ffffff"


def category_colours(categories: Iterable[str]) -> dict[str, str]:
    """Operator families have the same colour in every model; anything else is coloured in natural order."""
    names = set(categories)
    if names <= KINDS_BY_FAMILY.keys():
        return {name: colour for name, colour in zip(KINDS_BY_FAMILY, CATEGORY_COLOURS, strict=False) if name in names}
    ordered = sorted(names, key=lambda name: re.sub(r"\d+", lambda number: number[0].zfill(9), name))
    return {name: CATEGORY_COLOURS[index % len(CATEGORY_COLOURS)] for index, name in enumerate(ordered)}
