"""Why accuracy fell."""

from dataclasses import replace

from nnstudio.accuracy.diagnosis.lab import Lab
from nnstudio.accuracy.diagnosis.ranking import diagnose
from nnstudio.pipeline.run import Run
from nnstudio.progress import Progress


def add_diagnosis(run: Run, progress: Progress) -> Run:
    assert run.drift
    return replace(run, diagnosis=diagnose(Lab(run.program, run.drift, run.settings, progress)))
