"""interface.txt lists what scripts may rely on. Lines are added to it, and never changed or removed."""

import inspect
from pathlib import Path

import click
import numpy as np

import nnstudio
from nnstudio.cli.main import commands
from nnstudio.settings import Budgets, Settings
from nnstudio.targets.catalog import load_target, target_names
from tests.models import detector, noise, run_onnx

PINNED = Path(__file__).with_name("interface.txt")


def python_names():
    for name in nnstudio.__all__:
        exported = getattr(nnstudio, name)
        yield f"python {name}"
        if inspect.isclass(exported):
            members = [each for each in dir(exported) if not each.startswith("_") and not hasattr(Exception, each)]
            yield from (f"python {name}.{each}" for each in members)
        else:
            for each in inspect.signature(exported).parameters.values():
                yield f"python {name}({each.replace(annotation=each.empty)})"


def flags():
    context = click.Context(commands)
    for name in commands.list_commands(context):
        options = [each for each in commands.get_command(context, name).params if isinstance(each, click.Option)]
        yield f"command {name}"
        yield from (f"command {name} {flag}" for each in options for flag in (*each.opts, *each.secondary_opts))


def settings():
    """A project leaves out what has its default, so the defaults are part of its format."""
    defaults = Settings(models=(Path("m.onnx"),)).model_dump(mode="json", exclude={"models", "budgets"})
    yield from (f"setting {key} = {value}" for key, value in defaults.items())
    yield from (f"budget {key}" for key in Budgets.model_fields)
    yield from (f"parameter {name} {key}" for name in target_names() for key, _ in load_target(name).parameters)


def report_keys(folder):
    model, feeds = detector(folder / "m.onnx"), {"x": noise((1, 3, 16, 16))}
    np.savez(folder / "dump.npz", **feeds, **run_onnx(model, feeds))
    for label, result in (
        ("run", nnstudio.profile(model, autocrop=True)),
        ("diff", nnstudio.diff(model, dump=folder / "dump.npz")),
    ):
        yield from (f"{label} summary {key}" for key in result.summary)
        yield from (f"{label} finding {key}" for key in result.findings[0])
        result.save(folder / label)
        for path in sorted((folder / label).glob("*.csv")):
            columns = path.read_text(encoding="utf-8").splitlines()[0].split(",")
            yield from (f"{label} {path.name} {each}" for each in columns)


def offered(folder):
    return [*python_names(), *flags(), *settings(), *report_keys(folder)]


def test_nothing_promised_is_gone_and_nothing_is_offered_by_accident(tmp_path):
    pinned, current = set(PINNED.read_text(encoding="utf-8").splitlines()), set(offered(tmp_path))
    assert sorted(pinned - current) == [], "released programs rely on these"
    assert sorted(current - pinned) == [], f"if these are meant to be public, add them to {PINNED.name}"
