"""Prints the seconds that ResNet-18 takes on CUDA, from images in the host's memory to logits there.

usage: resnet_on_cuda.py IMAGES
It needs PyTorch alone. Its weights are random, and it has no batch norm, as if that were folded.
"""

import statistics
import sys
import time

import torch
from torch import Tensor, nn


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.first, self.second = (
            nn.Conv2d(inputs, outputs, 3, stride, 1),
            nn.Conv2d(outputs, outputs, 3, 1, 1),
        )
        self.shortcut = nn.Conv2d(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return (self.second(self.first(x).relu_()) + self.shortcut(x)).relu_()


def seconds(images: int, layout: torch.memory_format) -> float:
    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    stem = [nn.Conv2d(3, 64, 7, 2, 3), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)]
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 1000)]
    model = nn.Sequential(*stem, *map(Block, widths, widths[1:]), *head).cuda().to(memory_format=layout)
    x, times = torch.randn(images, 3, 224, 224).contiguous(memory_format=layout), []
    for _ in range(20):
        start = time.perf_counter()
        model(x.cuda()).cpu()
        times.append(time.perf_counter() - start)
    return statistics.median(times[5:])


if __name__ == "__main__":
    torch.backends.cudnn.benchmark = True
    with torch.inference_mode():
        print(min(seconds(int(sys.argv[1]), it) for it in (torch.contiguous_format, torch.channels_last)))
