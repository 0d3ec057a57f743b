//! The keys that say how a model and its data are read. Links have them, and so do the answers to a question.

use clipscope_model::parse_switch;
use clipscope_quant::SettingError;

use crate::inputs::{FileRef, Setup};

/// This describes what [`parse_figures`] takes.
pub const FIGURES: &str = "a number, or one for each channel with commas between";

/// The keys that have no control of their own, and are set by answering a question.
const ANSWERED: [&str; 7] = ["raw", "white", "alpha", "labels", "numbering", "output", "variant"];

impl Setup {
    /// Lists the settings that are given, except `bgr`, which has an earlier place in links.
    pub(crate) fn pairs(&self) -> Vec<(&'static str, String)> {
        fn text(value: Option<impl ToString>) -> Option<String> {
            value.map(|value| value.to_string())
        }
        let figures = |figures: &[f64]| Some(figures_text(figures)).filter(|text| !text.is_empty());
        let (steps, switch) = (self.preprocessing, |is_on: bool| text(is_on.then_some(true)));
        let pairs = [
            ("rgb", switch(self.rgb)),
            ("arch", text(self.architecture)),
            ("variant", self.variant.clone()),
            ("output", self.output.clone()),
            ("raw", switch(steps.raw)),
            ("white", text(steps.white)),
            ("alpha", text(steps.alpha)),
            ("resize", text(steps.resize)),
            ("interpolation", text(steps.interpolation)),
            ("pad", text(steps.pad)),
            ("crop", text(steps.crop)),
            ("mean", figures(&self.mean)),
            ("std", figures(&self.std)),
            ("classes", self.classes.as_ref().map(|list| list.name.clone())),
            ("labels", self.labels.clone()),
            ("numbering", text(self.numbering)),
            ("calibration", text(self.calibration)),
        ];
        pairs.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
    }

    /// The flags of `clipscope train` that say the same.
    pub fn training_flags(&self) -> impl Iterator<Item = (&'static str, String)> {
        let pairs =
            self.pairs().into_iter().map(|(key, value)| (if key == "arch" { "model" } else { key }, value));
        pairs.chain(self.preprocessing.bgr.then(|| ("bgr", true.to_string())))
    }

    /// Tells whether it knows the key.
    pub fn set(&mut self, key: &str, value: &str) -> Result<bool, SettingError> {
        let switch = || parse_switch(value);
        let not_whole = |_| SettingError::new("a whole number", value);
        let steps = &mut self.preprocessing;
        match key {
            "arch" => self.architecture = Some(value.parse()?),
            "variant" => self.variant = Some(value.to_owned()),
            "output" => self.output = Some(value.to_owned()),
            "raw" => steps.raw = switch()?,
            "white" => steps.white = Some(value.parse().map_err(not_whole)?),
            "alpha" => steps.alpha = Some(value.parse()?),
            "resize" => steps.resize = Some(value.parse()?),
            "interpolation" => steps.interpolation = Some(value.parse()?),
            "pad" => {
                steps.pad = Some(value.parse().map_err(|_| SettingError::new("a grey from 0 to 255", value))?)
            }
            "crop" => steps.crop = Some(value.parse()?),
            "bgr" => (steps.bgr, self.rgb) = (switch()?, self.rgb && !switch()?),
            "rgb" => (self.rgb, steps.bgr) = (switch()?, steps.bgr && !switch()?),
            "mean" => self.mean = parse_figures(value)?,
            "std" => self.std = parse_figures(value)?,
            "classes" => self.classes = Some(FileRef::named(value)),
            "labels" => self.labels = Some(value.to_owned()),
            "numbering" => self.numbering = Some(value.parse()?),
            "calibration" => self.calibration = Some(value.parse::<usize>().map_err(not_whole)?.max(1)),
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Takes what the user has typed or chosen between two other setups.
    pub fn take_changes(&mut self, before: &Self, after: &Self) {
        let earlier = before.pairs();
        for (key, value) in
            after.pairs().into_iter().filter(|pair| pair.0 != "classes" && !earlier.contains(pair))
        {
            self.set(key, &value).expect("a setup reads what it prints");
        }
        if before.preprocessing.bgr != after.preprocessing.bgr {
            (self.preprocessing.bgr, self.rgb) = (after.preprocessing.bgr, after.rgb);
        }
    }

    /// Lists the answers that were given, such as `labels: truth`.
    pub fn answers(&self) -> Vec<String> {
        let answered = self.pairs().into_iter().filter(|pair| ANSWERED.contains(&pair.0));
        answered
            .map(|(key, value)| if value == "true" { key.to_owned() } else { format!("{key}: {value}") })
            .collect()
    }

    pub fn forget_answers(&mut self) {
        (self.output, self.variant) = (None, None);
        self.forget_data();
    }

    /// Drops what was said of one data set and would mislead about the next.
    pub fn forget_data(&mut self) {
        let steps = &mut self.preprocessing;
        (steps.raw, steps.white, steps.alpha, self.labels, self.numbering) = (false, None, None, None, None);
    }
}

/// Prints every digit, so that [`parse_figures`] gives the same figures back.
pub fn figures_text(figures: &[f64]) -> String {
    figures.iter().map(f64::to_string).collect::<Vec<_>>().join(",")
}

/// Reads a mean or a std, also as it is pasted from Python.
pub fn parse_figures(text: &str) -> Result<Vec<f64>, SettingError> {
    let figures = text.split([',', ' ', '[', ']', '(', ')']).filter(|figure| !figure.is_empty());
    let finite = figures.map(|figure| figure.parse().ok().filter(|figure: &f64| figure.is_finite()));
    finite.collect::<Option<_>>().ok_or_else(|| SettingError::new(FIGURES, text))
}
