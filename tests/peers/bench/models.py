"""Saves what both sides of the inference rows read.

float.onnx        the model, with a batch of any size
int8.onnx         ONNX Runtime's quantization of it, from calibration.npz
calibration.npz   normalized images as `x`, in planes, and their labels as `y`
test.npz          other images, in the same form
"""

import csv
import gzip
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from runtime import quantize
from safetensors.torch import load_file

from train_step import Lenet, Resnet20

Images = tuple[np.ndarray, np.ndarray]


def save(
    model: torch.nn.Module, calibration: Images, test: Images, folder: Path
) -> Callable[[], list[float]]:
    for name, (x, y) in {"calibration": calibration, "test": test}.items():
        np.savez(folder / name, x=np.ascontiguousarray(x, np.float32), y=y)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            model.eval(),
            (torch.zeros(1, *test[0].shape[1:]),),
            folder / "float.onnx",
            input_names=["x"],
            output_names=["logits"],
            dynamic_axes={"x": {0: "batch"}, "logits": {0: "batch"}},
            dynamo=False,
        )
    quantize(folder, "calibration.npz", "int8.onnx", "MinMax")
    return list


def lenet(weights: str, data: str, folder: str) -> Callable[[], list[float]]:
    def read(name: str, count: int) -> Images:
        records = np.fromfile(Path(data) / name, np.uint8).reshape(-1, 3073)[:count]
        return records[:, 1:].reshape(-1, 3, 32, 32), records[:, 0]

    (x_train, y_train), (x, y), place = (
        read("data_batch_1.bin", 1000),
        read("test_batch.bin", 10_000),
        Path(folder),
    )
    model = Lenet()
    model.load_state_dict(load_file(weights))
    return save(model, (x_train / 127.5 - 1, y_train), (x / 127.5 - 1, y), place)


def untrained(name: str, folder: str) -> Callable[[], list[float]]:
    """For speeds alone: its weights and its samples are random."""
    torch.manual_seed(0)
    table = torch.nn.Sequential(torch.nn.Linear(20, 64), torch.nn.ReLU(), torch.nn.Linear(64, 3))
    model, sides = {"resnet20": (Resnet20(), (3, 32, 32)), "table": (table, (20,))}[name]
    calibration, test = ((torch.randn(100, *sides).numpy(), np.arange(100) % 3) for _ in range(2))
    return save(model, calibration, test, Path(folder))


def fashion_lenet(weights: str, data: str, folder: str) -> Callable[[], list[float]]:
    def read(split: str) -> Images:
        pixels, labels = (
            np.frombuffer(
                gzip.decompress(next(Path(data).glob(f"{split}-{kind}*")).read_bytes())[start:], np.uint8
            )
            for kind, start in (("images", 16), ("labels", 8))
        )
        return pixels.reshape(-1, 1, 28, 28) / 127.5 - 1, labels

    tensors, model = load_file(weights), Lenet()
    model.conv1 = torch.nn.Conv2d(1, 6, 5)
    model.fc1 = torch.nn.Linear(*reversed(tensors["fc1.weight"].shape))
    model.load_state_dict(tensors)
    return save(model, read("train"), read("t10k"), Path(folder))


def imagenet(data: str) -> Images:
    rows = list(csv.reader((Path(data) / "labels.csv").read_text().splitlines()))[1:251]
    pixels = np.stack([np.asarray(Image.open(Path(data) / file).convert("RGB")) for file, _ in rows])
    x = ((pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).transpose(0, 3, 1, 2)
    return x, np.array([int(label) for _, label in rows])
