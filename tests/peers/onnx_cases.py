"""Writes ONNX's own node tests, and graphs that have tripped other quantizers, as one-input classifiers.

usage: onnx_cases.py FOLDER
Each case is NAME.onnx, NAME.input.npy and NAME.output.npy.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases

OPERATORS = set(
    """Add AveragePool BatchNormalization Clip Concat Conv Dropout Flatten Gemm GlobalAveragePool GlobalMaxPool
    HardSigmoid HardSwish Identity LogSoftmax MatMul MaxPool Mul Neg Pad ReduceMean Relu Reshape Sigmoid Slice
    Softmax Squeeze Sub Sum Tanh Transpose Unsqueeze Expand Gather Div
    Elu Erf Gelu LeakyRelu PRelu Split ConvTranspose DepthToSpace SpaceToDepth Resize Upsample
    Abs Celu Mish Selu Softplus LRN GroupNormalization Shrink ThresholdedRelu Sign LayerNormalization""".split()  # noqa: SIM905
)
# Neither we nor the float library have these forms.
LACKING = ["crop_and_resize", "convtranspose_3d", "convtranspose_group_2_image_3"]
JOINING = {"Add", "Concat", "Mul", "Sub", "Sum"}
random = np.random.default_rng(4)


def model_of(nodes, constants, shape, opset, name="x"):
    port = helper.make_tensor_value_info
    stored = [numpy_helper.from_array(np.asarray(value), key) for key, value in constants.items()]
    inputs, outputs = (
        [port(name, TensorProto.FLOAT, shape)],
        [port("scores", TensorProto.FLOAT, [None, None])],
    )
    graph = helper.make_graph(nodes, "case", inputs, outputs, stored)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)


def save(folder, name, model, images, expected):
    onnx.save(model, folder / f"{name}.onnx")
    np.save(folder / f"{name}.input.npy", images)
    np.save(folder / f"{name}.output.npy", expected.astype(np.float32))


def wrapped(node, opset, operands, live, result=0):
    """The first `live` operands are cut from one flat input, and the others are constants."""
    names = [name for name in node.input if name]
    constants, nodes, start = dict(zip(names[live:], operands[live:])), [], 0
    for name, operand in zip(names[:live], operands):
        constants[f"{name}.places"] = np.arange(start, start + operand.size).reshape(operand.shape)
        nodes.append(helper.make_node("Gather", ["flat", f"{name}.places"], [name]))
        start += operand.size
    constants |= {"row": [1, -1], "line": [-1]}
    nodes = [helper.make_node("Reshape", ["images", "line"], ["flat"]), *nodes, node]
    nodes.append(helper.make_node("Reshape", [node.output[result], "row"], ["scores"]))
    images = np.concatenate([operand.ravel() for operand in operands[:live]])[None]
    return model_of(nodes, constants, [1, start], min(opset, 23), "images"), images


def node_cases(folder):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = collect_testcases()
    for case in cases:
        node, (operands, results) = case.model.graph.node[0], case.data_sets[0]
        if len(case.model.graph.node) > 1 or node.op_type not in OPERATORS or "expanded" in case.name:
            continue
        if getattr(operands[0], "dtype", None) != np.float32 or not operands[0].size * results[0].size:
            continue
        if any(form in case.name for form in LACKING):
            continue
        # These are new after opset 23.
        if "gemm_high_rank" in case.name or ("spacetodepth" in case.name and "mode" in case.name):
            continue
        name, opset = case.name.replace("test_", "node_", 1), case.model.opset_import[0].version
        operands, expected = [np.asarray(operand) for operand in operands], np.asarray(results[0])
        if name.endswith("3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"):
            # Its stored result counts what ceil_mode adds, unlike the 2-D tests and ONNX Runtime.
            model, images = wrapped(node, opset, operands, 1)
            expected = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"images": images})[
                0
            ]
        if node.op_type != "Concat":
            save(folder, name, *wrapped(node, opset, operands, 1), expected)
        if node.op_type == "Split":
            save(folder, f"{name}_last", *wrapped(node, opset, operands, 1, -1), results[-1])
        if node.op_type in JOINING:
            save(folder, f"{name}_joined", *wrapped(node, opset, operands, len(operands)), expected)


def normal(*shape):
    return random.standard_normal(shape).astype(np.float32)


def awkward_cases(folder):
    def case(name, shape, steps, opset=13, **constants):
        """Each step is an operator, its operands and its attributes. Step n's result is called n."""
        nodes = [
            helper.make_node(op, inputs.split(), [str(n)], **more)
            for n, (op, inputs, more) in enumerate(steps)
        ]
        nodes.append(helper.make_node("Flatten", [str(len(steps) - 1)], ["scores"]))
        model, images = model_of(nodes, constants, ["n", *shape], opset), normal(64, *shape)
        session = onnxruntime.InferenceSession(model.SerializeToString())
        save(folder, f"awkward_{name}", model, images, session.run(None, {"x": images})[0])

    dead, faint, square = normal(3, 2, 3, 3), normal(3, 2, 3, 3), normal(9, 9)
    dead[1], faint[1] = 0, faint[1] * 1e-9
    two_convs = [("Conv", "x w b", {}), ("Relu", "0", {}), ("Conv", "1 v b", {})]
    case("zero_channel", [2, 6, 6], two_convs, w=dead, v=normal(3, 3, 1, 1), b=np.float32([0.5, 2, -1]))
    case("tiny_scale_large_bias", [2, 6, 6], two_convs[:1], w=faint, b=np.float32([0, 5, 0]))
    case(
        "shared_bias", [2, 6, 6], two_convs, w=normal(3, 2, 3, 3) / 50, v=normal(3, 3, 1, 1) * 3, b=normal(3)
    )
    case(
        "shared_weights", [3, 4, 4], two_convs[:2] + [("Conv", "1 w", {})], w=normal(3, 3, 1, 1), b=normal(3)
    )
    for transposed in (0, 1):
        gemm = ("Gemm", "x w b", {"transB": transposed, "alpha": 0.5, "beta": 2.0})
        case(f"square_gemm_{transposed}", [9], [gemm], w=square, b=normal(1, 9))
    for mode in ("SAME_UPPER", "SAME_LOWER"):
        case(
            mode.lower(),
            [2, 6, 7],
            [("Conv", "x w", {"auto_pad": mode, "strides": [2, 2]})],
            w=normal(3, 2, 3, 2),
        )
    first, w = ("Conv", "x w", {}), normal(2, 2, 1, 1)
    for pool in ("MaxPool", "AveragePool"):
        rounded_up = {"kernel_shape": [1, 1], "strides": [2, 2], "ceil_mode": 1}
        case(f"ceil_{pool}", [2, 12, 12], [first, (pool, "0", rounded_up)], 22, w=w)
    counted = {
        "kernel_shape": [3, 3],
        "strides": [2, 2],
        "pads": [1] * 4,
        "ceil_mode": 1,
        "count_include_pad": 1,
    }
    case("ceil_counts_padding", [2, 6, 6], [first, ("AveragePool", "0", counted)], 22, w=w)
    old = [
        first,
        ("Pad", "0", {"pads": [0, 0, 1, 0, 0, 0, 0, 2], "value": 1.5}),
        ("Clip", "1", {"min": -1.0, "max": 2.0}),
    ]
    old += [("Slice", "2", {"starts": [1], "ends": [-1], "axes": [3]}), ("ReduceMean", "3", {"axes": [2]})]
    case("opset_7", [2, 5, 5], old, 7, w=w)
    last = [
        ("Transpose", "x", {"perm": [0, 3, 1, 2]}),
        ("Conv", "0 w", {}),
        ("Transpose", "1", {"perm": [0, 2, 3, 1]}),
    ]
    last += [("Add", "2 b", {}), ("Concat", "3 x", {"axis": 3}), ("Flatten", "4", {}), ("MatMul", "5 m", {})]
    case("channels_last", [5, 6, 3], last, w=normal(2, 3, 1, 1), b=normal(2), m=normal(150, 4))

    for nth, (op, more) in enumerate(
        [("LeakyRelu", {"alpha": 0.2}), ("Elu", {}), ("Gelu", {"approximate": "tanh"})]
    ):
        case(f"leaky_{nth}", [2, 4, 4], [first, (op, "0", more), ("Conv", "1 w", {})], 20, w=w)
    for name, sides in (("one", [1]), ("channels", [2, 1, 1]), ("columns", [4]), ("values", [2, 4, 4])):
        case(f"prelu_{name}", [2, 4, 4], [first, ("PRelu", "0 s", {})], w=w, s=normal(*sides))
    figures = {
        "root": np.float32(2**0.5),
        "inverse": np.float32(0.5**0.5),
        "one": np.float32(1),
        "half": np.float32(0.5),
    }
    for name, operands in (
        (
            "halved_last",
            [("Div", "0 root"), ("Erf", "1"), ("Add", "2 one"), ("Mul", "0 3"), ("Mul", "4 half")],
        ),
        (
            "halved_gate",
            [("Div", "0 root"), ("Erf", "1"), ("Add", "2 one"), ("Mul", "half 3"), ("Mul", "0 4")],
        ),
        (
            "halved_first",
            [("Mul", "0 inverse"), ("Erf", "1"), ("Add", "one 2"), ("Mul", "0 half"), ("Mul", "3 4")],
        ),
    ):
        case(
            f"written_gelu_{name}", [2, 4, 4], [first, *((op, it, {}) for op, it in operands)], w=w, **figures
        )

    case(
        "ties",
        [2, 4, 4],
        [
            ("Sign", "x", {}),
            ("ArgMax", "0", {"axis": 1}),
            ("Cast", "1", {"to": TensorProto.FLOAT}),
            ("Conv", "2 w", {}),
        ],
        w=normal(2, 1, 1, 1),
    )

    for name, kind in (("float16", TensorProto.FLOAT16), ("bfloat16", TensorProto.BFLOAT16)):
        narrow = normal(3, 2, 3, 3).astype(helper.tensor_dtype_to_np_dtype(kind))
        case(name, [2, 4, 4], [("Cast", "w", {"to": TensorProto.FLOAT}), ("Conv", "x 0", {})], w=narrow)


def refused_models(folder):
    node, zero = helper.make_node, np.float32(0)
    onnx.save(model_of([node("Relu", ["x"], ["scores"])], {}, [1, 784], 6), folder / "ancient.refused")
    for name, location in (
        ("climbing", "../secret.bin"),
        ("absolute", str(folder.parent / "secret.bin")),
        ("linked", "link.bin"),
    ):
        model = model_of([node("Add", ["x", "b"], ["scores"])], {"b": zero}, [1, 784], 13)
        tensor = model.graph.initializer[0]
        onnx.external_data_helper.set_external_data(tensor, location)
        tensor.ClearField("raw_data")
        (folder / f"{name}.refused").write_bytes(model.SerializeToString())


if __name__ == "__main__":
    onnxruntime.set_default_logger_severity(3)
    for write in (node_cases, awkward_cases, refused_models):
        write(Path(sys.argv[1]))
