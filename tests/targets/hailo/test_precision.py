from collections import defaultdict

from nnstudio.targets.arithmetic import Observations
from nnstudio.targets.catalog import load_target
from tests.models import Builder, conv_chain, residual
from tests.runs import compiled


def widths(run):
    """The bits of each layer's weights and of its output."""
    seen = Observations(defaultdict(lambda: (-1.0, 1.0)), lambda layer: None)
    recipe = run.program.target.arithmetic(run.program.workload, seen).values()
    return [(each.weights and each.weights.bits, *(form.bits for form in each.outputs.values())) for each in recipe]


def test_choosing_one_channel_makes_the_whole_output_layer_16_bit_at_a_price(tmp_path):
    path = conv_chain(tmp_path / "m.onnx", [64, 64], (1, 64, 32, 32))
    plain, run = compiled(path, target="hailo8"), compiled(path, target="hailo8", hpoc={"*": (0,)})
    assert widths(run) == [(8, 8), (16, 16)]
    assert run.program.target.output_bytes(run.program.workload, run.program.workload.outputs[0]) == 2 * 64 * 32 * 32
    assert run.timing.fps < plain.timing.fps
    assert run.timing.layers[-1].limited_by == "16-bit arithmetic"
    assert any("whole output layer is 16-bit" in each.message for each in run.timing.notes)


def test_a_reshape_at_the_output_does_not_hide_the_layer_that_computes_it(tmp_path):
    net = Builder()
    path = net.save(tmp_path / "m.onnx", net.reshape(net.conv(net.conv(net.input((1, 3, 8, 8)), 8), 8), (1, 8, 64)))
    assert widths(compiled(path, target="hailo8", hpoc={"*": (0,)})) == [(8, 8), (16, 16), (None, 16)]


def test_16_bit_weights_bring_16_bit_feature_maps_and_4_bit_weights_keep_8(tmp_path):
    path = residual(tmp_path / "m.onnx")
    assert set(widths(compiled(path, target="hailo8", weight_bits={"*": 16}))) == {(16, 16), (None, 16)}
    assert set(widths(compiled(path, target="hailo8", weight_bits={"*": 4}))) == {(4, 8), (None, 8)}


def test_the_percentile_applies_only_to_percentile_calibration():
    assert load_target("hailo8", {"calibration_percentile": 99}).calibration_percentile == 100
    assert (
        load_target("hailo8", {"calibration": "percentile", "calibration_percentile": 99}).calibration_percentile == 99
    )


def test_choices_may_be_typed_in_any_case_as_on_the_other_targets():
    chosen = load_target("hailo8", {"calibration": "Percentile", "context_mode": "DISABLED"}).parameters
    assert (chosen.calibration, chosen.context_mode) == ("percentile", "disabled")
