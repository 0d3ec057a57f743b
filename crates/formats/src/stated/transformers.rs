//! transformers' `config.json`, and its `preprocessor_config.json` as the image processors read it.

use clipscope_model::{Blueprint, Interpolation, Normalization, Preprocessing, Resize, Size, Tensor};
use serde_json::{Value, json};

use super::{
    Config, Inputs, Verdict,
    config::{read_json, unusable, value_of},
    figures, side,
};
use crate::{File, FormatError};

pub(super) const PROCESSOR: &str = "preprocessor_config.json";

pub(super) fn judge(config: &Config, blueprint: &Blueprint) -> Verdict {
    let json = &config.json;
    if config.architecture() != "resnet" || !blueprint.name().contains("resnet") {
        return Verdict::Unrelated;
    }
    let convolutions = if json["layer_type"] == "basic" { 2.0 } else { 3.0 };
    let depth = figures(&json["depths"]).map(|depths| 2.0 + convolutions * depths.iter().sum::<f64>());
    if depth.is_some_and(|depth| blueprint.name() != format!("resnet{depth}")) {
        Verdict::Unrelated
    } else if json["hidden_act"].as_str().is_some_and(|it| it != "relu")
        || json["downsample_in_first_stage"] == true
    {
        Verdict::Lacking
    } else if json["downsample_in_bottleneck"] == true && json["layer_type"] != "basic" {
        Verdict::Variant("stride-first")
    } else {
        Verdict::Variant("plain")
    }
}

/// transformers keeps a classifier's body under one name, which for a ResNet is `resnet`.
pub(super) fn has_its_prefix(config: &Config, tensors: &[Tensor]) -> bool {
    let parts: &[&str] = match config.architecture() {
        "resnet" => &["embedder."],
        _ => &["encoder.", "embeddings.", "conv_stem.", "layers."],
    };
    tensors.iter().any(|tensor| parts.iter().any(|part| tensor.name().contains(part)))
}

/// Returns what each processor takes for a key that its file leaves out. `square` is ours: whether a bare
/// size is both sides, and not the shorter one.
fn defaults(processor: &str) -> Value {
    let imagenet = Normalization::imagenet();
    match processor {
        "convnext" | "resnet" | "regnet" | "cvt" => {
            json!({"size": 384, "crop_pct": 0.875, "resample": 3, "image_mean": 0.5, "image_std": 0.5})
        }
        "mobilenetv1" | "mobilenetv2" => json!({
            "size": 256, "do_center_crop": true, "crop_size": 224, "resample": 2, "image_mean": 0.5, "image_std": 0.5
        }),
        "mobilevit" => json!({
            "size": 224, "do_center_crop": true, "crop_size": 256, "resample": 3, "do_normalize": false,
            "do_flip_channel_order": true
        }),
        "levit" => json!({
            "size": 224, "do_center_crop": true, "crop_size": 224, "resample": 3, "image_mean": imagenet.mean,
            "image_std": imagenet.std
        }),
        "poolformer" => json!({
            "size": 224, "crop_pct": 0.9, "do_center_crop": true, "crop_size": 224, "resample": 3,
            "image_mean": imagenet.mean, "image_std": imagenet.std
        }),
        "bit" | "clip" => json!({"size": 224, "do_center_crop": true, "crop_size": 224, "resample": 3}),
        "vit" => json!({"size": 224, "square": true, "resample": 2, "image_mean": 0.5, "image_std": 0.5}),
        "efficientnet" => json!({
            "size": 346, "square": true, "resample": 3, "include_top": true, "image_mean": 0.5, "image_std": 0.5
        }),
        _ => json!({"square": true, "resample": 2}),
    }
}

