"""Runs a float model and its export in ONNX Runtime, on the test split of a file of arrays.

usage: compare_outputs.py FLOAT.onnx EXPORT.onnx DATA.npz
Prints each output of the export as JSON: its name, its shape, its ratio to the noise, and both models' accuracy by it.
"""

import json
import sys

import numpy as np
import onnx
import onnxruntime


def run(path, samples):
    session = onnxruntime.InferenceSession(path)
    results = session.run(None, {session.get_inputs()[0].name: samples})
    return {port.name: result.astype(np.float64) for port, result in zip(session.get_outputs(), results)}


if __name__ == "__main__":
    original, export, data = sys.argv[1], sys.argv[2], np.load(sys.argv[3])
    onnx.checker.check_model(export, full_check=True)
    samples, labels = data["x_test"], data["y_test"]
    if samples.dtype == np.uint8:
        samples = samples.transpose(0, 3, 1, 2) / 255
    clean, noisy = (run(path, samples.astype(np.float32)) for path in (original, export))
    outputs = [
        {
            "name": name,
            "shape": values.shape[1:],
            "snr_db": 10 * np.log10((clean[name] ** 2).sum() / ((clean[name] - values) ** 2).sum()),
            "accuracies": [
                (it.reshape(len(it), -1).argmax(1) == labels).mean() for it in (clean[name], values)
            ],
        }
        for name, values in noisy.items()
    ]
    print(json.dumps(outputs))
