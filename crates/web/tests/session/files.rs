//! What the tests drop on the page.

use std::{fs, io::Read, sync::LazyLock};

use clipscope_testkit::files::{npy_raw, repository};
use clipscope_web::worker::Picked;
use flate2::read::GzDecoder;

use crate::rig::{Bytes, Files};

const IMAGES: usize = 200;
const PIXELS: usize = 28 * 28;

/// Fashion-MNIST's test images and their labels.
static FASHION: LazyLock<[Vec<u8>; 2]> = LazyLock::new(|| {
    [("images-idx3", 16), ("labels-idx1", 8)].map(|(name, header)| {
        let (path, mut bytes) =
            (repository(&format!("www/data/fashion-mnist/t10k-{name}-ubyte.gz")), Vec::new());
        GzDecoder::new(fs::File::open(path).unwrap()).read_to_end(&mut bytes).unwrap();
        bytes.split_off(header)
    })
});

pub(crate) fn file(path: &str, bytes: impl AsRef<[u8]>) -> Files {
    vec![Picked { path: path.to_owned(), modified: 0, blob: Bytes(bytes.as_ref().into()) }]
}

pub(crate) fn copy(path: &str, original: &str) -> Files {
    file(path, fs::read(repository(original)).unwrap())
}

pub(crate) fn model(path: &str) -> Files {
    copy(path, "www/models/lenet-fashion.safetensors")
}

/// Returns a model of the same size and date, with one weight changed.
pub(crate) fn retrained_model(path: &str) -> Files {
    let mut bytes = model(path)[0].blob.0.to_vec();
    let last = bytes.len() - 4;
    bytes[last..].copy_from_slice(&0.25f32.to_le_bytes());
    file(path, bytes)
}

/// Makes a folder for each class, named by its label plus `shift`.
pub(crate) fn folder(name: &str, shift: u8) -> Files {
    let [pixels, labels] = &*FASHION;
    let image = |nth: usize| {
        let path = format!("{name}/{}/{nth:03}.pgm", (labels[nth] + shift) % 10);
        file(&path, [b"P5 28 28 255\n", &pixels[nth * PIXELS..][..PIXELS]].concat())
    };
    (0..IMAGES).flat_map(image).collect()
}

/// Puts the folders of a shift of 3 in the model's order.
pub(crate) fn order(path: &str) -> Files {
    file(path, "3\n4\n5\n6\n7\n8\n9\n0\n1\n2\n")
}

/// Returns the images with a border of four pixels, as arrays, which no LeNet of 28×28 takes unasked.
pub(crate) fn padded_arrays() -> Files {
    let [pixels, labels] = &*FASHION;
    let padded: Vec<u8> = (0..IMAGES * 36 * 36)
        .map(|at| (at / (36 * 36), (at / 36 % 36).wrapping_sub(4), (at % 36).wrapping_sub(4)))
        .map(|(nth, y, x)| if y < 28 && x < 28 { pixels[nth * PIXELS + y * 28 + x] } else { 0 })
        .collect();
    let images = file("padded/x_test.npy", npy_raw("|u1", false, &[IMAGES as u64, 36, 36], &padded));
    [images, file("padded/y_test.npy", npy_raw("|u1", false, &[IMAGES as u64], &labels[..IMAGES]))].concat()
}
