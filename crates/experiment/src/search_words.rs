//! What a report says of its search.

use clipscope_model::Runtime;

use crate::{
    Candidate, QuantizeReport, Search,
    words::{bytes, count, decibels, percent},
};

impl QuantizeReport {
    /// The search's models under a header, with the chosen one marked.
    pub fn search_table(&self) -> Option<Vec<Vec<String>>> {
        let search = self.analyses.search.as_ref()?;
        let samples = count(search.candidates.first()?.score.samples);
        let header = [
            format!("Layers, on {samples} calibration samples"),
            "File".into(),
            "Agreement".into(),
            "Signal to noise".into(),
        ];
        let row = |it: &Candidate| {
            let mark = if it.settings == self.settings { " (chosen)" } else { "" };
            vec![
                it.widths_words() + mark,
                bytes(it.file_bytes),
                it.score.agreement.map_or("–".into(), percent),
                decibels(it.snr_db),
            ]
        };
        let mut rows = Vec::from_iter([header.to_vec()].into_iter().chain(search.candidates.iter().map(row)));
        if !self.gives_classes() {
            rows.iter_mut().for_each(|row| drop(row.remove(2)));
        }
        Some(rows)
    }

    /// Why its run misses the search's goal on the scored samples, with the way out. This is `None` if it does not.
    pub fn missed_goal(&self) -> Option<String> {
        let Search { goal, candidates } = self.analyses.search.as_ref()?;
        if let Some(most) = goal.max_size.filter(|&most| self.run.file_bytes > Some(most)) {
            return Some(format!(
                "no model fits {} bytes: the smallest takes {}. Allow more{}",
                count(most),
                count(candidates.first()?.file_bytes),
                if self.settings.target == Runtime::C {
                    ""
                } else {
                    ", or take the target c, which packs weights closest"
                }
            ));
        }
        let drop = -100.0 * self.run.score.against_float.estimate;
        let lowest = crate::OutputReport::lowest_snr(&self.run.outputs);
        let miss = match (goal.max_drop.filter(|&most| drop > most + 1e-9), goal.min_snr.zip(lowest)) {
            (Some(most), _) => {
                format!("loses {drop:.2} points of {}, and {most} are allowed", self.measure())
            }
            (_, Some((least, found))) if found < least => {
                format!("gives {found:.1} dB, and {least} are needed")
            }
            _ => return None,
        };
        Some(
            match candidates.last().is_some_and(|largest| Some(largest.file_bytes) > self.run.file_bytes)
                && goal.max_size.is_none()
            {
                true => format!(
                    "the model that the calibration samples chose {miss}. Calibrate on more samples, or on ones more like those that are scored"
                ),
                false => format!("the closest model {miss}. Loosen the goal"),
            },
        )
    }
}
