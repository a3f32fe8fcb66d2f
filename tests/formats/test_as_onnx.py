import numpy as np
import onnxruntime as ort
import pytest
from onnx import TensorProto, helper, numpy_helper

from nnstudio.formats.as_onnx import Writer
from nnstudio.formats.base import Chain
from nnstudio.formats.curve import Curve
from nnstudio.formats.fp16 import Float16, MyriadFloat16
from nnstudio.formats.gbf80 import BFloat16, Gbf80
from nnstudio.formats.integer import Affine

FORMATS = [
    Affine.covering(-3, 40),
    Affine.power_of_two(-3, 40, 16),
    Float16(),
    Chain((MyriadFloat16(5), MyriadFloat16())),
    BFloat16(),
    Gbf80(1),
    Gbf80(2, (0, 5)),
    Curve.through(np.tanh, 11),
]


@pytest.mark.parametrize("opset", [9, 13, 19])
@pytest.mark.parametrize("number_format", FORMATS, ids=lambda each: each.label)
def test_onnx_runtime_rounds_exactly_as_numpy_does(number_format, opset):
    rng, shape = np.random.default_rng(0), (2, 21, 13, 40)
    # Few significant bits, so that ties and exact powers of two are common.
    values = (rng.integers(-4096, 4097, shape) >> rng.integers(0, 12, shape)) * np.exp2(rng.integers(-32, 8, shape))
    values = values.astype(np.float32)
    nodes, constants = [], {}
    result = Writer(nodes, constants, opset).round(number_format, "x", shape)
    ports = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)] for name in ("x", result)]
    graph = helper.make_graph(
        nodes, "g", *ports, [numpy_helper.from_array(each, name) for name, each in constants.items()]
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=8)
    (actual,) = ort.InferenceSession(model.SerializeToString()).run(None, {"x": values})
    np.testing.assert_array_equal(actual, number_format.round(values))
