"""Everything that a command prints passes through here, since it may quote names from a model."""

import click

from nnstudio.units import printable


def echo(text: object, err: bool = False) -> None:
    click.echo(printable(str(text)), err=err)
