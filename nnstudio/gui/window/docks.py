"""Where the docks stand: at first, as the user left them, or out of the way of one view."""

from typing import Literal

from PySide6.QtCore import QByteArray, QSettings, Qt
from PySide6.QtWidgets import QDockWidget, QMainWindow, QWidget

_LAYOUT = "layout"
_SETUP_WIDTH_PX, _INSPECTOR_WIDTH_PX = 270, 300
_RESULTS_SHARE, _ENLARGED_SHARE = 0.42, 0.9
_Area = Qt.DockWidgetArea
View = Literal["graph", "results"]


class Docks:
    def __init__(self, window: QMainWindow, setup: QWidget, inspector: QWidget, results: QWidget) -> None:
        self._window = window
        self.setup, self.inspector = self._dock("Setup", setup), self._dock("Inspector", inspector)
        self.results = self._dock("Results", results)
        self.results.setTitleBarWidget(QWidget())  # the tabs say what it is, and height is scarce
        self.all = self.setup, self.inspector, self.results
        self.are_in_use = False  # not until a model is open
        self._enlarged: tuple[View, QByteArray] | None = None  # with the layout to go back to
        self.reset()
        for dock in self.all:  # the first showing is slow: better now than in a pause when the first model opens
            dock.show()
            dock.hide()

    def begin(self) -> None:
        if not self.are_in_use:
            self.are_in_use = True
            self.reset()
            if isinstance(saved := QSettings().value(_LAYOUT), QByteArray):
                self._window.restoreState(saved)

    def remember(self) -> None:
        if self.are_in_use:
            QSettings().setValue(_LAYOUT, self._enlarged[1] if self._enlarged else self._window.saveState())

    def reset(self) -> None:
        window, areas = self._window, (_Area.LeftDockWidgetArea, _Area.RightDockWidgetArea, _Area.BottomDockWidgetArea)
        self._enlarged = None
        window.setCorner(Qt.Corner.BottomLeftCorner, _Area.LeftDockWidgetArea)
        for dock, area in zip(self.all, areas, strict=True):
            dock.setFloating(False)
            window.addDockWidget(area, dock)
            dock.setVisible(self.are_in_use)
        sides = [self.setup, self.inspector]
        window.resizeDocks(sides, [_SETUP_WIDTH_PX, _INSPECTOR_WIDTH_PX], Qt.Orientation.Horizontal)
        self._size_results(_RESULTS_SHARE)

    def show_results(self) -> None:
        if not self.are_in_use:
            self.reset()  # sized for the window as it is now
        elif self._enlarged and self._enlarged[0] == "graph":
            self.enlarge("graph")
        self.results.show()

    def enlarge(self, view: View) -> None:
        """Gives `view` most of the window. Asking again puts things back."""
        earlier, self._enlarged = self._enlarged, None
        if earlier:
            self._window.restoreState(earlier[1])
        if earlier and earlier[0] == view:
            return
        self._enlarged = view, earlier[1] if earlier else self._window.saveState()
        self.setup.hide()
        self.results.setVisible(view == "results")
        if view == "results":
            self.inspector.hide()
            self._size_results(_ENLARGED_SHARE)

    def _size_results(self, share: float) -> None:
        self._window.resizeDocks([self.results], [round(share * self._window.height())], Qt.Orientation.Vertical)

    def _dock(self, title: str, content: QWidget) -> QDockWidget:
        dock = QDockWidget(title, self._window)
        dock.setObjectName(title)
        dock.setWidget(content)
        dock.hide()
        return dock
