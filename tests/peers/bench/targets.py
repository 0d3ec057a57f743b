"""Each target's file in its runtimes, on the files of models.py or zoo.py."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np

import runtimes


@cache
def loaded(folder: str, runtime: str, name: str) -> runtimes.Run:
    return getattr(runtimes, runtime)(str(Path(folder) / name))


def run(folder: str, runtime: str, name: str, arrays: str, key: str) -> Callable[[], list[float]]:
    """One image at a time, as a deployed model mostly takes them."""
    model, x = loaded(folder, runtime, name), np.load(Path(folder) / arrays)[key][:8]
    return lambda: [len(runtimes.in_batches(model, x, 1))]


def accuracy(folder: str, runtime: str, name: str) -> Callable[[], object]:
    test = np.load(Path(folder) / "test.npz")
    scores = runtimes.in_batches(loaded(folder, runtime, name), test["x"], 10)
    return lambda: [float(np.mean(scores.argmax(1) == test["y"]))]
