"""Puts the window's parts together around one document."""

from typing import TypeVar

from PySide6.QtWidgets import QApplication, QStackedWidget

from nnstudio.gui.graph_view.pane import GraphPane
from nnstudio.gui.inspector.panel import Inspector
from nnstudio.gui.panel import Panel
from nnstudio.gui.relay import make_document
from nnstudio.gui.results.board import BoardPanel
from nnstudio.gui.results.diff import DiffPanel
from nnstudio.gui.results.measured import MeasuredPanel
from nnstudio.gui.results.tune import TunePanel
from nnstudio.gui.setup.panel import SetupPanel
from nnstudio.gui.shell import Shell
from nnstudio.gui.style import apply_preferred_theme
from nnstudio.gui.widgets import column, surface
from nnstudio.gui.window.docks import Docks
from nnstudio.gui.window.exports import Exports
from nnstudio.gui.window.files import Files
from nnstudio.gui.window.menus import Menus
from nnstudio.gui.window.messages import Messages
from nnstudio.gui.window.recovery import Recovery
from nnstudio.gui.window.status import StatusBar
from nnstudio.gui.window.tabs import ResultTabs
from nnstudio.gui.window.toolbar import Toolbar
from nnstudio.gui.window.watch import ModelWatch
from nnstudio.gui.window.welcome import Welcome

P = TypeVar("P", bound=Panel)


class Studio:
    def __init__(self, shell: Shell) -> None:
        self.shell = shell
        self.document = document = make_document()
        self.messages = Messages(document)
        self.files = Files(shell, document, self.messages)
        self.watch = ModelWatch(shell, document, self.messages)
        self.recovery = Recovery(shell, document, self.files, self.messages.recovery)
        self.graph = GraphPane(document)
        self.setup, self.inspector = SetupPanel(document), Inspector(document)
        self.tabs = ResultTabs(document)
        self.panels = self.tabs.panels
        self.exports = Exports(shell, document, self.graph, [self.panel(MeasuredPanel), self.panel(TunePanel)])
        self.welcome = Welcome(self.files)
        self._pages = QStackedWidget()
        self._pages.addWidget(self.welcome)
        self._pages.addWidget(self.graph)
        centre = column(self.messages, self._pages)
        centre.setSpacing(0)
        shell.setCentralWidget(surface(centre))
        self.docks = Docks(shell, self.setup, self.inspector, self.tabs)
        self.tabs.tabBarDoubleClicked.connect(lambda _: self.docks.enlarge("results"))
        self.menus = Menus(self)
        self.toolbar, self.status = Toolbar(document, self.menus), StatusBar(document)
        shell.addToolBar(self.toolbar)
        shell.setStatusBar(self.status)
        self.graph.ensurePolished()  # now, rather than in a pause when the first model opens
        document.opened.connect(self._show_model)
        self.panel(BoardPanel).fault_asked_for.connect(self._show_fault)
        self.status.panel_asked_for.connect(self.show_panel)
        self.status.diagnosis_asked_for.connect(self.menus.diagnose.trigger)
        shell.closed.connect(self._close)
        QApplication.styleHints().colorSchemeChanged.connect(apply_preferred_theme)

    def panel(self, kind: type[P]) -> P:
        return next(each for each in self.panels.values() if isinstance(each, kind))

    def show_panel(self, title: str) -> None:
        self.docks.show_results()
        self.tabs.setCurrentWidget(self.panels[title])

    def _show_fault(self) -> None:
        self.panel(DiffPanel).show_sides()
        self.show_panel(DiffPanel.title)

    def _show_model(self) -> None:
        # A hidden page still claims its height, which grows with the recent files and would squeeze the results.
        self._pages.removeWidget(self.welcome)
        self.docks.begin()
        if self.document.settings and self.document.settings.dump:
            self.show_panel(BoardPanel.title)
        self.graph.canvas.setFocus()

    def _close(self) -> None:
        self.docks.remember()
        self.watch.stop()
        self.document.jobs.close()
        self.recovery.close()
