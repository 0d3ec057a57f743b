"""Quantizes a model with ONNX Runtime's own tool, in QDQ form and with one step for each tensor.

usage: quantize_with_runtime.py MODEL OUT IMAGES.npy
"""

import sys

import numpy as np
import onnxruntime as ort
from onnxruntime import quantization


class Samples(quantization.CalibrationDataReader):
    def __init__(self, name: str, samples: np.ndarray) -> None:
        self.feeds = ({name: sample[None]} for sample in samples)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self.feeds, None)


if __name__ == "__main__":
    model, out, samples = sys.argv[1:]
    name = ort.InferenceSession(model).get_inputs()[0].name
    quantization.quantize_static(model, out, Samples(name, np.load(samples)), reduce_range=True)
