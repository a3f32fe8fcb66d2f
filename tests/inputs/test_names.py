"""Names from a model, and paths, stay text in whatever a command prints or writes."""

import csv
import json
import re
from xml.etree import ElementTree

import numpy as np
import pytest

from nnstudio.data.sheet import read_sheet
from nnstudio.report.table import Column, Table
from tests.models import Builder, noise, run_onnx

NAMES = ["=1+1;@A1\r-2", "<script>alert('&')</script>", "\x1b]0;title\x07\x9b2J\u202e", "../../up $(touch made) `层`"]
COMMANDS = [
    "inspect MODEL",
    "graph MODEL -o OUT/g.svg",
    "crop MODEL -o OUT",
    "compile MODEL -o OUT -t all",
    "diagnose MODEL -o OUT --samples 1",
    "profile MODEL --samples 1 --json",
    "tune MODEL -o OUT --samples 2 --min-sqnr 1 --no-plots",
    "measure MODEL -o OUT",
    "diff MODEL -o OUT --data DATA --dump DUMP --no-plots",
    "export MODEL -o OUT --emulated",
    *(f"export MODEL -o OUT -t {name}" for name in ("hailo8", "dlhdl-single", "myriadx", "snapdragon")),
]
STEERING = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]")


@pytest.fixture
def places(tmp_path):
    folder = tmp_path / "mes modèles 模型 '1'"
    folder.mkdir()
    net, source = Builder(), f"{NAMES[2]}{NAMES[3]}"
    x = net.input((1, 3, 8, 8), source)
    for name in (*NAMES, "".join(NAMES)):
        x = net.conv(x, 4, name=name)
    model, sample = net.save(folder / "сеть 1.onnx", x), noise((1, 3, 8, 8))
    np.save(folder / "入力 1.npy", sample)
    np.savez(folder / "板 1.npz", out=run_onnx(model, {source: sample})[x][:, ::-1])
    out = folder / "Ergebnis ü"
    return {
        "MODEL": model,
        "OUT": out,
        "OUT/g.svg": out / "g.svg",
        "DATA": folder / "入力 1.npy",
        "DUMP": folder / "板 1.npz",
    }


@pytest.mark.parametrize("line", COMMANDS)
def test_awkward_names_stay_text(cli, qapp, tmp_path, places, line):
    before = set(tmp_path.rglob("*"))
    outcome = cli(*(places.get(word, word) for word in line.split()))
    assert outcome.code == 0, outcome.err
    assert not STEERING.search(outcome.out + outcome.err)
    if "--json" in line:
        assert json.loads(outcome.out)["summary"]["worst_output"] == "".join(NAMES) + "_out"
    for path in set(tmp_path.rglob("*")) - before - {places["OUT"]}:
        assert re.fullmatch(r"[\w./-]+", path.relative_to(places["OUT"]).as_posix())
        if path.suffix == ".svg":
            assert not [each for each in ElementTree.parse(path).iter() if each.tag.endswith("script")]
        elif path.suffix == ".html":
            assert "<script" not in path.read_text("utf-8")
        elif path.suffix == ".csv":
            for delimiter in ",;":
                rows = csv.reader(path.read_text("utf-8").splitlines(), delimiter=delimiter)
                assert not [cell for row in rows for cell in row if cell.startswith(("=", "@"))]


def test_an_error_and_a_comparison_quote_names_as_text(cli, places):
    assert "\\u001b]0;title" in cli("compile", places["MODEL"], "--shape", "other=1x3").err
    runs = [places["OUT"] / str(bits) for bits in (4, 16)]
    for run in runs:
        cli("profile", places["MODEL"], "-o", run, "--weight-bits", run.name, "--no-plots")
    assert "\\u001b]0;title" in cli("compare", *runs).out


def test_a_guarded_name_is_read_back_as_it_was(tmp_path):
    names = ["=a;-b", "+c", "d;e"]
    Table("t", [Column("layer")], [{"layer": name} for name in names]).write_csv(tmp_path / "t.csv")
    assert [line.cells["layer"] for line in read_sheet(tmp_path / "t.csv", ["layer"]).lines] == names
