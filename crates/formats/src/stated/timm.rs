//! timm's `config.json`, as `timm.data.create_transform` reads it for evaluation.

use clipscope_model::{Blueprint, Normalization, Preprocessing, Resize, Size, Tensor};
use serde_json::Value;

use super::{
    Config, Inputs, Verdict,
    config::{unusable, value_of},
    figures, side,
};
use crate::FormatError;

/// A built-in architecture, its variant, and timm's names for that. `save_architectures.py` checks each name
/// against timm's logits, except the two widest ResNeXts, which take gigabytes and differ only in width.
const VERIFIED: [(&str, &str, &str); 15] = [
    ("resnet18", "plain", "resnet18"),
    ("resnet18", "blur", "resnetblur18"),
    ("resnet26", "plain", "resnet26"),
    ("resnet34", "plain", "resnet34"),
    ("resnet50", "plain", "resnet50 wide_resnet50_2 resnext50_32x4d"),
    ("resnet50", "blur", "resnetblur50"),
    ("resnet50", "average", "resnetaa50"),
    (
        "resnet101",
        "plain",
        "resnet101 wide_resnet101_2 resnext101_32x4d resnext101_32x8d resnext101_32x16d \
         resnext101_32x32d resnext101_64x4d",
    ),
    ("resnet152", "plain", "resnet152"),
    ("resnet200", "plain", "resnet200"),
    (
        "mobilenet-v2",
        "plain",
        "mobilenetv2_035 mobilenetv2_050 mobilenetv2_075 mobilenetv2_100 mobilenetv2_140",
    ),
    ("mobilenet-v3-small", "plain", "mobilenetv3_small_050 mobilenetv3_small_075 mobilenetv3_small_100"),
    ("mobilenet-v3-small", "tensorflow", "tf_mobilenetv3_small_075 tf_mobilenetv3_small_100"),
    ("mobilenet-v3-large", "plain", "mobilenetv3_large_075 mobilenetv3_large_100"),
    ("mobilenet-v3-large", "tensorflow", "tf_mobilenetv3_large_075 tf_mobilenetv3_large_100"),
];

pub(super) fn judge(config: &Config, blueprint: &Blueprint) -> Verdict {
    // A name may end in the tag of its weights.
    let name = config.architecture().split('.').next().unwrap_or_default();
    let averages = |pool: &Value| pool.is_null() || pool == "avg";
    let changes_nothing = |(key, value): (&String, &Value)| match key.as_str() {
        "global_pool" => averages(value),
        _ => ["num_classes", "in_chans"].contains(&key.as_str()) || key.starts_with("drop_"),
    };
    let is_standard = averages(&config.json["global_pool"])
        && config.json["model_args"]
            .as_object()
            .is_none_or(|arguments| arguments.iter().all(changes_nothing));
    match VERIFIED.iter().find(|row| row.2.split(' ').any(|known| known == name)) {
        Some(row) if row.0 != blueprint.name() => Verdict::Unrelated,
        Some(row) if is_standard => Verdict::Variant(row.1),
        _ => Verdict::Lacking,
    }
}

/// Tells whether the tensors have the first layer that the config names.
pub(super) fn has_named_layers(config: &Config, tensors: &[Tensor]) -> bool {
    let first = &config.pretrained()["first_conv"];
    first.as_str().or(first[0].as_str()).is_none_or(|layer| {
        let weight = format!("{layer}.weight");
        tensors.iter().any(|tensor| tensor.name().ends_with(&weight))
    })
}

pub(super) fn inputs(config: &Config) -> Result<Inputs, FormatError> {
    let (file, json) = (&config.file, config.pretrained());
    let usual = Normalization::imagenet();
    let normalization = Normalization {
        mean: value_of(file, json, "mean", figures)?.unwrap_or(usual.mean),
        std: value_of(file, json, "std", figures)?.unwrap_or(usual.std),
    };
    normalization
        .check(normalization.mean.len().max(normalization.std.len()))
        .map_err(|error| file.error(error))?;
    let size = value_of(file, json, "input_size", |sides| match figures(sides)?[..] {
        [_, height, width] => Some(Size { height: side(height)?, width: side(width)? }),
        _ => None,
    })?;
    let size = size.unwrap_or(Size { height: 224, width: 224 });
    let share = value_of(file, json, "crop_pct", Value::as_f64)?.unwrap_or(0.875);
    let scaled = |len: usize| side(len as f64 / share).ok_or_else(|| unusable(file, "crop_pct"));
    let scaled = Size { height: scaled(size.height)?, width: scaled(size.width)? };

    let mut inputs = Inputs { size: Some(size), normalization: Some(normalization), ..Inputs::default() };
    let filter = json["interpolation"].as_str().unwrap_or("bicubic");
    let resize = match json["crop_mode"].as_str().unwrap_or("center") {
        "squash" => Ok(Resize::Exactly(scaled)),
        "border" => Err("a border"),
        _ if size.height == size.width => Ok(Resize::ShorterSide(scaled.width)),
        _ => Err("a resize that just covers an oblong"),
    };
    match (resize, filter.parse()) {
        (Err(step), _) => inputs.lacking = Some(step.into()),
        (_, Err(_)) => inputs.lacking = Some(format!("the filter {filter:?}")),
        (Ok(resize), Ok(filter)) => {
            let mut steps = Preprocessing::default();
            (steps.resize, steps.interpolation, steps.crop) = (Some(resize), Some(filter), Some(size));
            inputs.preprocessing = Some(steps);
        }
    }
    Ok(inputs)
}
