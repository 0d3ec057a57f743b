//! Runs that differ only in their seeds, taken together.

use std::{cmp::Reverse, collections::BTreeSet};

use clipscope_quant::{Estimators, Method};

use crate::{
    Spread, Status, TrainReport,
    differences::{Conditions, setting_words},
    words,
};

/// A group holds the runs of one setting, and is never empty.
#[derive(Clone, Debug)]
pub struct Group<'a> {
    /// Each seed has one run here.
    pub runs: Vec<&'a TrainReport>,
    /// These are other runs of the same seeds, as from another machine. None got further, and no figure
    /// includes them.
    pub repeats: Vec<&'a TrainReport>,
    /// The model, with the data if that is not the same for all groups.
    pub subject: String,
    /// What sets it apart from the groups of its subject, beside its bits and method, such as `lr 0.1`.
    pub variant: String,
    conditions: Conditions,
}

impl<'a> Group<'a> {
    /// Groups the runs. The groups are in the order of their first runs.
    pub fn all(runs: impl IntoIterator<Item = &'a TrainReport>) -> Vec<Self> {
        let mut groups: Vec<Self> = Vec::new();
        for run in runs {
            let (runs, conditions) = (vec![run], Conditions::of(run));
            let own = Self {
                runs,
                repeats: Vec::new(),
                subject: String::new(),
                variant: String::new(),
                conditions,
            };
            let is_same = |group: &&mut Self| {
                group.conditions == own.conditions
                    && group.first().quantization == run.quantization
                    && group.model() == own.model()
            };
            match groups.iter_mut().find(is_same) {
                Some(group) => group.add(run),
                None => groups.push(own),
            }
        }
        let has_one_data_set =
            groups.iter().all(|group| group.first().data.name == groups[0].first().data.name);
        for group in &mut groups {
            let data =
                if has_one_data_set { String::new() } else { format!(" on {}", group.first().data.name) };
            group.subject = group.model() + &data;
        }
        let variants: Vec<String> = groups.iter().map(|group| group.variant_among(&groups)).collect();
        groups.into_iter().zip(variants).map(|(group, variant)| Self { variant, ..group }).collect()
    }

    /// Of two runs of one seed, the one that finished counts, or else the further one, or else the earlier.
    fn add(&mut self, run: &'a TrainReport) {
        let reach = |run: &TrainReport| (run.status == Status::Finished, run.steps);
        match self.runs.iter_mut().find(|known| known.seed == run.seed) {
            Some(known) if reach(run) > reach(known) => self.repeats.push(std::mem::replace(known, run)),
            Some(_) => self.repeats.push(run),
            None => self.runs.push(run),
        }
    }

    fn variant_among(&self, groups: &[Self]) -> String {
        let rivals = groups.iter().filter(|rival| rival.subject == self.subject);
        let telling = self.conditions.against(&rivals.map(|rival| &rival.conditions).collect::<Vec<_>>());
        let words = telling.into_iter().filter_map(|(key, value)| setting_words(key, value, self.first()));
        let mut words: Vec<String> = words.collect();
        // The batch and the workers are told together, and first.
        words.sort_by_key(|words| !words.starts_with("batch "));
        words.dedup();
        words.join(", ")
    }

    /// Returns the names of the settings in which two groups of one subject differ, beside their bits and
    /// method.
    pub fn differences(&self, other: &Self) -> BTreeSet<String> {
        let (own, other) = (&self.conditions, &other.conditions);
        let settings = own.against(&[other]).into_iter().chain(other.against(&[own]));
        settings.map(|(key, _)| key.replace('_', " ")).collect()
    }

