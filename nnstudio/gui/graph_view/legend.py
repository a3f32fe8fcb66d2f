"""The key to the drawing's colours."""

from PySide6.QtCore import QPointF, QRectF, QSizeF
from PySide6.QtGui import QColor, QLinearGradient, QPainter, QPen

from nnstudio.gui.graph_view.appearance import Appearance
from nnstudio.gui.graph_view.colours import SCALE_COLOURS, mix
from nnstudio.gui.graph_view.lettering import Face, fitted, text_width, write

_PADDING = 10.0
_ROW_HEIGHT = 17.0
_SCALE_WIDTH = 150.0
_MAX_TEXT_WIDTH = 200.0
_MAX_ROWS = 9  # of categories, and of regions


class Legend:
    def __init__(self, appearance: Appearance) -> None:
        self._appearance = appearance
        theme = appearance.theme
        regions = {name: mix(theme.canvas, colour, 0.35) for name, colour in appearance.region_colours.items()}
        self._rows = _rows(appearance.category_colours) + _rows(regions)
        if appearance.marks.host:
            self._rows.append(("on the host", appearance.faint_wire_colour))
        self._title = fitted(appearance.overlay.title, Face.CAPTION, _MAX_TEXT_WIDTH)
        widths = [text_width(self._title, Face.CAPTION), *(text_width(name, Face.PLAIN) + 17 for name, _ in self._rows)]
        row_count = 1 + len(self._rows)
        if appearance.value_range:
            widths.append(_SCALE_WIDTH)
            row_count += 2
        self.size = QSizeF(max(widths) + 2 * _PADDING, row_count * _ROW_HEIGHT + 1.4 * _PADDING)
        if row_count == 1:
            self.size = QSizeF(0, 0)

    def paint(self, painter: QPainter, corner: QPointF) -> None:
        if self.size.isEmpty():
            return
        theme = self._appearance.theme
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QPen(QColor(theme.border), 1))
        painter.setBrush(QColor(theme.panel))
        painter.drawRoundedRect(QRectF(corner, self.size), 5, 5)
        left, baseline = corner.x() + _PADDING, corner.y() + _PADDING + 9
        write(painter, left, baseline, self._title, Face.CAPTION, theme.text)
        if value_range := self._appearance.value_range:
            self._paint_scale(painter, QRectF(left, baseline + 8, self.size.width() - 2 * _PADDING, 9), value_range)
            baseline += 2 * _ROW_HEIGHT
        for name, colour in self._rows:
            baseline += _ROW_HEIGHT
            painter.fillRect(QRectF(left, baseline - 9, 10, 10), QColor(colour or theme.panel))
            write(painter, left + 17, baseline, name, Face.PLAIN, theme.muted)

    def _paint_scale(self, painter: QPainter, bar: QRectF, value_range: tuple[float, float]) -> None:
        overlay, ink = self._appearance.overlay, self._appearance.theme.muted
        gradient = QLinearGradient(bar.topLeft(), bar.topRight())
        for index, colour in enumerate(SCALE_COLOURS[::-1] if overlay.low_is_bad else SCALE_COLOURS):
            gradient.setColorAt(index / (len(SCALE_COLOURS) - 1), QColor(colour))
        painter.fillRect(bar, gradient)
        low, high = map(overlay.describe, value_range)
        write(painter, bar.left(), bar.bottom() + 14, low, Face.SMALL, ink)
        write(painter, bar.right() - text_width(high, Face.SMALL), bar.bottom() + 14, high, Face.SMALL, ink)


def _rows(colours: dict[str, str]) -> list[tuple[str, str]]:
    rows = [(fitted(name, Face.PLAIN, _MAX_TEXT_WIDTH), colour) for name, colour in colours.items()]
    return rows if len(rows) <= _MAX_ROWS else [*rows[: _MAX_ROWS - 1], (f"and {len(rows) - _MAX_ROWS + 1} more", "")]
