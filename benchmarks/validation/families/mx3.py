"""MX3 against the few figures that its vendor and users have published."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from benchmarks.validation.fitting import Family, Prior, fit_constants
from benchmarks.validation.published import Constants, Figure, program_of, throughput_figures
from nnstudio.compiler.program import Program
from nnstudio.progress import Progress

_PLAIN_RESNET = Figure("mx3", "resnet18", "", 1, "fps", math.nan)
_PLAIN_RESNET_SHARE_OF_PEAK = 0.5  # a third party's rule of thumb: it steadies the fit, and is not scored


class Mx3Family(Family):
    def fit(self, figures: Sequence[Figure]) -> Constants:
        anchored = [*figures, _rule_of_thumb()]
        return fit_constants(self.priors, lambda constants: [_log_ratio(each, constants) for each in anchored])


def _rule_of_thumb() -> Figure:
    program = _program(_PLAIN_RESNET.model)
    chip, workload = program.target.parameters, program.workload
    macs = sum(each.macs or 0 for each in workload.layers)
    peak_fps = workload.chips * chip.macs_per_cycle * chip.clock_mhz * 1e6 / macs
    return replace(_PLAIN_RESNET, value=_PLAIN_RESNET_SHARE_OF_PEAK * peak_fps)


def _log_ratio(figure: Figure, constants: Constants) -> float:
    """Maps again, since the constants decide how the cores are shared out."""
    program = _program(figure.model)
    target, workload = program.target, program.workload
    changed = type(target)(target.description, target.parameters.model_copy(update=dict(constants)))
    timing = changed.simulate(workload, next(changed.candidates(workload, Progress())))
    ratio = math.log(getattr(timing, figure.metric) / figure.value)
    return min(ratio, 0) if "lower bound" in figure.note else ratio


@cache
def _program(model: str) -> Program:
    return program_of(replace(_PLAIN_RESNET, model=model), {}, "normal")


FAMILY = Mx3Family(
    ("mx3",),
    throughput_figures("mx3"),
    {
        "mac_efficiency": Prior(0.8, 1.3, highest=1),
        "cycles_per_element": Prior(10),
        "lag_factor": Prior(0.4, 2),  # from the rule of thumb that latency is 3 to 6 frame periods
    },
)
