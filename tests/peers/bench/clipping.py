"""Clips in PyTorch and in ai-edge-quantizer."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import load_file, save_file


@cache
def tensor(file: str) -> torch.Tensor:
    return torch.from_numpy(np.fromfile(file, np.float32)).clone()


def aminmax(file: str) -> Callable[[], list[float]]:
    def work() -> list[float]:
        least, most = torch.aminmax(tensor(file))
        return [max(-least.item(), most.item())]

    return work


def recursion(file: str, steps: int, signed: bool) -> Callable[[], object]:
    """Ten steps in buffers that it keeps. The answer goes on to convergence, which at 8 bits takes a few more."""
    x, noise = tensor(file), 1 / (12 * steps**2)
    absolute, buffer = torch.empty_like(x), torch.empty_like(x)

    def iterate(count: int) -> list[float]:
        magnitudes = torch.abs(x, out=absolute) if signed else x
        nonzero = torch.sign(magnitudes, out=buffer).sum().item()
        clip = magnitudes.sum().item() / nonzero
        for _ in range(count - 1):
            excess = torch.sub(magnitudes, clip, out=buffer).relu_().sum().item()
            clipped = buffer.sign_().sum().item()
            clip = (excess + clip * clipped) / (noise * (nonzero - clipped) + clipped)
        return [clip]

    converged = iterate(25)

    def work() -> list[float]:
        iterate(10)
        return converged

    return work


def save_weights(model: str, folder: str) -> Callable[[], list[float]]:
    """Every convolution and matrix, embeddings included."""
    from huggingface_hub import hf_hub_download

    tensors = load_file(hf_hub_download(model, "model.safetensors"))
    save_file({name: it for name, it in tensors.items() if it.ndim > 1}, Path(folder) / "weights.safetensors")
    return list


def ai_edge(file: str, bits: int) -> Callable[[], object]:
    """With the arguments that its own quantizer gives."""
    from ai_edge_quantizer.algorithms.uniform_quantize.octav import _guess_clipping_with_octav as octav

    rows = [weights.reshape(len(weights), -1) for _, weights in sorted(load_file(file).items())]

    def work() -> Callable[[], list[float]]:
        clips = [octav(weights, bits, 1, max_iterations=10, exponent_divisor=3.0) for weights in rows]
        return lambda: np.nan_to_num(np.concatenate(clips)).ravel().tolist()

    return work
