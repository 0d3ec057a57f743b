//! All that decides a run's result but its seed and its machine, and how two runs differ in that.

use serde_json::{Map, Value, json};

use crate::{BatchNorm, Scheme, TrainData, TrainReport, numbers};

/// A run's title gives its bits and method, and so covers these keys already.
const IN_TITLE: [&str; 5] = ["weight_bits", "activation_bits", "method", "estimator", "static"];

/// Holds a run's settings in three parts. A part that does not apply to a run is absent, and does not count
/// as a difference from a run that has it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Conditions([Option<Map<String, Value>>; 3]);

impl Conditions {
    pub(crate) fn of(run: &TrainReport) -> Self {
        let start = json!({ "parameters": run.parameters, "init": run.init });
        // These keys are flattened, since a nested one would be printed as a whole object.
        let windows =
            run.data.questions.map(|it| json!({ "max_length": it.max_length, "overlap": it.overlap }));
        let data = json!(TrainData { questions: None, ..run.data.clone() });
        let mut always = members([start, data, json!(windows), json!(run.recipe)]);
        always.remove("train_samples");
        // Without training, only static clips need samples.
        let samples = Some(run.data.train_samples).filter(|&samples| samples > 0);
        let quantizer = run.quantization.as_ref().map(|qat| {
            let mut quantizer = members([json!(qat)]);
            quantizer.retain(|key, _| !IN_TITLE.contains(&key.as_str()));
            quantizer
        });
        Self([Some(always), samples.map(|samples| members([json!({ "train_samples": samples })])), quantizer])
    }

    /// Returns the settings in which any of the `others` differs.
    pub(crate) fn against(&self, others: &[&Self]) -> Vec<(&String, &Value)> {
        let parts = self.0.iter().enumerate().filter_map(|(nth, part)| Some((nth, part.as_ref()?)));
        let telling = parts.flat_map(|(nth, own)| {
            own.iter().filter(move |&(key, value)| {
                others
                    .iter()
                    .filter_map(|other| other.0[nth].as_ref())
                    .any(|other| other.get(key) != Some(value))
            })
        });
        telling.collect()
    }
}

fn members(parts: impl IntoIterator<Item = Value>) -> Map<String, Value> {
    let of_part = |part| if let Value::Object(members) = part { members } else { Map::new() };
    parts.into_iter().flat_map(of_part).collect()
}

/// Words a setting, as in `4 epochs` or `lr 0.1`. Returns `None` for one that goes without saying.
pub(crate) fn setting_words(key: &str, value: &Value, run: &TrainReport) -> Option<String> {
    let (recipe, name) = (&run.recipe, key.replace('_', " "));
    match (key, value) {
        ("epochs", _) => Some(numbers::plural(recipe.epochs, "epoch")),
        ("batch" | "workers", _) if recipe.workers > 1 => {
            Some(format!("batch {} × {}", recipe.workers, recipe.batch))
        }
        ("batch" | "workers", _) => Some(format!("batch {}", recipe.batch)),
        ("base_batch", _) => {
            recipe.base_batch.map(|_| format!("rate × {}", numbers::figures(&[recipe.lr_scale()])))
        }
        ("warmup", _) => (recipe.warmup > 0.0).then(|| format!("warm-up {}", recipe.warmup)),
        ("batch_norm", _) => {
            (recipe.batch_norm != BatchNorm::default()).then(|| format!("{} norm", recipe.batch_norm))
        }
        ("gradient_bits" | "gradient_method", _) => recipe.gradient_codes().map(|codes| codes.to_string()),
        ("scheme", _) => (recipe.scheme != Scheme::default()).then(|| recipe.scheme.to_string()),
        (_, Value::Null | Value::Bool(false)) => None,
        (_, Value::Bool(true)) => Some(name),
        (_, Value::String(text)) => Some(format!("{name} {text}")),
        _ => Some(format!("{name} {value}")),
    }
}
