"""Write the emulated network as an ONNX file, and check the file against the emulation."""

from pathlib import Path

from nnstudio.accuracy.emulated_model import emulated_model
from nnstudio.accuracy.scores import score
from nnstudio.accuracy.sensitivity import final_outputs
from nnstudio.files import refuse_to_overwrite
from nnstudio.graph.runtime import Session
from nnstudio.pipeline.run import Run
from nnstudio.progress import Progress
from nnstudio.units import format_db

EMULATED_FILE = "emulated.onnx"


def export_emulated(run: Run, path: Path, progress: Progress) -> str:
    """Returns a sentence on how well the file agrees with the emulation."""
    assert run.drift
    drift, graph = run.drift, run.program.graph
    refuse_to_overwrite(path, graph.paths)
    emulated_model(drift.network, drift.recipe, progress).save(path)
    progress.report("Checking the file")
    feeds = drift.samples.items[0].read()
    actual = Session(path, path.name, progress, optimize=False).run(feeds, progress)
    names = [name for name in final_outputs(drift) if name in actual]
    expected = drift.network.forward(feeds, drift.recipe, names, progress)
    levels_db = [score(expected[name], actual[name], actual[name], None).sqnr_db for name in names]
    written = f"Wrote {path}, for {run.program.target.name} on {drift.samples.label}."
    if not levels_db:
        return f"{written} Its outputs are not values that can be scored, so it was not checked."
    return f"{written} Its outputs against the emulation's, measured on one sample: {format_db(min(levels_db))}."
