"""Train the bundled shape detector on generated pictures and write it with labelled samples.

    pip install torch
    python examples/train_detector.py resources/example

Like a YOLO export, the model ends in box arithmetic that belongs on the host, and its last feature map
holds pixel coordinates beside class scores.
"""

import argparse
import math
from pathlib import Path

import numpy as np
import onnx
import torch
from PIL import Image, ImageDraw
from torch import nn

SIDE_PX = 192
STRIDE_PX = 16
CELLS = SIDE_PX // STRIDE_PX
REACH_PX = 64.0
CLASSES = ("disc", "square", "triangle", "cross")

Label = tuple[int, float, float, float]  # class, centre x, centre y, radius


def draw_shape(draw: ImageDraw.ImageDraw, label: Label, colour: tuple[int, ...]) -> None:
    kind, x, y, radius = label
    box = (x - radius, y - radius, x + radius, y + radius)
    if CLASSES[kind] == "disc":
        draw.ellipse(box, fill=colour)
    elif CLASSES[kind] == "square":
        draw.rectangle(box, fill=colour)
    elif CLASSES[kind] == "triangle":
        draw.polygon([(x, box[1]), (box[2], box[3]), (box[0], box[3])], fill=colour)
    else:
        draw.rectangle((box[0], y - radius / 3, box[2], y + radius / 3), fill=colour)
        draw.rectangle((x - radius / 3, box[1], x + radius / 3, box[3]), fill=colour)


def generate_picture(rng: np.random.Generator) -> tuple[np.ndarray, list[Label]]:
    backdrop = rng.integers(15, 120, (4, 4, 3), dtype=np.uint8)
    picture = Image.fromarray(backdrop).resize((SIDE_PX, SIDE_PX), Image.Resampling.BICUBIC)
    draw = ImageDraw.Draw(picture)
    for _ in range(5):
        draw.line(rng.integers(0, SIDE_PX, 4).tolist(), fill=tuple(rng.integers(0, 200, 3).tolist()))
    labels: list[Label] = []
    for _ in range(rng.integers(2, 7)):
        radius = rng.uniform(13, 32)
        x, y = rng.uniform(radius, SIDE_PX - radius, 2)
        if all(max(abs(x - u), abs(y - v)) > 0.9 * (radius + r) for _, u, v, r in labels):
            labels.append((int(rng.integers(len(CLASSES))), x, y, radius))
            colour = rng.permutation([rng.integers(170, 256), *rng.integers(40, 256, 2)])
            draw_shape(draw, labels[-1], tuple(colour.tolist()))
    noise = rng.integers(-5, 6, (SIDE_PX, SIDE_PX, 1))
    return np.clip(np.asarray(picture) + noise, 0, 255).astype(np.uint8), labels


def cell_targets(labels: list[Label]) -> np.ndarray:
    """Corners and one-hot class for every cell whose centre lies near an object's centre."""
    target = np.zeros((4 + len(CLASSES), CELLS, CELLS), np.float32)
    centres = (np.arange(CELLS) + 0.5) * STRIDE_PX
    for kind, x, y, radius in labels:
        near = np.outer(abs(centres - y) < 0.7 * STRIDE_PX, abs(centres - x) < 0.7 * STRIDE_PX)
        target[:4, near] = np.array([x - radius, y - radius, x + radius, y + radius])[:, None]
        target[4 + kind, near] = 1
    return target


