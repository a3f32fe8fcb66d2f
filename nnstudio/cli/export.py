from pathlib import Path
from typing import Any

import click

from nnstudio.cli import options
from nnstudio.cli.terminal import progress_bar
from nnstudio.pipeline.crop_export import export_crop
from nnstudio.pipeline.emulated_export import EMULATED_FILE, export_emulated
from nnstudio.pipeline.steps import add_drift, compile_run


@click.command("export")
@options.together(options.one_model, options.required_folder, options.loading, options.cropping, options.compiling)
@options.emulating
@click.option("--emulated", is_flag=True, help=f"Also write {EMULATED_FILE}: the model in the target's arithmetic.")
def command(folder: Path, emulated: bool, **flags: Any) -> None:
    """Write the cropped models."""
    with progress_bar() as progress:
        run = compile_run(options.settings_from(flags), progress)
        lines = [export_crop(run.program.plan.partition, run.settings, folder, progress).verdict]
        if emulated:
            lines.append(export_emulated(add_drift(run, progress), folder / EMULATED_FILE, progress))
    click.echo("\n".join(lines))
