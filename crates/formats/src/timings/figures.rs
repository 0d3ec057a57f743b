//! Numbers in cells, in whatever language the spreadsheet was set to.

const MOST: f64 = 1e9;
/// Some languages put these between thousands, and Excel puts the first before text.
const SPACERS: [char; 6] = ['\'', '’', ' ', '\u{a0}', '\u{202f}', '_'];

pub(super) fn is_blank(cell: &str) -> bool {
    ["", "-", "–", "—", "n/a", "#n/a", "na", "nan", "none", "null"].contains(&cell.to_lowercase().as_str())
}

pub(super) fn is_out_of_memory(cell: &str) -> bool {
    let letters: String = cell.to_lowercase().chars().filter(|c| c.is_alphabetic()).collect();
    letters.starts_with("oom") || letters.ends_with("oom") || letters.contains("outofmemory")
}

/// Such as `2048`, `2,048`, `2.048`, `32.0` or `4 GPUs`.
pub(super) fn whole(cell: &str) -> Option<usize> {
    let figure = cell.trim_end_matches(char::is_alphabetic).replace(SPACERS, "");
    let groups: Vec<&str> = figure.split(['.', ',']).collect();
    let digits = match groups[..] {
        [ref thousands @ .., fraction]
            if !thousands.is_empty()
                && fraction.len() != 3
                && fraction.bytes().all(|digit| digit == b'0') =>
        {
            thousands
        }
        _ => &groups[..],
    };
    let is_grouped = digits[1..].iter().all(|group| group.len() == 3);
    digits.concat().parse().ok().filter(|&whole| is_grouped && whole > 0 && whole as f64 <= MOST)
}

/// A lone comma is a decimal mark, unless three digits follow it in a column that `has_points`.
pub(super) fn seconds(cell: &str, has_points: bool, seconds_per_unit: f64) -> Option<f64> {
    let figure = cell.trim_end_matches(char::is_alphabetic);
    let mut unit =
        if figure == cell { seconds_per_unit } else { unit(&cell[figure.len()..].to_lowercase())? };
    let figure = figure.replace(SPACERS, "");
    let plain = match (figure.rfind(','), figure.rfind('.')) {
        (Some(comma), Some(point)) if comma > point => figure.replace('.', "").replace(',', "."),
        (Some(comma), point) if point.is_some() || has_points && figure.len() == comma + 4 => {
            figure.replace(',', "")
        }
        _ => figure.replace(',', "."),
    };
    // Hours, minutes and seconds may stand apart, as in 1:23.5.
    if plain.contains(':') {
        unit = 1.0;
    }
    let count = plain.split(':').try_fold(0.0, |total, part| {
        Some(60.0 * total + part.parse::<f64>().ok().filter(|&it| it >= 0.0)?)
    })?;
    Some(count * unit).filter(|seconds| (1.0 / MOST..=MOST).contains(seconds))
}

/// In seconds.
pub(super) fn unit(word: &str) -> Option<f64> {
    match word {
        "ms" | "msec" | "milliseconds" => Some(1e-3),
        "s" | "sec" | "secs" | "seconds" => Some(1.0),
        "min" | "mins" | "minutes" => Some(60.0),
        "h" | "hours" => Some(3600.0),
        _ => None,
    }
}
