import numpy as np
import pytest

from nnstudio.formats.integer import Affine, IntegerWeights
from tests.models import Builder, noise, run_onnx


def test_affine_rounding_equals_onnx_quantize_then_dequantize(tmp_path):
    values, net = 3 * noise((1, 30, 50, 50)), Builder()
    encoding = net.constant(0.03), net.constant(100, np.uint8)
    output = net.node("DequantizeLinear", net.node("QuantizeLinear", net.input(values.shape), *encoding), *encoding)
    expected = run_onnx(net.save(tmp_path / "m.onnx", output), {"x": values})[output]
    assert np.array_equal(Affine(0.03, 100).round(values), expected)


@pytest.mark.parametrize("shape", [(), (0, 3)])
def test_scalars_and_empty_tensors_keep_their_shape(shape):
    assert Affine(0.5, 0).round(np.ones(shape, np.float32)).shape == shape


def test_a_range_is_widened_to_include_zero():
    assert Affine.covering(10, 255) == Affine(1, 0)


def test_each_filter_has_its_own_weight_scale():
    weights = np.float32([[7, 2.4, -0.6], [70, 24, -6], [0, 0, 0]])
    assert IntegerWeights(4).round(weights).tolist() == [[7, 2, -1], [70, 20, -10], [0, 0, 0]]
