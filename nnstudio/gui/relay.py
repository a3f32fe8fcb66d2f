"""Carries calls from worker threads to the GUI thread."""

import gc
import sys
from collections import deque
from collections.abc import Callable
from functools import cache

from PySide6.QtCore import QCoreApplication, QObject, Qt, QTimer, Signal, Slot

from nnstudio.document.document import Document

_GIL_SLICE_S = 0.0002  # a paint gives up the GIL many times, and waits this long each time a job is running
_COLLECT_EVERY_MS = 125
_YOUNG_OBJECTS, _ROUNDS_PER_GENERATION = 2000, 10


class _Relay(QObject):
    posted = Signal(object)

    def __init__(self) -> None:
        super().__init__(QCoreApplication.instance())
        self._calls: deque[Callable[[], None]] = deque()
        # One call for each turn of the event loop, so that input and paints come in between.
        self._turn = QTimer(self, singleShot=True, interval=0)
        self._turn.timeout.connect(self._call_next)
        self.posted.connect(self._queue, Qt.ConnectionType.QueuedConnection)
        sys.setswitchinterval(_GIL_SLICE_S)
        # Python collects garbage on whichever thread allocates, and a widget freed on a worker crashes Qt.
        gc.disable()
        timer = QTimer(self, interval=_COLLECT_EVERY_MS)
        timer.timeout.connect(self._collect)
        timer.start()

    @Slot(object)
    def _queue(self, function: Callable[[], None]) -> None:
        self._calls.append(function)
        if not self._turn.isActive():
            self._turn.start()

    @Slot()
    def _call_next(self) -> None:
        function = self._calls.popleft()
        if self._calls:
            self._turn.start()
        function()

    @Slot()
    def _collect(self) -> None:
        young, middle, old = gc.get_count()
        if young > _YOUNG_OBJECTS:
            gc.collect(0 if middle < _ROUNDS_PER_GENERATION else 1)
        elif old >= _ROUNDS_PER_GENERATION:  # the long one waits for a lull
            gc.collect()


@cache
def _relay() -> _Relay:
    return _Relay()


def make_document() -> Document:
    return Document(_relay().posted.emit)
