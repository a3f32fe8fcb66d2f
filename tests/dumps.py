"""Dumps as a board's tools would write them, from ONNX Runtime's tensors."""

import re

import numpy as np
import onnx
import onnxruntime

from tests.models import Builder


def every_tensor(path, feeds):
    model = onnx.load(path)
    outputs = {each.name for each in model.graph.output}
    names = [name for node in model.graph.node if node.op_type != "Constant" for name in node.output]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names if name not in outputs)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return feeds | dict(zip(names, session.run(names, feeds), strict=True))


def blocks(path, rename="/block{0}/{1}_output_0".format, count=4):
    """Conv, BatchNormalization and Relu, several times over, all of one shape."""
    builder = Builder()
    x = builder.input((1, 3, 12, 10))
    for _ in range(count):
        x = builder.relu(builder.batch_norm(builder.conv(x, 6)))
    model, names = builder.model(x), {}
    for place, node in enumerate(model.graph.node):
        node.name = f"/block{place // 3}/{node.op_type}"
        names[node.output[0]] = node.output[0] = rename(place // 3, node.op_type, place + 1)
        node.input[0] = names.get(node.input[0], node.input[0])
    model.graph.output[0].name = names[x]
    del model.graph.value_info[:]
    onnx.save(model, path)
    return path


def underscored(name):
    return re.sub(r"[/.:]", "_", name)


def encoded(values, stored):
    """Also the step between codes."""
    if "float" in stored:
        return values.astype(stored), None
    low, high, limits = min(values.min(), 0), max(values.max(), 0), np.iinfo(stored)
    step = float(high - low) / 255 or 1.0
    return np.clip(np.rint(values / step) + round(limits.min - low / step), limits.min, limits.max).astype(stored), step


def write_raw(folder, tensors, stored="float32", channel_last=False, align=1):
    """Padding holds garbage."""
    rng = np.random.default_rng(0)
    for name, values in tensors.items():
        codes = encoded(values, stored)[0]
        if codes.ndim == 4:
            padding = rng.integers(0, 100, (len(codes), -codes.shape[1] % align, *codes.shape[2:])).astype(stored)
            codes = np.concatenate([codes, padding], axis=1)
            codes = codes.transpose(0, 2, 3, 1) if channel_last else codes
        path = folder / f"{name.lstrip('/')}.raw"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(codes.tobytes())
    return folder
