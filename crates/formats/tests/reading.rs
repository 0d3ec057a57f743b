//! Files as people save them, and as they break.

use std::io::Write;

use clipscope_formats::{File, read_dataset, read_tensors};
use clipscope_model::Shape;
use clipscope_testkit::files::{f32_bytes, idx, npy, npy_raw, safetensors};
use proptest::{prelude::*, test_runner::RngSeed};

const VALUES: [f32; 6] = [1.0, -2.0, 3.0, 4.0, 5.0, -6.0];

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn encode<const N: usize>(convert: impl Fn(f32) -> [u8; N]) -> Vec<u8> {
    VALUES.into_iter().flat_map(convert).collect()
}

fn idx_pair(images: &str, labels: &str) -> Vec<File> {
    vec![File::new(images, idx(&[2, 1, 3], &[1, 2, 3, 4, 5, 6])), File::new(labels, idx(&[2], &[7, 1]))]
}

fn clean_idx() -> Vec<File> {
    idx_pair("t10k-images-idx3-ubyte", "t10k-labels-idx1-ubyte")
}

#[test]
fn every_encoding_of_a_tensor_gives_the_same_values() {
    let halves = encode(|x| half::f16::from_f32(x).to_le_bytes());
    let doubles = encode(|x| f64::from(x).to_le_bytes());
    for bytes in [
        npy(&[2, 3], &VALUES),
        npy_raw(">f4", false, &[2, 3], &encode(f32::to_be_bytes)),
        npy_raw("<f8", false, &[2, 3], &doubles),
        npy_raw("<f2", false, &[2, 3], &halves),
        npy_raw("<i8", false, &[2, 3], &encode(|x| (x as i64).to_le_bytes())),
        npy_raw("<f4", true, &[2, 3], &f32_bytes(&[1.0, 4.0, -2.0, 5.0, 3.0, -6.0])),
        safetensors(&[("w", "F32", &[2, 3], f32_bytes(&VALUES))]),
        safetensors(&[
            ("a.position_ids", "I64", &[1], vec![0; 8]),
            ("w", "F32", &[2, 3], f32_bytes(&VALUES)),
        ]),
        safetensors(&[("w", "F16", &[2, 3], halves.clone())]),
        safetensors(&[("w", "BF16", &[2, 3], encode(|x| half::bf16::from_f32(x).to_le_bytes()))]),
        safetensors(&[("w", "F64", &[2, 3], doubles.clone())]),
    ] {
        let tensors = read_tensors(&File::new("folder/w.BIN", bytes), None).unwrap();
        assert_eq!(
            (tensors[0].name(), tensors[0].shape(), tensors[0].values()),
            ("w", &[2, 3][..], &VALUES[..])
        );
    }
}

#[test]
fn fortran_order_is_undone_in_any_number_of_dimensions() {
    let stored: Vec<f32> = (0..12).map(|at| at as f32).collect();
    let file = File::new("w.npy", npy_raw("<f4", true, &[2, 3, 2], &f32_bytes(&stored)));
    let expected = [0.0, 6.0, 2.0, 8.0, 4.0, 10.0, 1.0, 7.0, 3.0, 9.0, 5.0, 11.0];
    assert_eq!(read_tensors(&file, None).unwrap()[0].values(), expected);
}

#[test]
fn a_bad_tensor_file_is_refused_with_its_name_and_cause() {
    let whole = safetensors(&[("w", "F32", &[6], f32_bytes(&VALUES))]);
    for (bytes, cause) in [
        (vec![], "empty"),
        (npy(&[2], &[1.0, f32::NAN]), "holds NaN at index 1"),
        (safetensors(&[("w", "F32", &[1], f32_bytes(&[f32::INFINITY]))]), "\"w\" holds inf"),
        (npy(&[9], &VALUES), "cut off (it has 6 of 9 values)"),
        (npy(&[1 << 40, 1 << 40], &VALUES), "impossibly large"),
        (npy_raw("<f8", false, &[1], &1e300f64.to_le_bytes()), "beyond the range of f32"),
        (npy_raw("<f8", false, &[1], &1e-60f64.to_le_bytes()), "beyond the range of f32"),
        (npy(&[6], &VALUES).repeat(2), "several arrays"),
        (npy_raw("<c8", false, &[1], &[0; 8]), "not real numbers"),
        (npy_raw("|O", false, &[1], b"pickle"), "not real numbers"),
        (whole[..whole.len() - 1].to_vec(), "cut off"),
        (whole[..20].to_vec(), "cut off"),
        (b"version https://git-lfs.github.com/spec/v1".to_vec(), "git lfs pull"),
        (b"PK\x03\x04 and so on".to_vec(), "PyTorch checkpoint"),
    ] {
        let message = read_tensors(&File::new("bad.file", bytes), None).unwrap_err().to_string();
        assert!(message.starts_with("bad.file: ") && message.contains(cause), "{message}");
    }
}

