"""Saves each architecture under each library's names, with PyTorch's logits for it.

Each gets a folder named ARCHITECTURE.LIBRARY.NAME. timm and transformers also save their configs there.

usage: save_architectures.py FOLDER
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import timm
import torch
import torchvision
import transformers
from timm.models._hub import save_config_for_hf

CLASSES = 12
TORCHVISION = {
    "resnet18": "resnet18",
    "resnet50": "resnet50",
    "resnet101": "resnet101",
    "mobilenet-v2": "mobilenet_v2",
    "mobilenet-v3-small": "mobilenet_v3_small",
    "mobilenet-v3-large": "mobilenet_v3_large",
}
# The names that a config.json may give, without the two widest ResNeXts.
TIMM = {
    "resnet18": "resnet18 resnetblur18",
    "resnet26": "resnet26",
    "resnet34": "resnet34",
    "resnet50": "resnet50 wide_resnet50_2 resnext50_32x4d resnetblur50 resnetaa50",
    "resnet101": "resnet101 wide_resnet101_2 resnext101_32x4d resnext101_32x8d resnext101_64x4d",
    "resnet152": "resnet152",
    "resnet200": "resnet200",
    "mobilenet-v2": "mobilenetv2_035 mobilenetv2_050 mobilenetv2_075 mobilenetv2_100 mobilenetv2_140",
    "mobilenet-v3-small": """mobilenetv3_small_050 mobilenetv3_small_075 mobilenetv3_small_100
        tf_mobilenetv3_small_075 tf_mobilenetv3_small_100""",
    "mobilenet-v3-large": """mobilenetv3_large_075 mobilenetv3_large_100 tf_mobilenetv3_large_075
        tf_mobilenetv3_large_100""",
    # These have the names of a MobileNet's tensors, and are saved without a config.
    "refused": "mnasnet_100 hardcorenas_a mobilenetv3_rw tf_mobilenetv3_small_minimal_100",
}


def models() -> Iterator[tuple[str, torch.nn.Module]]:
    for ours, name in TORCHVISION.items():
        yield f"{ours}.torchvision.{name}", torchvision.models.get_model(name, num_classes=CLASSES)
    cifar = torchvision.models.resnet18(num_classes=CLASSES)
    cifar.conv1, cifar.maxpool = torch.nn.Conv2d(3, 64, 3, padding=1, bias=False), torch.nn.Identity()
    yield "cifar-resnet18.torchvision.resnet18", cifar
    for ours, names in TIMM.items():
        for name in names.split():
            yield f"{ours}.timm.{name}", timm.create_model(name, num_classes=CLASSES)
    for name, options in {
        "resnet18.transformers.basic": {"layer_type": "basic", "depths": [2] * 4},
        "resnet50.transformers.bottleneck": {},
        "resnet50.transformers.stride-first": {"downsample_in_bottleneck": True},
    }.items():
        config = transformers.ResNetConfig(num_labels=CLASSES, hidden_sizes=[64, 96, 128, 256], **options)
        yield name, transformers.ResNetForImageClassification(config)


def save(folder: Path, model: torch.nn.Module) -> None:
    folder.mkdir()
    # With the initial statistics, the signal dies out and any graph would pass.
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
            module.weight.uniform_(0.3, 1.0)
            module.bias.normal_(0, 0.3)
    model.train()(torch.randn(8, 3, 64, 64))
    image = torch.randn(1, 3, 64, 64)
    output = model.eval()(image)
    np.save(folder / "input.npy", image.numpy())
    np.save(folder / "output.npy", getattr(output, "logits", output).numpy())
    torch.save(model.state_dict(), folder / "pytorch_model.bin")
    if isinstance(model, transformers.PreTrainedModel):
        model.config.save_pretrained(folder)
    elif hasattr(model, "pretrained_cfg") and not folder.name.startswith("refused"):
        save_config_for_hf(model, folder / "config.json")


if __name__ == "__main__":
    torch.manual_seed(4)
    torch.set_grad_enabled(False)
    for name, model in models():
        save(Path(sys.argv[1]) / name, model)
