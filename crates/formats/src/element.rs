//! The types of number that tensor files hold.

use half::{bf16, f16};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Element {
    Bool,
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    U64,
    I64,
    F16,
    Bf16,
    F32,
    F64,
}

impl Element {
    pub(crate) fn size(self) -> usize {
        match self {
            Self::Bool | Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 | Self::F16 | Self::Bf16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
        }
    }

    pub(crate) fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::Bf16 | Self::F32 | Self::F64)
    }

    /// Checkpoints keep counters, positions and masks beside their weights.
    pub(crate) fn is_bookkeeping(self) -> bool {
        matches!(self, Self::I64 | Self::I32 | Self::Bool)
    }

    /// Converts little-endian bytes.
    pub(crate) fn doubles(self, bytes: &[u8]) -> Vec<f64> {
        self.decode(bytes, |value| value)
    }

    /// Converts little-endian bytes. Refuses finite values whose largest magnitude f32 cannot hold.
    pub(crate) fn floats(self, tensor: &str, bytes: &[u8]) -> Result<Vec<f32>, String> {
        if self == Self::F64 {
            let finite = self.doubles(bytes).into_iter().filter(|value| value.is_finite());
            let max = finite.fold(0.0, |max: f64, value| max.max(value.abs()));
            if max > 0.0 && !(max as f32).is_normal() {
                return Err(format!(
                    "tensor \"{tensor}\" reaches {max:e}, which is beyond the range of f32. Rescale it first"
                ));
            }
        }
        Ok(self.decode(bytes, |value| value as f32))
    }

    fn decode<T>(self, bytes: &[u8], finish: impl Fn(f64) -> T) -> Vec<T> {
        fn each<const N: usize, T>(bytes: &[u8], convert: impl Fn([u8; N]) -> T) -> Vec<T> {
            bytes.as_chunks().0.iter().map(|&word| convert(word)).collect()
        }
        match self {
            Self::Bool | Self::U8 => each(bytes, |[byte]| finish(byte.into())),
            Self::I8 => each(bytes, |word| finish(i8::from_le_bytes(word).into())),
            Self::U16 => each(bytes, |word| finish(u16::from_le_bytes(word).into())),
            Self::I16 => each(bytes, |word| finish(i16::from_le_bytes(word).into())),
            Self::U32 => each(bytes, |word| finish(u32::from_le_bytes(word).into())),
            Self::I32 => each(bytes, |word| finish(i32::from_le_bytes(word).into())),
            Self::U64 => each(bytes, |word| finish(u64::from_le_bytes(word) as f64)),
            Self::I64 => each(bytes, |word| finish(i64::from_le_bytes(word) as f64)),
            Self::F16 => each(bytes, |word| finish(f16::from_le_bytes(word).to_f64())),
            Self::Bf16 => each(bytes, |word| finish(bf16::from_le_bytes(word).to_f64())),
            Self::F32 => each(bytes, |word| finish(f32::from_le_bytes(word).into())),
            Self::F64 => each(bytes, |word| finish(f64::from_le_bytes(word))),
        }
    }
}

/// Packs codes of at most 4 bits two to a byte, the first in the lower half.
pub(crate) fn nibbles(codes: &[i8]) -> Vec<u8> {
    codes.chunks(2).map(|pair| pair.iter().rfold(0, |byte, &code| byte << 4 | (code as u8 & 0xf))).collect()
}
