"""One run's results."""

from dataclasses import dataclass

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
    speed_findings: tuple[Finding, ...] = ()
    drift: Drift | None = None
    accuracy_findings: tuple[Finding, ...] = ()

    @property
    def findings(self) -> list[Finding]:
        """Most important first."""
        return sorted((*self.accuracy_findings, *self.speed_findings), key=lambda each: _URGENCY[each.severity])
