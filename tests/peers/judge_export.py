"""Runs a float model and its export in ONNX Runtime, on the test split of arrays that are named as their inputs.

usage: judge_export.py MODEL EXPORT ARRAYS.npz
It fails unless both have one interface. It prints each output's signal-to-noise ratio, and its values on the first
sample in float, as JSON.
"""

import json
import sys
from collections.abc import Iterator

import numpy as np
import onnx
import onnxruntime as ort


def samples(session: ort.InferenceSession, path: str) -> Iterator[dict[str, np.ndarray]]:
    arrays, ports = dict(np.load(path)), session.get_inputs()
    own = {port.name: arrays[f"{port.name}_test"] for port in ports if port.name not in arrays}
    for nth in range(len(next(iter(own.values())))):
        yield {
            port.name: arrays[port.name]
            if port.name in arrays
            else np.array(own[port.name][nth], ndmin=len(port.shape))
            for port in ports
        }


def ratios(model: str, export: str, arrays: str, *, optimizes: bool = True) -> dict[str, float]:
    """Outputs whose size differs between the two are left out."""
    options = ort.SessionOptions()
    if not optimizes:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    sessions = [ort.InferenceSession(path, options) for path in (model, export)]
    powers = {port.name: np.zeros(2) for port in sessions[0].get_outputs()}
    for sample in samples(sessions[0], arrays):
        for name, clean, noisy in zip(powers, *(session.run(list(powers), sample) for session in sessions)):
            clean = clean.astype(float)
            powers[name] += [
                np.sum(clean**2),
                np.sum((clean - noisy) ** 2) if clean.shape == noisy.shape else np.nan,
            ]
    return {
        name: float(10 * np.log10(signal / noise)) for name, (signal, noise) in powers.items() if noise > 0
    }


def interface(path: str) -> list[str]:
    model = onnx.load(path)
    stored = {tensor.name for tensor in model.graph.initializer}
    ports = [
        f"{it.name} {it.type}" for it in [*model.graph.input, *model.graph.output] if it.name not in stored
    ]
    return ports + [str(it) for it in model.metadata_props if not it.key.startswith("clipscope.")]


if __name__ == "__main__":
    ort.set_default_logger_severity(3)
    model, export, arrays = sys.argv[1:]
    onnx.checker.check_model(export)
    assert interface(model) == interface(export), (interface(model), interface(export))
    session = ort.InferenceSession(model)
    outputs = zip(session.get_outputs(), session.run(None, next(samples(session, arrays))))
    first = {port.name: values.astype(float).ravel().tolist() for port, values in outputs}
    print(json.dumps({"snr_db": ratios(model, export, arrays), "first": first}))
