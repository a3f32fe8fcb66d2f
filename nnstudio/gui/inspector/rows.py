"""The rows that sections are made of: names, links and captioned facts. All can be copied."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication, QKeyEvent, QMouseEvent, QPalette
from PySide6.QtWidgets import QHBoxLayout, QLayout, QWidget

from nnstudio.gui.inspector.section import Fold
from nnstudio.gui.widgets import ElidedLabel, button, clear_layout, column, label, plain_tooltip, row

T = TypeVar("T")
_CAPTION_PX = 80
_LONGEST_DETAIL = 24
_FIRST_ROWS, _MORE_ROWS = 8, 50


class Name(ElidedLabel):
    """A name from a model, shortened in the middle, where exporters repeat themselves."""

    def __init__(self, text: str, role: str = "") -> None:
        super().__init__(text, role, Qt.TextElideMode.ElideMiddle)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        self.addAction("Copy").triggered.connect(lambda: QGuiApplication.clipboard().setText(self.text()))


class Link(Name):
    def __init__(self, text: str, action: Callable[[], object]) -> None:
        super().__init__(text)
        self._action = action
        self.setForegroundRole(QPalette.ColorRole.Link)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        event.accept()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton and self.rect().contains(event.position().toPoint()):
            self._action()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Space, Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._action()
        else:
            super().keyPressEvent(event)


def fact(caption: str, value: str | QWidget, tip: str = "") -> QHBoxLayout:
    heading = ElidedLabel(caption, "muted")
    heading.setFixedWidth(_CAPTION_PX)
    heading.setToolTip(plain_tooltip(tip or caption))
    layout = row(heading)
    if isinstance(value, str):
        layout.setAlignment(heading, Qt.AlignmentFlag.AlignTop)
    layout.addWidget(label(value, wrap=True) if isinstance(value, str) else value, 1)
    return layout


def entry(name: QWidget, detail: str = "", *after: QWidget) -> QHBoxLayout:
    """A name that takes what room is left by a short `detail` at the right."""
    layout, figure = row(), label(detail if len(detail) <= _LONGEST_DETAIL else f"{detail[:_LONGEST_DETAIL]}…", "muted")
    figure.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    layout.addWidget(name, 1)
    for widget in (figure, *after):
        layout.addWidget(widget)
    return layout


def add_listed(fold: Fold, items: Sequence[T], make_row: Callable[[T], QLayout]) -> None:
    """The first few, and the others on demand: a selection may hold thousands."""
    rows, tail = column(), column()
    rows.setSpacing(fold.body.spacing())

    def extend(count: int) -> None:
        for item in items[rows.count() : rows.count() + count]:
            rows.addLayout(make_row(item))
        clear_layout(tail)
        if left := len(items) - rows.count():
            tail.addLayout(row(button(f"{left:,} more", lambda: extend(_MORE_ROWS)), None))

    fold.add(rows, tail)
    extend(_FIRST_ROWS if len(items) > _FIRST_ROWS + 2 else len(items))
