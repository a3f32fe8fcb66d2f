"""The precision of the selected layers' weights."""

from nnstudio.graph.layer import Layer
from nnstudio.gui.inspector.rows import fact
from nnstudio.gui.inspector.subject import SubjectSection
from nnstudio.gui.widgets import Choice, label
from nnstudio.settings import ANY
from nnstudio.units import format_bytes, plural

_MIXED = "mixed"


class WeightBitsSection(SubjectSection):
    title = "Precision"

    def applies(self) -> bool:
        plan = self.subject.plan
        return bool(plan and len(plan.target.weight_bit_choices) > 1 and self._layers())

    def build(self) -> None:
        self.choice = Choice(self._choose, tip="Bits of each weight on the accelerator")
        self._memory = label(wrap=True)
        self.add(fact("Weight bits", self.choice), fact("Memory", self._memory))
        self.remark.setText(plural(len(self._layers()), "layer") if len(self.subject.layers) > 1 else "")

    def show_values(self) -> None:
        settings, plan = self.document.settings, self.subject.plan
        assert settings and plan
        offered = plan.target.weight_bit_choices
        default = settings.weight_bits.get(ANY, offered[0])
        # A choice may be stored under the name of any of a layer's nodes.
        by_layer = {plan.layer_of[name]: bits for name, bits in settings.weight_bits.items() if name in plan.layer_of}
        chosen = {by_layer.get(layer) for layer in self._layers()}
        options: list[tuple[str, object]] = [(f"Default ({default})", None)]
        options += [(f"{bits} bits", bits) for bits in sorted(offered)]
        self.choice.set_options([*options, ("Mixed", _MIXED)] if len(chosen) > 1 else options)
        self.choice.show_value(_MIXED if len(chosen) > 1 else chosen.pop())
        self._memory.setText(
            format_bytes(sum(each.weights * by_layer.get(each, default) for each in self._layers()) / 8)
        )

    def _choose(self, bits: int | str | None) -> None:
        if bits != _MIXED and self.document.settings:
            ids = {node.id for layer in self._layers() for node in layer.nodes}
            others = {name: each for name, each in self.document.settings.weight_bits.items() if name not in ids}
            chosen = {layer.name: bits for layer in self._layers()} if bits else {}
            self.document.edit("Weight bits", weight_bits={**others, **chosen})

    def _layers(self) -> list[Layer]:
        plan = self.subject.plan
        return [layer for layer in self.subject.layers if plan and layer.has_kernel and layer.name in plan.verdicts]
