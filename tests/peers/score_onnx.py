"""Prints an exported model's accuracy in ONNX Runtime, with the preprocessing that its metadata gives.

usage: score_onnx.py MODEL.onnx FOLDER, where Fashion-MNIST's test files are
"""

import gzip
import json
import sys
from pathlib import Path

import numpy as np
import onnxruntime as ort


def read_idx(path: Path, header_bytes: int) -> np.ndarray:
    return np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=header_bytes)


def accuracy(model: str, folder: Path) -> float:
    session = ort.InferenceSession(model)
    steps = json.loads(session.get_modelmeta().custom_metadata_map["clipscope.preprocessing"])
    pixels = read_idx(folder / "t10k-images-idx3-ubyte.gz", 16).reshape(-1, 1, 28, 28)
    images = (pixels / 255 - steps["mean"][0]) / steps["std"][0]
    (logits,) = session.run(None, {"input": images.astype(np.float32)})
    return float(np.mean(logits.argmax(1) == read_idx(folder / "t10k-labels-idx1-ubyte.gz", 8)))


if __name__ == "__main__":
    print(accuracy(sys.argv[1], Path(sys.argv[2])))
