"""Image models that are no classifiers, and ONNX Runtime's quantizer on them.

An answer is one signal-to-noise ratio, with each output's noise weighed alike.
"""

import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from onnxruntime import quantization
from PIL import Image

from judge_export import ratios

Answer = Callable[[], list[float]]
ort.set_default_logger_severity(3)

# Each model's mean and std, in bytes. Where its makers give none, the usual ones of its kind stand in.
FIGURES: dict[str, tuple[list[float], list[float]]] = {
    "blazeface": ([127.5], [127.5]),
    "espcn": ([0], [255]),
    "fastestdet": ([0], [255]),
    "fsanet": ([127.5], [128]),
    "nanodet": ([103.53, 116.28, 123.675], [57.375, 57.12, 58.395]),
    "openseeface-landmarks": ([123.675, 116.28, 103.53], [58.395, 57.12, 57.375]),
    "rfb-320": ([127], [128]),
    "yolox-nano": ([0], [1]),
    "yunet": ([0], [1]),
}


def save(model: str, photographs: str, folder: str) -> Answer:
    """Every other photograph calibrates."""
    name, port = Path(model).stem, ort.InferenceSession(model).get_inputs()[0]
    is_last = port.shape[3] == 3
    channels, height, width = np.roll(port.shape[1:], is_last).tolist()

    def read(path: Path) -> np.ndarray:
        image = Image.open(path).convert("RGB" if channels == 3 else "L")
        if name == "yolox-nano":
            padded = Image.new("RGB", (width, height), (114, 114, 114))
            padded.paste(image)
            image = padded
        pixels = np.atleast_3d(image.resize((width, height), Image.Resampling.BILINEAR))
        return pixels[..., ::-1] if name == "yunet" else pixels

    mean, std = FIGURES[name]
    x = (np.stack([read(path) for path in sorted(Path(photographs).glob("*.jpg"))]) - mean) / std
    x = np.ascontiguousarray(x if is_last else x.transpose(0, 3, 1, 2), np.float32)
    np.savez(Path(folder) / "data", **{f"{port.name}_train": x[::2], f"{port.name}_test": x[1::2]})
    shutil.copyfile(model, Path(folder) / "float.onnx")
    return list


def judge(folder: str, name: str) -> list[float]:
    each = ratios(*(str(Path(folder) / it) for it in ("float.onnx", name, "data.npz")))
    return [float(-10 * np.log10(np.mean([10 ** (-ratio / 10) for ratio in each.values()])))]


def file(folder: str, name: str) -> Callable[[], Answer]:
    return lambda: lambda: judge(folder, name)


def lowest(folder: str, name: str, optimizes: bool) -> Callable[[], list[float]]:
    """Its answer is the ratio of the noisiest output."""
    each = ratios(*(str(Path(folder) / it) for it in ("float.onnx", name, "data.npz")), optimizes=optimizes)
    return lambda: [min(each.values())]


class Photographs(quantization.CalibrationDataReader):
    def __init__(self, path: Path) -> None:
        name, images = next(iter(np.load(path).items()))
        self.feeds = ({name.removesuffix("_train"): image[None]} for image in images)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self.feeds, None)


def unfuse(graph: onnx.GraphProto) -> None:
    """Its quantizer fails on the nodes that its own optimizer fused."""
    nodes = []
    for node in graph.node:
        if node.op_type != "FusedConv":
            nodes.append(node)
            continue
        own = {it.name: onnx.helper.get_attribute_value(it) for it in node.attribute}
        kind, figures = own.pop("activation").decode(), own.pop("activation_params", [])
        sums = f"{node.output[0]}.sums"
        nodes.append(onnx.helper.make_node("Conv", node.input, [sums], **own))
        bounds = [f"{sums}.{nth}" for nth in range(len(figures))]
        graph.initializer.extend(map(onnx.numpy_helper.from_array, np.float32(figures), bounds))
        nodes.append(onnx.helper.make_node(kind, [sums, *bounds], node.output))
    del graph.node[:]
    graph.node.extend(nodes)


def runtime(folder: str, method: str, weights: str = "QUInt8") -> Callable[[], Answer]:
    """Its weights are unsigned by default, since its signed kernels saturate without VNNI."""
    place, kind = Path(folder), quantization.QuantType.QUInt8
    model = onnx.load(place / "float.onnx")
    stored = {tensor.name for tensor in model.graph.initializer}
    inputs = [port for port in model.graph.input if port.name not in stored]
    del model.graph.input[:]
    model.graph.input.extend(inputs)
    unfuse(model.graph)
    model.ir_version = max(model.ir_version, 7)
    # A scale for each channel needs opset 13.
    onnx.save(onnx.version_converter.convert_version(model, 13), place / "newer.onnx")
    quantization.quant_pre_process(place / "newer.onnx", place / "prepared.onnx", skip_symbolic_shape=True)

    def work() -> Answer:
        quantization.quantize_static(
            place / "prepared.onnx",
            place / "theirs.onnx",
            Photographs(place / "data.npz"),
            per_channel=True,
            activation_type=kind,
            weight_type=quantization.QuantType[weights],
            calibrate_method=quantization.CalibrationMethod[method],
        )
        return lambda: judge(folder, "theirs.onnx")

    return work
