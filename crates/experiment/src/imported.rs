//! Times that others reported, and what to say of the figures that they cannot give.

use clipscope_model::{Note, listed};

use crate::{ScaleReport, ScaleRow};

const MOST_NAMED: usize = 6;
/// Saved notes are known by how they begin, so these words must stay.
const NO_BASELINE: &str = "one worker has no time at";
const NO_SIZES: &str = "the bus bandwidth needs";

impl ScaleReport {
    /// Each time is the workers, the batch of each, and the seconds of an epoch unless memory ran out.
    pub fn imported(
        name: String,
        times: impl IntoIterator<Item = (usize, usize, Option<f64>)>,
        notes: Vec<Note>,
    ) -> Self {
        let row = |(workers, batch_per_worker, epoch_seconds): (usize, usize, Option<f64>)| ScaleRow {
            workers,
            batch_per_worker,
            out_of_memory: epoch_seconds.is_none(),
            epoch_seconds,
            ..ScaleRow::default()
        };
        Self { name, rows: times.into_iter().map(row).collect(), notes, ..Self::default() }
            .with_sizes(None, None)
    }

    pub fn is_imported(&self) -> bool {
        self.workload.is_none() && !self.rows.is_empty()
    }

    /// Sets the sizes that are given, and works out the figures and their notes again. A measured report stays as it is.
    pub fn with_sizes(mut self, samples: Option<usize>, gradient_bytes: Option<usize>) -> Self {
        if !self.is_imported() {
            return self;
        }
        self.samples = samples.or(self.samples);
        self.gradient_bytes = gradient_bytes.or(self.gradient_bytes);
        self.derive();
        self.notes.retain(|note| ![NO_BASELINE, NO_SIZES].iter().any(|start| note.text.starts_with(start)));
        let notes = [self.baseline_note(true), self.baseline_note(false), self.sizes_note()];
        self.notes.extend(notes.into_iter().flatten());
        self
    }

    /// Notes the rows that lack a weak speedup: those that have a strong one if `has_strong`, and otherwise
    /// the rest.
    fn baseline_note(&self, has_strong: bool) -> Option<Note> {
        let timed = self.rows.iter().filter(|row| row.epoch_seconds.is_some() && row.speedup.is_none());
        let rows = timed.filter(|row| row.strong_speedup.is_some() == has_strong);
        let rows = listed(rows.map(ScaleRow::name), MOST_NAMED);
        let rest = match has_strong {
            true => format!(
                "each worker's batch in {rows}, so the speedup and the communication there are against one worker with the global batch"
            ),
            false => format!(
                "either each worker's batch or the global one in {rows}, so there is no speedup there"
            ),
        };
        (!rows.is_empty()).then(|| Note::info(format!("{NO_BASELINE} {rest}")))
    }

    fn sizes_note(&self) -> Option<Note> {
        let note = |sizes: &str| Note::info(format!("{NO_SIZES} the {sizes}"));
        match (self.samples, self.gradient_bytes) {
            (Some(_), Some(_)) => None,
            (None, Some(_)) => Some(note("size of the epoch").give("samples")),
            (Some(_), None) => Some(note("size of the gradients").give("gradient-bytes")),
            (None, None) => {
                Some(note("sizes of the epoch and of the gradients").give("samples").give("gradient-bytes"))
            }
        }
    }
}
