import json
import re

from nnstudio.project import read_project
from tests.models import Builder, conv_chain, detector


def project(folder, model, budgets, settings=""):
    path = folder / "p.nnstudio"
    path.write_text(f'format_version = 1\nmodels = ["{model.name}"]\n{settings}\n[budgets]\n{budgets}\n')
    return path


def test_only_the_missed_budget_is_blamed_and_the_folder_is_still_written(cli, tmp_path):
    path = project(tmp_path, detector(tmp_path / "m.onnx"), "min_fps = 10\nmin_sqnr_db = 20", "autocrop = true")
    outcome = cli("profile", path, "-o", tmp_path / "run", "--no-plots")
    assert (outcome.code, "min_sqnr_db is missed" in outcome.err, "min_fps" in outcome.err) == (1, True, False)
    assert [each["met"] for each in json.loads((tmp_path / "run/report.json").read_text())["budgets"]] == [True, False]
    assert read_project(tmp_path / "run/run.nnstudio").budgets == read_project(path).budgets
    assert cli("profile", path, "--hpoc", "0-3").code == 0
    assert cli("compile", path).code == 0
    assert cli("compile", tmp_path / "run", "--budget", "max_latency_ms=0.001").code == 1


def test_not_fitting_is_a_missed_budget_only_when_fit_is_one(cli, tmp_path):
    model, tiny = conv_chain(tmp_path / "m.onnx", (64, 64)), "parameters = { weight_memory_bytes = 2000 }"
    assert cli("profile", project(tmp_path, model, "", tiny)).code == 3
    outcome = cli("profile", project(tmp_path, model, "fit = true", tiny))
    assert (outcome.code, "Budget fit is missed" in outcome.err) == (1, True)


def test_a_misspelt_budget_is_named_with_the_right_one(cli, tmp_path):
    outcome = cli("compile", project(tmp_path, conv_chain(tmp_path / "m.onnx"), "min_fsp = 3"))
    assert (outcome.code, "'min_fps'" in outcome.err) == (2, True)


def test_the_html_report_holds_its_plots_and_keeps_names_as_text(cli, tmp_path, qapp):
    net = Builder()
    model = net.save(tmp_path / "m.onnx", net.conv(net.input((1, 3, 8, 8)), 8, name="<script>alert('x')</script>"))
    cli("profile", model, "-o", tmp_path / "run")
    page = (tmp_path / "run/report.html").read_text(encoding="utf-8")
    sources = re.findall(r"(?:src|href)=['\"](.{22})", page)
    assert sources == ["data:image/png;base64,"] * len(list((tmp_path / "run").glob("*.png")))
    assert "<script" not in page
    assert "&lt;script&gt;" in page
