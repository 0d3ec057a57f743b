"""Saves small models in every way that PyTorch can, with its own logits for them.

usage: save_pytorch.py tests/fixtures
"""

import sys
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from torch import nn


class Everything(nn.Module):
    """Each layer that a small classifier is likely to have."""

    def __init__(self):
        super().__init__()
        self.register_buffer("mean", torch.tensor([0.1, -0.2, 0.3]).view(1, 3, 1, 1))
        self.stem = nn.Sequential(nn.Conv2d(3, 6, 3, padding=1), nn.BatchNorm2d(6), nn.Hardswish())
        self.depthwise = nn.Conv2d(6, 6, 3, padding=2, dilation=2, groups=6)
        self.excite = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(6, 6, 1), nn.Hardsigmoid())
        self.reduce = nn.Conv2d(6, 10, 3, stride=2, padding=1, bias=False)
        self.side = nn.Conv2d(10, 4, 2, padding="same", groups=2)
        self.norm = nn.BatchNorm2d(14)
        self.hidden = nn.Linear(14 * 2 * 2, 14)
        self.head = nn.Linear(14, 5)

    def forward(self, x):
        x = self.stem((x - self.mean) / 0.9)
        x = F.relu6(4 * self.depthwise(F.max_pool2d(x, 3, 2, ceil_mode=True)))
        x = x * self.excite(x)
        x = F.relu(self.reduce(x) + F.pad(x[:, :, ::2, ::2], (0, 0, 0, 0, 2, 2)))
        side = self.side(x)
        x = F.relu(self.norm(torch.cat([x, side * torch.sigmoid(side)], 1)))
        batch, _, height, width = x.shape
        x = x.view(batch, 2, 7, height, width).transpose(1, 2).reshape(batch, -1, height, width)
        pooled = F.avg_pool2d(x, 3, 3, padding=1, ceil_mode=True, count_include_pad=False)
        x = F.relu(self.hidden(pooled.view(pooled.size(0), -1))) + x.mean((2, 3))
        return F.log_softmax(self.head(F.dropout(x, 0.2, self.training)), 1)


class LeNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1, self.fc1, self.fc2 = nn.Conv2d(3, 2, 5), nn.Linear(72, 6), nn.Linear(6, 5)

    def forward(self, x):
        return self.fc2(F.relu(self.fc1(F.max_pool2d(F.relu(self.conv1(x)), 2).flatten(1))))


def save_onnx(out, images):
    model = Everything()
    for _ in range(30):
        model(2 * torch.randn(8, 3, 16, 16))
    model.eval()
    names = {"input_names": ["pixels"], "output_names": ["scores"]}
    old = {"dynamo": False, **names}
    torch.onnx.export(model, images[:1], out / "torchscript-11-batch1.onnx", opset_version=11, **old)
    torch.onnx.export(model, images, out / "torchscript-13-batch4.onnx", opset_version=13, **old)
    axes = {"pixels": {0: "n", 2: "h", 3: "w"}, "scores": {0: "n"}}
    torch.onnx.export(model, images, out / "torchscript-17.onnx", opset_version=17, dynamic_axes=axes, **old)
    batch = ({0: torch.export.Dim("n")},)
    for name, options in [("dynamo-23-batch1", {"opset_version": 23}), ("dynamo", {"dynamic_shapes": batch})]:
        sample = images if name == "dynamo" else images[:1]
        program = torch.onnx.export(model, (sample,), dynamo=True, verbose=False, **names, **options)
        # Stack traces name the folders of the machine that ran this.
        for node in program.model.graph:
            node.metadata_props.clear()
        program.save(out / f"{name}.onnx", external_data=name == "dynamo")
    return model(images)


def save_pickles(out, images):
    model = LeNet().eval()
    weights = model.state_dict()
    optimizer = torch.optim.Adam(model.parameters())
    model(images).sum().backward()
    optimizer.param_groups[0]["lr"] = 0
    optimizer.step()
    wrapped = {f"module.{name}": tensor for name, tensor in weights.items()}
    checkpoint = {"epoch": 3, "loss": torch.tensor(0.5), "optimizer": optimizer.state_dict(), "net": wrapped}
    # Views that start inside a shared storage, and one that is stored transposed.
    storage = torch.cat([tensor.flatten() for tensor in weights.values()]).double()
    pieces = storage.split([tensor.numel() for tensor in weights.values()])
    views = {name: piece.view(weights[name].shape) for name, piece in zip(weights, pieces, strict=True)}
    views["fc1.weight"] = views["fc1.weight"].t().contiguous().t()

    torch.save(weights, out / "state-dict.pt")
    torch.save(weights, out / "legacy.pt", _use_new_zipfile_serialization=False)
    torch.save(checkpoint, out / "checkpoint.pt", pickle_protocol=4)
    torch.save(views, out / "views.pt")
    torch.save(model, out / "whole-module.pt")
    torch.save(model.state_dict, out / "method.pt")
    return model(images)


def main(out):
    torch.manual_seed(0)
    images = torch.randn(4, 3, 16, 16)
    logits = {"everything": save_onnx(out, images).detach(), "lenet": save_pickles(out, images).detach()}
    save_file({"images": images, **logits}, out / "pytorch-answers.safetensors")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
