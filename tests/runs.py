"""The pipeline's steps in one call each, for tests that look inside the results."""

from nnstudio.compiler.plan import make_plan
from nnstudio.pipeline import steps
from nnstudio.progress import Progress
from nnstudio.project import open_settings


def planned(path, **changes):
    settings = open_settings([path], changes)
    return make_plan(steps.load(settings, Progress()), settings, Progress())


def compiled(path, **changes):
    return steps.compile_run(open_settings([path], changes), Progress())


def profiled(path, **changes):
    return steps.add_drift(compiled(path, **changes), Progress())
