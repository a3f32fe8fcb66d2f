import numpy as np
from onnx import TensorProto, helper

from nnstudio.graph.extract import Fragment
from nnstudio.progress import Progress


def test_a_session_does_not_depend_on_the_arrays_it_was_built_from():
    weights = np.ones(4096, np.float32)
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [4096]) for name in "xy")
    fragment = Fragment([helper.make_node("Add", ["x", "w"], ["y"])], [x], [y], {"": 13}, {"w": weights})
    session = fragment.session("a sum", Progress(), optimize=False)
    weights[:] = 5
    assert set(session.run({"x": np.zeros(4096, np.float32)}, Progress())["y"]) == {1}
