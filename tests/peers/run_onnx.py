"""Checks exported models, and runs them in ONNX Runtime: in a default session, and with optimizations off.

usage: run_onnx.py MODEL.onnx INPUT.npy [MODEL.onnx INPUT.npy ...]
Writes MODEL.default.npy and MODEL.plain.npy, and prints what each model holds, as JSON.
"""

import json
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort


def ports(values):
    return {it.name: [d.dim_param or d.dim_value for d in it.type.tensor_type.shape.dim] for it in values}


def run(path, images):
    onnx.checker.check_model(path, full_check=True)
    model, optimized = onnx.load(path), path.with_suffix(".optimized")
    for name in ("default", "plain"):
        options = ort.SessionOptions()
        if name == "plain":
            options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        else:
            options.optimized_model_filepath = str(optimized)
            options.add_session_config_entry("session.save_model_format", "ONNX")
        session = ort.InferenceSession(path, options)
        (port,) = session.get_inputs()
        batches = np.array_split(images.reshape(-1, *port.shape[1:]), -(-len(images) // 100))
        scores = np.concatenate([session.run(None, {port.name: batch})[0] for batch in batches])
        np.save(path.with_suffix(f".{name}.npy"), scores)
    weights = [tensor for tensor in model.graph.initializer if len(tensor.dims) in (2, 4)]
    return {
        "inputs": ports(model.graph.input),
        "outputs": ports(model.graph.output),
        "weight_types": Counter(onnx.TensorProto.DataType.Name(tensor.data_type) for tensor in weights),
        "kernels": Counter(node.op_type for node in onnx.load(optimized, format="protobuf").graph.node),
        "metadata": {entry.key: json.loads(entry.value) for entry in model.metadata_props},
    }


if __name__ == "__main__":
    ort.set_default_logger_severity(3)
    found = []
    for model, images in zip(sys.argv[1::2], sys.argv[2::2]):
        try:
            found.append(run(Path(model), np.load(images)))
        except Exception as error:
            error.add_note(model)
            raise
    print(json.dumps(found))
