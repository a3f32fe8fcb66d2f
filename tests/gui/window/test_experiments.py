from PySide6.QtCore import Qt

from nnstudio.gui.inspector.emulate_only import EmulateOnlySection
from tests.gui.window.clicks import click_in
from tests.models import conv_chain


def test_colouring_by_sensitivity_simulates_and_measures_it(studio, qtbot, settle, tmp_path):
    studio.document.open([conv_chain(tmp_path / "m.onnx")])
    settle(studio.document)
    qtbot.keyClick(studio.graph.colouring, Qt.Key.Key_End)
    settle(studio.document)
    assert set(studio.graph.overlay.values) == {"conv1", "conv2"}
    studio.document.edit("Bits", weight_bits=4)
    settle(studio.document)
    assert not studio.graph.overlay.values


def test_a_selection_alone_can_be_emulated(studio, qtbot, settle, tmp_path):
    studio.document.open([conv_chain(tmp_path / "m.onnx")])
    settle(studio.document)
    studio.document.select(["relu2"])
    click_in(qtbot, studio.inspector.section(EmulateOnlySection), "Emulate only")
    settle(studio.document)
    assert "1 layer only" in studio.status.drift.text()


def test_the_emulated_model_is_exported_after_simulating_by_itself(studio, settle, answer_paths, tmp_path):
    studio.document.open([conv_chain(tmp_path / "m.onnx")])
    settle(studio.document)
    answer_paths(tmp_path / "emulated.onnx")
    studio.exports.emulated()
    settle(studio.document)
    assert "against the emulation" in studio.messages.notice.text.text()
