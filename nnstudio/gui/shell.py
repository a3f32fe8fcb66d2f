"""The bare window, which is on screen before the slow imports begin."""

import gc
import threading
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QByteArray, QSettings, Qt, QTimer, Signal
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QMainWindow

from nnstudio.gui.style import apply_preferred_theme
from nnstudio.gui.widgets import label

if TYPE_CHECKING:
    from nnstudio.gui.window.studio import Studio

_GEOMETRY = "geometry"
_FIRST_SIZE = (1600, 1000)
_POLL_MS = 15


class Shell(QMainWindow):
    dropped = Signal(list)  # of paths
    closed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.setWindowTitle("nnstudio")
        self.setAcceptDrops(True)
        apply_preferred_theme()
        self.may_close: Callable[[], bool] = lambda: True
        self.studio: Studio | None = None
        waiting = label("Starting nnstudio…", "muted")
        waiting.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.setCentralWidget(waiting)
        saved = QSettings().value(_GEOMETRY)
        if not (isinstance(saved, QByteArray) and self.restoreGeometry(saved)):
            room = self.screen().availableSize()
            self.resize(min(_FIRST_SIZE[0], room.width()), min(_FIRST_SIZE[1], room.height() - 30))

    def fill(self) -> "Studio":
        from nnstudio.gui.window.studio import Studio

        self.studio = Studio(self)
        return self.studio

    def fill_soon(self, then: Callable[["Studio"], object]) -> None:
        importer = threading.Thread(target=import_module, args=("nnstudio.document.document",))
        importer.start()

        def poll() -> None:
            if importer.is_alive():
                QTimer.singleShot(_POLL_MS, self, poll)
            elif self.isVisible():
                studio = self.fill()
                gc.freeze()  # all this lives as long as the window, and each full collection would walk it again
                then(studio)

        QTimer.singleShot(_POLL_MS, self, poll)

    def closeEvent(self, event: QCloseEvent) -> None:
        event.setAccepted(self.may_close())
        if event.isAccepted():
            QSettings().setValue(_GEOMETRY, self.saveGeometry())
            self.closed.emit()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        self.dropped.emit([Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()])
