"""Training steps in eager PyTorch: in float, with Clipscope's 4-bit OCTAV, and with Brevitas."""

import itertools
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
import torchvision
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional

from train_step import Resnet20


def architecture(name: str) -> nn.Module:
    if name == "resnet20":
        return Resnet20()
    model = torchvision.models.resnet18(num_classes=10)
    model.conv1, model.maxpool = nn.Conv2d(3, 64, 3, 1, 1, bias=False), nn.Identity()
    return model


def save(name: str, images: int, folder: str) -> Callable[[], list[float]]:
    """Writes the weights and the images that both sides start from."""
    torch.manual_seed(0)
    save_file(architecture(name).state_dict(), Path(folder) / "start.safetensors")
    pixels = torch.randint(0, 256, (images, 32, 32, 3), dtype=torch.uint8).numpy()
    labels = np.arange(images) % 10
    np.savez(
        Path(folder) / "data.npz", x_train=pixels, y_train=labels, x_test=pixels[:10], y_test=labels[:10]
    )
    return list


def octav(magnitudes: Tensor, steps: int) -> Tensor:
    """The paper's ten steps for each row, with one buffer and no masks."""
    buffer = magnitudes.sign()
    nonzero = buffer.sum(1, keepdim=True)
    clip = magnitudes.sum(1, keepdim=True) / nonzero
    for _ in range(9):
        excess = torch.sub(magnitudes, clip, out=buffer).relu_().sum(1, keepdim=True)
        clipped = buffer.sign_().sum(1, keepdim=True)
        clip = (excess + clip * clipped) / ((nonzero - clipped) / (12 * steps**2) + clipped)
    return clip


class FakeQuantize(torch.autograd.Function):
    """MAD for weights, which have a clip for each row, and PWL for activations."""

    @staticmethod
    def forward(ctx, x: Tensor, bits: int, signed: bool, is_weight: bool) -> Tensor:
        highest, magnitudes = 2 ** (bits - signed) - 1, x.abs() if signed else x
        # Any order of a row's values will do, and this one needs no copy.
        is_last = x.dim() == 4 and x.is_contiguous(memory_format=torch.channels_last)
        rows = (magnitudes.permute(0, 2, 3, 1) if is_last else magnitudes).reshape(
            len(x) if is_weight else 1, -1
        )
        clip = octav(rows, highest).reshape(-1, *[1] * (x.dim() - 1))
        ctx.save_for_backward((clip / magnitudes).clamp_(max=1) if is_weight else magnitudes <= clip)
        step = clip / highest
        return (x / step).round_().clamp_(-highest - 1 if signed else 0, highest).mul_(step)

    @staticmethod
    def backward(ctx, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        return gradient * ctx.saved_tensors[0], None, None, None


def weighted_layers(model: nn.Module) -> list[tuple[str, nn.Module, int, bool]]:
    """Each with its width, and whether its input is signed."""
    layers = [(name, it) for name, it in model.named_modules() if isinstance(it, nn.Conv2d | nn.Linear)]
    return [(name, it, 8 if name in ("conv1", "fc") else 4, name == "conv1") for name, it in layers]


def with_octav(model: nn.Module) -> None:
    for _, layer, bits, signed in weighted_layers(model):

        def forward(x: Tensor, layer: nn.Module = layer, bits: int = bits, signed: bool = signed) -> Tensor:
            apply = layer._conv_forward if isinstance(layer, nn.Conv2d) else functional.linear
            weight = FakeQuantize.apply(layer.weight, bits, True, True)
            return apply(FakeQuantize.apply(x, bits, signed, False), weight, layer.bias)

        layer.forward = forward


def with_brevitas(model: nn.Module) -> None:
    from brevitas import nn as quantized
    from brevitas import quant

    for name, layer, bits, signed in weighted_layers(model):
        options = {
            "bias": layer.bias is not None,
            "weight_quant": quant.Int8WeightPerChannelFloat,
            "weight_bit_width": bits,
            "input_quant": quant.Int8ActPerTensorFloat if signed else quant.Uint8ActPerTensorFloat,
            "input_bit_width": bits,
            # By default its first 300 steps also calibrate, and are slower.
            "input_collect_stats_steps": 1,
        }
        if isinstance(layer, nn.Conv2d):
            sizes = layer.in_channels, layer.out_channels, layer.kernel_size, layer.stride, layer.padding
            replacement = quantized.QuantConv2d(*sizes, **options)
        else:
            replacement = quantized.QuantLinear(layer.in_features, layer.out_features, **options)
        replacement.weight, replacement.bias = layer.weight, layer.bias
        model.set_submodule(name, replacement)


def step(
    name: str, folder: str, batch: int, quantizer: str, layout: str, device: str
) -> Callable[[], list[float]]:
    """One step of SGD on the next batch. Its answer is the loss of the very first one."""
    model = architecture(name)
    model.load_state_dict(load_file(Path(folder) / "start.safetensors"))
    {"float": lambda _: None, "octav": with_octav, "brevitas": with_brevitas}[quantizer](model)
    layout = {"nchw": torch.contiguous_format, "nhwc": torch.channels_last}[layout]
    model.to(device, memory_format=layout)
    torch.backends.cudnn.benchmark = True
    optimizer = torch.optim.SGD(model.parameters(), 1e-3, 0.9, weight_decay=5e-4)
    data = np.load(Path(folder) / "data.npz")
    batches = itertools.cycle(
        zip(*(torch.from_numpy(data[key]).split(batch) for key in ("x_train", "y_train")))
    )
    losses: list[float] = []

    def work() -> list[float]:
        pixels, labels = next(batches)
        inputs = (pixels.to(device).permute(0, 3, 1, 2) / 127.5 - 1).contiguous(memory_format=layout)
        optimizer.zero_grad()
        loss = functional.cross_entropy(model(inputs), labels.to(device))
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
        return losses[:1]

    return work