#[test]
fn idx_files_are_read_however_they_are_named_and_packed() {
    let expected = read_dataset("d", &clean_idx()).unwrap();
    assert_eq!((expected.test.shape(), expected.test.image(1)), (Shape::new(1, 1, 3), &[4, 5, 6][..]));
    assert_eq!(expected.test.labels(), [7, 1]);

    let zipped = |file: &File| File::new(format!("{}.gz", file.name), gzip(&file.bytes));
    let strays = ["._t10k-images-idx3-ubyte", "README", "label_to_idx.json", "t10k-images-idx3-ubyte.md5"]
        .map(|name| File::new(name, "x"));
    for files in [
        clean_idx().iter().map(zipped).collect(),
        clean_idx().iter().map(zipped).chain(clean_idx()).chain(strays).collect(),
        idx_pair("T10K-IMAGES.IDX3-UBYTE", "T10K-LABELS.IDX1-UBYTE"),
        idx_pair("t10k-images-idx3-ubyte (1).gz", "t10k-labels-idx1-ubyte (1).gz"),
        idx_pair("train-images-idx3-ubyte", "train-labels-idx1-ubyte"),
    ] {
        assert_eq!(read_dataset("d", &files).unwrap(), expected);
    }
}

#[test]
fn cifar_planes_become_pixels_and_class_names_survive_any_editor() {
    let record = |label: u8| [vec![label], vec![10; 1024], vec![20; 1024], vec![30; 1024]].concat();
    let utf16: Vec<u8> = "\u{feff}café\r\ndog\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for names in [&b"caf\xc3\xa9\ndog\n\n"[..], b"\xef\xbb\xbfcaf\xc3\xa9 \r\ndog", b"caf\xe9\rdog", &utf16] {
        let files = [
            ("data_batch_10.bin", record(3)),
            ("data_batch_2.bin", record(2)),
            ("test_batch.bin", record(1)),
        ];
        let mut files = files.map(|(name, bytes)| File::new(name, bytes)).to_vec();
        files.push(File::new("batches.meta.txt", names));
        let data = read_dataset("d", &files).unwrap();
        assert_eq!(data.test.image(0)[..6], [10, 20, 30, 10, 20, 30]);
        assert_eq!(data.train.unwrap().labels(), [2, 3]);
        assert_eq!(data.classes, ["café", "dog"]);
    }
}

#[test]
fn a_bad_data_set_is_refused_with_the_file_and_cause() {
    let with_images =
        |bytes: Vec<u8>| vec![File::new("images.idx", bytes), File::new("labels.idx", idx(&[2], &[0, 1]))];
    let zipped = gzip(&idx(&[2, 1, 1], &[0, 0]));
    for (files, message) in [
        (vec![], "d: there is no data set here"),
        (clean_idx()[..1].to_vec(), "t10k-images-idx3-ubyte: images and labels come as a pair"),
        (with_images(idx(&[2, 1, 3], &[0; 5])), "images.idx: the file is cut off (it has 5 of 6"),
        (with_images(zipped[..zipped.len() - 5].to_vec()), "images.idx: the file is cut off"),
        (with_images(idx(&[3, 1, 1], &[0; 3])), "labels.idx: its shape is [2], but there are 3 images"),
        (with_images(idx(&[u32::MAX; 3], &[])), "images.idx: its shape [4294967295"),
        (vec![File::new("test_batch.bin", [])], "test_batch.bin: the data set is empty"),
        (vec![File::new("test_batch.bin", [0; 4000])], "test_batch.bin: the file is cut off"),
    ] {
        let found = read_dataset("d", &files).unwrap_err().to_string();
        assert!(found.starts_with(message), "{found}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4000, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Default::default() })]

    #[test]
    fn damaged_files_give_whole_values_or_a_message(
        edits in prop::collection::vec((any::<prop::sample::Index>(), prop_oneof![any::<u8>(), b'0'..=b'9']), 1..4),
        cut in prop::option::weighted(0.2, any::<prop::sample::Index>()),
    ) {
        let damage = |mut bytes: Vec<u8>| {
            edits.iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = *byte);
            bytes.truncate(cut.map_or(bytes.len(), |cut| cut.index(bytes.len())));
            bytes
        };
        for bytes in [npy(&[2, 3], &VALUES), safetensors(&[("w", "F32", &[2, 3], f32_bytes(&VALUES))])] {
            match read_tensors(&File::new("f", damage(bytes)), None) {
                Ok(tensors) => prop_assert!(tensors[0].values().iter().all(|value| value.is_finite())),
                Err(error) => prop_assert!(error.to_string().starts_with("f: ")),
            }
        }
        let mut files = clean_idx();
        files[0].bytes = damage(files[0].bytes.clone());
        match read_dataset("d", &files) {
            Ok(data) => prop_assert_eq!(data.test.len(), 2),
            Err(error) => prop_assert!(error.to_string().starts_with("t10k-")),
        }
    }
}
