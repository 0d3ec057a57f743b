"""Trains the page's two examples on Fashion-MNIST, in the ordinary way: nothing here knows of quantization.

usage: train_examples.py FASHION_MNIST_FOLDER www/models
"""

import gzip
import sys
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

BATCH = 128


def load(folder: Path, split: str) -> tuple[Tensor, Tensor]:
    def read(name: str, header: int) -> Tensor:
        stored = gzip.decompress((folder / f"{split}-{name}-ubyte.gz").read_bytes())
        return torch.from_numpy(np.frombuffer(stored, np.uint8, offset=header).copy())

    return read("images-idx3", 16).reshape(-1, 1, 28, 28) / 127.5 - 1, read("labels-idx1", 8).long()


def named(**modules: nn.Module) -> nn.Sequential:
    return nn.Sequential(OrderedDict(modules))


def unit(inputs: int, outputs: int, kernel: int = 1, stride: int = 1, groups: int = 1) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    return named(conv=conv, norm=nn.BatchNorm2d(outputs))


class Block(nn.Module):
    """MobileNet-V3's inverted residual, without squeeze and excitation."""

    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        wide = 3 * inputs
        self.expand = unit(inputs, wide)
        self.depthwise = unit(wide, wide, 3, stride, wide)
        self.project = unit(wide, outputs)
        self.is_residual = stride == 1 and inputs == outputs

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.project(functional.hardswish(self.depthwise(functional.hardswish(self.expand(x)))))
        return x + y if self.is_residual else y


def mobilenet() -> nn.Module:
    shapes = [(12, 16, 2), (16, 16, 1), (16, 16, 1), (16, 32, 2), (32, 32, 1), (32, 32, 1)]
    return named(
        stem=unit(1, 12, 3, 2),
        stem_activation=nn.Hardswish(),
        **{f"block{nth}": Block(*shape) for nth, shape in enumerate(shapes, 1)},
        head=unit(32, 96),
        head_activation=nn.Hardswish(),
        pool=nn.AdaptiveAvgPool2d(1),
        flatten=nn.Flatten(),
        classifier=nn.Linear(96, 10),
    )


def upscaler() -> nn.Module:
    """ESPCN (Shi et al., 2016), which doubles an image's sides."""
    return named(
        conv1=nn.Conv2d(1, 16, 5, padding=2),
        relu1=nn.ReLU(),
        conv2=nn.Conv2d(16, 16, 3, padding=1),
        relu2=nn.ReLU(),
        conv3=nn.Conv2d(16, 16, 3, padding=1),
        relu3=nn.ReLU(),
        conv4=nn.Conv2d(16, 4, 3, padding=1),
        shuffle=nn.PixelShuffle(2),
    )


def train(
    model: nn.Module, inputs: Tensor, targets: Tensor, loss: Callable[..., Tensor], epochs: int
) -> None:
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, epochs * (len(inputs) // BATCH + 1))
    for _ in range(epochs):
        for batch in torch.randperm(len(inputs)).split(BATCH):
            optimizer.zero_grad()
            loss(model(inputs[batch]), targets[batch]).backward()
            optimizer.step()
            schedule.step()
    model.eval()


def save(model: nn.Module, path: Path, output: str) -> None:
    # The newer exporter writes the paths of this machine's source files into the model.
    torch.onnx.export(
        model,
        (torch.zeros(1, 1, 28, 28),),
        path,
        dynamo=False,
        input_names=["image"],
        output_names=[output],
        dynamic_axes={"image": {0: "batch"}, output: {0: "batch"}},
    )


def main(data: Path, out: Path) -> None:
    (images, labels), (test_images, test_labels) = load(data, "train"), load(data, "t10k")
    torch.manual_seed(0)
    classifier = mobilenet()
    train(classifier, images, labels, functional.cross_entropy, epochs=4)
    save(classifier, out / "mobilenet-fashion.onnx", "logits")

    # It learns to undo a halving, and gives pixels from 0 to 1.
    enlarger = upscaler()
    train(enlarger, functional.avg_pool2d(images, 2), (images + 1) / 2, functional.mse_loss, epochs=2)
    save(enlarger, out / "upscaler-fashion.onnx", "enlarged")

    with torch.no_grad():
        accuracy = (classifier(test_images).argmax(1) == test_labels).double().mean()
        error = functional.mse_loss(enlarger(functional.avg_pool2d(test_images, 2)), (test_images + 1) / 2)
    print(f"mobilenet-fashion: accuracy {accuracy:.4f}; upscaler-fashion: PSNR {-10 * error.log10():.2f} dB")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
