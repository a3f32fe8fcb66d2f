import sys
from pathlib import Path

import click

from nnstudio.cli import options
from nnstudio.cli.printing import echo
from nnstudio.errors import InputError
from nnstudio.files import as_text, read_text, refuse_to_overwrite, write_atomically
from nnstudio.limits import MAX_TEXT_FILE_BYTES
from nnstudio.pipeline.vendor_files import read_vendor_text
from nnstudio.report.summary import as_json as json_text
from nnstudio.report.vendor import allocation_table, reading_report, reading_text

_STANDARD_INPUT = "Standard input"


@click.command("read")
@click.argument("path", metavar="FILE", type=click.Path(path_type=Path, allow_dash=True))
@click.option("-t", "--target", metavar="NAME|FILE", help="The chip that it is about. Default: worked out from it.")
@options.together(options.output_folder, options.no_plots, options.json_output)
def command(path: Path, target: str | None, folder: Path | None, no_plots: bool, as_json: bool) -> None:
    """Read a vendor's utilization table or .alls script. FILE may be - for standard input."""
    text, source = (_standard_input(), _STANDARD_INPUT) if str(path) == "-" else (read_text(path), path.name)
    reading = read_vendor_text(text, source, target, is_required=True)
    report = json_text(reading_report(reading))
    if folder:
        for name in ("reading.json", "utilization.csv", "utilization.png"):
            refuse_to_overwrite(folder / name, (path,))
        write_atomically(folder / "reading.json", report + "\n")
    if folder and reading.allocations:
        allocation_table(reading).write_csv(folder / "utilization.csv")
        if not no_plots:
            from nnstudio.gui.startup import offscreen_application

            offscreen_application()
            from nnstudio.gui.results.utilization import save_vendor_picture

            save_vendor_picture(reading, folder / "utilization.png")
    echo(report if as_json else reading_text(reading) + (f"\n\nWritten to {folder}" if folder else ""))


def _standard_input() -> str:
    data = sys.stdin.buffer.read(MAX_TEXT_FILE_BYTES + 1)
    if len(data) > MAX_TEXT_FILE_BYTES:
        raise InputError(f"{_STANDARD_INPUT} is over {MAX_TEXT_FILE_BYTES >> 20} MiB. Pass only the table.")
    return as_text(data, _STANDARD_INPUT)
