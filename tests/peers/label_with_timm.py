"""Prints a table of timm's own answer for each JPEG below a folder.

usage: label_with_timm.py OWNER/NAME FOLDER
"""

import sys
from pathlib import Path

import timm
import torch
from PIL import Image

model = timm.create_model(f"hf_hub:{sys.argv[1]}", pretrained=True).eval()
transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
print("file,label")
with torch.no_grad():
    for path in sorted(Path(sys.argv[2]).rglob("*.jpg")):
        logits = model(transform(Image.open(path).convert("RGB"))[None])
        print(f"{path.name},{logits.argmax().item()}")