    pub fn first(&self) -> &'a TrainReport {
        self.runs[0]
    }

    pub fn model(&self) -> String {
        let run = self.first();
        let name = run.model.architecture.as_ref().unwrap_or(&run.model.name);
        match (run.is_of_questions(), run.recipe.epochs) {
            (true, 0) => format!("{name}, as given"),
            (true, _) => format!("{name}, fine-tuned"),
            _ if run.init.is_some() => format!("{name}, retrained"),
            _ => name.clone(),
        }
    }

    pub fn bits(&self) -> String {
        self.first().bits()
    }

    pub fn method(&self) -> String {
        self.first().method()
    }

    /// Returns a label such as `4 bits, OCTAV`.
    pub fn label(&self) -> String {
        let parts = [self.bits(), self.method(), self.variant.clone()];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(", ")
    }

    /// Returns a sort key that puts full precision first, and then goes from wide to narrow, with max-scaling
    /// and plain OCTAV before their variants.
    pub fn rank(&self) -> impl Ord + use<> {
        self.first().quantization.as_ref().map(|qat| {
            let (widths, method) =
                ((qat.settings.weight_bits, qat.settings.activation_bits), qat.settings.method);
            (
                Reverse(widths),
                qat.is_static,
                method != Method::Max,
                method != Method::Octav,
                qat.estimator != Estimators::Mph,
            )
        })
    }

    /// Returns the spread of [`TrainReport::figure`] over the runs that finished.
    pub fn figure(&self) -> Option<Spread> {
        Spread::of(self.finished().filter_map(TrainReport::figure))
    }

    /// Returns the runs that count in its means.
    pub fn finished(&self) -> impl Iterator<Item = &'a TrainReport> {
        self.runs.iter().copied().filter(|run| run.result().is_some())
    }

    /// Returns the spread of the accuracy in integers, or for questions of the exact match.
    pub fn second_figure(&self) -> Option<Spread> {
        let second = |run: &TrainReport| match run.is_of_questions() {
            true => run.result().map(|result| result.accuracy),
            false => run.integer_accuracy,
        };
        Spread::of(self.finished().filter_map(second))
    }

    /// Names [`Self::figure`] and [`Self::second_figure`].
    pub fn figure_names(&self) -> [&'static str; 2] {
        if self.first().is_of_questions() { ["F1", "Exact match"] } else { ["Accuracy", "In integers"] }
    }

    /// Returns the number of seeds, how many of them did not finish, and the runs that are left out as
    /// repeats.
    pub fn seeds(&self) -> String {
        let count =
            |statuses: &[Status]| self.runs.iter().filter(|run| statuses.contains(&run.status)).count();
        let others = [
            (count(&[Status::Diverged]), "diverged"),
            (count(&[Status::Running, Status::Interrupted]), "unfinished"),
            (
                self.repeats.len(),
                if self.repeats.len() == 1 { "repeat left out" } else { "repeats left out" },
            ),
        ];
        let others: Vec<_> = others
            .iter()
            .filter(|other| other.0 > 0)
            .map(|(count, word)| format!("{count} {word}"))
            .collect();
        if others.is_empty() {
            self.runs.len().to_string()
        } else {
            format!("{} ({})", self.runs.len(), others.join(", "))
        }
    }
}

impl TrainReport {
    /// Returns `Float`, or the run's [`words::widths`].
    pub fn bits(&self) -> String {
        self.quantization.as_ref().map_or("Float".into(), |qat| words::widths(&qat.settings))
    }

    /// Names the method, as in `OCTAV` or `static OCTAV, PWL`. The name is empty in full precision.
    pub fn method(&self) -> String {
        let Some(qat) = &self.quantization else { return String::new() };
        let method = match qat.settings.method {
            Method::Octav => "OCTAV".into(),
            Method::Max => "max-scaling".into(),
            learned if learned.is_learned() => learned.to_string().to_uppercase(),
            other => other.to_string(),
        };
        let estimator = match qat.estimator {
            Estimators::Mph => String::new(),
            other => format!(", {}", other.to_string().to_uppercase()),
        };
        format!("{}{method}{estimator}", if qat.is_static { "static " } else { "" })
    }
}
