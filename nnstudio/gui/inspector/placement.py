"""Where the selected layers run, and why."""

from collections import Counter

from nnstudio.gui.inspector.rows import fact
from nnstudio.gui.inspector.subject import SubjectSection
from nnstudio.gui.widgets import label
from nnstudio.units import format_names, plural


class PlacementSection(SubjectSection):
    title = "Placement"

    def applies(self) -> bool:
        return bool(self.subject.layers)

    def results(self) -> object:
        return self.document.run, self.document.run_is_stale

    def build(self) -> None:
        plan, layer = self.subject.plan, self.subject.layer
        assert plan
        if layer is None:
            for device, count in Counter(map(plan.device, self.subject.layers)).most_common():
                self.add(fact(device, plural(count, "layer")))
            return
        verdict = plan.verdicts.get(layer.name)
        self.add(fact("Device", label(plan.device(layer), "bad" if layer in plan.refused else "", wrap=True)))
        if verdict is None:
            self.say(f"It lies {'before the start' if layer in plan.pre else 'after the end'} of the crop.")
            return
        run = None if self.document.run_is_stale else self.document.run
        if run and (timed := run.timing.by_layer.get(layer.name)):
            clusters = [f"{each.group} {each.name}" for each in run.timing.clusters if layer.name in each.layers]
            if where := format_names(clusters) or timed.region:
                self.add(fact("Where", where))
        self.say(verdict.reason)
        self.say(verdict.approximation, "warning")
        self.say(verdict.defect, "bad")
