"""Models that others wrote, each with inputs and the outputs that it should give."""

import pickle
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
from onnx import numpy_helper

from nnstudio.files import write_atomically

_NODE_CASES = "onnx.backend.test.case.node"
_LIGHT_FOLDER = Path(onnx.__file__).parent / "backend" / "test" / "data" / "light"
_TOKENS = 32


@dataclass(frozen=True)
class Case:
    name: str
    model: bytes
    feeds: Mapping[str, Any]
    expected: Mapping[str, Any]
    rtol: float = 1e-3
    atol: float = 1e-7
    shapes: Mapping[str, tuple[int, ...]] = field(default_factory=dict)


def operator_cases(modules: Iterable[str]) -> list[Case]:
    """Importing a module of onnx's cases is what generates them."""
    with warnings.catch_warnings(action="ignore"):
        for module in modules:
            import_module(f"{_NODE_CASES}.{module}")
    return [_operator_case(each) for each in import_module(_NODE_CASES)._NodeTestCases]


def all_operator_cases(scratch: Path) -> list[Case]:
    cache = scratch / f"onnx-{onnx.__version__}.pickle"
    if not cache.exists():
        with warnings.catch_warnings(action="ignore"):
            collected = import_module(_NODE_CASES).collect_testcases()
        write_atomically(cache, pickle.dumps([_operator_case(each) for each in collected]))
    return pickle.loads(cache.read_bytes())


def with_initializers(cases: Iterable[Case]) -> Iterator[Case]:
    """Each case that has further tensor inputs, with those stored in the file as a real model's weights are."""
    for case in cases:
        stored = {name: value for name, value in list(case.feeds.items())[1:] if isinstance(value, np.ndarray)}
        model = onnx.load_from_string(case.model)
        for declared in list(model.graph.input):
            if declared.name in stored and declared.type.HasField("tensor_type"):
                model.graph.initializer.append(numpy_helper.from_array(stored[declared.name], declared.name))
                model.graph.input.remove(declared)
        if len(model.graph.input) < len(case.feeds):
            model.ir_version = max(4, model.ir_version)  # before that, initializers had to be inputs too
            feeds = {each.name: case.feeds[each.name] for each in model.graph.input}
            yield replace(case, model=model.SerializeToString(), feeds=feeds)


def light_cases(pattern: str = "*") -> Iterator[Case]:
    """With the input that onnx's own runner gives them."""
    for path in sorted(_LIGHT_FOLDER.glob(f"light_{pattern}.onnx")):
        graph = onnx.load(path).graph
        stored = {each.name for each in graph.initializer}
        (source,) = (each for each in graph.input if each.name not in stored)
        shape = [dim.dim_value or 1 for dim in source.type.tensor_type.shape.dim]
        ramp = (np.arange(np.prod(shape)).reshape(shape) / np.prod(shape)).astype(np.float32)
        expected = _plain(onnx.load_tensor(path.with_name(f"{path.stem}_output_0.pb")))
        yield Case(path.stem, path.read_bytes(), {source.name: ramp}, {graph.output[0].name: expected}, rtol=2e-3)


def text_case(path: Path) -> Case:
    """A BERT-like encoder or a piper voice on generated tokens. ONNX Runtime gives the expected outputs."""
    tokens = np.random.default_rng(0).integers(1, 100, (1, _TOKENS))
    known = {
        "attention_mask": np.ones_like(tokens),
        "token_type_ids": np.zeros_like(tokens),
        "input_lengths": np.array([_TOKENS]),
        "scales": np.array([0, 1, 0], np.float32),  # without noise, at normal speed
    }
    model = path.read_bytes()
    feeds = {each.name: known.get(each.name, tokens) for each in onnx.load_from_string(model).graph.input}
    shapes = {name: value.shape for name, value in feeds.items()}
    return Case(path.stem, model, feeds, runtime_outputs(model, feeds), atol=1e-4, shapes=shapes)


def runtime_outputs(model: bytes, feeds: Mapping[str, Any]) -> dict[str, Any]:
    """Of the whole, unchanged model."""
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = ort.InferenceSession(model, options, ["CPUExecutionProvider"], enable_fallback=0)
    return dict(zip((each.name for each in session.get_outputs()), session.run(None, dict(feeds)), strict=True))


def _operator_case(case: Any) -> Case:
    graph, (inputs, outputs) = case.model.graph, case.data_sets[0]
    feeds = {each.name: _plain(value) for each, value in zip(graph.input, inputs, strict=False)}
    expected = {each.name: _plain(value) for each, value in zip(graph.output, outputs, strict=False)}
    return Case(case.name, case.model.SerializeToString(), feeds, expected, case.rtol, case.atol)


def _plain(value: Any) -> Any:
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    if isinstance(value, list):
        return [_plain(each) for each in value]
    return value if value is None else np.asarray(value)
