"""Puts the window's parts together around one document."""

from typing import TypeVar

from PySide6.QtCore import QByteArray, QSettings, Qt
from PySide6.QtWidgets import QApplication, QDockWidget, QStackedWidget, QTabWidget, QWidget

from nnstudio.gui.graph_view.pane import GraphPane
from nnstudio.gui.inspector.panel import Inspector
from nnstudio.gui.panel import Panel
from nnstudio.gui.relay import make_document
from nnstudio.gui.results.board import BoardPanel
from nnstudio.gui.results.diff import DiffPanel
from nnstudio.gui.results.drift import DriftPanel
from nnstudio.gui.results.findings import FindingsPanel
from nnstudio.gui.results.latency import LatencyPanel
from nnstudio.gui.results.measured import MeasuredPanel
from nnstudio.gui.results.outputs import OutputsPanel
from nnstudio.gui.results.predictions import PredictionsPanel
from nnstudio.gui.results.runs import RunsPanel
from nnstudio.gui.results.targets import TargetsPanel
from nnstudio.gui.results.tune import TunePanel
from nnstudio.gui.results.utilization import UtilizationPanel
from nnstudio.gui.setup.panel import SetupPanel
from nnstudio.gui.shell import Shell
from nnstudio.gui.style import apply_preferred_theme
from nnstudio.gui.widgets import column, surface
from nnstudio.gui.window.exports import Exports
from nnstudio.gui.window.files import Files
from nnstudio.gui.window.menus import Menus
from nnstudio.gui.window.messages import Messages
from nnstudio.gui.window.recovery import Recovery
from nnstudio.gui.window.status import StatusBar
from nnstudio.gui.window.toolbar import Toolbar
from nnstudio.gui.window.watch import ModelWatch
from nnstudio.gui.window.welcome import Welcome

_PANELS: tuple[type[Panel], ...] = (
    LatencyPanel,
    UtilizationPanel,
    DriftPanel,
    DiffPanel,
    OutputsPanel,
    PredictionsPanel,
    FindingsPanel,
    TunePanel,
    BoardPanel,
    MeasuredPanel,
    RunsPanel,
    TargetsPanel,
)
P = TypeVar("P", bound=Panel)
_LAYOUT = "layout"
_SETUP_WIDTH_PX, _INSPECTOR_WIDTH_PX, _RESULTS_SHARE = 270, 300, 0.42
_Area = Qt.DockWidgetArea


class Studio:
    def __init__(self, shell: Shell) -> None:
        self.shell = shell
        self.document = document = make_document()
        self.messages = Messages(document)
        self.files = Files(shell, document, self.messages)
        self.watch = ModelWatch(shell, document, self.messages)
        self.recovery = Recovery(shell, document, self.files, self.messages.recovery)
        self.graph = GraphPane(document)
        self.exports = Exports(shell, document, self.graph)
        self.setup, self.inspector = SetupPanel(document), Inspector(document)
        self.panels = {kind.title: kind(document) for kind in _PANELS}
        self.tabs = QTabWidget()
        for title, panel in self.panels.items():
            self.tabs.addTab(panel, title)
        self.welcome = Welcome(self.files)
        self._pages = QStackedWidget()
        self._pages.addWidget(self.welcome)
        self._pages.addWidget(self.graph)
        centre = column(self.messages, self._pages)
        centre.setSpacing(0)
        shell.setCentralWidget(surface(centre))
        self.docks = [self._dock("Setup", self.setup), self._dock("Inspector", self.inspector)]
        self.docks.append(self._dock("Results", self.tabs))
        self.docks[-1].setTitleBarWidget(QWidget())  # the tabs say what it is, and height is scarce
        self.menus = Menus(self)
        self.toolbar, self.status = Toolbar(document, self.menus), StatusBar(document)
        shell.addToolBar(self.toolbar)
        shell.setStatusBar(self.status)
        self._has_model = False
        document.opened.connect(self._show_model)
        self.panel(BoardPanel).fault_asked_for.connect(self._show_fault)
        shell.closed.connect(self._close)
        QApplication.styleHints().colorSchemeChanged.connect(apply_preferred_theme)

    def panel(self, kind: type[P]) -> P:
        return next(each for each in self.panels.values() if isinstance(each, kind))

    def show_panel(self, title: str) -> None:
        if not self._has_model:
            self.reset_layout()  # the docks have no place yet
        self.docks[-1].show()
        self.tabs.setCurrentWidget(self.panels[title])

    def reset_layout(self) -> None:
        shell, areas = self.shell, (_Area.LeftDockWidgetArea, _Area.RightDockWidgetArea, _Area.BottomDockWidgetArea)
        shell.setCorner(Qt.Corner.BottomLeftCorner, _Area.LeftDockWidgetArea)
        for dock, area in zip(self.docks, areas, strict=True):
            dock.setFloating(False)
            shell.addDockWidget(area, dock)
            dock.setVisible(self._has_model)
        shell.resizeDocks(self.docks[:2], [_SETUP_WIDTH_PX, _INSPECTOR_WIDTH_PX], Qt.Orientation.Horizontal)
        shell.resizeDocks(self.docks[2:], [round(_RESULTS_SHARE * shell.height())], Qt.Orientation.Vertical)

    def _dock(self, title: str, content: QWidget) -> QDockWidget:
        dock = QDockWidget(title, self.shell)
        dock.setObjectName(title)
        dock.setWidget(content)
        dock.hide()
        return dock

    def _show_fault(self) -> None:
        self.panel(DiffPanel).show_sides()
        self.show_panel(DiffPanel.title)

    def _show_model(self) -> None:
        if not self._has_model:
            self._has_model = True
            self._pages.setCurrentWidget(self.graph)
            self.reset_layout()
            if isinstance(saved := QSettings().value(_LAYOUT), QByteArray):
                self.shell.restoreState(saved)
        self.graph.canvas.setFocus()

    def _close(self) -> None:
        if self._has_model:
            QSettings().setValue(_LAYOUT, self.shell.saveState())
        self.watch.stop()
        self.document.jobs.close()
        self.recovery.close()
