"""Saves what both sides of the inference rows read.

float.onnx        the model, with a batch of any size
int8.onnx         ONNX Runtime's quantization of it, from calibration.npz
calibration.npz   normalized images as `x`, in planes, and their labels as `y`
test.npz          other images, in the same form

For the browser, the LeNet also has the first of those images in pixels.npz, test.f32 and labels.u8.
"""

import csv
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from runtime import quantize
from safetensors.torch import load_file

from train_step import Lenet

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
    np.savez(place / "pixels", x_train=x_train, y_train=y_train, x_test=x[:1000], y_test=y[:1000])
    (x[:1000] / 127.5 - 1).astype(np.float32).tofile(place / "test.f32")
    y[:1000].tofile(place / "labels.u8")
    model = Lenet()
    model.load_state_dict(load_file(weights))
    return save(model, (x_train / 127.5 - 1, y_train), (x / 127.5 - 1, y), place)


def imagenet(data: str) -> Images:
    rows = list(csv.reader((Path(data) / "labels.csv").read_text().splitlines()))[1:251]
    pixels = np.stack([np.asarray(Image.open(Path(data) / file).convert("RGB")) for file, _ in rows])
    x = ((pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).transpose(0, 3, 1, 2)
    return x, np.array([int(label) for _, label in rows])


def resnet18(data: str, folder: str) -> Callable[[], list[float]]:
    import timm

    x, y = imagenet(data)
    fifth = np.arange(len(y)) % 5 == 0
    model = timm.create_model("resnet18.a1_in1k", pretrained=True)
    return save(model, (x[fifth], y[fifth]), (x[~fifth], y[~fifth]), Path(folder))
