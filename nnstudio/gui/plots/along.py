"""A plot with one place for each of many things, such as layers or channels."""

from collections.abc import Iterable

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, Signal
from PySide6.QtGui import QColor, QMouseEvent

from nnstudio.gui.plots.base import AXIS_WIDTH_PX, Plot
from nnstudio.gui.theme import LIGHT, Theme

_FEWEST_IN_VIEW = 4
_PX_PER_TICK = 45


class AlongPlot(Plot):
    """Places are 0, 1, 2… on the horizontal axis, which alone zooms."""

    hovered = Signal(str)

    def __init__(self, theme: Theme = LIGHT) -> None:
        super().__init__(theme)
        self.count = 0
        self.view_box.setMouseEnabled(x=True, y=False)
        self.view_box.disableAutoRange()
        self.plotItem.getAxis("left").setWidth(AXIS_WIDTH_PX)
        self.plotItem.getAxis("bottom").tickSpacing = _whole_ticks

    def label_axes(self, bottom: str = "", left: str = "") -> None:
        super().label_axes(bottom, left)
        for side in ("bottom", "left"):
            self.plotItem.getAxis(side).resizeEvent()  # which alone centres the label

    def set_count(self, count: int) -> None:
        """The zoom is kept while the count stays the same."""
        if count != self.count:
            self.count, end = count, max(1, count) - 0.5
            self.view_box.setLimits(xMin=-0.5, xMax=end, minXRange=min(_FEWEST_IN_VIEW, end + 0.5))
            self.view_box.setXRange(-0.5, end, padding=0)

    def place_at(self, x: float) -> int:
        return max(0, min(self.count - 1, round(x)))

    def x_of(self, event: QMouseEvent) -> float:
        return float(self.view_box.mapSceneToView(self.mapToScene(event.position().toPoint())).x())

    def add_bands(self, spans: Iterable[tuple[int, int]], colour: str, opacity: float) -> pg.BarGraphItem:
        """Shades the whole height, from each first place to its last."""
        first, last = np.array(list(spans), float).reshape(-1, 2).T
        fill = QColor(colour)
        fill.setAlphaF(opacity)
        low, high = self.view_box.viewRange()[1]
        reach = (high - low) * 2
        bands = pg.BarGraphItem(
            x0=first - 0.5, x1=last + 0.5, y0=low - reach, y1=high + reach, brush=fill, pen=pg.mkPen(None)
        )
        bands.setZValue(-10)
        self.addItem(bands, ignoreBounds=True)
        return bands

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        self.hovered.emit(self.details_at(self.x_of(event), 0))

    def leaveEvent(self, event: QEvent) -> None:
        super().leaveEvent(event)
        self.hovered.emit("")


def _whole_ticks(low: float, high: float, size_px: float) -> list[tuple[float, float]]:
    least = (high - low) * _PX_PER_TICK / max(1.0, size_px)
    steps = (digit * 10**power for power in range(9) for digit in (1, 2, 5))
    return [(next((step for step in steps if step >= least), least), 0)]
