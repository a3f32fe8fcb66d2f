"""A hunt from start to end, on a stand-in board: python examples/hunt_a_board_fault.py DIR

The board is a few lines of NumPy in FP16. Its bug: a depthwise convolution with stride 2 pads on the wrong side.
"""

import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from onnx import TensorProto, helper, numpy_helper

import nnstudio

CHANNELS, SIDE = 16, 32


@dataclass(frozen=True)
class Convolution:
    name: str
    kernel: np.ndarray
    stride: int = 1

    @property
    def is_depthwise(self) -> bool:
        return self.kernel.shape[1] == 1


def network(rng: np.random.Generator) -> list[Convolution]:
    def kernel(inputs: int, side: int) -> np.ndarray:
        return rng.normal(0, np.sqrt(2 / inputs) / side, (CHANNELS, inputs, side, side)).astype(np.float32)

    layers = [Convolution("stem", kernel(3, 3))]
    for block, stride in enumerate((1, 2, 1), 1):
        layers.append(Convolution(f"depthwise{block}", kernel(1, 3), stride))
        layers.append(Convolution(f"pointwise{block}", kernel(CHANNELS, 1)))
    return layers


def save_model(layers: list[Convolution], path: Path) -> None:
    nodes, source = [], "image"
    for each in layers:
        pads, group = [each.kernel.shape[2] // 2] * 4, CHANNELS if each.is_depthwise else 1
        inputs, total, source = [source, f"{each.name}_kernel"], f"{each.name}_sum", f"{each.name}_out"
        nodes.append(
            helper.make_node("Conv", inputs, [total], each.name, pads=pads, strides=[each.stride] * 2, group=group)
        )
        nodes.append(helper.make_node("Relu", [total], [source]))
    image = helper.make_tensor_value_info("image", TensorProto.FLOAT, (1, 3, SIDE, SIDE))
    result = helper.make_tensor_value_info(source, TensorProto.FLOAT, (1, CHANNELS, SIDE // 2, SIDE // 2))
    kernels = [numpy_helper.from_array(each.kernel, f"{each.name}_kernel") for each in layers]
    graph = helper.make_graph(nodes, "separable", [image], [result], kernels)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)


def run_board(layers: list[Convolution], image: np.ndarray, has_bug: bool) -> dict[str, np.ndarray]:
    tensors, value = {}, image.astype(np.float16)
    for each in layers:
        side = each.kernel.shape[2]
        pads = (0, side - 1) if has_bug and each.is_depthwise and each.stride == 2 else (side // 2, side // 2)
        padded = np.pad(value.astype(np.float32), [(0, 0), (0, 0), pads, pads])
        windows = sliding_window_view(padded, (side, side), (2, 3))[:, :, :: each.stride, :: each.stride]
        formula = "nchwyx,ciyx->nchw" if each.is_depthwise else "nihwyx,ciyx->nchw"
        total = np.einsum(formula, windows, each.kernel.astype(np.float16))
        tensors[f"{each.name}_out"] = value = np.maximum(total, 0).astype(np.float16)
    return tensors


def hunt(folder: Path) -> list[str | None]:
    """The first divergence at each step."""
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    layers, image = network(rng), rng.standard_normal((1, 3, SIDE, SIDE), np.float32)
    save_model(layers, folder / "model.onnx")
    np.save(folder / "image.npy", image)
    faulty = run_board(layers, image, has_bug=True)
    steps = [
        ("healthy", "A healthy board differs from the CPU too, but only by rounding.", run_board(layers, image, False)),
        ("sparse", "The faulty board, with two tensors dumped.", {name: faulty[name] for name in list(faulty)[2::4]}),
        ("full", "The same board, with every layer dumped.", faulty),
    ]
    found = []
    for name, story, tensors in steps:
        np.savez(folder / f"{name}.npz", **tensors)
        result = nnstudio.diff(folder / "model.onnx", data=folder / "image.npy", dump=folder / f"{name}.npz")
        result.save(folder / name)
        print(f"== {story}\n{result}\n")
        found.append(result.summary["first_divergence"])
    print(f"For the vendor: {folder / 'full' / 'reproducer'}")
    return found


if __name__ == "__main__":
    hunt(Path(sys.argv[1] if len(sys.argv) > 1 else "hunt"))
