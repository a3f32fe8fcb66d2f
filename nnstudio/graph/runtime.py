"""ONNX Runtime sessions that can be cancelled and that fail with a readable message."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, version_converter

from nnstudio.errors import InputError
from nnstudio.progress import Progress

_OLDEST_OPSET = 7
_CONVERSION_OPSETS = (21, 13)
_FATAL_ONLY = 4


class CannotRun(InputError):
    """ONNX Runtime refused part of the model."""


def ir_version_for(opsets: Mapping[str, int]) -> int:
    """The oldest IR version that carries these opsets, since runtimes refuse newer ones."""
    standard = [helper.make_opsetid("", opsets.get("", 1))]
    return max(4, min(11, helper.find_min_ir_version_for(standard, ignore_unknown=True)))


class Session:
    """One model, ready to run. It may be shared by threads; by default each run uses only its caller's."""

    def __init__(
        self,
        model: onnx.ModelProto | Path,
        label: str,
        progress: Progress,
        weights: Mapping[str, np.ndarray] | None = None,
        optimize: bool = True,
    ) -> None:
        import onnxruntime as ort  # slow to import, and drawing rarely needs it

        ort.disable_telemetry_events()
        self._label = label
        options = ort.SessionOptions()
        options.log_severity_level = _FATAL_ONLY
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        # An arena in each of hundreds of sessions would keep every layer's peak memory at once.
        options.enable_cpu_mem_arena = options.enable_mem_pattern = False
        if not optimize:
            options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        # The runtime copies these while it opens the model, so they need not outlive this call.
        buffers = [ort.OrtValue.ortvalue_from_numpy(value) for value in (weights or {}).values()]
        if weights:
            options.add_external_initializers(list(weights), buffers)
        with progress.interruptible(lambda: options.set_load_cancellation_flag(True)):
            self._session = self._open(model, options, progress)
        self.inputs: list[str] = [each.name for each in self._session.get_inputs()]
        self.outputs: list[str] = [each.name for each in self._session.get_outputs()]

    def _open(self, model: onnx.ModelProto | Path, options: Any, progress: Progress) -> Any:
        import onnxruntime as ort

        def start(source: onnx.ModelProto | Path) -> Any:
            given = str(source) if isinstance(source, Path) else source.SerializeToString()
            return ort.InferenceSession(given, options, ["CPUExecutionProvider"], enable_fallback=0)

        try:
            return start(model)
        except Exception as error:  # ONNX Runtime's errors share no narrower base class
            progress.check()
            if isinstance(model, Path):
                raise self._failure(error) from None
            opset = next((each.version for each in model.opset_import if each.domain == ""), _OLDEST_OPSET)
            for version in (each for each in _CONVERSION_OPSETS if opset < _OLDEST_OPSET or opset > each):
                with suppress(Exception):
                    return start(_converted(model, version))
            versions = f" (the model has opset {opset}; this is ONNX Runtime {ort.__version__})"
            raise self._failure(error, versions) from None

    def run(self, feeds: Mapping[str, Any], progress: Progress) -> dict[str, Any]:
        import onnxruntime as ort

        options = ort.RunOptions()
        options.log_severity_level = _FATAL_ONLY
        with progress.interruptible(lambda: setattr(options, "terminate", True)):
            try:
                results = self._session.run(self.outputs, {name: feeds[name] for name in self.inputs}, options)
            except Exception as error:
                progress.check()
                raise self._failure(error) from None
        return dict(zip(self.outputs, results, strict=True))

    def _failure(self, error: Exception, versions: str = "") -> CannotRun:
        cause = re.sub(r"^\[ONNXRuntimeError\] : \d+ : \w+ : |\S+\.(?:cc|h):\d+ .*?\)(?: const)? ", "", str(error))
        return CannotRun(
            f"ONNX Runtime cannot run {self._label}{versions}: {cause.strip()[:400].rstrip('.')}. "
            "Crop before it, or export the model with other options; drawing and estimating still work."
        )


def _converted(model: onnx.ModelProto, opset: int) -> onnx.ModelProto:
    converted = version_converter.convert_version(model, opset)
    converted.ir_version = ir_version_for({"": opset})
    return converted
