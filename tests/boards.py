"""A stand-in board that shares no code with the emulator: onnx's NumPy reference, node by node, with planted faults."""

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator


def numpy_node(node, feeds, opsets):
    return ReferenceEvaluator(node, opsets=opsets).run(None, feeds)


def int8(values, low, high):
    low, high = min(low, 0), max(high, 1e-6)
    scale = (high - low) / 255
    zero = round(-low / scale)
    return ((np.clip(np.rint(values / scale) + zero, 0, 255) - zero) * scale).astype(np.float32)


def _stored(values, number_format, clean):
    if number_format == "fp16":
        return values.astype(np.float16).astype(np.float32)
    if number_format == "bf16":
        return ((values.view(np.uint32) + 0x8000) & 0xFFFF0000).view(np.float32)
    if number_format == "int8-clipped" and clean.size > 1000:
        return int8(values, *np.percentile(clean, [0.05, 99.95]))
    return int8(values, clean.min(), clean.max()) if number_format.startswith("int8") else values


def _kernel(values, number_format):
    if not number_format.startswith("int8"):
        return _stored(values, number_format, values)
    axes = tuple(range(1, values.ndim)) if number_format == "int8-channel" else None
    scale = np.maximum(np.abs(values).max(axes, keepdims=True), 1e-20) / 127
    return (np.rint(values / scale) * scale).astype(np.float32)


def _with(node, **changes):
    attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute} | changes
    return helper.make_node(node.op_type, node.input, node.output, **attributes)


def _borders(values):
    wrong = values * np.float32(0.7)
    wrong[..., 1:-1, 1:-1] = values[..., 1:-1, 1:-1]
    return wrong


def _one_channel(values):
    wrong, channel = values.copy(), values.std(axis=(0, 2, 3)).argmax()
    wrong[:, channel] = np.roll(values[:, channel], 1, -1)
    return wrong


def _nan(values):
    wrong = values.copy()
    wrong.flat[values.size // 2] = np.nan
    return wrong


OUTPUT_FAULTS = {
    "borders": _borders,
    "channels_permuted": lambda values: np.roll(values, 1, 1),
    "constant_scale": lambda values: values * np.float32(0.9),
    "constant_offset": lambda values: values + np.float32(0.25 * values.std()),
    "saturation": lambda values: np.minimum(values, np.quantile(values[values > 0], 0.9)),
    "nan": _nan,
    "wrong_values": _one_channel,
}


def run_board(path, feeds, number_format="fp32", node=None, fault=None, clean=None, run_node=numpy_node):
    """Every node's outputs. `clean`, a run in fp32, calibrates int8. `fault` is planted in the node named `node`."""
    model = onnx.load(path)
    opsets = {each.domain: each.version for each in model.opset_import}
    weights = {each.name: numpy_helper.to_array(each) for each in model.graph.initializer}
    if clean is None and number_format.startswith("int8"):
        clean = run_board(path, feeds, run_node=run_node)

    def stored(name, value):
        is_rounded = value.dtype == np.float32 and value.size
        return _stored(value, number_format, clean and clean[name]) if is_rounded else value

    values = {name: stored(name, value) for name, value in feeds.items()}
    for each in model.graph.node:
        given = {name: values[name] if name in values else weights[name] for name in each.input if name}
        is_constant = not any(name in values for name in each.input)
        planted = fault if node in (each.name, each.output[0]) else None
        if each.op_type in ("Conv", "Gemm"):
            kernel = _kernel(given[each.input[1]], number_format)
            given[each.input[1]] = np.ascontiguousarray(kernel.swapaxes(2, 3)) if planted == "depthwise" else kernel
        ran = _with(each, count_include_pad=1) if planted == "pool_padding" else each
        for name, value in zip(each.output, run_node(ran, given, opsets), strict=True):
            if is_constant:
                weights[name] = value
            elif planted == "nan":
                values[name] = _nan(stored(name, value))
            else:
                values[name] = stored(name, OUTPUT_FAULTS.get(planted, np.asarray)(value).copy())
    return values
