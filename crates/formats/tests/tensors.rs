//! Tensor files as people save them, and as they break.

use clipscope_formats::{File, read_tensors};
use clipscope_testkit::files::{f32_bytes, npy, npy_raw, safetensors};

const VALUES: [f32; 6] = [1.0, -2.0, 3.0, 4.0, 5.0, -6.0];

fn encode<const N: usize>(convert: impl Fn(f32) -> [u8; N]) -> Vec<u8> {
    VALUES.into_iter().flat_map(convert).collect()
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
        (b"PK\x03\x04 and so on".to_vec(), "the zip is cut off"),
    ] {
        let message = read_tensors(&File::new("bad.file", bytes), None).unwrap_err().to_string();
        assert!(message.starts_with("bad.file: ") && message.contains(cause), "{message}");
    }
}
