"""The arithmetic of each runtime and precision."""

import pytest

from tests.models import Builder, conv_chain, detector
from tests.runs import profiled


def output_db(path, parameters=(), **changes):
    drift = profiled(path, target="snapdragon", parameters=dict(parameters), samples=2, **changes).drift
    return drift.scores[drift.worst_output].worst_channel_sqnr_db


@pytest.mark.parametrize(
    ("parameters", "bits", "lowest_db", "highest_db"),
    [
        ({}, 4, 3, 22),
        ({}, 8, 22, 45),
        ({"precision": "fp16"}, 16, 50, 75),
        ({"runtime_order": "gpu"}, 8, 50, 75),
        ({}, 16, 70, 95),
        ({"runtime_order": "cpu"}, 8, 110, float("inf")),
    ],
)
def test_each_bit_is_worth_about_6_db(tmp_path, parameters, bits, lowest_db, highest_db):
    assert lowest_db < output_db(conv_chain(tmp_path / "m.onnx"), parameters, weight_bits=bits) <= highest_db


def test_wider_activations_help_and_hard_clipping_hurts(tmp_path):
    path = conv_chain(tmp_path / "m.onnx")
    clipped = output_db(path, {"calibration": "percentile", "calibration_percentile": "90"})
    assert clipped + 3 < output_db(path) < output_db(path, {"precision": "w8a16"}) - 3


def test_choosing_channels_widens_the_whole_output_layer_and_says_so(tmp_path):
    path, crop = detector(tmp_path / "m.onnx"), {"outputs": "head_out"}
    assert output_db(path, hpoc="0", **crop) > output_db(path, **crop) + 20
    run = profiled(path, target="snapdragon", hpoc="0", samples=1, **crop)
    assert any("whole output layer 'head' is 16-bit" in each.message for each in run.findings)
    assert run.program.target.output_bytes(run.program.workload, run.program.workload.outputs[0]) == 8 * 8 * 8 * 2


def test_a_reshape_at_the_output_does_not_hide_the_layer_that_computes_it(tmp_path):
    def worst_db(is_reshaped):
        net = Builder()
        computed = net.conv(net.input((1, 3, 8, 8)), 8)
        path = net.save(
            tmp_path / f"{is_reshaped}.onnx", net.reshape(computed, (1, 8, 64)) if is_reshaped else computed
        )
        return output_db(path, hpoc="0")

    assert worst_db(is_reshaped=True) == pytest.approx(worst_db(is_reshaped=False), abs=3)
