use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::Encoding;

use crate::{File, FormatError, codecs, error::lookalike};

/// Refuses an empty file, and what a failed download leaves.
pub(crate) fn read_text(file: &File) -> Result<String, FormatError> {
    let bytes = file.bytes()?;
    lookalike(&bytes).map_or_else(|| Ok(decode_text(&bytes)), |problem| Err(file.error(problem)))
}

/// Returns the text of a file, in the encoding that a browser would find.
pub fn decode_text(bytes: &[u8]) -> String {
    (codecs().text)(bytes)
}

pub(crate) fn decode(bytes: &[u8]) -> String {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, true);
    // A few names are too little to tell Latin code pages apart, and Excel's is most often the Western one.
    let encoding: &Encoding = detector.guess(Some(b"fr"), Utf8Detection::Allow);
    encoding.decode(bytes).0.into_owned()
}
