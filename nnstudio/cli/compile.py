from pathlib import Path
from typing import Any

import click

from nnstudio.cli import options
from nnstudio.cli.terminal import compile_keeping_best, deliver


@click.command("compile")
@options.together(options.several_models, options.output_folder, options.loading, options.cropping, options.compiling)
@options.together(options.no_plots, options.json_output)
def command(folder: Path | None, no_plots: bool, as_json: bool, **flags: Any) -> None:
    """Fit, mapping, latency and utilization. Needs no weights and no samples."""
    deliver(compile_keeping_best(options.settings_from(flags)), folder, no_plots, as_json)
