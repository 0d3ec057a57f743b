//! The state as a URL's query. Keys are named as the command line's flags, and defaults are left out.

use clipscope_experiment::{Goal, Steps, TracedOutput};
use clipscope_model::{LayerSettings, Setting, Settings, parse_switch};
use clipscope_quant::{SettingError, parse_clip};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::State;
use crate::{experiments::published, hub, inputs::FileRef};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b':')
    .remove(b',')
    .remove(b'=')
    .remove(b'/');

impl State {
    /// Returns the state in a URL's query, and a complaint for each value that had to be passed over.
    pub fn from_query(query: &str) -> (Self, Vec<String>) {
        let pairs = form_urlencoded::parse(query.trim_start_matches('?').as_bytes());
        let model = pairs.filter(|pair| pair.0 == "model").last().unwrap_or_default().1;
        let (mut state, mut complaints) = (Self::defaults_for(&model), Vec::new());
        for (key, value) in pairs {
            if let Err(error) = state.set(&key, &value) {
                complaints.push(format!("The link's {key} was passed over: {error}"));
            }
        }
        (state, complaints)
    }

    /// The query is empty for the default state, and otherwise starts with `?`.
    pub fn to_query(&self) -> String {
        let defaults = Self::defaults_for(&self.inputs.model.name).pairs();
        let changed = self.pairs().into_iter().filter(|pair| !defaults.contains(pair));
        let pairs: Vec<String> =
            changed.map(|(key, value)| format!("{key}={}", utf8_percent_encode(&value, ESCAPED))).collect();
        if pairs.is_empty() { String::new() } else { format!("?{}", pairs.join("&")) }
    }

    /// People write a link to Hugging Face themselves, and mean by it what the command line would.
    fn defaults_for(model: &str) -> Self {
        let usual = Self::default();
        if hub::is_on_hub(model) { Self { settings: Settings::default(), ..usual } } else { usual }
    }

    fn pairs(&self) -> Vec<(&'static str, String)> {
        let (Self { settings, target, lab, focus, .. }, setup) = (self, &self.inputs.setup);
        let id = |file: Option<&FileRef>| file?.id.clone();
        let name = |file: &Option<FileRef>| file.as_ref().map(|file| file.name.clone());
        let always: [(&str, &dyn ToString); 19] = [
            ("view", &self.view),
            ("device", &self.device),
            ("model", &self.inputs.model.name),
            ("data", &self.inputs.data.name),
            ("baseline", &self.baseline),
            ("bgr", &setup.preprocessing.bgr),
            ("step", &self.step),
            ("operand", &target.operand),
            ("channel", &target.channel),
            ("log-counts", &self.log),
            ("fit-size", &self.budget),
            ("changes", &self.change),
            ("image", &self.image),
            ("sample", &lab.sample),
            ("lab-bits", &lab.bits),
            ("unsigned", &lab.unsigned),
            ("experiment", &focus.experiment),
            ("moment", &focus.moment),
            ("role", &focus.role),
        ];
        let optional = [
            ("limit", self.limit.map(|limit| limit.to_string())),
            ("inspect-layer", target.layer.clone()),
            ("close-up", self.look.sample.map(|sample| sample.to_string())),
            ("close-up-output", self.look.output.clone()),
            ("close-up-channel", self.look.channel.map(|channel| channel.to_string())),
            ("tensor", lab.tensor.clone()),
            ("tensor-file", name(&lab.file)),
            ("saved", name(&self.saved)),
            ("recorded", lab.recorded.clone()),
            ("first-guess", lab.guess.map(|guess| guess.to_string())),
            ("iterate", lab.step.map(|step| step.to_string())),
            ("paper-table", focus.table.map(|table| table.to_string())),
            ("run-model", focus.model.clone()),
            ("run-bits", focus.bits.clone()),
            ("run-layer", focus.layer.clone()),
            ("timing", focus.timing.clone()),
            ("timeline", focus.timeline.clone()),
            ("if-bandwidth", focus.levers.gb_per_second.map(|figure| figure.to_string())),
            ("if-latency", focus.levers.latency_microseconds.map(|figure| figure.to_string())),
            ("if-batch", focus.levers.batch.map(|figure| figure.to_string())),
            ("if-gradient-bits", focus.levers.gradient_bits.map(|figure| figure.to_string())),
            ("samples", focus.samples.map(|count| count.to_string())),
            ("gradient-bytes", focus.gradient_bytes.map(|count| count.to_string())),
            ("model-id", id(Some(&self.inputs.model))),
            ("data-id", id(Some(&self.inputs.data))),
            ("classes-id", id(setup.classes.as_ref())),
            ("tensor-file-id", id(lab.file.as_ref())),
            ("saved-id", id(self.saved.as_ref())),
        ];
        let mut pairs = always.map(|(key, value)| (key, value.to_string())).to_vec();
        // People read a link from its start, so what is quantized and how come before the view's details.
        pairs.splice(4..4, settings.pairs());
        pairs.extend(self.goal.pairs());
        pairs.extend(setup.pairs());
        pairs.extend(optional.into_iter().filter_map(|(key, value)| Some((key, value?))));
        pairs.extend(self.exceptions().map(|(name, layer)| ("layer", format!("{name}:{}", layer.changes()))));
        pairs.extend(self.traced.iter().map(|output| ("trace-output", output.to_string())));
        pairs
    }

