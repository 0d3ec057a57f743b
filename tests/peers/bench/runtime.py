"""ONNX Runtime, on the files of models.py.

usage: python -m runtime IMAGES.npz OUT.onnx, which quantizes float.onnx with entropy calibration
"""

import os
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime as ort
from onnxruntime import quantization

CALIBRATION_BATCH = 10


class Batches(quantization.CalibrationDataReader):
    def __init__(self, images: np.ndarray) -> None:
        self.batches = iter(np.split(images, len(images) // CALIBRATION_BATCH))

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(({"x": batch} for batch in self.batches), None)


def quantize(folder: Path, images: str, name: str, method: str) -> None:
    """In the form that is fastest with VNNI: unsigned activations, and signed weights with a scale a channel."""
    quantization.quant_pre_process(folder / "float.onnx", folder / "prepared.onnx", skip_symbolic_shape=True)
    quantization.quantize_static(
        folder / "prepared.onnx",
        folder / name,
        Batches(np.load(folder / images)["x"]),
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType.QInt8,
        calibrate_method=quantization.CalibrationMethod[method],
    )


@cache
def session(folder: str, model: str) -> ort.InferenceSession:
    options = ort.SessionOptions()
    options.intra_op_num_threads = int(os.environ["OMP_NUM_THREADS"])
    return ort.InferenceSession(Path(folder) / model, options)


@cache
def test_set(folder: str) -> dict[str, np.ndarray]:
    return dict(np.load(Path(folder) / "test.npz"))


def logits(folder: str, model: str, images: int, batch: int) -> np.ndarray:
    batches = np.split(test_set(folder)["x"][:images], images // batch)
    return np.concatenate([session(folder, model).run(None, {"x": x})[0] for x in batches])


def classify(folder: str, model: str, images: int, batch: int) -> Callable[[], object]:
    return lambda: logits(folder, model, images, batch).argmax(1).tolist


def errors(folder: str, model: str) -> Callable[[], list[float]]:
    """The share of wrong answers, and the logits' distance from the float model's over the length of those."""
    labels = test_set(folder)["y"]
    found, exact = (logits(folder, name, len(labels), 4) for name in (model, "float.onnx"))
    figures = [np.mean(found.argmax(1) != labels), np.linalg.norm(found - exact) / np.linalg.norm(exact)]
    return lambda: list(map(float, figures))


if __name__ == "__main__":
    quantize(Path(), sys.argv[1], sys.argv[2], "Entropy")
