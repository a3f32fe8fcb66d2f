"""Per-tensor SQNR as ONNX Runtime's own tools give it: quantize_static, then qdq_loss_debug.

python -m benchmarks.drift_peer MODEL PICTURES SCRATCH_FOLDER
"""

import logging
import sys
from pathlib import Path

import numpy as np
import onnxruntime as ort
from onnxruntime.quantization import CalibrationDataReader, qdq_loss_debug, quantize_static
from PIL import Image


class Pictures(CalibrationDataReader):
    def __init__(self, folder: Path, name: str, shape: list[int]) -> None:
        self._paths, self._name, self._size = iter(sorted(folder.iterdir())), name, (shape[3], shape[2])

    def get_next(self) -> dict[str, np.ndarray] | None:
        if (path := next(self._paths, None)) is None:
            return None
        pixels = np.asarray(Image.open(path).resize(self._size, Image.Resampling.BILINEAR), np.float32)
        return {self._name: pixels.transpose(2, 0, 1)[None] / 255}


def main(model: Path, pictures: Path, scratch: Path) -> None:
    logging.disable(logging.WARNING)
    (declared,) = ort.InferenceSession(model).get_inputs()
    quantized, exposed = scratch / "quantized.onnx", scratch / "exposed.onnx"
    quantize_static(model, quantized, Pictures(pictures, declared.name, declared.shape))
    sides = []
    for source in (quantized, model):
        qdq_loss_debug.modify_model_output_intermediate_tensors(source, exposed)
        sides.append(
            qdq_loss_debug.collect_activations(str(exposed), Pictures(pictures, declared.name, declared.shape))
        )
    errors = qdq_loss_debug.compute_activation_error(qdq_loss_debug.create_activation_matching(*sides))
    print(f"{len(errors)} tensors scored")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
