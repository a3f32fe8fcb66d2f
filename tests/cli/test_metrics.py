import json

import numpy as np
import pytest
from PIL import Image

import nnstudio
from nnstudio.errors import InputError
from nnstudio.files import resource_path
from tests.models import Builder

EXAMPLE = resource_path("example") / "example.nnstudio"


@pytest.fixture
def colours(tmp_path):
    """A model that names a picture's strongest colour, and class folders in which one of four pictures is misfiled."""
    builder = Builder()
    pooled = builder.node("GlobalAveragePool", builder.input((1, 3, 8, 8)))
    for name, colour in (("0/a", "red"), ("0/b", "blue"), ("1/a", "green"), ("2/a", "blue")):
        (path := tmp_path / "set" / f"{name}.png").parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (8, 8), colour).save(path)
    return builder.save(tmp_path / "m.onnx", builder.node("Flatten", pooled)), tmp_path / "set"


def test_only_a_profile_that_asks_is_evaluated_and_class_folders_are_found(cli, colours):
    model, data = colours
    assert "metric" not in nnstudio.profile(model, data=data).summary
    text = cli("profile", model, "--data", data, "--evaluate").out
    assert "top-1 accuracy: CPU 75.0, accelerator 75.0" in text
    assert "Found labels" in text


def test_the_example_loses_points_that_hpoc_wins_back(cli, tmp_path):
    assert cli("profile", EXAMPLE, "--samples", 12, "--no-plots", "-o", tmp_path).code == 0
    plain = json.loads((tmp_path / "report.json").read_text())["summary"]
    better = nnstudio.profile(tmp_path / "run.nnstudio", hpoc="0-3")
    assert plain["metric_cpu"] == better.summary["metric_cpu"] > 90
    assert plain["metric_drop_points"] > better.summary["metric_drop_points"]
    drops = [row["drop_points"] for row in better.tables["samples"]]
    assert drops == sorted(drops, reverse=True)
    assert cli("profile", EXAMPLE, "--samples", 1, "--no-plots", "--no-evaluate", "-o", tmp_path).code == 0
    assert not (tmp_path / "metrics.csv").exists()


@pytest.mark.parametrize("resize", ["letterbox", "crop"])
def test_boxes_are_scored_where_the_resize_put_them(tmp_path, resize):
    """The example's pictures, widened with blank sides, so that labels must be moved to be hit."""
    for name in ("images", "labels"):
        (tmp_path / name).mkdir()
    for stem in ("00", "01", "02"):
        wide = Image.new("RGB", (240, 192), (60, 60, 60))
        wide.paste(Image.open(EXAMPLE.parent / f"images/{stem}.jpg"), (24, 0))
        wide.save(tmp_path / f"images/{stem}.png")
        rows = np.loadtxt(EXAMPLE.parent / f"labels/{stem}.txt") * [1, 0.8, 1, 0.8, 1] + [0, 0.1, 0, 0, 0]
        np.savetxt(tmp_path / f"labels/{stem}.txt", rows)
    summary = nnstudio.profile(EXAMPLE, data=tmp_path / "images", resize=resize, evaluate=True).summary
    assert summary["metric"] == "mAP50-95"
    assert summary["metric_cpu"] > 80


def test_the_users_function_is_the_headline_and_stays_out_of_the_project(cli, colours, tmp_path):
    model, data = colours
    (tmp_path / "own.py").write_text("def letters(outputs, sample):\n    print('noise')\n    return len(sample.name)\n")
    flags = ("--metric", f"{tmp_path}/own.py:letters", "--json", "--no-plots", "-o", tmp_path / "run")
    summary = json.loads(cli("profile", model, "--data", data, *flags).out)["summary"]
    assert (summary["metric"], summary["metric_cpu"]) == ("letters", len("0/a.png"))
    project = tmp_path / "run/run.nnstudio"
    assert "own.py" not in project.read_text()
    project.write_text(f'metric = "../own.py:letters"\n{project.read_text()}')
    outcome = cli("profile", project)
    assert outcome.code == 2
    assert "noise" not in outcome.err


@pytest.mark.parametrize(
    ("body", "message"), [("1 / 0", r"ZeroDivisionError.*own\.py, line 2"), ("return 'good'", "finite number")]
)
def test_a_faulty_function_is_named(colours, tmp_path, body, message):
    (tmp_path / "own.py").write_text(f"def score(outputs, sample):\n    {body}\n")
    with pytest.raises(InputError, match=message):
        nnstudio.profile(colours[0], metric=f"{tmp_path}/own.py:score")