/// Returns empty inputs if there is no processor's config beside the model.
pub(super) fn inputs(model: &File, config: Option<&Config>) -> Result<Inputs, FormatError> {
    let marks = [
        "image_processor_type",
        "feature_extractor_type",
        "image_mean",
        "do_resize",
        "do_normalize",
        "crop_pct",
    ];
    let Some((file, Value::Object(given))) = read_json(model, PROCESSOR, &marks)? else {
        return Ok(Inputs::default());
    };
    if !["image_processor_type", "image_mean", "size"].iter().any(|key| given.contains_key(*key)) {
        return Ok(Inputs::default());
    }
    let class = marks[..2].iter().find_map(|key| given.get(*key)?.as_str());
    let class =
        class.or(config.map(Config::architecture)).unwrap_or_default().to_lowercase().replace('_', "");
    let processor =
        ["imageprocessor", "featureextractor"].iter().find_map(|end| Some(class.split_once(end)?.0));
    let processor = processor.unwrap_or(&class);
    let mut json = defaults(processor);
    given.into_iter().filter(|entry| !entry.1.is_null()).for_each(|(key, value)| json[key] = value);

    let (resize, crop) = geometry(&file, &json, processor)?;
    let size = crop.or(if let Some(Resize::Exactly(size)) = resize { Some(size) } else { None });
    let mut inputs = Inputs { size, normalization: normalization(&file, &json)?, ..Inputs::default() };
    // Pillow numbers its filters.
    let filters =
        [Interpolation::Nearest, Interpolation::Lanczos, Interpolation::Bilinear, Interpolation::Bicubic];
    match value_of(&file, &json, "resample", Value::as_u64)?.and_then(|nth| filters.get(nth as usize)) {
        None => inputs.lacking = Some(format!("the filter {}", json["resample"])),
        Some(_) if json["size"].get("longest_edge").is_some() => {
            inputs.lacking = Some("a longest edge".into())
        }
        Some(&filter) if resize.is_some() || crop.is_some() => {
            let mut steps = Preprocessing::default();
            (steps.resize, steps.interpolation, steps.crop) = (resize, Some(filter), crop);
            steps.bgr = json["do_flip_channel_order"] == true;
            inputs.preprocessing = Some(steps);
        }
        Some(_) => {}
    }
    Ok(inputs)
}

/// Returns the resize and the crop.
fn geometry(
    file: &File,
    json: &Value,
    processor: &str,
) -> Result<(Option<Resize>, Option<Size>), FormatError> {
    let square = |side: usize| Size { height: side, width: side };
    let read = |size: &Value, is_square: bool| {
        let named = |key: &str| side(size[key].as_f64()?);
        match figures(size).as_deref() {
            Some(&[only]) if is_square => Some(Resize::Exactly(square(side(only)?))),
            Some(&[only]) => Some(Resize::ShorterSide(side(only)?)),
            Some(&[height, width]) => {
                Some(Resize::Exactly(Size { height: side(height)?, width: side(width)? }))
            }
            _ if size.get("shortest_edge").is_some() => named("shortest_edge").map(Resize::ShorterSide),
            _ => Some(Resize::Exactly(Size { height: named("height")?, width: named("width")? })),
        }
    };
    let resize = value_of(file, json, "size", |size| read(size, json["square"] == true))?;
    let crop = value_of(file, json, "crop_size", |size| Some(read(size, true)?.of(square(1))))?;
    let crop = crop.filter(|_| json["do_center_crop"] == true);
    let share = value_of(file, json, "crop_pct", Value::as_f64)?.unwrap_or(1.0);
    let widened = |len: usize, share: f64| side(len as f64 / share).ok_or_else(|| unusable(file, "crop_pct"));
    Ok(match (processor, resize.filter(|_| json["do_resize"] != false)) {
        ("convnext" | "resnet" | "regnet" | "cvt", Some(Resize::ShorterSide(side))) => match side {
            ..384 => (Some(Resize::ShorterSide(widened(side, share)?)), Some(square(side))),
            _ => (Some(Resize::Exactly(square(side))), None),
        },
        ("poolformer", Some(Resize::ShorterSide(side) | Resize::Exactly(Size { height: side, .. }))) => {
            (Some(Resize::ShorterSide(widened(side, share)?)), crop)
        }
        ("levit", Some(Resize::ShorterSide(side))) => {
            (Some(Resize::ShorterSide(widened(side, 0.875)?)), crop)
        }
        (_, resize) => (resize, crop),
    })
}

/// A processor computes `(pixel · factor − offset − mean) / std`.
fn normalization(file: &File, json: &Value) -> Result<Option<Normalization>, FormatError> {
    let factor = value_of(file, json, "rescale_factor", |it| it.as_f64().filter(|&factor| factor > 0.0))?;
    let rescales = json["do_rescale"] != false;
    let white = if rescales { factor.map_or(1.0, |factor| 255.0 * factor) } else { 255.0 };
    let offset = if rescales && json["rescale_offset"] == true { 1.0 } else { 0.0 };
    let figures = (value_of(file, json, "image_mean", figures)?, value_of(file, json, "image_std", figures)?);
    let (mean, std) = match figures {
        _ if json["do_normalize"] == false => (vec![0.0], vec![1.0]),
        (Some(mean), Some(std)) => (mean, std),
        _ => return Ok(None),
    };
    // EfficientNet's divides by the std once more.
    let power = if json["include_top"] == true { 2 } else { 1 };
    let normalization = Normalization {
        mean: mean.iter().map(|mean| (mean + offset) / white).collect(),
        std: std.iter().map(|std| std.powi(power) / white).collect(),
    };
    normalization.check(mean.len().max(std.len())).map_err(|error| file.error(error))?;
    Ok(Some(normalization))
}
