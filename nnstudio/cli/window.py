import sys
from pathlib import Path

import click


@click.command("window")
@click.argument("paths", metavar="[MODEL... | PROJECT]", nargs=-1, type=click.Path(path_type=Path))
@click.option("--example", is_flag=True, help="Open the bundled example.")
def command(paths: tuple[Path, ...], example: bool) -> None:
    """Open the window. The word 'window' may be left out."""
    from nnstudio.gui.startup import run_window

    sys.exit(run_window(paths, example))
