"""Prints the accuracy of an ImageNet model in LiteRT, with timm's usual preprocessing.

usage: score_tflite.py MODEL.tflite FOLDER
The folder has square images, and a labels.csv of file and label.
"""

import csv
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from runtimes import in_batches, litert

MEAN, STD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])


def prepared(path: Path) -> np.ndarray:
    image = Image.open(path).convert("RGB").resize((256, 256), Image.Resampling.BICUBIC)
    return ((np.float32(image)[16:240, 16:240] / 255 - MEAN) / STD).transpose(2, 0, 1)


if __name__ == "__main__":
    folder = Path(sys.argv[2])
    rows = list(csv.DictReader((folder / "labels.csv").read_text().splitlines()))
    scores = in_batches(litert(sys.argv[1]), np.stack([prepared(folder / row["file"]) for row in rows]), 50)
    print(np.mean(scores.argmax(1) == [int(row["label"]) for row in rows]))
