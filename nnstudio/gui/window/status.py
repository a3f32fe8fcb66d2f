"""The headline results, and the running job's progress."""

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QProgressBar, QStatusBar

from nnstudio.document.document import Document
from nnstudio.errors import DoesNotFit
from nnstudio.gui.widgets import ElidedLabel, label, restyle
from nnstudio.report import summary

_POLL_MS = 80


class StatusBar(QStatusBar):
    def __init__(self, document: Document) -> None:
        super().__init__(sizeGripEnabled=False)
        self._document = document
        self.fit, self.speed, self.drift, self.stage = label(), ElidedLabel(), ElidedLabel(), ElidedLabel(role="muted")
        self.progress = QProgressBar(textVisible=False, maximum=100)
        self.progress.setFixedWidth(140)
        for widget in (self.fit, self.speed, self.drift):
            widget.setContentsMargins(6, 0, 8, 0)
            self.addWidget(widget)
        self.addPermanentWidget(self.stage)
        self.addPermanentWidget(self.progress)
        self.setContentsMargins(0, 0, 8, 0)
        self._timer = QTimer(self, interval=_POLL_MS)
        self._timer.timeout.connect(self._show_progress)
        document.changed.connect(self._show_results)
        document.jobs.changed.connect(self._show_progress)
        self._show_results()
        self._show_progress()

    def _show_results(self) -> None:
        document = self._document
        run, problem = document.run, document.problem
        is_current = run is not None and not document.run_is_stale
        if run and is_current:
            fit, role = summary.fit_line(run), "good"
            if missed := [each.budget for each in summary.budget_checks(run) if each.met is False]:
                fit, role = f"{fit}, but misses {', '.join(missed)}", "bad"
        elif problem:
            fit, role = "Does not fit" if isinstance(problem, DoesNotFit) else "Not compiled", "bad"
        else:
            fit, role = "Not compiled yet" if document.graph else "No model is open", "muted"
        self.fit.setText(fit)
        restyle(self.fit, "role", role)
        _show(self.speed, summary.speed_line(run) if run else "", is_current)
        _show(
            self.drift, summary.drift_line(document.profiled) if document.profiled else "", not document.drift_is_stale
        )

    def _show_progress(self) -> None:
        status = self._document.jobs.status
        self.progress.setVisible(status is not None)
        self.stage.setText(status[0] if status else "")
        if status is None:
            self._timer.stop()
            return
        self.progress.setValue(round(100 * status[1]))
        if not self._timer.isActive():
            self._timer.start()


def _show(widget: ElidedLabel, text: str, is_current: bool) -> None:
    widget.setText(text if is_current or not text else f"Stale: {text}")
    restyle(widget, "role", "" if is_current else "muted")
