"""The Diff tab: one tensor on the CPU and on the accelerator."""

from pathlib import Path

from PySide6.QtWidgets import QCheckBox, QSpinBox

from nnstudio.accuracy.comparison import Comparison, Pair, compare, emulated_pair
from nnstudio.accuracy.drift import Drift
from nnstudio.document.document import Document
from nnstudio.errors import NNStudioError
from nnstudio.gui.panel import Panel
from nnstudio.gui.plots.diff import DiffPlot
from nnstudio.gui.results.drift_pictures import save_diff_picture
from nnstudio.gui.style import current_theme
from nnstudio.gui.widgets import Choice, ElidedLabel, button, icon_button, label, row
from nnstudio.progress import Progress
from nnstudio.units import format_shape

_JOB = "diff"
_HINT = "Point at a value to read it. Scroll to zoom, drag to pan."
_SAMPLE_PICKER_WIDTH_PX = 170


class DiffPanel(Panel):
    title = "Diff"
    needs_drift = True

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self.tensor = ""
        self.comparison: Comparison | None = None
        self._follows_worst = True  # until the user picks a channel
        self._pair: tuple[object, Pair] | None = None  # with what it was computed for; channels are then instant
        self.plot = DiffPlot()
        self.subject, self.summary, self.readout = ElidedLabel(role="heading"), ElidedLabel(), ElidedLabel(_HINT)
        self.sample_picker = Choice(lambda _: self._request(), tip="The sample that both sides run on.")
        self.sample_picker.setMaximumWidth(_SAMPLE_PICKER_WIDTH_PX)
        self.channel_picker = QSpinBox()
        self.channel_picker.setKeyboardTracking(False)
        self.channel_picker.setAccessibleName("Channel")
        self.worst_button = button("Worst", self._go_to_worst, "The channel with the lowest SQNR over all samples.")
        self.all_channels = QCheckBox("All")
        self.all_channels.setToolTip("Show every channel at once.")
        self.tools.addWidget(self.subject)
        self.tools.addLayout(row(label("Sample", "muted"), self.sample_picker))
        self.tools.addLayout(row(label("Channel", "muted"), self.channel_picker, self.worst_button, self.all_channels))
        self.tools.addWidget(icon_button("fit-to-page-outline", "Fit the pictures", self.plot.fit))
        self.csv_button.hide()
        self.body.addWidget(self.plot, 1)
        self.body.addLayout(row(self.summary, None, self.readout))
        self.channel_picker.valueChanged.connect(self._pick_channel)
        self.all_channels.toggled.connect(lambda: self._request())
        self.plot.hovered.connect(lambda text: self.readout.setText(text or _HINT))
        document.opened.connect(self._forget)

    @property
    def _drift(self) -> Drift | None:
        return self.document.profiled.drift if self.document.profiled else None

    @property
    def _channel(self) -> int | None:
        return None if self.all_channels.isChecked() else self.channel_picker.value()

    def refresh(self) -> None:
        self.plot.theme = current_theme()
        if drift := self._drift:
            sample = self.sample_picker.value or 0
            self.sample_picker.set_options((each.name, index) for index, each in enumerate(drift.samples.items))
            self.sample_picker.show_value(sample if sample < len(drift.samples.items) else 0)

    def show_selection(self) -> None:
        if not (drift := self._drift):
            return
        layers = set(self.document.selected_layers)
        written = [each.name for layer in drift.network.layers if layer.name in layers for each in layer.outputs]
        selected = self.document.selection.tensor
        tensor = selected if selected in drift.scores else drift.worst_of(written or drift.core_outputs)
        self._follows_worst |= tensor != self.tensor
        self.tensor, found = tensor, drift.scores[tensor]
        self.subject.setText(f"{tensor}  {format_shape(drift.network.graph.tensors[tensor].dims)}")
        last = max(len(found.low), drift.network.graph.tensors[tensor].channels, 1) - 1
        self.channel_picker.blockSignals(True)
        self.channel_picker.setRange(0, last)
        self.channel_picker.setSuffix(f" of 0-{last}")
        if self._follows_worst:
            self.channel_picker.setValue(found.worst_channel or 0)
        self.channel_picker.blockSignals(False)
        self._request()

    def save_picture(self, path: Path) -> None:
        if not (self.document.profiled and self.comparison):
            raise NNStudioError("There is no picture to save yet. Wait for it, or select another layer.")
        run = self.document.profiled
        save_diff_picture(run, self.comparison, self.tensor, self.sample_picker.value, self._channel, path)

    def _pick_channel(self) -> None:
        self._follows_worst = False
        self._request()

    def _go_to_worst(self) -> None:
        self._follows_worst = True
        self.all_channels.setChecked(False)
        self.show_selection()

    def _request(self) -> None:
        if not (drift := self._drift):
            return
        tensor, sample, channel = self.tensor, self.sample_picker.value, self._channel
        key = drift, tensor, sample
        known = self._pair[1] if self._pair and self._pair[0] == key else None

        def work(progress: Progress) -> tuple[Pair, Comparison]:
            pair = known or emulated_pair(drift, tensor, sample, progress)
            return pair, compare(pair, channel)

        def done(result: tuple[Pair, Comparison]) -> None:
            self._pair, self.comparison = (key, result[0]), result[1]
            self.summary.setText(f"Emulated on this sample: {self.comparison.summary}")
            self.plot.show_comparison(self.comparison)

        self.comparison = None
        self.channel_picker.setEnabled(channel is not None)
        if known is None:
            self.summary.setText("Running both sides up to this tensor…")
        self.document.jobs.start(_JOB, work, done, self._fail, background=True)

    def _fail(self, error: NNStudioError) -> None:
        self.summary.setText(str(error))
        self.plot.show_comparison(None)

    def _forget(self) -> None:
        self.document.jobs.cancel(_JOB)
        self.tensor, self.comparison, self._pair = "", None, None
        self.plot.show_comparison(None)