    /// Follows this output of its layer, in place of any other.
    pub fn trace(&mut self, output: TracedOutput) {
        self.traced.retain(|other| other.layer != output.layer);
        self.traced.push(output);
    }

    /// Tells whether it knows the key. Mail and chat programs add their own.
    pub fn set(&mut self, key: &str, value: &str) -> Result<bool, SettingError> {
        let whole = || value.parse::<usize>().map_err(|_| SettingError::new("a whole number", value));
        let switch = || parse_switch(value);
        let positive = || {
            let figure = value.parse().ok().filter(|figure| (1e-9..=1e9).contains(figure));
            figure.ok_or_else(|| SettingError::new("a number above 0", value))
        };
        let identify =
            |file: Option<&mut FileRef>| file.into_iter().for_each(|file| file.id = Some(value.to_owned()));
        let settings = &mut self.settings;
        match key {
            _ if let Some(setting) = Setting::named(key) => (setting.in_model.parse)(settings, value)?,
            "view" => self.view = value.parse()?,
            "step" => self.step = value.parse()?,
            "device" => self.device = value.parse()?,
            "model" => self.inputs.model = FileRef::named(value),
            "data" => self.inputs.data = FileRef::named(value),
            "saved" => self.saved = Some(FileRef::named(value)),
            "tensor-file" => self.lab.file = Some(FileRef::named(value)),
            "model-id" => identify(Some(&mut self.inputs.model)),
            "data-id" => identify(Some(&mut self.inputs.data)),
            "classes-id" => identify(self.inputs.setup.classes.as_mut()),
            "tensor-file-id" => identify(self.lab.file.as_mut()),
            "saved-id" => identify(self.saved.as_mut()),
            "baseline" => self.baseline = value.parse()?,
            "layer" => LayerSettings::split(value)
                .and_then(|(name, changes)| settings.layer_mut(name).apply(changes))?,
            "plain" if switch()? => *settings = Steps::default().applied_to(settings),
            // Links start from the textbook quantizer.
            "plain" => {}
            "max-size" => self.goal.max_size = Some(Goal::parse_size(value)?),
            "max-drop" => self.goal.max_drop = Some(Goal::parse_drop(value)?),
            "min-snr" => self.goal.min_snr = Some(Goal::parse_snr(value)?),
            "limit" => self.limit = Some(whole()?.max(1)),
            "inspect-layer" => self.target.layer = Some(value.to_owned()),
            "operand" => self.target.operand = value.parse()?,
            "channel" => self.target.channel = whole()?,
            "log-counts" => self.log = switch()?,
            "fit-size" => self.budget = value.parse()?,
            "changes" => self.change = value.parse()?,
            "image" => self.image = whole()?,
            "trace-output" => self.trace(value.parse()?),
            "close-up" => self.look.sample = Some(whole()?),
            "close-up-output" => self.look.output = Some(value.to_owned()),
            "close-up-channel" => self.look.channel = Some(whole()?),
            "sample" => self.lab.sample = value.parse()?,
            "tensor" => self.lab.tensor = Some(value.to_owned()),
            "lab-bits" => self.lab.bits = value.parse()?,
            "unsigned" => self.lab.unsigned = switch()?,
            "first-guess" => self.lab.guess = Some(parse_clip(value)?),
            "iterate" => self.lab.step = Some(whole()?),
            "experiment" => self.focus.experiment = value.to_owned(),
            "moment" => self.focus.moment = value.parse()?,
            "paper-table" => self.focus.table = Some(whole()?.clamp(1, published::TABLES.len())),
            "role" => self.focus.role = value.parse()?,
            "recorded" => self.lab.recorded = Some(value.to_owned()),
            "run-model" => self.focus.model = Some(value.to_owned()),
            "run-bits" => self.focus.bits = Some(value.to_owned()),
            "run-layer" => self.focus.layer = Some(value.to_owned()),
            "timing" => self.focus.timing = Some(value.to_owned()),
            "timeline" => self.focus.timeline = Some(value.to_owned()),
            "if-bandwidth" => self.focus.levers.gb_per_second = Some(positive()?),
            "if-latency" => self.focus.levers.latency_microseconds = Some(positive()?),
            "if-batch" => self.focus.levers.batch = Some(positive()?),
            "if-gradient-bits" => self.focus.levers.gradient_bits = Some(positive()?),
            "samples" => self.focus.samples = Some(whole()?.max(1)),
            "gradient-bytes" => self.focus.gradient_bytes = Some(whole()?.max(1)),
            _ => return self.inputs.setup.set(key, value),
        }
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_layers_name_may_hold_anything_and_defaults_are_left_out() {
        let (state, _) = State::from_query("?layer=a%26b%20%23:float");
        assert!(state.settings.layers["a&b #"].float);
        assert_eq!(State::from_query("?run-bits=2+bits").0.to_query(), "?run-bits=2%20bits");
        assert_eq!(State::default().to_query(), "");
    }

    #[test]
    fn a_bad_value_costs_only_itself() {
        let (state, complaints) = State::from_query("?utm_source=mail&weight-bits=11&activation-bits=2&&x");
        assert_eq!(state.to_query(), "?activation-bits=2");
        assert_eq!(
            complaints,
            ["The link's weight-bits was passed over: expected a width from 2 to 8 bits, found \"11\""]
        );
    }
}
