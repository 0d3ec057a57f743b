"""Writes a small model with every leaky activation, a Split and three outputs, and arrays that it has labelled.

usage: save_branching.py FOLDER
"""

import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

random = np.random.default_rng(19)


def normal(*shape):
    return (random.standard_normal(shape) / np.sqrt(np.prod(shape[1:]))).astype(np.float32)


def model():
    steps = [
        ("Conv", "x stem.weight", "stem", {"pads": [1] * 4}),
        ("LeakyRelu", "stem", "leaky", {"alpha": 0.1}),
        ("Split", "leaky", "left right", {"axis": 1, "num_outputs": 2}),
        ("Conv", "left left.weight", "a", {}),
        ("PRelu", "a slopes", "prelu", {}),
        ("Conv", "right right.weight", "b", {}),
        ("Elu", "b", "elu", {}),
        ("Concat", "prelu elu", "joined", {"axis": 1}),
        ("Conv", "joined mix.weight", "mixed", {"strides": [2, 2]}),
        ("Gelu", "mixed", "map", {}),
        ("Flatten", "map", "flat", {}),
        ("Gemm", "flat box.weight", "corners", {"transB": 1}),
        ("Sigmoid", "corners", "box", {}),
        ("Gemm", "flat fc.weight", "logits", {"transB": 1}),
        ("Softmax", "logits", "probabilities", {}),
    ]
    weights = {
        "stem.weight": normal(8, 3, 3, 3),
        "left.weight": normal(4, 4, 1, 1),
        "right.weight": normal(4, 4, 1, 1),
        "slopes": np.float32([0.25, -0.3, 0, 0.8]).reshape(4, 1, 1),
        "mix.weight": normal(5, 8, 2, 2),
        "box.weight": normal(4, 45),
        "fc.weight": 4 * normal(3, 45),
    }

    def port(name, *sides):
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, ["n", *sides])

    graph = helper.make_graph(
        [
            helper.make_node(op, inputs.split(), outputs.split(), **more)
            for op, inputs, outputs, more in steps
        ],
        "branching",
        [port("x", 3, 6, 6)],
        [port("map", 5, 3, 3), port("probabilities", 3), port("box", 4)],
        [numpy_helper.from_array(values, name) for name, values in weights.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)


if __name__ == "__main__":
    folder, made, arrays = Path(sys.argv[1]), model(), {}
    onnx.save(made, folder / "branching.onnx")
    session = onnxruntime.InferenceSession(made.SerializeToString())
    for split in ("train", "test"):
        samples = random.standard_normal((64, 3, 6, 6)).astype(np.float16)
        (scores,) = session.run(["probabilities"], {"x": samples.astype(np.float32)})
        arrays |= {f"x_{split}": samples, f"y_{split}": scores.argmax(1).astype(np.uint8)}
    np.savez(folder / "branching.npz", **arrays)
