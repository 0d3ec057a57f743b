"""Trains as `clipscope train` should, in PyTorch, with the quantizers written from their definition.

usage: train_step.py FOLDER MODEL SIDE STEPS [BITS METHOD ESTIMATOR]

Writes the images, the weights before (start.safetensors) and after (end.safetensors), any learned clips
beside them, and the last loss. Every
step has the same eight images, at a constant rate of 0.01, with momentum 0.9 and weight decay 0.01.
"""

import json
import sys
from functools import partial
from pathlib import Path

import numpy as np
import torch
import torchvision
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional


class Lenet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.conv2 = nn.Conv2d(3, 6, 5), nn.Conv2d(6, 16, 5)
        self.fc1, self.fc2, self.fc3 = nn.Linear(400, 120), nn.Linear(120, 84), nn.Linear(84, 10)

    def forward(self, x: Tensor) -> Tensor:
        for conv in (self.conv1, self.conv2):
            x = functional.max_pool2d(conv(x).relu(), 2)
        return self.fc3(self.fc2(self.fc1(x.flatten(1)).relu()).relu())


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.added = outputs - inputs
        self.conv1 = nn.Conv2d(inputs, outputs, 3, outputs // inputs, 1, bias=False)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.bn1, self.bn2 = nn.BatchNorm2d(outputs), nn.BatchNorm2d(outputs)

    def forward(self, x: Tensor) -> Tensor:
        y = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu()))
        if self.added:
            x = functional.pad(x[:, :, ::2, ::2], (0, 0, 0, 0, self.added // 2, self.added // 2))
        return (x + y).relu()


class Resnet20(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(3, 16, 3, 1, 1, bias=False), nn.BatchNorm2d(16)
        self.layer1, self.layer2, self.layer3 = (
            nn.Sequential(Block(max(width // 2, 16), width), Block(width, width), Block(width, width))
            for width in (16, 32, 64)
        )
        self.fc = nn.Linear(64, 10)

    def forward(self, x: Tensor) -> Tensor:
        x = self.layer3(self.layer2(self.layer1(self.bn1(self.conv1(x)).relu())))
        return self.fc(x.mean((2, 3)))


def octav(rows: Tensor, steps: int) -> Tensor:
    """The smallest s with c·s·#{0 < |x| ≤ s} ≥ Σ(|x| − s)⁺, by bisection."""
    low, high = torch.zeros_like(rows[:, :1]), rows.amax(1, keepdim=True)
    for _ in range(60):
        middle = (low + high) / 2
        kept = ((rows > 0) & (rows <= middle)).sum(1, keepdim=True)
        holds = middle * kept / (12 * steps**2) >= (rows - middle).clamp(min=0).sum(1, keepdim=True)
        low, high = torch.where(holds, low, middle), torch.where(holds, middle, high)
    return high


def fake_quantize(x: Tensor, rows: int, bits: int, signed: bool, method: str, estimator: str) -> Tensor:
    values, highest = x.detach().reshape(rows, -1), 2 ** (bits - signed) - 1
    magnitudes = values.abs()
    clip = (
        magnitudes.amax(1, keepdim=True) if method == "max" else octav(magnitudes.double(), highest).float()
    )
    step = clip / highest
    levels = (values / step).round().clamp(-highest - 1 if signed else 0, highest) * step
    beyond = {"ste": torch.ones_like(values), "pwl": torch.zeros_like(values), "mad": clip / magnitudes}[
        estimator
    ]
    slope = torch.where(magnitudes > clip, beyond, 1.0)
    return levels.reshape(x.shape) + (x - x.detach()) * slope.reshape(x.shape)


def quantize_lenet(model: nn.Module, bits: int, method: str, estimator: str) -> None:
    of_weights, of_inputs = ("mad", "pwl") if estimator == "mph" else (estimator, estimator)
    for name, layer in model.named_children():
        width = 8 if name in ("conv1", "fc3") else bits
        apply = functional.conv2d if isinstance(layer, nn.Conv2d) else functional.linear

        def forward(x: Tensor, layer: nn.Module = layer, width: int = width, apply: object = apply) -> Tensor:
            x = fake_quantize(x, 1, width, layer is model.conv1, method, of_inputs)
            weight = fake_quantize(layer.weight, len(layer.weight), width, True, method, of_weights)
            return apply(x, weight, layer.bias)

        layer.forward = forward


class Learned(nn.Module):
    """LSQ's step or PACT's clip as a parameter, with the gradient left to autograd."""

    def __init__(self, x: Tensor, rows: int, bits: int, signed: bool, method: str, count: int) -> None:
        super().__init__()
        self.highest, self.method = 2 ** (bits - signed) - 1, method
        self.lowest, self.scale = -self.highest - 1 if signed else 0, (count * self.highest) ** -0.5
        magnitudes = x.detach().reshape(rows, -1).abs()
        step = 2 * magnitudes.mean(1, keepdim=True) / self.highest**0.5
        self.figure = nn.Parameter(
            step if method == "lsq" else octav(magnitudes.double(), self.highest).float()
        )

    def clips(self) -> Tensor:
        return self.figure.flatten() * (self.highest if self.method == "lsq" else 1)

    def forward(self, x: Tensor) -> Tensor:
        rows = x.reshape(len(self.figure), -1)
        if self.method == "lsq":
            step = self.figure.detach() + (self.figure - self.figure.detach()) * self.scale
            position = (rows / step).clamp(self.lowest, self.highest)
            return ((position + (position.round() - position).detach()) * step).reshape(x.shape)
        step = self.figure / self.highest
        clipped = rows.clamp(step * self.lowest, self.figure)
        return (((clipped / step).round() * step).detach() + (clipped - clipped.detach())).reshape(x.shape)


def learn_lenet(model: nn.Module, inputs: Tensor, bits: int, method: str) -> None:
    seen: dict[nn.Module, Tensor] = {}
    hooks = [it.register_forward_pre_hook(lambda it, x: seen.update({it: x[0]})) for it in model.children()]
    model(inputs)
    for (name, layer), hook in zip(model.named_children(), hooks, strict=True):
        hook.remove()
        width, x, rows = 8 if name in ("conv1", "fc3") else bits, seen[layer], len(layer.weight)
        layer.of_input = Learned(x, 1, width, layer is model.conv1, method, x[0].numel())
        if method == "lsq":
            layer.of_weight = Learned(layer.weight, rows, width, True, method, layer.weight[0].numel())
        else:
            layer.of_weight = partial(
                fake_quantize, rows=rows, bits=width, signed=True, method="octav", estimator="mad"
            )
        apply = functional.conv2d if isinstance(layer, nn.Conv2d) else functional.linear
        layer.forward = lambda x, it=layer, apply=apply: apply(
            it.of_input(x), it.of_weight(it.weight), it.bias
        )


def save(model: nn.Module, folder: Path, name: str) -> None:
    weights = {key: value for key, value in model.state_dict().items() if ".of_" not in key}
    save_file(weights, folder / f"{name}.safetensors")
    clips = [it.clips().detach() for it in model.modules() if isinstance(it, Learned)]
    (folder / f"{name}-clips.json").write_text(json.dumps([clip for it in clips for clip in it.tolist()]))


def main(folder: Path, name: str, side: int, steps: int, quantization: list[str]) -> None:
    torch.manual_seed(0)
    if name == "mobilenet-v3-small":
        model = torchvision.models.mobilenet_v3_small(num_classes=10, dropout=0.0)
    elif name == "resnet18":
        model = torchvision.models.resnet18(num_classes=10)
    else:
        model = {"lenet": Lenet, "resnet20": Resnet20}[name]()
    for norm in model.modules():
        if isinstance(norm, nn.BatchNorm2d):
            norm.momentum = 0.1
            nn.init.uniform_(norm.weight, 0.5, 1.5)
            nn.init.uniform_(norm.bias, -0.5, 0.5)
    pixels, labels = torch.randint(0, 256, (8, 3, side, side), dtype=torch.uint8), torch.arange(2, 10)
    images = pixels.permute(0, 2, 3, 1).contiguous().numpy()
    np.savez(
        folder / "data.npz", x_train=images, y_train=labels.numpy(), x_test=images, y_test=labels.numpy()
    )
    inputs = (pixels.double() / 255 - 0.5) / 0.5
    if quantization and quantization[1] in ("lsq", "pact"):
        learn_lenet(model, inputs.float(), int(quantization[0]), quantization[1])
    elif quantization:
        quantize_lenet(model, int(quantization[0]), *quantization[1:])
    save(model, folder, "start")

    # Levels must be rounded as f32 rounds them. Without any, f64 is the better judge.
    model, inputs = (model, inputs.float()) if quantization else (model.double(), inputs)
    optimizer = torch.optim.SGD(model.parameters(), 0.01, 0.9, weight_decay=0.01)
    for _ in range(steps):
        optimizer.zero_grad()
        loss = functional.cross_entropy(model(inputs), labels)
        loss.backward()
        optimizer.step()
    save(model, folder, "end")
    print(loss.item())


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]), int(sys.argv[4]), sys.argv[5:])
