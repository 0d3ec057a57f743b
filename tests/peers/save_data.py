"""Saves one small data set in every way that people do, and what Pillow makes of some odd images.

usage: save_data.py FOLDER
"""

import pickle
import shutil
import sys
import tarfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

CLASSES = ["airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"]
random = np.random.default_rng(4)
labels = np.arange(30) // 3
images = random.integers(0, 256, (30, 32, 32, 3), dtype=np.uint8)
planes = images.transpose(0, 3, 1, 2)


def at(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def batches(same):
    rows = planes.reshape(30, -1)
    at(same / "binary/test_batch.bin").write_bytes(np.column_stack([labels.astype(np.uint8), rows]).tobytes())
    for protocol in (2, 3, 4, 5):
        batch = {b"batch_label": b"testing", b"labels": labels.tolist(), b"data": np.ascontiguousarray(rows)}
        at(same / f"pickle{protocol}/test_batch").write_bytes(pickle.dumps(batch, protocol))
    for name in ("binary", "pickle3"):
        with tarfile.open(same / f"{name}.tar.gz", "w:gz") as archive:
            archive.add(same / name, "cifar-10-batches")


def arrays(same):
    np.savez(same / "plain.npz", images, labels)
    np.savez_compressed(same / "keras.npz", x_test=images / 255, y_test=np.eye(10)[labels], names=CLASSES)
    np.savez(
        same / "planes.npz", images=planes.astype(np.float16) / 255, labels=labels[:, None].astype(">i4")
    )
    np.savez(
        same / "flat.npz", data=planes.reshape(30, -1).astype(np.int64), target=labels.astype(np.float32)
    )
    np.save(at(same / "pair/X_test.npy"), np.asfortranarray(images.astype(np.float32)))
    np.save(same / "pair/y_test.npy", labels)


def folders(same):
    for nth, (image, label) in enumerate(zip(images, labels)):
        picture = Image.fromarray(image).convert("RGBA" if nth % 2 else "RGB")
        ending = ["png", "PNG", "JPG"][nth % 3]
        for folder in (f"classes/{CLASSES[label]}", f"numbered/val/{label}", "table/images", "excel/images"):
            picture.save(at(same / folder / f"{nth:02}.{ending}"), "PNG")
    names = sorted(path.name for path in (same / "table/images").iterdir())
    (same / "table/labels.csv").write_text(
        "".join(f"images/{n},{label}\n" for n, label in zip(names, labels))
    )
    rows = "".join(
        f'{nth};"C:\\data\\{name}"; {CLASSES[labels[nth]]};;\r\n' for nth, name in enumerate(names)
    )
    (same / "excel/Labels.CSV").write_bytes(f"\ufeffMy images;;\r\n;File;Label\r\n{rows}\r\n;;\r\n".encode())
    for stray in (
        ".DS_Store",
        "cat/._00.png",
        "cat/Thumbs.db",
        "README.md",
        "__MACOSX/cat/00.png",
        ".cache/1.png",
    ):
        at(same / "classes" / stray).write_text("not an image")
    Image.fromarray(images[0]).save(same / "classes/preview.png")
    for name, kind in (("classes", "zip"), ("table", "zip"), ("numbered", "tar")):
        shutil.make_archive(same / name, kind, same, name)


def odd_images(folder):
    """Each goes with what torchvision's Resize(40) and CenterCrop(32) give."""
    smooth = Image.fromarray(images[0, :9, :7]).resize((75, 113), Image.Resampling.BICUBIC)
    turned = Image.Exif()
    turned[0x0112] = 6
    for name, image, options in (
        ("tall.png", smooth, {}),
        ("grey.jpeg", smooth.convert("L"), {}),
        ("palette.png", smooth.convert("P"), {}),
        ("grey-alpha.png", smooth.convert("LA"), {}),
        ("small.png", smooth.resize((13, 9)), {}),
        ("turned.jpg", smooth, {"exif": turned, "subsampling": 0}),
        (
            "progressive.JPG",
            smooth.transpose(Image.Transpose.ROTATE_90),
            {"progressive": True, "subsampling": 0},
        ),
    ):
        image.save(at(folder / "odd" / name), **options)
        image = ImageOps.exif_transpose(Image.open(folder / "odd" / name)).convert("RGB")
        width, height = (int(40 * side / min(image.size)) for side in image.size)
        left, top = round((width - 32) / 2), round((height - 32) / 2)
        image = image.resize((width, height), Image.Resampling.BILINEAR).crop(
            (left, top, left + 32, top + 32)
        )
        np.save(at(folder / "pillow" / f"{name}.npy"), np.asarray(image))


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    for write in (batches, arrays, folders):
        write(folder / "same")
    odd_images(folder)
    np.save(folder / "images.npy", images)
    np.save(folder / "normalized.npy", (images / 255 - 0.5) / 0.5)
