import os
from pathlib import Path
from typing import NamedTuple

import pytest

from nnstudio.cli.main import main

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")


@pytest.fixture(scope="session")
def corpus():
    folder = os.environ.get("NNSTUDIO_CORPUS")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set NNSTUDIO_CORPUS to a folder of real models, photos and published figures")
    return Path(folder).resolve()


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Runs the command line in this process. Arguments may be paths or numbers."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(each) for each in arguments])
        return Outcome(stop.value.code, *capsys.readouterr())

    return run
