from xml.etree import ElementTree

from PIL import Image

from tests.models import conv_chain, detector


def test_a_png_has_the_width_that_was_asked_for(cli, qapp, tmp_path):
    model = detector(tmp_path / "model.onnx")
    assert cli("graph", model, "--autocrop", "--expand", "--width", 700, "-o", tmp_path / "graph.png").code == 0
    assert Image.open(tmp_path / "graph.png").width == 700


def test_a_chain_is_tall_unless_it_is_drawn_horizontally(cli, qapp, tmp_path):
    model = conv_chain(tmp_path / "model.onnx", filters=(8,) * 6)
    aspects = []
    for flags in ((), ("--horizontal",)):
        assert cli("graph", model, *flags, "-o", tmp_path / "graph.svg").code == 0
        _, _, width, height = map(float, ElementTree.parse(tmp_path / "graph.svg").getroot().get("viewBox").split())
        aspects.append(width / height)
    assert aspects[0] < 1 < aspects[1]


def test_another_format_is_refused_with_the_two_that_work(cli, tmp_path):
    outcome = cli("graph", conv_chain(tmp_path / "model.onnx"), "-o", tmp_path / "graph.pdf")
    assert outcome.code == 2
    assert ".png or .svg" in outcome.err
