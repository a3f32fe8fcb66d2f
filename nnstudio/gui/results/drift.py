"""The Drift tab: error along the network, as a curve and as a table."""

from functools import partial
from pathlib import Path

from nnstudio.document.document import Document
from nnstudio.gui.panel import Panel, side_by_side
from nnstudio.gui.plots.drift import DriftPlot, emulated_curves
from nnstudio.gui.results.drift_pictures import save_drift_picture
from nnstudio.gui.style import current_theme
from nnstudio.gui.table_view import TableView
from nnstudio.gui.widgets import ElidedLabel, button
from nnstudio.pipeline.steps import add_sensitivity
from nnstudio.report.table import Table
from nnstudio.report.tables import SENSITIVITY_HELP, drift_table
from nnstudio.units import format_db, plural


class DriftPanel(Panel):
    title = "Drift"
    needs_drift = True

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self.plot, self.table_view, self.readout = DriftPlot(), TableView(document), ElidedLabel()
        self._summary = ""
        self.tools.addWidget(self.table_view.filter_box)
        measure = partial(document.analyses.add, "sensitivity", add_sensitivity)
        self.sensitivity_button = button("Measure sensitivity", measure, SENSITIVITY_HELP)
        self.tools.addWidget(self.sensitivity_button)
        self.tools.addWidget(self.readout)
        self.body.addWidget(side_by_side(self.plot, self.table_view), 1)
        self.plot.clicked.connect(self._select)
        self.plot.hovered.connect(lambda text: self.readout.setText(text or self._summary))

    def refresh(self) -> None:
        run = self.document.profiled
        if not (run and run.drift):
            return
        drift = run.drift
        self.plot.set_theme(current_theme())
        self.plot.show_series(*emulated_curves(run))
        self.sensitivity_button.setVisible(run.sensitivity is None)
        self.table_view.show_table(drift_table(run))
        worst = drift.scores[drift.worst_output]
        self._summary = f"{drift.label.capitalize()}. Worst output: {format_db(worst.sqnr_db)}"
        if worst.is_scored:
            self._summary += f"; its worst channel ({worst.worst_channel}): {format_db(worst.worst_channel_sqnr_db)}"
        if broken := sum(bool(drift.scores[point.tensor].non_finite) for point in self.plot.points):
            self._summary += f". NaN or infinite values in {plural(broken, 'tensor')}"
        self.readout.setText(self._summary)

    def show_selection(self) -> None:
        self.plot.show_selected(self.document.selected_layers)
        self.table_view.show_selection()

    def table(self) -> Table | None:
        run = self.document.profiled
        return drift_table(run) if run and run.drift else None

    def save_picture(self, path: Path) -> None:
        if self.document.profiled:
            save_drift_picture(self.document.profiled, path)

    def _select(self, x: float) -> None:
        if self.plot.points:
            self.document.select_layers([self.plot.points[self.plot.place_at(x)].layer])
