"""Other tools' quantizers without training, on the files of `save`.

Each function's work is the quantizing alone. Its answer is that of `judge`. The first and the last layer keep at
least 8 bits.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
import timm
import torch
from models import imagenet
from models import save as save_model
from onnxruntime import quantization
from runtime import CALIBRATION_BATCH, Batches, logits, test_set

Answer = Callable[[], list[float]]


def save(name: str, calibration: str, test: str, folder: str) -> Answer:
    model = timm.create_model(name, pretrained=True)
    return save_model(model, imagenet(calibration), imagenet(test), Path(folder))


def judge(folder: str, run: Callable[[np.ndarray], np.ndarray]) -> list[float]:
    """The mean KL divergence from the float model, and the accuracy."""
    test = test_set(folder)
    found = np.concatenate([run(x) for x in batches(test["x"])])
    exact = logits(folder, "float.onnx", len(found), CALIBRATION_BATCH)
    p, q = (torch.from_numpy(it).double().log_softmax(1) for it in (exact, found))
    return [float((p.exp() * (p - q)).sum(1).mean()), float(np.mean(found.argmax(1) == test["y"]))]


def batches(images: np.ndarray) -> list[np.ndarray]:
    return np.split(images, len(images) // CALIBRATION_BATCH)


def calibration(folder: str) -> np.ndarray:
    return np.load(Path(folder) / "calibration.npz")["x"]


def weighted_nodes(model: onnx.ModelProto) -> list[onnx.NodeProto]:
    return [node for node in model.graph.node if node.op_type in ("Conv", "Gemm")]


def judge_file(folder: str, name: str, optimizes: bool) -> list[float]:
    options = ort.SessionOptions()
    if not optimizes:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = ort.InferenceSession(Path(folder) / name, options)
    return judge(folder, lambda x: session.run(None, {"x": x})[0])


def file(folder: str, name: str) -> Callable[[], Answer]:
    """A file that another program has made, in a default session."""
    return lambda: lambda: judge_file(folder, name, optimizes=True)


def runtime(folder: str, weight_bits: int, activation_bits: int) -> Callable[[], Answer]:
    """Only the inputs and the weights of the inner layers are quantized, and by their ranges."""
    kinds, source = quantization.QuantType, Path(folder) / "prepared.onnx"
    first, *_, last = weighted_nodes(onnx.load(source))

    def work() -> Answer:
        quantization.quantize_static(
            source,
            Path(folder) / "theirs.onnx",
            Batches(calibration(folder)),
            op_types_to_quantize=["Conv"],
            nodes_to_exclude=[first.name, last.name],
            per_channel=True,
            weight_type={4: kinds.QInt4, 8: kinds.QInt8}[weight_bits],
            activation_type={4: kinds.QUInt4, 8: kinds.QUInt8}[activation_bits],
            extra_options={"OpTypesToExcludeOutputQuantization": ["Conv"]},
        )
        # Its optimizer makes graphs of 4-bit activations that it cannot run.
        return lambda: judge_file(folder, "theirs.onnx", optimizes=False)

    return work


def brevitas(folder: str, weight_bits: int, activation_bits: int, name: str) -> Callable[[], Answer]:
    """Its own ImageNet recipe, layer by layer: equalization, calibration, GPTQ and bias correction."""
    from brevitas.graph.quantize import preprocess_for_quantize
    from brevitas_examples.imagenet_classification.ptq import ptq_common as ptq

    # It quantizes the weights anew for each batch, so large ones are quicker.
    loader = [(x, None) for x in torch.from_numpy(calibration(folder)).split(50)]
    model = timm.create_model(name, pretrained=True).eval()

    @torch.no_grad()
    def work() -> Answer:
        quantized = ptq.quantize_model(
            preprocess_for_quantize(with_plain_batch_norms(model), relu6_to_relu=False, equalize_iters=20),
            backend="layerwise",
            weight_bit_width=weight_bits,
            act_bit_width=activation_bits,
            bias_bit_width=32,
            weight_quant_granularity="per_channel",
            act_quant_percentile=99.999 if activation_bits == 8 else 99.9,
            act_quant_type="asym",
            scale_factor_type="float_scale",
            quant_format="int",
            weight_param_method="mse",
        )
        # A first pass sets the weights' scales.
        quantized.eval()(loader[0][0])
        ptq.calibrate(loader, quantized)
        ptq.apply_gptq(loader, quantized, act_order=True)
        ptq.apply_bias_correction(loader, quantized)
        return lambda: judge(folder, torch.no_grad()(lambda x: quantized(torch.from_numpy(x)).numpy()))

    return work


def with_plain_batch_norms(model: torch.nn.Module) -> torch.nn.Module:
    """Brevitas cannot fold timm's batch norms that hold their activation."""
    for name, child in model.named_children():
        if isinstance(child, timm.layers.BatchNormAct2d):
            norm = torch.nn.BatchNorm2d(child.num_features, child.eps).eval()
            norm.load_state_dict(child.state_dict())
            setattr(model, name, torch.nn.Sequential(norm, child.act))
        else:
            with_plain_batch_norms(child)
    return model


def aimet(folder: str, weight_bits: int, activation_bits: int, steps: int) -> Callable[[], Answer]:
    """AdaRound, with so many steps for each layer."""
    import aimet_onnx

    model = onnx.load(Path(folder) / "prepared.onnx")
    _, *inner, _ = ([*node.input] for node in weighted_nodes(model))
    inputs = [{"x": x} for x in batches(calibration(folder))]

    def work() -> Answer:
        sim = aimet_onnx.QuantizationSimModel(model, quant_scheme="tf_enhanced")
        for tensor, weights, *_ in inner:
            sim.qc_quantize_op_dict[weights].set_bitwidth(weight_bits)
            sim.set_tensor_precision(tensor, f"int{activation_bits}", strict=False)
        sim.compute_encodings(inputs)
        aimet_onnx.apply_adaround(sim, inputs, steps)
        sim.compute_encodings(inputs)
        return lambda: judge(folder, lambda x: sim.session.run(None, {"x": x})[0])

    return work
