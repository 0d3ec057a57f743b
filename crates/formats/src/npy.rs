//! NumPy's array files.

use std::{borrow::Cow, io};

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

use crate::{
    File, FormatError,
    element::Element,
    error::{cut_off, lookalike},
};

pub(crate) const MAGIC: &[u8] = b"\x93NUMPY";
/// This is NumPy's own limit.
const LONGEST_HEADER: usize = 10_000;

/// An array of real numbers, whose data is all there.
#[derive(Clone)]
pub(crate) struct Array {
    pub(crate) sides: Vec<usize>,
    pub(crate) element: Element,
    /// The data is in row-major order, and is little-endian.
    pub(crate) data: File,
}

impl Array {
    /// Tells whether it holds text or objects, say, in place of real numbers.
    pub(crate) fn is_of_other_values(file: &File) -> bool {
        let dtype = || {
            let file = file.seekable().ok()?;
            let start = file.read(0, file.size().min(LONGEST_HEADER as u64 + 13)).ok()?;
            Some(parse_header(&start).ok()?.0.dtype())
        };
        matches!(dtype(), Some(DType::Plain(kind)) if element(kind.type_char(), kind.size_field()).is_none())
    }

    pub(crate) fn open(file: &File) -> Result<Self, FormatError> {
        let file = file.seekable()?;
        let start = file.read(0, file.size().min(LONGEST_HEADER as u64 + 13))?;
        let (header, header_len) = parse_header(&start).map_err(|problem| file.error(problem))?;
        let DType::Plain(kind) = header.dtype() else {
            return Err(file.error("the array has named fields. Save one field, as float32"));
        };
        let element = element(kind.type_char(), kind.size_field()).ok_or_else(|| {
            file.error(format!("the array has type {kind}, not real numbers. Save it as float32"))
        })?;
        let (size, available) = (element.size() as u64, file.size() - header_len);
        let len = header.len().saturating_mul(size);
        if len > available {
            return Err(file.error(cut_off(format_args!(
                "it has {} of {} values",
                available / size,
                header.len()
            ))));
        }
        if *file.read(header_len + len, (available - len).min(MAGIC.len() as u64))? == *MAGIC {
            return Err(file
                .error("the file holds several arrays, one after another. Save each to a file of its own"));
        }
        let sides: Vec<usize> =
            header.shape().iter().map(|&side| side.try_into().unwrap_or(usize::MAX)).collect();
        let mut data = file.part(file.name.clone(), header_len, len)?;
        let (swapped, by_columns) = (kind.endianness() == Endianness::Big, header.order() == Order::Fortran);
        if swapped || by_columns {
            let mut bytes = data.bytes()?.into_owned();
            if swapped {
                bytes.chunks_mut(element.size()).for_each(<[u8]>::reverse);
            }
            data = File::new(
                &file.name,
                if by_columns { to_row_major(&bytes, element.size(), &sides) } else { bytes },
            );
        }
        Ok(Self { sides, element, data })
    }

    pub(crate) fn bytes(&self) -> Result<Cow<'_, [u8]>, FormatError> {
        self.data.bytes()
    }
}

fn element(kind: TypeChar, size: u64) -> Option<Element> {
    use Element::*;
    let family: &[Element] = match kind {
        TypeChar::Float => &[F16, F32, F64],
        TypeChar::Int => &[I8, I16, I32, I64],
        TypeChar::Uint => &[U8, U16, U32, U64],
        TypeChar::Bool => &[Bool],
        _ => &[],
    };
    family.iter().copied().find(|element| element.size() as u64 == size)
}

/// Returns the header with its length. The parser trusts the header: it allocates its stated length,
/// backtracks through its brackets and multiplies its sides, so those are bounded here.
fn parse_header(bytes: &[u8]) -> Result<(NpyHeader, u64), String> {
    if !bytes.starts_with(MAGIC) {
        return Err(lookalike(bytes).unwrap_or("this is not a NumPy array. Save it with numpy.save").into());
    }
    let (start, len) = match *bytes {
        [_, _, _, _, _, _, 1, _, a, b, ..] => (10, u32::from_le_bytes([a, b, 0, 0])),
        [_, _, _, _, _, _, _, _, a, b, c, d, ..] => (12, u32::from_le_bytes([a, b, c, d])),
        _ => return Err(cut_off("it ends inside its header")),
    };
    let header = bytes[start..]
        .get(..(len as usize).min(LONGEST_HEADER + 1))
        .ok_or_else(|| cut_off("it ends inside its header"))?;
    if header.len() > LONGEST_HEADER || header.iter().filter(|byte| b"([{".contains(byte)).count() > 8 {
        return Err("the header describes no plain array. Save one array of float32".into());
    }
    let text = String::from_utf8_lossy(header);
    let numbers = text.split(|c: char| !c.is_ascii_digit()).filter(|digits| !digits.is_empty());
    if numbers.map(|digits| digits.parse().unwrap_or(f64::INFINITY).max(1.0)).product::<f64>() > 1e18 {
        return Err(damaged(io::Error::other("its shape is impossibly large")));
    }
    Ok((NpyHeader::from_reader(bytes).map_err(damaged)?, (start + header.len()) as u64))
}

fn damaged(error: io::Error) -> String {
    let reason = error.to_string();
    format!(
        "its .npy header is damaged ({}). Save it again with numpy.save",
        reason.lines().next().unwrap_or_default()
    )
}

fn to_row_major(bytes: &[u8], size: usize, shape: &[usize]) -> Vec<u8> {
    let source = |mut index: usize| {
        shape.iter().rev().fold(0, |source, &side| {
            let position = index % side;
            index /= side;
            source * side + position
        })
    };
    (0..bytes.len() / size).flat_map(|index| &bytes[source(index) * size..][..size]).copied().collect()
}
