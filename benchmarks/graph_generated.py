"""A generated model of any number of nodes: residual blocks, named in stages as an exporter would."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

_NODES_PER_BLOCK, _BLOCKS_PER_STAGE, _CHANNELS = 5, 50, 4


def write_generated(path: Path, node_count: int, is_named: bool = True) -> Path:
    nodes: list[onnx.NodeProto] = []
    weights, trunk = [], "input"

    def add(op: str, name: str, *inputs: str) -> str:
        output = f"{name}_output" if is_named else f"t{len(nodes)}"
        if op == "Conv":
            weights.append(numpy_helper.from_array(np.full((_CHANNELS, _CHANNELS, 1, 1), 0.1, "f"), f"w{len(nodes)}"))
            inputs += (weights[-1].name,)
        nodes.append(helper.make_node(op, inputs, [output], name if is_named else None))
        return output

    for index in range(node_count // _NODES_PER_BLOCK):
        block = f"/stage.{index // _BLOCKS_PER_STAGE}/block.{index % _BLOCKS_PER_STAGE}"
        inner = add("Relu", f"{block}/act1/Relu", add("Conv", f"{block}/conv1/Conv", trunk))
        joined = add("Add", f"{block}/Add", trunk, add("Conv", f"{block}/conv2/Conv", inner))
        trunk = add("Relu", f"{block}/act2/Relu", joined)
    ends = [helper.make_tensor_value_info(name, TensorProto.FLOAT, (1, _CHANNELS, 16, 16)) for name in ("input", trunk)]
    graph = helper.make_graph(nodes, "generated", ends[:1], ends[1:], weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8), path)
    return path
