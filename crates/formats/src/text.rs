use crate::{File, FormatError, error::lookalike};

/// Refuses an empty file, and what a failed download leaves.
pub(crate) fn read_text(file: &File) -> Result<String, FormatError> {
    let bytes = file.bytes()?;
    lookalike(&bytes).map_or_else(|| Ok(decode_text(&bytes)), |problem| Err(file.error(problem)))
}

/// The text of a file in UTF-8, in UTF-16 with a byte-order mark (as PowerShell redirects), or else in Latin-1.
#[doc(hidden)]
pub fn decode_text(bytes: &[u8]) -> String {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&rest.as_chunks().0.iter().map(|&pair| unit(pair)).collect::<Vec<_>>())
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => String::from_utf8(rest.to_vec())
            .unwrap_or_else(|_| rest.iter().map(|&byte| char::from(byte)).collect()),
    }
}
