"""Running only the selected layers in the target's arithmetic, to see how much of the error is theirs."""

from nnstudio.gui.inspector.subject import SubjectSection
from nnstudio.gui.widgets import button, row
from nnstudio.units import plural


class EmulateOnlySection(SubjectSection):
    title = "Experiment"

    def applies(self) -> bool:
        return bool(self._layers() or self.results())

    def results(self) -> object:
        return self.document.settings and self.document.settings.emulate_only

    def build(self) -> None:
        buttons = row()
        if layers := self._layers():
            tip = "Simulate with these layers on the accelerator and all others in float32"
            only = button(f"Emulate only {plural(len(layers), 'layer')}", lambda: self._emulate(layers), tip)
            buttons.addWidget(only)
        if self.results():
            self.say("Only part of the network is being emulated.", "warning")
            buttons.addWidget(button("Emulate all", lambda: self._emulate([])))
        buttons.addStretch(1)
        self.add(buttons)

    def _layers(self) -> list[str]:
        plan = self.subject.plan
        return [layer.name for layer in self.subject.layers if plan and layer.name in plan.verdicts]

    def _emulate(self, layers: list[str]) -> None:
        self.document.edit("Layers to emulate", emulate_only=layers)
        self.document.simulate()
