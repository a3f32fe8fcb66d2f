"""Which part of a layout a widget shows, and how large."""

from PySide6.QtCore import QPointF, QRectF, QSizeF
from PySide6.QtGui import QTransform

_MAX_ZOOM = 4.0
_SHORT_SCREEN_PX = 400
_MARGIN_PX = 24.0
_KEPT_IN_VIEW_PX = 60.0
_OVERLAY_PX = 140.0  # the legend and the minimap cover this much at either side


class Camera:
    def __init__(self) -> None:
        self.zoom = 1.0
        self.offset = QPointF()  # where the layout's origin is on screen
        self.screen = QRectF(0, 0, 640, 480)
        self.drawing = QSizeF(1, 1)

    @property
    def transform(self) -> QTransform:
        return QTransform(self.zoom, 0, 0, self.zoom, self.offset.x(), self.offset.y())

    @property
    def in_view(self) -> QRectF:
        return QRectF(self.to_layout(QPointF()), self.screen.size() / self.zoom)

    @property
    def fitting_zoom(self) -> float:
        room = (self.screen.size() - QSizeF(_MARGIN_PX, _MARGIN_PX)).expandedTo(QSizeF(1, 1))
        return min(1.0, room.width() / self.drawing.width(), room.height() / self.drawing.height())

    def to_screen(self, point: QPointF) -> QPointF:
        return point * self.zoom + self.offset

    def to_layout(self, point: QPointF) -> QPointF:
        return (point - self.offset) / self.zoom

    def pin(self, point: QPointF, on_screen: QPointF) -> None:
        """Puts `point` of the layout at `on_screen`, short of losing the drawing from view."""
        offset, size = on_screen - point * self.zoom, self.drawing * self.zoom
        self.offset = QPointF(
            min(max(offset.x(), _KEPT_IN_VIEW_PX - size.width()), self.screen.width() - _KEPT_IN_VIEW_PX),
            min(max(offset.y(), _KEPT_IN_VIEW_PX - size.height()), self.screen.height() - _KEPT_IN_VIEW_PX),
        )

    def pan(self, step: QPointF) -> None:
        self.pin(QPointF(), self.offset + step)

    def zoom_at(self, factor: float, on_screen: QPointF) -> None:
        point = self.to_layout(on_screen)
        self.zoom = min(_MAX_ZOOM, max(min(self.zoom, self.fitting_zoom / 2), self.zoom * factor))
        self.pin(point, on_screen)

    def fit(self) -> None:
        self.zoom = self.fitting_zoom
        self.pin(QPointF(self.drawing.width(), self.drawing.height()) / 2, self.screen.center())

    def start_at(self, first: QRectF, horizontal: bool) -> None:
        """Shows the start of a long drawing, large enough to read."""
        self.zoom = 0.9 if horizontal or self.screen.height() > _SHORT_SCREEN_PX else 0.72
        size, middle = self.drawing * self.zoom, self.screen.center()
        if horizontal:
            y = self.drawing.height() / 2 if size.height() < self.screen.height() else first.center().y()
            self.pin(QPointF(first.left(), y), QPointF(_MARGIN_PX, middle.y()))
        else:
            is_narrow = size.width() < self.screen.width() - 2 * _OVERLAY_PX
            x = self.drawing.width() / 2 if is_narrow else first.center().x()
            self.pin(QPointF(x, first.top()), QPointF(middle.x(), _MARGIN_PX))

    def bring_into_view(self, rect: QRectF) -> None:
        is_readable = self.zoom >= 0.6
        if not is_readable:
            self.zoom = 0.9
        if not is_readable or not self.in_view.contains(rect.adjusted(-10, -10, 10, 10)):
            self.pin(rect.center(), self.screen.center())
