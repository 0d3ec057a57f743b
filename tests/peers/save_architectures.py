"""Saves each built-in architecture under torchvision's and timm's names, with PyTorch's logits for it.

usage: save_architectures.py FOLDER
"""

import sys
from pathlib import Path

import numpy as np
import timm
import torch
import torchvision

NAMES = [
    ("resnet18", "resnet18", "resnet18"),
    ("resnet50", "resnet50", "resnet50"),
    ("resnet101", "resnet101", "resnet101"),
    ("mobilenet-v2", "mobilenet_v2", "mobilenetv2_100"),
    ("mobilenet-v3-small", "mobilenet_v3_small", "mobilenetv3_small_100"),
    ("mobilenet-v3-large", "mobilenet_v3_large", "mobilenetv3_large_100"),
]


def save(path, model):
    # With the initial statistics, the signal dies out and any graph would pass.
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
            module.weight.uniform_(0.3, 1.0)
            module.bias.normal_(0, 0.3)
    model.train()(torch.randn(16, 3, 64, 64))
    image = torch.randn(1, 3, 64, 64)
    torch.save(model.state_dict(), f"{path}.pth")
    np.save(f"{path}.input.npy", image.numpy())
    np.save(f"{path}.output.npy", model.eval()(image).numpy())


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    torch.manual_seed(4)
    torch.set_grad_enabled(False)
    for ours, in_torchvision, in_timm in NAMES:
        save(folder / f"{ours}.torchvision", torchvision.models.get_model(in_torchvision, num_classes=12))
        save(folder / f"{ours}.timm", timm.create_model(in_timm, num_classes=12))
    cifar = torchvision.models.resnet18(num_classes=12)
    cifar.conv1, cifar.maxpool = torch.nn.Conv2d(3, 64, 3, padding=1, bias=False), torch.nn.Identity()
    save(folder / "cifar-resnet18.torchvision", cifar)
