import numpy as np
import pytest

from tests.models import Builder, conv_chain
from tests.runs import compiled, planned


def verdict_of(tmp_path, op, size=16, **attributes):
    net = Builder()
    kernel = [net.constant(np.ones((4, 4, *attributes["kernel_shape"])))] if op == "Conv" else []
    path = net.save(tmp_path / "m.onnx", net.node(op, net.input((1, 4, size, size)), *kernel, **attributes))
    (verdict,) = planned(path, target="myriadx").verdicts.values()
    return verdict


def window(side, stride=1, pad=0, **others):
    return {"kernel_shape": [side] * 2, "strides": [stride] * 2, "pads": [pad] * 4} | others


@pytest.mark.parametrize(
    ("op", "attributes", "device", "why"),
    [
        ("Conv", window(15, 8), "NCE", "takes convolutions"),
        ("Conv", window(16), "SHAVE", "16×16 kernel"),
        ("Conv", window(3, 9), "SHAVE", "stride of 9"),
        ("Conv", window(3, strides=[2, 1]), "SHAVE", "differ"),
        ("Conv", window(3, dilations=[2, 2]), "SHAVE", "dilation of 2"),
        ("MaxPool", window(3, 2), "NCE", "takes pooling"),
        ("AveragePool", window(3, 2), "SHAVE", "3×3 at stride 2"),
        ("AveragePool", window(5, 3), "SHAVE", "5×5 at stride 3"),
        ("AveragePool", window(1), "SHAVE", "1×1"),
        ("AveragePool", window(2, 2, size=15), "SHAVE", "odd input"),
        ("AveragePool", window(3, 1, 1, size=5), "SHAVE", "at most 5×5"),
        ("Softmax", {}, "SHAVE", "runs only convolution"),
    ],
)
def test_each_layer_says_where_it_runs_and_why(tmp_path, op, attributes, device, why):
    verdict = verdict_of(tmp_path, op, **attributes)
    assert (verdict.device, verdict.defect) == (device, "")
    assert why in verdict.reason


@pytest.mark.parametrize(
    ("op", "attributes", "defect"),
    [
        ("MaxPool", window(2, 2, 1), "even pooling kernels"),
        ("MaxPool", window(2, 2, size=15, ceil_mode=1), "even pooling kernels"),
        ("MaxPool", window(2, 2), ""),
        ("AveragePool", window(3, 1, 1, size=6), "excludes padding"),
        ("AveragePool", window(3, 1, 1, count_include_pad=1), ""),
    ],
)
def test_padded_pooling_on_the_nce_is_flagged(tmp_path, op, attributes, defect):
    verdict = verdict_of(tmp_path, op, **attributes)
    assert verdict.device == "NCE"
    assert defect in verdict.defect if defect else not verdict.defect


@pytest.mark.parametrize(
    ("op", "attributes", "bounds", "layers"),
    [
        ("LeakyRelu", {"alpha": 0.1}, (), 1),
        ("LeakyRelu", {"alpha": 0.3}, (), 2),
        ("Clip", {}, (0, 6), 1),
        ("Clip", {}, (-1, 1), 2),
        ("Sigmoid", {}, (), 2),
    ],
)
def test_only_clamps_from_zero_and_slopes_of_one_over_n_fuse(tmp_path, op, attributes, bounds, layers):
    net = Builder()
    x = net.node(op, net.conv(net.input((1, 3, 8, 8)), 8), *map(net.constant, bounds), **attributes)
    assert len(planned(net.save(tmp_path / "m.onnx", x), target="myriadx").core) == layers


@pytest.mark.parametrize(
    ("parameters", "devices"),
    [
        ({"hw_acceleration": "NO"}, ["SHAVE", "SHAVE", "SHAVE"]),
        ({"hw_black_list": "conv1, relu3"}, ["SHAVE", "NCE", "SHAVE"]),
        ({"hw_black_list": ""}, ["NCE", "NCE", "NCE"]),
    ],
)
def test_the_nce_is_switched_off_for_all_layers_or_named_ones(tmp_path, parameters, devices):
    timing = compiled(conv_chain(tmp_path / "m.onnx", [8] * 3), target="myriadx", parameters=parameters).timing
    assert [each.device for each in timing.layers] == devices
    assert not timing.notes


def test_a_misspelt_name_in_the_black_list_gets_the_nearest(tmp_path):
    run = compiled(conv_chain(tmp_path / "m.onnx"), target="myriadx", parameters={"hw_black_list": "cnv2"})
    assert "Did you mean 'conv2'?" in run.timing.notes[0].message
