"""Hands Qt whole arrays to paint. A Python object for each rectangle or line costs more than painting it."""

from typing import Any

import numpy as np
from PySide6.QtCore import QLineF, QRectF
from PySide6.QtGui import QPainter
from shiboken6 import Shiboken


def draw_rects(painter: QPainter, rects: np.ndarray) -> None:
    """Each row is left, top, width, height."""
    _draw(painter.drawRects, QRectF, rects)


def draw_lines(painter: QPainter, lines: np.ndarray) -> None:
    """Each row is x and y of one end, then of the other."""
    _draw(painter.drawLines, QLineF, lines)


def _draw(draw: Any, kind: type, rows: np.ndarray) -> None:
    # In memory, both kinds are four doubles in a row.
    packed = np.ascontiguousarray(rows, np.float64).reshape(-1, 4)
    if len(packed):
        draw(Shiboken.wrapInstance(packed.ctypes.data, kind), len(packed))
