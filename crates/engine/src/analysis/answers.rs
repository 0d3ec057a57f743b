//! Which images changed their answer, and what is taken for what.

use std::collections::BTreeMap;

use clipscope_experiment::{Answers, Change, ChangedAnswer, Confusion};

use super::Basis;
use crate::{Monitor, context::Context};

pub(super) fn answers(cx: &Context<'_, impl Monitor>, basis: &Basis) -> Answers {
    let mut changed = Vec::new();
    let mut counts: BTreeMap<(u32, u32), (usize, usize)> = BTreeMap::new();
    let pairs = basis.float.predictions.answers.iter().zip(&basis.main.predictions.answers);
    for ((&image, &label), (&float, &quantized)) in
        cx.scored.indices.iter().zip(&basis.scorer.labels).zip(pairs)
    {
        counts.entry((label, quantized.class)).or_default().0 += 1;
        counts.entry((label, float.class)).or_default().1 += 1;
        let change = match (float.class == label, quantized.class == label) {
            _ if float.class == quantized.class => continue,
            (true, _) => Change::Broken,
            (_, true) => Change::Fixed,
            _ => Change::Other,
        };
        changed.push(ChangedAnswer { image, label, change, float, quantized });
    }
    let cells = counts.into_iter().map(|((label, answer), (count, float_count))| Confusion {
        label,
        answer,
        count,
        float_count,
    });
    Answers { changed, confusion: cells.collect() }
}
