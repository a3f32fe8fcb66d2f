"""Progress bars, Ctrl+C, and printing a run."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from tqdm import tqdm

from nnstudio.cli.printing import echo
from nnstudio.errors import Cancelled, DoesNotFit, Missed
from nnstudio.pipeline.run import Run
from nnstudio.pipeline.speed import explain_speed
from nnstudio.pipeline.steps import compile_run
from nnstudio.progress import Progress
from nnstudio.report.folder import write_run
from nnstudio.report.json_text import json_text
from nnstudio.report.summary import budget_checks, report_of
from nnstudio.report.text import run_text
from nnstudio.settings import Settings
from nnstudio.units import printable


@contextmanager
def progress_bar(on_partial: Callable[[object], None] | None = None) -> Iterator[Progress]:
    """Drawn on standard error when that is a terminal. Ctrl+C cancels the work, as Stop does in the window."""
    with tqdm(total=100, disable=None, leave=False, bar_format="{desc:<36} {percentage:3.0f}% {bar} {elapsed}") as bar:

        def show(stage: str, fraction: float) -> None:
            bar.n = round(100 * fraction)
            bar.set_description_str(printable(stage))

        progress = Progress(show, on_partial)
        is_main = threading.current_thread() is threading.main_thread()
        previous = signal.signal(signal.SIGINT, lambda *_: progress.cancel()) if is_main else None
        try:
            yield progress
        finally:
            if is_main:
                signal.signal(signal.SIGINT, previous)


def compile_keeping_best(settings: Settings) -> Run:
    found: list[object] = []
    try:
        with progress_bar(found.append) as progress:
            found.append(run := compile_run(settings, progress))
            return explain_speed(run, progress)
    except DoesNotFit as error:
        if settings.budgets.fit:
            raise Missed(f"Budget fit is missed. {error}") from None
        raise
    except Cancelled:
        if not found or not isinstance(found[-1], Run):
            raise
        echo("Stopped; keeping the best mapping so far.", err=True)
        return found[-1]


def deliver(run: Run, folder: Path | None, no_plots: bool, as_json: bool) -> None:
    if folder:
        write_run(run, folder)
    echo(json_text(report_of(run)) if as_json else run_text(run))
    if folder and not no_plots:
        from nnstudio.gui.startup import offscreen_application

        offscreen_application()
        from nnstudio.gui.pictures import write_pictures

        with progress_bar() as progress:
            write_pictures(run, folder, progress)
    if folder and not as_json:
        echo(f"\nWritten to {folder}")
    if missed := [each.message for each in budget_checks(run) if each.met is False]:
        raise Missed("\n".join(missed))
