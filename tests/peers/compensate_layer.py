"""Prints what the NumPy reference makes of one layer, and of one tensor's two ends.

usage: compensate_layer.py REFERENCE_FOLDER FOLDER BITS

FOLDER holds inputs.npy (inputs by rows), errors.npy (outputs by rows), weights.npy, our levels.npy and tensor.npy.
"""

import json
import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, sys.argv[1])
from compensation import compensate, two_sided_octav
from reference import Grid

folder, grid = Path(sys.argv[2]), Grid(int(sys.argv[3]), unsigned=False)
inputs, errors, weights, levels, tensor = (
    np.load(folder / f"{name}.npy").astype(float)
    for name in ("inputs", "errors", "weights", "levels", "tensor")
)
targets = (weights @ inputs + errors).T
codes, clips, _ = compensate(inputs.T, targets, weights, grid)
theirs, ours = ((targets - (it @ inputs).T).var(0).mean() for it in (codes * grid.step(clips), levels))
print(json.dumps({"theirs": theirs, "ours": ours, "range": two_sided_octav(tensor, int(sys.argv[3]))}))
