"""Writes made-up arrays for each model of a folder, with a copy of the model.

usage: save_noise.py MODELS FOLDER
"""

import shutil
import sys
from pathlib import Path

import numpy as np
import onnxruntime as ort

# An input that has symbolic sides, or that chooses a branch, cannot be made up from its declaration.
SHAPES = {"silero-vad input": [1, 576], "silero-vad state": [2, 1, 128]}
SHARED = {"sr": np.array(16000)}
random = np.random.default_rng(21)

if __name__ == "__main__":
    ort.set_default_logger_severity(3)
    for model in Path(sys.argv[1]).glob("*.onnx"):
        arrays = {}
        for port in ort.InferenceSession(model).get_inputs():
            if port.name in SHARED:
                arrays[port.name] = SHARED[port.name]
                continue
            sides = [side if isinstance(side, int) else 1 for side in port.shape]
            for split in ("train", "test"):
                shape = [2, *SHAPES.get(f"{model.stem} {port.name}", sides)]
                arrays[f"{port.name}_{split}"] = random.random(shape, np.float32)
        np.savez(Path(sys.argv[2]) / model.stem, **arrays)
        shutil.copyfile(model, Path(sys.argv[2]) / model.name)
