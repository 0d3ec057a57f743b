//! Runs that differ only in their seeds, taken together.

use std::cmp::Reverse;

use clipscope_quant::{Estimators, Method};
use serde_json::{Value, json};

use crate::{BatchNorm, Recipe, Scheme, Status, TrainData, TrainReport, words};

/// The mean of a figure over seeds.
#[derive(Clone, Copy, Debug, PartialEq)]
#[doc(hidden)]
pub struct Spread {
    pub mean: f64,
    /// The sample's standard deviation. Absent for one seed.
    pub deviation: Option<f64>,
    pub least: f64,
    pub most: f64,
}

impl Spread {
    pub fn of(figures: impl IntoIterator<Item = f64>) -> Option<Self> {
        let figures: Vec<f64> = figures.into_iter().collect();
        let (least, most) =
            (figures.iter().copied().reduce(f64::min)?, figures.iter().copied().reduce(f64::max)?);
        let count = figures.len() as f64;
        let mean = figures.iter().sum::<f64>() / count;
        let squares: f64 = figures.iter().map(|figure| (figure - mean).powi(2)).sum();
        Some(Self { mean, deviation: (count > 1.0).then(|| (squares / (count - 1.0)).sqrt()), least, most })
    }
}

/// The runs of one setting. Never empty.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct Group<'a> {
    pub runs: Vec<&'a TrainReport>,
    /// What sets it apart from groups of the same model, bits and method, such as `lr 0.1`.
    pub variant: String,
}

impl<'a> Group<'a> {
    /// In the order of their first runs.
    pub fn all(runs: impl IntoIterator<Item = &'a TrainReport>) -> Vec<Self> {
        let (mut groups, mut settings): (Vec<Self>, Vec<Vec<(String, Value)>>) = (Vec::new(), Vec::new());
        for run in runs {
            let own = settings_of(run);
            match settings.iter().position(|other| *other == own) {
                Some(nth) => groups[nth].runs.push(run),
                None => {
                    groups.push(Self { runs: vec![run], variant: String::new() });
                    settings.push(own);
                }
            }
        }
        let titles: Vec<_> =
            groups.iter().map(|group| [group.model(), group.bits(), group.method()]).collect();
        for ((group, own), title) in groups.iter_mut().zip(&settings).zip(&titles) {
            let rivals = || settings.iter().zip(&titles).filter(|rival| rival.1 == title);
            let telling = own.iter().filter(|setting| rivals().any(|rival| !rival.0.contains(setting)));
            let words = telling.filter_map(|(key, value)| setting_words(key, value, &group.first().recipe));
            let mut words: Vec<String> = words.collect();
            // The batch and the workers are told together, and first.
            words.sort_by_key(|words| !words.starts_with("batch "));
            words.dedup();
            group.variant = words.join(", ");
        }
        groups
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

    /// Such as `4 bits, OCTAV`.
    pub fn label(&self) -> String {
        let parts = [self.bits(), self.method(), self.variant.clone()];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(", ")
    }

    /// An order with full precision first, and then from wide to narrow, with max-scaling and plain OCTAV before their variants.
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

    /// [`TrainReport::figure`], of the runs that finished.
    pub fn figure(&self) -> Option<Spread> {
        Spread::of(self.runs.iter().filter_map(|run| run.figure()))
    }

    /// What stands beside that: the accuracy in integers, or for questions the exact match.
    pub fn second_figure(&self) -> Option<Spread> {
        let second = |run: &&TrainReport| match run.is_of_questions() {
            true => run.result().map(|result| result.accuracy),
            false => run.integer_accuracy,
        };
        Spread::of(self.runs.iter().filter_map(second))
    }

    /// Of those two.
    pub fn figure_names(&self) -> [&'static str; 2] {
        if self.first().is_of_questions() { ["F1", "Exact match"] } else { ["Accuracy", "In integers"] }
    }

    /// The number of seeds, and how many of them did not finish.
    pub fn seeds(&self) -> String {
        let count =
            |statuses: &[Status]| self.runs.iter().filter(|run| statuses.contains(&run.status)).count();
        let others = [
            (count(&[Status::Diverged]), "diverged"),
            (count(&[Status::Running, Status::Interrupted]), "unfinished"),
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
    /// `Float`, or its [`words::widths`].
    #[doc(hidden)]
    pub fn bits(&self) -> String {
        self.quantization.as_ref().map_or("Float".into(), |qat| words::widths(&qat.settings))
    }

    /// Such as `OCTAV`, or `static OCTAV, PWL`. Empty in full precision.
    #[doc(hidden)]
    pub fn method(&self) -> String {
        let Some(qat) = &self.quantization else { return String::new() };
        let method = match qat.settings.method {
            Method::Octav => "OCTAV".into(),
            Method::Max => "max-scaling".into(),
            other => other.to_string(),
        };
        let estimator = match qat.estimator {
            Estimators::Mph => String::new(),
            other => format!(", {}", other.to_string().to_uppercase()),
        };
        format!("{}{method}{estimator}", if qat.is_static { "static " } else { "" })
    }
}

/// `None` for one that goes without saying.
fn setting_words(key: &str, value: &Value, recipe: &Recipe) -> Option<String> {
    match key {
        "batch" | "workers" if recipe.workers > 1 => {
            Some(format!("batch {} × {}", recipe.workers, recipe.batch))
        }
        "batch" | "workers" => Some(format!("batch {}", recipe.batch)),
        "base_batch" => recipe.base_batch.map(|_| format!("rate × {}", words::figures(&[recipe.lr_scale()]))),
        "warmup" => (recipe.warmup > 0.0).then(|| format!("warm-up {}", recipe.warmup)),
        "batch_norm" => {
            (recipe.batch_norm != BatchNorm::default()).then(|| format!("{} norm", recipe.batch_norm))
        }
        "scheme" => (recipe.scheme != Scheme::default()).then(|| recipe.scheme.to_string()),
        _ => Some(format!(
            "{} {}",
            key.replace('_', " "),
            value.as_str().map_or(value.to_string(), str::to_owned)
        )),
    }
}

/// All that decides a run's result but its seed and its machine.
fn settings_of(run: &TrainReport) -> Vec<(String, Value)> {
    let start =
        json!({ "architecture": run.model.architecture, "parameters": run.parameters, "init": run.init });
    // A nested key would be told as a whole object.
    let (windows, data) = (
        run.data.questions.map(|it| json!({ "max_length": it.max_length, "overlap": it.overlap })),
        TrainData { questions: None, ..run.data.clone() },
    );
    let parts = [start, json!(data), json!(windows), json!(run.recipe), json!(run.quantization)];
    let entries = parts
        .into_iter()
        .flat_map(|part| if let Value::Object(entries) = part { entries } else { Default::default() });
    entries.map(|(key, value)| (if key == "name" { "data".into() } else { key }, value)).collect()
}
