//! The spelling of one layer's exceptions in flags and links: `conv2:weight-bits=3,method=max`.

use clipscope_quant::{SettingError, parse_clip};

use super::{LayerSettings, SETTINGS, Setting};

/// The prefixes of the changes that only a layer can have.
const OWN_CHANGES: [&str; 4] = ["float", "keep-codes", "weight-clip", "input-clip="];

impl LayerSettings {
    /// Splits `NAME:KEY=VALUE,...` into the name and the rest. Names and values may hold colons.
    pub fn split(text: &str) -> Result<(&str, &str), SettingError> {
        let colons = text.match_indices(':').map(|(at, _)| (&text[..at], &text[at + 1..]));
        let is_change = |text: &str| {
            let setting = text.split_once('=').and_then(|(key, _)| Setting::named(key));
            setting.is_some_and(|it| it.in_layer.is_some())
                || OWN_CHANGES.iter().any(|own| text.starts_with(own))
        };
        let mut splits = colons.filter(|(_, rest)| is_change(rest));
        splits.next().ok_or_else(|| refuse(text))
    }

    /// Applies changes as they are written in flags and links, such as `weight-bits=3,method=max`. Those before
    /// a faulty one stay applied.
    pub fn apply(&mut self, changes: &str) -> Result<(), SettingError> {
        for change in changes.split(',').map(str::trim) {
            match change.split_once('=') {
                None if change == "float" => self.float = true,
                None if change == "keep-codes" => self.keep_codes = true,
                Some((key, value))
                    if let Some(spelling) = Setting::named(key).and_then(|it| it.in_layer.as_ref()) =>
                {
                    (spelling.parse)(self, value)?
                }
                Some(("input-clip", ends)) => {
                    let (low, clip) = parse_ends(ends)?;
                    (self.input_low, self.input_clip) = (low, Some(clip));
                }
                Some(("weight-clip", clips)) => {
                    self.weight_clips = Some(clips.split('/').map(parse_clip).collect::<Result<_, _>>()?);
                }
                Some((key, clip)) => {
                    let channel = key.strip_prefix("weight-clip.").and_then(|channel| channel.parse().ok());
                    self.set_channel_clip(channel.ok_or_else(|| refuse(change))?, parse_clip(clip)?);
                }
                None => return Err(refuse(change)),
            }
        }
        Ok(())
    }

    /// The text that [`LayerSettings::apply`] reads back; empty if the layer has no exceptions.
    pub fn changes(&self) -> String {
        let joined = |clips: &Vec<f32>| clips.iter().map(f32::to_string).collect::<Vec<_>>().join("/");
        let print = |setting: &Setting| {
            Some(format!("{}={}", setting.key, (setting.in_layer.as_ref()?.print)(self)?))
        };
        let shared = [self.float.then(|| "float".to_owned())].into_iter().chain(SETTINGS.iter().map(print));
        let clips = [
            self.input_clip.map(|clip| match self.input_low {
                Some(low) => format!("input-clip={low}/{clip}"),
                None => format!("input-clip={clip}"),
            }),
            self.weight_clips.as_ref().map(|clips| format!("weight-clip={}", joined(clips))),
        ];
        let channels =
            self.channel_clips.iter().map(|(channel, clip)| format!("weight-clip.{channel}={clip}"));
        let late = self.keep_codes.then(|| "keep-codes".to_owned());
        shared.chain(clips).flatten().chain(channels).chain(late).collect::<Vec<_>>().join(",")
    }
}

/// Reads `S` or `LOW/HIGH`. A range of no width stands for a tensor that is all zeros, so it cannot be given.
fn parse_ends(text: &str) -> Result<(Option<f32>, f32), SettingError> {
    let Some((low, high)) = text.split_once('/') else {
        let clip = Some(parse_clip(text)?).filter(|&clip| clip > 0.0);
        return Ok((None, clip.ok_or_else(|| SettingError::new("an input clip above 0", text))?));
    };
    match (low.parse::<f32>(), parse_clip(high)) {
        (Ok(low), Ok(high)) if (f32::MIN..=0.0).contains(&low) && low < high => Ok((Some(low), high)),
        _ => Err(SettingError::new("LOW/HIGH with 0 between them, such as -0.3/6", text)),
    }
}

fn refuse(text: &str) -> SettingError {
    let expected = "LAYER:CHANGE,... where a change is float, method=M, bits=N, weight-bits=N, activation-bits=N, \
                    input-clip=S, input-clip=LOW/HIGH, weight-clip=S, weight-clip.CHANNEL=S or keep-codes";
    SettingError::new(expected, text)
}
