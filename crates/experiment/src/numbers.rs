//! Numbers as people read them. [`words`](crate::words) passes these on to other crates.

/// Prints three significant digits.
pub fn number(value: impl Into<f64>) -> String {
    let value: f64 = value.into();
    let scientific = format!("{value:.2e}");
    match scientific.rsplit('e').next().and_then(|exponent| exponent.parse::<i32>().ok()) {
        _ if value == 0.0 => "0".into(),
        Some(exponent @ -3..=4) => format!("{value:.*}", (2 - exponent).max(0) as usize),
        _ => scientific,
    }
}

/// Prints commas between the thousands.
pub fn count(value: usize) -> String {
    match value {
        0..1000 => value.to_string(),
        _ => format!("{},{:03}", count(value / 1000), value % 1000),
    }
}

/// Prints a count with its noun, as in `1 core` or `2 cores`.
pub fn plural(value: usize, noun: &str) -> String {
    format!("{} {noun}{}", count(value), if value == 1 { "" } else { "s" })
}

pub fn capitalized(words: &str) -> String {
    let (initial, rest) = words.split_at(words.ceil_char_boundary(1));
    initial.to_uppercase() + rest
}

pub fn percent(share: f64) -> String {
    if share > 0.0 && share < 5e-5 { "<0.01%".into() } else { format!("{:.2}%", 100.0 * share) }
}

/// Prints a difference of shares in percentage points.
pub fn points(share: f64) -> String {
    signed(100.0 * share)
}

pub fn signed(value: f64) -> String {
    format!("{value:+.2}").replace('-', "−")
}

pub fn bytes(bytes: usize) -> String {
    match bytes {
        0..1000 => format!("{bytes} B"),
        1000..999_500 => format!("{} kB", number(bytes as f64 / 1e3)),
        999_500..999_500_000 => format!("{} MB", number(bytes as f64 / 1e6)),
        _ => format!("{} GB", number(bytes as f64 / 1e9)),
    }
}

pub fn duration(seconds: f64) -> String {
    match seconds {
        ..0.0 => format!("−{}", duration(-seconds)),
        0.0 => "0".into(),
        ..1e-3 => format!("{} µs", number(seconds * 1e6)),
        ..1.0 => format!("{} ms", number(seconds * 1e3)),
        ..180.0 => format!("{} s", number(seconds)),
        ..10_800.0 => format!("{} min", number(seconds / 60.0)),
        _ => format!("{} h", number(seconds / 3600.0)),
    }
}

pub fn decibels(ratio: Option<f64>) -> String {
    ratio.map_or("no noise".into(), |ratio| format!("{ratio:.1} dB"))
}

pub fn shape(sides: &[usize]) -> String {
    if sides.is_empty() {
        "scalar".into()
    } else {
        sides.iter().map(usize::to_string).collect::<Vec<_>>().join("×")
    }
}

/// Prints one clip, or the least and the greatest of several.
pub fn range(clips: &[f32]) -> String {
    let (least, greatest) =
        clips.iter().fold((f32::MAX, 0f32), |(least, greatest), &clip| (least.min(clip), greatest.max(clip)));
    if least >= greatest { number(greatest) } else { format!("{} to {}", number(least), number(greatest)) }
}

/// Prints figures as flags take them.
pub fn figures(figures: &[f64]) -> String {
    figures.iter().map(|figure| format!("{}", (figure * 1e6).round() / 1e6)).collect::<Vec<_>>().join(",")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_keep_three_digits_across_a_carry() {
        let numbers = [0.0, 0.012345, -9.996, 1234.6, 0.00009996, 1e20].map(number);
        assert_eq!(numbers, ["0", "0.0123", "-10.0", "1235", "1.00e-4", "1.00e20"]);
        assert_eq!([999, 22_590, 999_600].map(bytes), ["999 B", "22.6 kB", "1.00 MB"]);
        assert_eq!(count(1_002_003), "1,002,003");
    }
}
