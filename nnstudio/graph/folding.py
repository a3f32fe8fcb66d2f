"""Compute small constant nodes, chiefly the Shape, Gather and Concat chains that exporters leave behind."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
from onnx import helper

from nnstudio.graph.extract import Fragment
from nnstudio.graph.ir import Node
from nnstudio.graph.runtime import CannotRun
from nnstudio.progress import Progress

Values = list[np.ndarray]


def _axes(node: Node, values: Values) -> tuple[int, ...] | None:
    axes = values[1].reshape(-1).tolist() if len(values) > 1 else node.attribute("axes")
    return None if axes is None else tuple(axes)


def _slice(_: Node, values: Values) -> np.ndarray:
    data, (start,), (end,) = values[:3]
    if data.ndim != 1 or (len(values) > 4 and values[4][0] != 1):
        raise ValueError
    return data[int(start) : int(end)]


def _divide(_: Node, values: Values) -> np.ndarray:
    if values[0].dtype.kind == "f":
        return values[0] / values[1]
    return (np.abs(values[0]) // np.abs(values[1])) * np.sign(values[0]) * np.sign(values[1])


# ONNX Runtime needs about a millisecond to start on one node, and exports hold thousands of these.
_SHORTCUTS: dict[str, Callable[[Node, Values], np.ndarray]] = {
    "Add": lambda _, values: values[0] + values[1],
    "Cast": lambda node, values: values[0].astype(helper.tensor_dtype_to_np_dtype(node.attribute("to"))),
    "Concat": lambda node, values: np.concatenate(values, node.attribute("axis")),
    "Div": _divide,
    "Equal": lambda _, values: values[0] == values[1],
    "Gather": lambda node, values: np.take(values[0], values[1], node.attribute("axis", 0)),
    "Identity": lambda _, values: values[0],
    "Mul": lambda _, values: values[0] * values[1],
    "Reshape": lambda _, values: values[0].reshape(values[1]),
    "Slice": _slice,
    "Squeeze": lambda node, values: np.squeeze(values[0], _axes(node, values)),
    "Sub": lambda _, values: values[0] - values[1],
    "Transpose": lambda node, values: values[0].transpose(node.attribute("perm")),
    "Unsqueeze": lambda node, values: np.expand_dims(values[0], _axes(node, values) or ()),
    "Where": lambda _, values: np.where(*values),
}


def evaluate(node: Node, known: dict[str, np.ndarray]) -> Values | None:
    """The outputs of `node`, or None when they cannot be computed as plain tensors."""
    if node.is_standard and node.op in _SHORTCUTS and all(node.inputs):
        with suppress(ValueError, IndexError, TypeError, KeyError), np.errstate(all="ignore"):
            result = np.asarray(_SHORTCUTS[node.op](node, [known[name] for name in node.inputs]))
            if result.dtype.kind in "biuf":
                return [result]
    outputs = [helper.make_empty_tensor_value_info(name) for name in node.outputs]
    fragment = Fragment([node.proto], [], outputs, node.opsets, {name: known[name] for name in node.reads})
    try:
        results = list(fragment.session(node.id, Progress(), optimize=False).run({}, Progress()).values())
    except CannotRun:
        return None
    return results if all(isinstance(result, np.ndarray) for result in results) else None
