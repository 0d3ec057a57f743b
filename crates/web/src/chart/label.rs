//! Fitting a label into its room. SVG does not wrap text.

/// The width of an average character of a label, and the height of a line.
const CHARACTER: f64 = 6.2;
pub(super) const LINE: f64 = 13.0;

/// Returns the width of a label's longest line.
pub(super) fn width(label: &str) -> f64 {
    CHARACTER * label.lines().map(|line| line.chars().count()).max().unwrap_or(0) as f64
}

/// Breaks after a space or a mark where it can. If the lines do not hold it all, the middle of the last is left out,
/// since classes' names differ at their starts and layers' at their ends.
pub(super) fn wrap(label: &str, width: f64, most_lines: usize) -> String {
    let (room, most_lines) = (((width / CHARACTER) as usize).max(4), most_lines.max(1));
    let characters: Vec<char> = label.chars().map(|c| if c.is_control() { ' ' } else { c }).collect();
    let (mut rest, mut lines) = (&characters[..], Vec::new());
    while rest.len() > room && lines.len() + 1 < most_lines {
        let after_mark = rest[..=room]
            .iter()
            .enumerate()
            .rposition(|(at, c)| *c == ' ' || (at < room && "./_-,;:".contains(*c)));
        let (line, after) = rest.split_at(after_mark.filter(|&at| at > room / 3).map_or(room, |at| at + 1));
        lines.push(line.iter().collect::<String>().trim_end().to_owned());
        rest = after;
    }
    lines.push(match rest.len() > room {
        true => [&rest[..(room - 1) / 2], &['…'], &rest[rest.len() - room / 2..]].concat().iter().collect(),
        false => rest.iter().collect(),
    });
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_label_wraps_before_it_loses_anything() {
        let wrapped = |label: &str, lines: usize| wrap(label, 12.5 * CHARACTER, lines);
        assert_eq!(wrapped("static OCTAV, batch 4 × 128", 3), "static\nOCTAV, batch\n4 × 128");
        assert_eq!(wrapped("encoder.layer.11.output", 3), "encoder.\nlayer.11.\noutput");
        assert_eq!(wrapped("encoder.layer.11.output", 2), "encoder.\nlayer…output");
        assert_eq!(wrapped("encoder.layer.11.output", 1), "encod…output");
        assert_eq!(wrapped("fc1", 1), "fc1");
    }
}
