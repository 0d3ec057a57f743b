"""Prints the signal-to-noise ratio of each of an export's outputs in ONNX Runtime, as JSON.

usage: judge_detector.py MODEL EXPORT FOLDER
The model takes BGR from 0 to 255, and the folder has photographs.
"""

import json
import sys
from pathlib import Path

import numpy as np
import onnxruntime as ort
from PIL import Image, ImageOps

if __name__ == "__main__":
    ort.set_default_logger_severity(3)
    sessions = [ort.InferenceSession(path) for path in sys.argv[1:3]]
    port, names = sessions[0].get_inputs()[0], [output.name for output in sessions[0].get_outputs()]
    powers = np.zeros((len(names), 2))
    for path in Path(sys.argv[3]).glob("*.jpg"):
        image = ImageOps.fit(Image.open(path).convert("RGB"), port.shape[:1:-1], Image.Resampling.BILINEAR)
        given = {port.name: np.float32(image).transpose(2, 0, 1)[None, ::-1].copy()}
        for power, clean, noisy in zip(powers, *(session.run(names, given) for session in sessions)):
            power += [np.sum(clean**2), np.sum((noisy - clean) ** 2)]
    print(json.dumps(dict(zip(names, 10 * np.log10(powers[:, 0] / powers[:, 1])))))
