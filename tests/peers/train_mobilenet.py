"""Trains the narrow MobileNet-V3 in tests/fixtures.

usage: train_mobilenet.py CIFAR_BINARY_FOLDER OUT.safetensors
"""

import sys
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torchvision.models import mobilenet_v3_small

EPOCHS, BATCH = 5, 128


def load(files):
    records = np.concatenate([np.fromfile(file, np.uint8) for file in files]).reshape(-1, 3073)
    images = torch.from_numpy(records[:, 1:].reshape(-1, 3, 32, 32).copy())
    return images / 127.5 - 1, torch.from_numpy(records[:, 0].copy()).long()


def main(data, out):
    torch.manual_seed(0)
    images, labels = load(sorted(data.glob("data_batch_*.bin")))
    model = mobilenet_v3_small(num_classes=10, width_mult=0.3).to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, EPOCHS * (len(labels) // BATCH + 1))
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(labels)).split(BATCH):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(images[batch]), labels[batch]).backward()
            optimizer.step()
            schedule.step()

    # Half precision halves the file, so the accuracy that the tests expect is measured after it.
    weights = {name: tensor.contiguous() for name, tensor in model.half().state_dict().items()}
    images, labels = load([data / "test_batch.bin"])
    with torch.no_grad():
        accuracy = (model.float().eval()(images).argmax(1) == labels).double().mean().item()
    save_file(weights, out, {"accuracy": f"{accuracy:.4f}", "data": "CIFAR-10 (JPEG copy)"})
    print(f"accuracy {accuracy:.4f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
