//! The range of each number, by its key. A key means the same in every kind of document.

use std::{collections::BTreeMap, ops::RangeInclusive, sync::LazyLock};

use serde_json::{Map, Value};

use super::{Checked, ensure};

const ANY: f64 = f64::MAX;

/// Each row has a range, the same in words, and the keys that must keep to it. A list's numbers have the
/// list's key.
const RANGES: [(RangeInclusive<f64>, &str, &str); 11] = [
    (
        0.0..=1.0,
        "from 0 to 1",
        "accuracy agreement clipped_share clipped_weights confidence dropout f1 float_accuracy integer_accuracy \
         integer_multiplications integer_weights mask_overlap momentum test_accuracy test_f1 train_accuracy zero_gradients",
    ),
    (-1.0..=1.0, "from -1 to 1", "against_float against_max gain recovered"),
    (-ANY..=0.0, "at most 0", "input_low lows operand_lows"),
    (2.0..=8.0, "from 2 to 8", "activation_bits bits edge_bits gradient_bits weight_bits"),
    (0.0..=63.0, "from 0 to 63", "shift"),
    // A histogram's tallies are added up.
    (0.0..=1e15, "from 0 to 1e15", "counts outside zeros"),
    (
        1.0..=ANY,
        "at least 1",
        "base_batch batch batch_per_worker batches channels classes cores height max_length repeats shape \
         step_epochs timed_steps widening width workers",
    ),
    (
        f64::MIN_POSITIVE..=ANY,
        "above 0",
        "epoch_seconds gb_per_second max_grad_norm speedup std strong_speedup",
    ),
    // A device's logarithm can round a loss of 0 to just below it.
    (-1e-4..=ANY, "at least 0", "loss test_loss train_loss"),
    (
        0.0..=ANY,
        "at least 0",
        "algorithm_gb_per_second bus_gb_per_second channel_clips channel_mse clip clips compute_seconds divergence efficiency \
         end exposed_communication_seconds gradient_variances hidden_communication_seconds input_clip input_clips \
         input_mse kl_divergence latency_seconds loading_seconds lr max max_seconds mean_square measured_clipping \
         measured_rounding measured_seconds modelled_clipping modelled_rounding mse octav_seconds operand_clips \
         predicted_seconds ready seconds shader_seconds share_of_peak start strong_efficiency sweep_seconds warmup \
         weight_clips weight_decay weight_mse",
    ),
    // Their types refuse these too, but do not say where.
    (
        0.0..=ANY,
        "at least 0",
        "answer budget_bytes buffer_bytes bytes calibration_samples channel class count epochs float_count \
         gradient_bytes held_out_samples image items kept_step label least_bytes multiplier overlap parameters planned_runs planned_steps samples \
         scored_samples seed sent_bytes step steps test_samples threads train_samples values weight_bytes weights windows wrong",
    ),
];

static RANGE_OF: LazyLock<BTreeMap<&str, (RangeInclusive<f64>, &str)>> = LazyLock::new(|| {
    let of_keys = |(range, words, keys): (RangeInclusive<f64>, _, &'static str)| {
        keys.split(' ').map(move |key| (key, (range.clone(), words)))
    };
    RANGES.into_iter().flat_map(of_keys).collect()
});

/// The members of these objects all keep to the range of the object's own key.
const UNIFORM: [&str; 6] =
    ["against_float", "against_max", "gain", "recovered", "operand_clips", "operand_lows"];

/// In an object that has both, the first is at most the second.
const ORDERED: [[&str; 2]; 8] = [
    ["low", "high"],
    ["low", "estimate"],
    ["estimate", "high"],
    ["start", "end"],
    ["lowest", "code"],
    ["code", "highest"],
    ["scored_samples", "test_samples"],
    ["overlap", "max_length"],
];

/// `read` is the `given` document as it was understood, so the keys that it lacks are ignored.
pub(crate) fn ranges(given: &Value, read: &Value) -> Checked {
    walk(given, read, "", "")
}

/// `key` decides the range.
fn walk(given: &Value, read: &Value, path: &str, key: &str) -> Checked {
    match (given, read) {
        (Value::Object(given), Value::Object(read)) => {
            // Decibels are no shares.
            let key = if read.contains_key("in_decibels") { "" } else { key };
            for (name, given, read) in given.iter().filter_map(|(name, it)| Some((name, it, read.get(name)?)))
            {
                let key = match key {
                    // The members are named after a user's layers, so their names imply no range.
                    "layers" => "",
                    _ if UNIFORM.contains(&key) => key,
                    _ => name,
                };
                walk(given, read, &format!("{path}.{name}"), key)?;
            }
            order(read, path)
        }
        (Value::Array(given), Value::Array(read)) => {
            given.iter().zip(read).enumerate().try_for_each(|(nth, (given, read))| {
                walk(given, read, &format!("{path}[{nth}]"), if given.is_object() { "" } else { key })
            })
        }
        (Value::Number(number), _) => {
            if let Some((range, words)) = RANGE_OF.get(key) {
                ensure(number.as_f64().is_some_and(|figure| range.contains(&figure)), path, number, words)?;
            }
            // It was read as an infinity, which JSON lacks.
            ensure(!read.is_null(), path, number, "within the range of a 32-bit float")
        }
        _ => Ok(()),
    }
}

fn order(members: &Map<String, Value>, path: &str) -> Checked {
    ORDERED.into_iter().try_for_each(|keys| {
        let [Some(first), Some(second)] = keys.map(|key| members.get(key)?.as_number()) else {
            return Ok(());
        };
        let expected = format_args!("at most {second}, the `{}` beside it", keys[1]);
        ensure(first.as_f64() <= second.as_f64(), &format!("{path}.{}", keys[0]), first, expected)
    })
}
