"""The selected layer's weights: their histogram, and the range of each channel."""

import numpy as np

from nnstudio.graph.ir import Tensor
from nnstudio.graph.operators import weight_tensors
from nnstudio.gui.inspector.charts import SpanChart
from nnstudio.gui.inspector.rows import Name, entry, fact
from nnstudio.gui.inspector.subject import SubjectSection
from nnstudio.gui.inspector.weight_spread import Spread, measure_spread
from nnstudio.gui.widgets import label
from nnstudio.units import format_count, format_shape

_JOB = "inspector weights"


class WeightsSection(SubjectSection):
    title = "Weights"

    def applies(self) -> bool:
        return self._largest() is not None

    def source(self) -> object:
        """Not the plan, which is made again by edits that leave the weights as they are."""
        return super().source() and (self.subject.graph, self.subject.parts)

    def clear(self) -> None:
        self.document.jobs.cancel(_JOB)
        super().clear()

    def build(self) -> None:
        graph, layer, weights = self.subject.graph, self.subject.layer, self._largest()
        assert weights
        self.remark.setText(f"{format_count(weights.size)} {weights.numpy_dtype.name}")
        self.add(entry(Name(weights.name), format_shape(weights.dims)))
        if missing := graph.constants[weights.name].missing:
            self.say(missing, "warning")
            return
        self._status = label("Reading…", "muted", wrap=True)
        self.add(self._status)
        self.document.jobs.start(
            _JOB,
            lambda _: measure_spread(graph, layer, weights),
            self._show,
            lambda error: self._status.setText(str(error)),
            background=True,
        )

    def _show(self, spread: Spread) -> None:
        self._status.hide()
        low, high, counts = spread.low.min(), spread.high.max(), spread.counts
        self.say(
            f"{spread.non_finite:,} values are not finite, and count as 0 here." if spread.non_finite else "", "bad"
        )
        if len(counts) == 1:
            self.add(fact("Value", f"{low:.6g}"))
            return
        self.add(fact("Range", f"{low:.3g} to {high:.3g}"), fact("Zeros", f"{spread.zero_share:.1%}"))
        edges = np.linspace(low, high, len(counts) + 1)
        self.add(
            SpanChart(
                np.zeros(len(counts)),
                np.sqrt(counts),  # or the outliers that set the scale could not be seen
                (f"{low:.3g}", "histogram, √count", f"{high:.3g}"),
                lambda index: f"{edges[index]:.3g} to {edges[index + 1]:.3g}: {counts[index]:,}",
            ),
            SpanChart(
                spread.low,
                spread.high,
                (
                    "0",
                    "range per output channel" if spread.is_kernel else "range along axis 0",
                    str(len(spread.low) - 1),
                ),
                lambda index: f"Channel {index}: {spread.low[index]:.3g} to {spread.high[index]:.3g}",
            ),
        )
        layer = self.subject.layer
        if spread.is_kernel and layer and layer.op == "Conv":
            linear = [node for node in layer.nodes[1:] if not (layer.activation and node in layer.activation.nodes)]
            self.say("Shown with the layer's fused scaling folded in, as they are quantized." if linear else "")

    def _largest(self) -> Tensor | None:
        parts = self.subject.parts
        tensors = weight_tensors(self.subject.graph, parts[0]) if parts else []
        return max((each for each in tensors if each.size), key=lambda each: each.size, default=None)
