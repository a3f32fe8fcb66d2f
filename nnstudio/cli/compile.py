from pathlib import Path
from typing import Any

import click

from nnstudio.cli import options
from nnstudio.cli.survey import survey
from nnstudio.cli.terminal import compile_keeping_best, deliver
from nnstudio.pipeline.survey import ALL_TARGETS


@click.command("compile")
@options.together(options.several_models, options.output_folder, options.loading, options.cropping, options.compiling)
@options.together(options.no_plots, options.json_output)
def command(folder: Path | None, no_plots: bool, as_json: bool, **flags: Any) -> None:
    """Fit, mapping, latency and utilization. Needs no weights and no samples. With -t all, on every target."""
    if flags["target"] == ALL_TARGETS:
        survey(flags, folder, as_json)
    deliver(compile_keeping_best(options.settings_from(flags)), folder, no_plots, as_json)
