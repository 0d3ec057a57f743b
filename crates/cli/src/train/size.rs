//! Sizes in bytes, as people type them.

/// A single letter is binary, as in nccl-tests.
pub(super) fn bytes(text: &str) -> Result<usize, &'static str> {
    let text = text.trim().to_lowercase();
    let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let unit = match &text[number.len()..] {
        "" | "b" => Some(1.0),
        "k" | "kib" => Some(1024.0),
        "m" | "mib" => Some(1024f64.powi(2)),
        "g" | "gib" => Some(1024f64.powi(3)),
        "kb" => Some(1e3),
        "mb" => Some(1e6),
        "gb" => Some(1e9),
        _ => None,
    };
    let bytes =
        number.trim().replace('_', "").parse::<f64>().ok().zip(unit).map(|(number, unit)| number * unit);
    let bytes = bytes.filter(|bytes| (1.0..1e15).contains(bytes));
    bytes
        .map(|bytes| bytes.round() as usize)
        .ok_or("expected a size of at least 1 byte, such as 4096, 64K or 25MiB")
}

#[cfg(test)]
mod tests {
    use super::bytes;

    #[test]
    fn units_are_binary_unless_they_are_spelled_as_decimal() {
        let sizes = ["8", "64K", "1.5 MiB", "25mb", "1e6", "2G"].map(|text| bytes(text).unwrap());
        assert_eq!(sizes, [8, 65_536, 1_572_864, 25_000_000, 1_000_000, 2 << 30]);
        assert!(["", "0", "-1", "nan", "4 parsecs", "M"].iter().all(|text| bytes(text).is_err()));
    }
}
