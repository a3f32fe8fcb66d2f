"""One run's results."""

from dataclasses import dataclass, replace

from nnstudio.accuracy.drift import Drift
from nnstudio.compiler.program import Program
from nnstudio.findings import Finding
from nnstudio.settings import Settings
from nnstudio.targets.timing import Timing

_URGENCY = {"problem": 0, "advice": 1, "note": 2}


@dataclass(frozen=True, eq=False)
class Run:
    settings: Settings
    program: Program
    timing: Timing
    speed_findings: tuple[Finding, ...] = ()  # what limits the FPS comes first
    drift: Drift | None = None
    accuracy_findings: tuple[Finding, ...] = ()
    is_explained: bool = False  # the remedies for its speed have been tried

    @property
    def findings(self) -> list[Finding]:
        """Most important first."""
        return sorted((*self.accuracy_findings, *self.speed_findings), key=lambda each: _URGENCY[each.severity])

    def updated(self, settings: Settings, profiled: "Run | None") -> "Run":
        """The same estimate, under settings that leave it valid, and with the drift of `profiled`."""
        drift, findings = (profiled.drift, profiled.accuracy_findings) if profiled else (None, ())
        if (settings, drift, findings) == (self.settings, self.drift, self.accuracy_findings):
            return self
        return replace(self, settings=settings, drift=drift, accuracy_findings=findings)
