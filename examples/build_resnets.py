"""Build ResNet-18 and ResNet-50 as ONNX files from timm's public weights on Hugging Face.

    pip install huggingface_hub safetensors
    python examples/build_resnets.py build

They expect RGB with --mean 123.675,116.28,103.53 --std 58.395,57.12,57.375.
"""

import argparse
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file


class ResNetBuilder:
    """Reads the architecture off the names and shapes of the weights."""

    def __init__(self, weights: dict[str, np.ndarray]):
        self.weights = weights
        self.nodes: list[onnx.NodeProto] = []

    def add(self, op: str, name: str, inputs: list[str], **attributes: object) -> str:
        path = f"/{name.replace('.', '/')}/{op}"
        self.nodes.append(helper.make_node(op, inputs, [f"{path}_output"], path, **attributes))
        return f"{path}_output"

    def conv_norm(self, x: str, conv: str, norm: str, stride: int) -> str:
        kernel = self.weights[f"{conv}.weight"].shape[-1]
        geometry = {"kernel_shape": [kernel] * 2, "strides": [stride] * 2, "pads": [kernel // 2] * 4}
        x = self.add("Conv", conv, [x, f"{conv}.weight"], **geometry)
        statistics = [f"{norm}.{part}" for part in ("weight", "bias", "running_mean", "running_var")]
        return self.add("BatchNormalization", norm, [x, *statistics])

    def block(self, x: str, name: str, stride: int) -> str:
        depth = 3 if f"{name}.conv3.weight" in self.weights else 2
        y = x
        for index in range(1, depth + 1):
            y = self.conv_norm(y, f"{name}.conv{index}", f"{name}.bn{index}", stride if index == depth - 1 else 1)
            if index < depth:
                y = self.add("Relu", f"{name}.act{index}", [y])
        if f"{name}.downsample.0.weight" in self.weights:
            x = self.conv_norm(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return self.add("Relu", name, [self.add("Add", name, [y, x])])

    def build(self, name: str) -> onnx.ModelProto:
        x = self.add("Relu", "act1", [self.conv_norm("images", "conv1", "bn1", 2)])
        x = self.add("MaxPool", "maxpool", [x], kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        for stage in range(1, 5):
            index = 0
            while f"layer{stage}.{index}.conv1.weight" in self.weights:
                x = self.block(x, f"layer{stage}.{index}", 2 if stage > 1 and index == 0 else 1)
                index += 1
        x = self.add("Flatten", "pool", [self.add("GlobalAveragePool", "pool", [x])])
        self.add("Gemm", "fc", [x, "fc.weight", "fc.bias"], transB=1)
        self.nodes[-1].output[0] = "logits"
        used = {tensor for node in self.nodes for tensor in node.input}
        graph = helper.make_graph(
            self.nodes,
            name,
            [helper.make_tensor_value_info("images", TensorProto.FLOAT, [1, 3, 224, 224])],
            [helper.make_tensor_value_info("logits", TensorProto.FLOAT, [1, 1000])],
            [numpy_helper.from_array(self.weights[key], key) for key in sorted(used & set(self.weights))],
        )
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def build_resnet(name: str, folder: Path) -> Path:
    weights = load_file(hf_hub_download(f"timm/{name}.a1_in1k", "model.safetensors"))
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(ResNetBuilder(weights).build(name), folder / f"{name}.onnx")
    return folder / f"{name}.onnx"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Build ResNet-18 and ResNet-50 from public weights.")
    parser.add_argument("folder", type=Path)
    destination = parser.parse_args().folder
    for network in ("resnet18", "resnet50"):
        print(build_resnet(network, destination))
