"""How each layer's time differs between two runs."""

from collections.abc import Sequence

import numpy as np
import pyqtgraph as pg

from nnstudio.gui.plots.along import AlongPlot
from nnstudio.gui.plots.steps import time_unit
from nnstudio.gui.theme import CATEGORY_COLOURS, LIGHT, Theme
from nnstudio.report.table import Row
from nnstudio.units import format_time

_FASTER, _SLOWER = CATEGORY_COLOURS[0], CATEGORY_COLOURS[5]


class ChangesPlot(AlongPlot):
    def __init__(self, theme: Theme = LIGHT) -> None:
        super().__init__(theme)
        self.rows: Sequence[Row] = ()

    def show_changes(self, rows: Sequence[Row]) -> None:
        self.rows = rows
        self.clear()
        self.set_count(len(rows))
        change_s = np.array([row["change_s"] or 0.0 for row in rows])
        unit_s, symbol = time_unit(np.abs(change_s).max(initial=0))
        self.label_axes("Layer, in running order. Below zero is faster", f"Change ({symbol})")
        change = change_s / unit_s
        for chosen, colour in ((change <= 0, _FASTER), (change > 0, _SLOWER)):
            if chosen.any():
                bars = {"x": np.flatnonzero(chosen), "height": change[chosen], "width": 0.8}
                self.addItem(pg.BarGraphItem(**bars, brush=colour, pen=pg.mkPen(None)))
        self.addItem(pg.InfiniteLine(0, angle=0, pen=self.theme.muted))
        low, high = (change.min(initial=0), change.max(initial=0)) if change.any() else (-1, 1)
        self.view_box.setYRange(low, high, padding=0.08)

    def details_at(self, x: float, y: float) -> str:
        row = self.rows[self.place_at(x)] if self.rows else None
        return f"{row['layer']}\n{format_time(row['before_s'])} → {format_time(row['after_s'])}" if row else ""
