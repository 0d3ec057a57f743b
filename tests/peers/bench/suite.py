"""ONNX Runtime on the models of the suite, each in a folder as models.py describes it.

An answer is the standard deviation of the first output, for each image.
"""

import os
import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import models
import numpy as np
import onnxruntime as ort
import runtime
import zoo

Answer = Callable[[], list[float]]


def save_classifier(name: str, data: str, folder: str) -> Answer:
    import timm

    x, y = models.imagenet(data)
    fifth = np.arange(len(y)) % 5 == 0
    model = timm.create_model(name, pretrained=True)
    return models.save(model, (x[fifth], y[fifth]), (x[~fifth], y[~fifth]), Path(folder))


def save_detector(model: str, photographs: str, folder: str) -> Answer:
    place = Path(folder)
    zoo.save(model, photographs, folder)
    zoo.runtime(folder, "MinMax", "QInt8")()
    shutil.move(place / "theirs.onnx", place / "int8.onnx")
    for name, images in zip(("calibration", "test"), np.load(place / "data.npz").values()):
        np.savez(place / name, x=images)
    return list


def save_for_browser(folder: str, images: int) -> Answer:
    """The page gets few.npz, and onnxruntime-web few.f32. Its answer is the shape of those images."""
    place = Path(folder)
    x_train, x_test = np.load(place / "calibration.npz")["x"][:4], runtime.test_set(folder)["x"][:images]
    np.savez(place / "few", x_train=x_train, x_test=x_test)
    x_test.tofile(place / "few.f32")
    return lambda: list(x_test.shape)


@cache
def session(folder: str, model: str, threads: int) -> ort.InferenceSession:
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    return ort.InferenceSession(Path(folder) / model, options)


def takes_batches(folder: str) -> Answer:
    size = session(folder, "float.onnx", 1).get_inputs()[0].shape[0]
    return lambda: [float(not isinstance(size, int))]


def run(folder: str, model: str, images: int, batch: int, side_by_side: bool) -> Callable[[], Answer]:
    """Its threads share each batch, or else each takes a batch of its own."""
    threads = int(os.environ["OMP_NUM_THREADS"])
    loaded, pool = session(folder, model, 1 if side_by_side else threads), ThreadPoolExecutor(threads)
    name, batches = (
        loaded.get_inputs()[0].name,
        np.split(runtime.test_set(folder)["x"][:images], images // batch),
    )

    def work() -> Answer:
        outputs = list((pool.map if side_by_side else map)(lambda x: loaded.run(None, {name: x})[0], batches))
        return lambda: np.concatenate(outputs).reshape(images, -1).std(axis=1, dtype=np.float64).tolist()

    return work


def quantize_and_score(folder: str) -> Callable[[], list[float]]:
    """From the float file to a quantized one, and the accuracies of both. Python has started already."""
    place = Path(folder)

    def work() -> list[float]:
        runtime.quantize(place, "calibration.npz", "again.onnx", "MinMax")
        test, options = dict(np.load(place / "test.npz")), ort.SessionOptions()
        options.intra_op_num_threads = int(os.environ["OMP_NUM_THREADS"])
        accuracies = []
        for model in ("float.onnx", "again.onnx"):
            loaded = ort.InferenceSession(place / model, options)
            classes = [loaded.run(None, {"x": x[None]})[0].argmax() for x in test["x"]]
            accuracies.append(float(np.mean(classes == test["y"])))
        return accuracies

    return work
