use std::io;

use clipscope_model::Tensor;
use npyz::{DType, Deserialize, NpyFile, Order, TypeChar};

use crate::{error::cut_off, tensors::narrow};

pub(crate) const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy's own limit.
const LONGEST_HEADER: usize = 10_000;

pub(crate) fn read(name: &str, bytes: &[u8]) -> Result<Tensor, String> {
    let data_len = check_header(bytes)?;
    let file = NpyFile::new(bytes).map_err(damaged)?;
    let DType::Plain(kind) = file.dtype() else {
        return Err("the array has named fields. Save one field, as float32".into());
    };
    let size = kind.size_field();
    let unsupported = || format!("the array has type {kind}, not real numbers. Save it as float32");
    if !matches!(kind.type_char(), TypeChar::Float | TypeChar::Int | TypeChar::Uint) {
        return Err(unsupported());
    }
    if file.len().saturating_mul(size) > data_len {
        return Err(cut_off(format_args!("it has {} of {} values", data_len / size.max(1), file.len())));
    }
    if bytes[bytes.len() - (data_len - file.len() * size) as usize..].starts_with(MAGIC) {
        return Err("the file holds several arrays, one after another. Save each to a file of its own".into());
    }
    let (shape, order): (Vec<usize>, _) =
        (file.shape().iter().map(|&side| side as usize).collect(), file.order());
    let values = match (kind.type_char(), size) {
        (TypeChar::Float, 2) => each(file, |x: half::f16| x.to_f32()),
        (TypeChar::Float, 4) => each(file, |x: f32| x),
        (TypeChar::Float, 8) => narrow(name, each(file, |x: f64| x)?),
        (TypeChar::Int, 1) => each(file, |x: i8| x.into()),
        (TypeChar::Int, 2) => each(file, |x: i16| x.into()),
        (TypeChar::Int, 4) => each(file, |x: i32| x as f32),
        (TypeChar::Int, 8) => each(file, |x: i64| x as f32),
        (TypeChar::Uint, 1) => each(file, |x: u8| x.into()),
        (TypeChar::Uint, 2) => each(file, |x: u16| x.into()),
        (TypeChar::Uint, 4) => each(file, |x: u32| x as f32),
        (TypeChar::Uint, 8) => each(file, |x: u64| x as f32),
        _ => Err(unsupported()),
    }?;
    let values = if order == Order::Fortran { to_row_major(&values, &shape) } else { values };
    Tensor::new(name, shape, values).map_err(|error| error.to_string())
}

/// Returns the length of the data. The parser trusts the header: it allocates its stated length,
/// backtracks through its brackets and multiplies its sides, so those are bounded here.
fn check_header(bytes: &[u8]) -> Result<u64, String> {
    let (start, len) = match *bytes {
        [_, _, _, _, _, _, 1, _, a, b, ..] => (10, u32::from_le_bytes([a, b, 0, 0])),
        [_, _, _, _, _, _, _, _, a, b, c, d, ..] => (12, u32::from_le_bytes([a, b, c, d])),
        _ => return Err(cut_off("it ends inside its header")),
    };
    let header = bytes[start..].get(..len as usize).ok_or_else(|| cut_off("it ends inside its header"))?;
    if header.len() > LONGEST_HEADER || header.iter().filter(|byte| b"([{".contains(byte)).count() > 8 {
        return Err("the header describes no plain array. Save one array of float32".into());
    }
    let text = String::from_utf8_lossy(header);
    let numbers = text.split(|c: char| !c.is_ascii_digit()).filter(|digits| !digits.is_empty());
    if numbers.map(|digits| digits.parse().unwrap_or(f64::INFINITY).max(1.0)).product::<f64>() > 1e18 {
        return Err(damaged(io::Error::other("its shape is impossibly large")));
    }
    Ok((bytes.len() - start - header.len()) as u64)
}

fn each<T: Deserialize, U>(file: NpyFile<&[u8]>, convert: impl Fn(T) -> U) -> Result<Vec<U>, String> {
    let values = file.data::<T>().map_err(|error| damaged(io::Error::other(error)))?;
    values.map(|value| value.map(&convert).map_err(damaged)).collect()
}

fn damaged(error: io::Error) -> String {
    let reason = error.to_string();
    format!(
        "its .npy header is damaged ({}). Save it again with numpy.save",
        reason.lines().next().unwrap_or_default()
    )
}

fn to_row_major(values: &[f32], shape: &[usize]) -> Vec<f32> {
    let source = |mut index: usize| {
        shape.iter().rev().fold(0, |source, &side| {
            let position = index % side;
            index /= side;
            source * side + position
        })
    };
    (0..values.len()).map(|index| values[source(index)]).collect()
}