class ConvUnit(nn.Module):
    def __init__(self, channels_in: int, channels_out: int, kernel: int, stride: int = 1, groups: int = 1):
        super().__init__()
        self.conv = nn.Conv2d(channels_in, channels_out, kernel, stride, kernel // 2, groups=groups, bias=False)
        self.norm = nn.BatchNorm2d(channels_out)
        self.act = nn.SiLU()

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.act(self.norm(self.conv(x)))


class Residual(nn.Module):
    def __init__(self, channels: int):
        super().__init__()
        self.depthwise = ConvUnit(channels, channels, 3, groups=channels)
        self.pointwise = ConvUnit(channels, channels, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + self.pointwise(self.depthwise(x))


class Context(nn.Module):
    def __init__(self, channels: int):
        super().__init__()
        self.peak = nn.MaxPool2d(3, 1, 1)
        self.mean = nn.AvgPool2d(3, 1, 1, count_include_pad=False)
        self.mix = ConvUnit(3 * channels, channels, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.mix(torch.cat([x, self.peak(x), self.mean(x)], 1))


class Head(nn.Module):
    def __init__(self, channels: int):
        super().__init__()
        self.shared = ConvUnit(channels, channels, 3)
        self.box = nn.Conv2d(channels, 4, 1)
        self.score = nn.Conv2d(channels, len(CLASSES), 1)
        nn.init.constant_(self.score.bias, -4.0)
        centres = (torch.arange(CELLS) + 0.5) * STRIDE_PX
        y, x = torch.meshgrid(centres, centres, indexing="ij")
        self.register_buffer("grid", torch.stack([x, y, x, y])[None])
        self.register_buffer("reach", torch.tensor([-1.0, -1, 1, 1]).view(1, 4, 1, 1) * REACH_PX)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = self.shared(x)
        return torch.cat([self.box(x).sigmoid() * self.reach + self.grid, self.score(x).sigmoid()], 1)


class Decode(nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = x.reshape(1, 4 + len(CLASSES), CELLS * CELLS)
        low, high = x[:, :2], x[:, 2:4]
        return torch.cat([(low + high) / 2, high - low, x[:, 4:]], 1)


class Detector(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(ConvUnit(3, 8, 3, 2), ConvUnit(8, 16, 3, 2))
        self.stage1 = nn.Sequential(ConvUnit(16, 32, 3, 2), Residual(32))
        self.stage2 = nn.Sequential(ConvUnit(32, 64, 3, 2), Residual(64))
        self.context = Context(64)
        self.head = Head(64)
        self.decode = Decode()

    def feature_map(self, images: torch.Tensor) -> torch.Tensor:
        return self.head(self.context(self.stage2(self.stage1(self.stem(images)))))

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.decode(self.feature_map(images))


def train(steps: int) -> Detector:
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    model = Detector()
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.02)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 8e-3, total_steps=steps)
    for step in range(steps):
        pictures, labels = zip(*(generate_picture(rng) for _ in range(16)), strict=True)
        target = torch.from_numpy(np.stack([cell_targets(each) for each in labels]))
        predicted = model.feature_map(torch.from_numpy(np.stack(pictures)).permute(0, 3, 1, 2) / 255)
        occupied = target[:, 4:].amax(1, keepdim=True)
        score_loss = nn.functional.binary_cross_entropy(predicted[:, 4:], target[:, 4:], reduction="sum")
        box_loss = ((predicted[:, :4] - target[:, :4]).abs() * occupied).sum() / STRIDE_PX
        loss = (score_loss + box_loss) / occupied.sum()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        if step % math.ceil(steps / 20) == 0:
            print(f"step {step}: loss {loss.item():.3f}", flush=True)
    return model.eval()


def write_model(model: Detector, path: Path) -> None:
    blank = torch.zeros(1, 3, SIDE_PX, SIDE_PX)
    torch.onnx.export(
        model, (blank,), path, input_names=["images"], output_names=["detections"], opset_version=17, dynamo=False
    )
    proto = onnx.load(path)
    onnx.helper.set_model_props(proto, {"names": str(dict(enumerate(CLASSES))), "stride": str(STRIDE_PX)})
    onnx.save(proto, path)


def write_samples(folder: Path, count: int) -> None:
    rng = np.random.default_rng(1)  # not the training seed, so the model has not seen these
    for name in ("images", "labels"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for index in range(count):
        picture, labels = generate_picture(rng)
        Image.fromarray(picture).save(folder / "images" / f"{index:02}.jpg", quality=88)
        rows = [
            f"{kind} {x / SIDE_PX:.4f} {y / SIDE_PX:.4f} {2 * radius / SIDE_PX:.4f} {2 * radius / SIDE_PX:.4f}\n"
            for kind, x, y, radius in labels
        ]
        (folder / "labels" / f"{index:02}.txt").write_text("".join(rows))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Train the bundled shape detector.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--steps", type=int, default=3000)
    arguments = parser.parse_args()
    write_samples(arguments.folder, 48)
    write_model(train(arguments.steps), arguments.folder / "detector.onnx")
