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

/// Reads a whole number, such as `2048`, `2,048`, `2.048`, `32.0` or `4 GPUs`.
pub(super) fn whole(cell: &str) -> Option<usize> {
    let figure = cell.trim_end_matches(char::is_alphabetic).trim_end_matches('-').replace(SPACERS, "");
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

/// Returns the mark between thousands in a column of times, if its cells show that there is one. The error is
/// a cell that could be read either way.
pub(super) fn grouping_mark<'a>(cells: &[&'a str], separator: u8) -> Result<Option<char>, &'a str> {
    let figures = || {
        cells
            .iter()
            .map(|&cell| (cell, figure_of(cell).0))
            .filter(|(cell, _)| seconds(cell, None, 1.0).is_some())
    };
    let could_group = |figure: &str, mark: char| {
        let groups: Vec<&str> = figure.split(mark).collect();
        (1..=3).contains(&groups[0].len())
            && !groups[0].starts_with('0')
            && groups[1..].iter().all(|group| group.len() == 3)
    };
    let is_decimal = |mark: char| {
        figures().any(|(_, it)| {
            it.rfind(['.', ',']).is_some_and(|at| it[at..].starts_with(mark)) && !could_group(&it, mark)
        })
    };
    match [is_decimal('.'), is_decimal(',')] {
        [true, false] => return Ok(Some(',')),
        [false, true] => return Ok(Some('.')),
        _ => {}
    }
    // Beside 650, a time of 1,240 may well be the longer one.
    let has_hundreds = figures().any(|(_, figure)| figure.len() == 3 && figure.parse::<u16>().is_ok());
    let marks: &[char] = if separator == b';' { &[',', '.'] } else { &[','] };
    let doubtful =
        figures().find(|(_, it)| marks.iter().any(|&mark| it.contains(mark) && could_group(it, mark)));
    doubtful.filter(|_| has_hundreds).map_or(Ok(None), |(cell, _)| Err(cell))
}

/// Splits a cell into its figure and its unit, and drops any spread that follows the figure.
fn figure_of(cell: &str) -> (String, String) {
    let figure = cell.trim_end_matches(char::is_alphabetic);
    let mean = figure.split('±').next().and_then(|mean| mean.split("+/-").next()).unwrap_or(figure);
    (mean.replace(SPACERS, ""), cell[figure.len()..].to_lowercase())
}

/// Of two marks the last is the decimal one, and so is a lone one that is not for `grouping`.
pub(super) fn seconds(cell: &str, grouping: Option<char>, seconds_per_unit: f64) -> Option<f64> {
    let (figure, own_unit) = figure_of(cell);
    let mut unit = if own_unit.is_empty() { seconds_per_unit } else { unit(&own_unit)? };
    let grouping = match (figure.rfind(','), figure.rfind('.')) {
        (Some(comma), Some(point)) => Some(if comma < point { ',' } else { '.' }),
        _ => grouping,
    };
    let plain = figure.replace(grouping.as_slice(), "").replace(',', ".");
    // Hours, minutes and seconds may stand apart, as in 1:23.5.
    if plain.contains(':') {
        unit = 1.0;
    }
    let count = plain.split(':').try_fold(0.0, |total, part| {
        Some(60.0 * total + part.parse::<f64>().ok().filter(|&it| it >= 0.0)?)
    })?;
    Some(count * unit).filter(|seconds| (1.0 / MOST..=MOST).contains(seconds))
}

/// Returns the length of a unit of time in seconds.
pub(super) fn unit(word: &str) -> Option<f64> {
    match word {
        "ms" | "msec" | "milliseconds" => Some(1e-3),
        "us" | "µs" | "microseconds" => Some(1e-6),
        "s" | "sec" | "secs" | "seconds" => Some(1.0),
        "min" | "mins" | "minute" | "minutes" => Some(60.0),
        "h" | "hr" | "hrs" | "hour" | "hours" => Some(3600.0),
        _ => None,
    }
}
