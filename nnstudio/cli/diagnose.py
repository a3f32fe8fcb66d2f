from functools import partial

import click

from nnstudio.cli import profile
from nnstudio.pipeline.diagnose import add_diagnosis

assert profile.command.callback
command = click.Command(
    "diagnose",
    params=profile.command.params,
    callback=partial(profile.command.callback, last_step=add_diagnosis),
    help="Profile, and find the causes of the drift by experiment.",
)
