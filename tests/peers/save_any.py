"""Writes small models that are no plain classifiers, each with arrays that are named as its inputs.

usage: save_any.py FOLDER
Each case is NAME.onnx and NAME.npz. Those with a symbolic size also have NAME.other.npz, of another size.
"""

import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

FLOAT, INT64 = TensorProto.FLOAT, TensorProto.INT64
TRAIN, TEST = 60, 30
random = np.random.default_rng(21)
port = helper.make_tensor_value_info


def normal(*shape):
    return random.standard_normal(shape).astype(np.float32)


def pictures(channels, height, width):
    """Each pixel is like its neighbours, as in a photograph."""
    noise = normal(TRAIN + TEST, channels, height + 2, width + 2)
    return sum(noise[..., y : y + height, x : x + width] for y in range(3) for x in range(3)) / 3


class Graph:
    """Calling it adds a node. An operand that is no name becomes a stored tensor."""

    def __init__(self, prefix="v", dtype=np.float32):
        self.prefix, self.dtype, self.nodes, self.stored = prefix, dtype, [], []

    def __call__(self, kind, *operands, out=None, **attributes):
        names = [it if isinstance(it, str) else self.store(it) for it in operands]
        outputs = out if isinstance(out, list) else [out or f"{self.prefix}{len(self.nodes)}"]
        self.nodes.append(helper.make_node(kind, names, outputs, **attributes))
        return outputs[0]

    def store(self, value):
        array = np.asarray(value)
        array = array.astype(self.dtype) if array.dtype.kind == "f" else array
        self.stored.append(numpy_helper.from_array(array, f"{self.prefix}_stored{len(self.stored)}"))
        return self.stored[-1].name

    def conv(self, x, inputs, outputs, side=3, kind="Conv", **more):
        weights = normal(outputs, inputs, side, side) / (side * inputs**0.5)
        return self(
            kind, x, weights, normal(outputs) / 4, kernel_shape=[side] * 2, pads=[side // 2] * 4, **more
        )

    def linear(self, x, inputs, outputs, out=None):
        return self(
            "Add", self("MatMul", x, normal(inputs, outputs) / inputs**0.5), normal(outputs) / 4, out=out
        )

    def silu(self, x):
        return self("Mul", x, self("Sigmoid", x))

    def finish(self, inputs, outputs):
        return helper.make_graph(self.nodes, self.prefix, inputs, outputs, self.stored)

    def model(self, inputs, outputs, opset=17):
        domains = {node.domain: 1 for node in self.nodes} | {"": opset}
        sets = [helper.make_opsetid(*it) for it in domains.items()]
        return helper.make_model(self.finish(inputs, outputs), opset_imports=sets, ir_version=10)


def detector():
    """Its boxes are in pixels, and stand beside scores from 0 to 1. Its grid comes from the input's size."""
    g = Graph()
    fine = g.silu(g.conv("images", 3, 8, strides=[2, 2]))
    coarse = g.silu(g.conv(fine, 8, 8, strides=[2, 2]))
    joined = g("Concat", fine, g("Resize", coarse, "", [1.0, 1, 2, 2], mode="nearest"), axis=1)
    neck = g.silu(g.conv(joined, 16, 8))
    columns = g("Range", 0, g("Gather", g("Shape", neck), 3), 1)
    boxes = g("Mul", g("Add", g.conv(neck, 8, 4, 1), g("Cast", columns, to=FLOAT)), 32.0)
    heads = g("Concat", boxes, g("Sigmoid", g.conv(neck, 8, 3, 1)), axis=1)
    g("Transpose", g("Reshape", heads, [0, 7, -1]), perm=[0, 2, 1], out="detections")
    model = g.model(
        [port("images", FLOAT, ["n", 3, "h", "w"])], [port("detections", FLOAT, ["n", "anchors", 7])]
    )
    helper.set_model_props(model, {"stride": "2"})
    return model, {"images": pictures(3, 16, 16)}, {"images": pictures(3, 24, 12)}


def suppressing():
    """Its list of boxes has no fixed length."""
    g = Graph()
    body = g("Relu", g.conv("x", 3, 8))
    boxes = g("Transpose", g("Reshape", g.conv(body, 8, 4, 1), [1, 4, -1]), perm=[0, 2, 1], out="boxes")
    scores = g("Reshape", g("Sigmoid", g.conv(body, 8, 2, 1)), [1, 2, -1], out="scores")
    g("NonMaxSuppression", boxes, scores, [5], [0.5], [0.6], out="kept")
    return g.model([port("x", FLOAT, [1, 3, 8, 8])], [port("kept", INT64, ["k", 3])]), {
        "x": pictures(3, 8, 8)
    }


def segmenter():
    g = Graph()
    small = g("Clip", g.conv("x", 3, 8, strides=[2, 2]), 0.0, 6.0)
    shape = {"strides": [2, 2], "pads": [1] * 4, "output_padding": [1, 1]}
    learned = g("ConvTranspose", small, normal(8, 8, 3, 3) / 4, normal(8), **shape)
    blended = g("Resize", small, "", [1.0, 1, 2, 2], mode="linear")
    g("Sigmoid", g.conv(g("Relu", g("Add", learned, blended)), 8, 1), out="mask")
    model = g.model([port("x", FLOAT, ["n", 3, "h", "w"])], [port("mask", FLOAT, ["n", 1, "h", "w"])])
    return model, {"x": pictures(3, 16, 16)}, {"x": pictures(3, 10, 20)}


def upscaler():
    """It is in half precision, and joins a constant to its features."""
    g, half = Graph(dtype=np.float16), TensorProto.FLOAT16
    features = g("Concat", g("Tanh", g.conv("x", 3, 6)), normal(1, 2, 8, 8), axis=1)
    spread = g("DepthToSpace", g("Relu", g.conv(features, 8, 16)), blocksize=2, mode="CRD")
    g.conv(spread, 4, 3, out="y")
    model = g.model([port("x", half, [1, 3, 8, 8])], [port("y", half, [1, 3, 16, 16])])
    return model, {"x": pictures(3, 8, 8).astype(np.float16)}


def antique():
    """It has opset 9, and a node that ONNX Runtime's optimizer fused."""
    g = Graph()
    fused = g.conv(
        "x", 3, 8, kind="FusedConv", domain="com.microsoft", activation="LeakyRelu", activation_params=[0.1]
    )
    normed = g("LRN", g("Pad", fused, pads=[0, 0, 1, 1] * 2, mode="reflect"), size=3)
    cut = g("Slice", g("Clip", normed, min=-1.0, max=2.0), starts=[1], ends=[-1], axes=[2])
    maps = g.conv(g("Upsample", cut, [1.0, 1, 2, 2], mode="linear"), 8, 4)
    g("Unsqueeze", g("ReduceSum", g("Softmax", maps, axis=2), axes=[3], keepdims=0), axes=[1], out="y")
    return g.model([port("x", FLOAT, [1, 3, 6, 6])], [port("y", FLOAT, [1, 1, 4, 12])], 9), {
        "x": pictures(3, 6, 6)
    }


def transformer():
    g, width = Graph(), 16

    def normed(x):
        return g("LayerNormalization", x, 1 + normal(width) / 8, normal(width) / 8)

    def heads(x, order):
        return g("Transpose", g("Reshape", g.linear(x, width, width), [0, 0, 2, -1]), perm=order)

    tokens = g("Gather", normal(50, width), "ids")
    x = normed(tokens)
    masked = g("Mul", g("Sub", 1.0, g("Cast", g("Unsqueeze", "mask", [1, 2]), to=FLOAT)), -3e38)
    logits = g("Div", g("MatMul", heads(x, [0, 2, 1, 3]), heads(x, [0, 2, 3, 1])), 8**0.5)
    mixed = g("MatMul", g("Softmax", g("Add", logits, masked)), heads(x, [0, 2, 1, 3]))
    merged = g("Reshape", g("Transpose", mixed, perm=[0, 2, 1, 3]), [0, 0, -1])
    stream = g("Add", tokens, g.linear(merged, width, width))
    hidden = g("Gelu", g.linear(normed(stream), width, 32))
    g("Add", stream, g.linear(hidden, 32, width), out="states")
    inputs = [port(name, INT64, ["n", "tokens"]) for name in ("ids", "mask")]

    def sentences(length):
        lengths = random.integers(2, length, (TRAIN + TEST, 1))
        return {
            "ids": random.integers(0, 50, (TRAIN + TEST, length)),
            "mask": 1 * (np.arange(length) < lengths),
        }

    return g.model(inputs, [port("states", FLOAT, ["n", "tokens", width])], 20), sentences(20), sentences(7)


def listener():
    """A rate that all samples share chooses its branch, and its state has the batch second."""
    g = Graph()
    frames = g("Relu", g("Conv", g("Unsqueeze", "audio", [1]), normal(8, 1, 16) / 4, strides=[8]))
    branches = {}
    for name in ("then_branch", "else_branch"):
        branch = Graph(name)
        branches[name] = branch.finish([], [port(branch("Conv", frames, normal(8, 8, 3) / 5), FLOAT, None)])
    steps = g("Transpose", g("If", g("Equal", "rate", 16000), **branches), perm=[2, 0, 1])
    g(
        "GRU",
        steps,
        normal(1, 18, 8) / 3,
        normal(1, 18, 6) / 3,
        "",
        "",
        "state",
        hidden_size=6,
        linear_before_reset=1,
        out=["", "next"],
    )
    g.linear(g("Squeeze", "next", [0]), 6, 2, out="level")
    inputs = [port("audio", FLOAT, ["n", 64]), port("state", FLOAT, [1, "n", 6]), port("rate", INT64, [])]
    arrays = {"audio": normal(TRAIN + TEST, 64), "state": normal(TRAIN + TEST, 1, 1, 6) / 2}
    model = g.model(inputs, [port("level", FLOAT, ["n", 2]), port("next", FLOAT, [1, "n", 6])])
    return model, arrays | {"rate": np.array(16000)}, arrays | {"rate": np.array(8000)}


def looping(turns=3):
    """After its loop, the data chooses a branch."""
    g, body = Graph(), Graph("body")
    carried = body(
        "Tanh", body("Add", body("MatMul", "carried", normal(8, 8) / 3), body("Cast", "turn", to=FLOAT))
    )
    results = [body("Identity", "goes_on"), carried, body("Neg", carried)]
    ports = [port("turn", INT64, []), port("goes_on", TensorProto.BOOL, []), port("carried", FLOAT, [1, 8])]
    steps = body.finish(
        ports, [port(name, kind, None) for name, kind in zip(results, [TensorProto.BOOL, FLOAT, FLOAT])]
    )
    g("Loop", turns, True, g.linear("x", 5, 8), body=steps, out=["last", "all"])
    branches = {name: Graph(name) for name in ("then_branch", "else_branch")}
    for (name, branch), kind in zip(branches.items(), ["Abs", "Relu"]):
        branches[name] = branch.finish([], [port(branch(kind, "last"), FLOAT, None)])
    chosen = g("If", g("Greater", g("ReduceSum", "x", keepdims=0), 0.0), **branches)
    g.linear(chosen, 8, 3, out="y")
    outputs = [port("y", FLOAT, [1, 3]), port("all", FLOAT, [turns, 1, 8])]
    return g.model([port("x", FLOAT, [1, 5])], outputs), {"x": normal(TRAIN + TEST, 5)}


def regression():
    """Its targets are its own outputs, but for an error of a half."""
    g, x, weights = Graph(), normal(TRAIN + TEST, 4), normal(4, 1)
    g("MatMul", "x", weights, out="price")
    model = g.model([port("x", FLOAT, ["n", 4])], [port("price", FLOAT, ["n", 1])])
    return model, {"x": x, "y": x @ weights + 0.5}


def smoother():
    """It has a cubic Resize, an antialiased one, and two pools that round up."""
    g = Graph()
    large = g("Resize", g("Relu", g.conv("x", 3, 8)), "", [1.0, 1, 2, 2], mode="cubic")
    small = g("Resize", g.conv(large, 8, 8), "", "", [1, 8, 14, 14], mode="linear", antialias=1)
    pool = {"kernel_shape": [3, 3], "strides": [2, 2], "ceil_mode": 1, "count_include_pad": 1}
    pooled = g("AveragePool", g.conv(small, 8, 8), pads=[1] * 4, **pool)
    g.conv(g("AveragePool", g.conv(pooled, 8, 8), **pool), 8, 4, out="y")
    model = g.model([port("x", FLOAT, [1, 3, 10, 10])], [port("y", FLOAT, [1, 4, 4, 4])], 19)
    return model, {"x": pictures(3, 10, 10)}


def census():
    """Its features have unlike ranges and centres, as an age, an income and a year have."""
    g, spreads = Graph(), np.float32([1, 20, 30000, 0.01, 5, 1])
    centres, weights = spreads * np.float32([0, 2, 3, 0, 400, 0]), normal(6, 16) / 2 / spreads[:, None]
    g.linear(g("Relu", g("Gemm", "x", weights, -centres @ weights)), 16, 3, out="rates")
    model = g.model([port("x", FLOAT, ["n", 6])], [port("rates", FLOAT, ["n", 3])])
    return model, {"x": normal(TRAIN + TEST, 6) * spreads + centres}


def patchwork():
    """It has each window, move and activation that LiteRT spells in a way of its own."""
    g = Graph()
    stem = g("LeakyRelu", g.conv(g("Mul", "x", normal(3, 1, 1) / 8 + 1), 3, 8, strides=[2, 2]), alpha=0.1)
    pooled = g("MaxPool", stem, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    grouped = g("Conv", pooled, normal(8, 4, 3, 3) / 6, group=2, dilations=[2, 2], pads=[2] * 4)
    doubled = g("Conv", g("HardSwish", grouped), normal(16, 1, 3, 1) / 2, group=8, pads=[1, 0, 1, 0])
    shuffled = g(
        "Reshape",
        g("Transpose", g("Reshape", doubled, [-1, 2, 8, 4, 6]), perm=[0, 2, 1, 3, 4]),
        [-1, 16, 4, 6],
    )
    smooth = g("AveragePool", g("Elu", shuffled), kernel_shape=[3, 3], pads=[1] * 4)
    gate = g("Sigmoid", g.conv(g("GlobalAveragePool", smooth), 16, 16, 1))
    nearest = g("Resize", g("Mul", smooth, gate), "", [1.0, 1, 2, 2], mode="nearest")
    shortcut = g("Pad", g("Tanh", stem), [0, 4, 0, 0, 0, 4, 0, 0])
    joined = g("Concat", g("Clip", g("Add", nearest, shortcut), -1.0, 1.5), stem, axis=1)
    g("AveragePool", g.conv(joined, 24, 4), kernel_shape=[2, 2], strides=[2, 2], out="y")
    model = g.model([port("x", FLOAT, ["n", 3, 16, 24])], [port("y", FLOAT, ["n", 4, 4, 6])])
    return model, {"x": pictures(3, 16, 24)}


def fragile():
    """Its middle layer has large weights on a unit that is never active, which ruins one step for the whole tensor."""
    g, bias, middle = Graph(), np.zeros(16), normal(16, 16) / 4
    bias[0], middle[0] = -50, 20
    first = g("Relu", g("Gemm", "x", normal(8, 16) / 3, bias, name="first"))
    second = g("Relu", g("Gemm", first, middle, np.zeros(16), name="middle"))
    g("Gemm", second, normal(16, 4) / 4, np.zeros(4), name="last", out="y")
    return g.model([port("x", FLOAT, ["n", 8])], [port("y", FLOAT, ["n", 4])]), {"x": normal(TRAIN + TEST, 8)}


def undecided():
    """Its probabilities are so alike that a byte cannot tell them apart, and its gain is a Constant node."""
    g = Graph()
    gain = g("Constant", value=numpy_helper.from_array(np.float32(0.3)))
    hidden = g("Mul", g("Relu", g("Gemm", "x", normal(8, 16) / 3, np.zeros(16))), gain)
    g("Softmax", g("Gemm", hidden, normal(16, 40) / 4, np.zeros(40)), out="y")
    return g.model([port("x", FLOAT, ["n", 8])], [port("y", FLOAT, ["n", 40])]), {
        "x": normal(TRAIN + TEST, 8)
    }


def refused(folder):
    def save(name, g, sides=(1, 5)):
        onnx.save(g.model([port("x", FLOAT, sides)], [port("y", FLOAT, None)]), folder / f"{name}.refused")

    g = Graph()
    g("Wavelet", g.linear("x", 5, 8), domain="org.example", out="y")
    save("custom", g)
    g = Graph()
    g("Tile", g.linear("x", 5, 8), [1 << 20, 1 << 20], out="y")
    save("huge", g)
    onnx.save(looping(1 << 40)[0], folder / "endless.refused")


def save(path, arrays):
    splits = {name: array for name, array in arrays.items() if array.ndim == 0}
    for name, array in arrays.items():
        if array.ndim:
            splits |= {f"{name}_train": array[:TRAIN], f"{name}_test": array[TRAIN:]}
    np.savez(path, **splits)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    for make in (
        detector,
        suppressing,
        segmenter,
        upscaler,
        antique,
        transformer,
        listener,
        looping,
        regression,
        smoother,
        census,
        patchwork,
        fragile,
        undecided,
    ):
        model, *sets = make()
        onnx.save(model, folder / f"{make.__name__}.onnx")
        for ending, arrays in zip(["npz", "other.npz"], sets):
            save(folder / f"{make.__name__}.{ending}", arrays)
    refused(folder)
