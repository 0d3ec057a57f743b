"""Runs an exported model in one of the runtimes that it is meant for.

usage: runtimes.py RUNTIME MODEL INPUT.npy OUTPUT.npy
Images have their channels first in both arrays. It prints the types that the file holds, as JSON.
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort

Run = Callable[[np.ndarray], np.ndarray]


def onnxruntime(path: str, options: ort.SessionOptions | None = None) -> Run:
    session = ort.InferenceSession(path, options)
    return lambda x: session.run(None, {session.get_inputs()[0].name: x})[0]


def onnxruntime_as_written(path: str) -> Run:
    """It fuses nothing, so no kernel of this processor can saturate."""
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime(path, options)


def openvino(path: str) -> Run:
    # Without this package it reports nothing about its use.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino as ov

    model = ov.Core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return lambda x: model(x)[0]


def in_codes(run: Run, first: dict, last: dict) -> Run:
    def levels(port: dict) -> tuple[float, int]:
        parameters = port["quantization_parameters"]
        return float(parameters["scales"][0]), int(parameters["zero_points"][0])

    def on_floats(x: np.ndarray) -> np.ndarray:
        x = x.transpose(0, 2, 3, 1) if x.ndim == 4 else x
        if first["dtype"] == np.int8:
            step, zero = levels(first)
            x = np.clip(np.rint(x / np.float32(step)) + zero, -128, 127).astype(np.int8)
        step, zero = levels(last)
        y = (run(np.ascontiguousarray(x)).astype(np.float32) - zero) * step
        return y.transpose(0, 3, 1, 2) if y.ndim == 4 else y

    return on_floats


def litert(path: str, resolver: str = "AUTO") -> Run:
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    model = Interpreter(path, experimental_op_resolver_type=OpResolverType[resolver])
    (first,), last = model.get_input_details(), model.get_output_details()[0]

    def run(x: np.ndarray) -> np.ndarray:
        model.resize_tensor_input(first["index"], x.shape, strict=True)
        model.allocate_tensors()
        model.set_tensor(first["index"], x)
        model.invoke()
        return model.get_tensor(last["index"])

    return in_codes(run, first, last)


def litert_builtin(path: str) -> Run:
    return litert(path, "BUILTIN_WITHOUT_DEFAULT_DELEGATES")


def micro(path: str) -> Run:
    from tflite_micro import runtime

    model = runtime.Interpreter.from_file(path, arena_size=1 << 24)

    def run(sample: np.ndarray) -> np.ndarray:
        model.set_input(sample[None], 0)
        model.invoke()
        return model.get_output(0)

    return in_codes(
        lambda x: np.concatenate([run(it) for it in x]),
        model.get_input_details(0),
        model.get_output_details(0),
    )


def in_batches(run: Run, x: np.ndarray, size: int) -> np.ndarray:
    return np.concatenate([run(x[at : at + size]) for at in range(0, len(x), size)])


def contents(path: str) -> dict[str, object]:
    if path.endswith(".tflite"):
        from ai_edge_litert.interpreter import Interpreter

        tensors = Interpreter(path).get_tensor_details()
        return {"has_floats": any(it["dtype"] == np.float32 for it in tensors)}
    graph = onnx.load(path).graph
    stored = {it.name: onnx.numpy_helper.to_array(it) for it in graph.initializer}
    nodes = [node for node in graph.node if node.op_type == "DequantizeLinear"]
    zeros = [stored[node.input[2]] for node in nodes if node.input[0] not in stored]
    codes = [stored[node.input[0]] for node in nodes if node.input[0] in stored]
    weights = [it.astype(int) for it in codes if it.ndim > 1]
    return {
        "activations": sorted({it.dtype.name for it in zeros}),
        "constants": sorted({it.dtype.name for it in codes}),
        "has_zero_points": any(it.any() for it in zeros),
        "weights": [int(np.abs(it).max()) for it in weights],
    }


if __name__ == "__main__":
    ort.set_default_logger_severity(3)
    runtime, model, given, found = sys.argv[1:]
    np.save(Path(found), in_batches(globals()[runtime](model), np.load(given), 50))
    print(json.dumps(contents(model)))
