//! Everything that a link restores, and the work that it calls for.

mod query;
mod setup;

use clipscope_experiment::{
    Budget, Change, ClipRequest, ClipSettings, DeviceChoice, Operand, QuantizeRequest, Sample, Target,
};
use clipscope_formats::Checkpoint;
use clipscope_model::{LayerSettings, Settings};
use clipscope_quant::{Bits, Granularity, Grid, Method, keyword_enum};
pub use setup::{FIGURES, figures_text, parse_figures};

use crate::{
    experiments::Focus,
    protocol::{BUILT_IN_MODELS, Job, LabTensor, Names, Setup},
};

keyword_enum! {
    pub enum View {
        Clips = "clips",
        Inspect = "inspect",
        Bits = "bits",
        Blame = "blame",
        Images = "images",
        Speed = "speed",
        Lab = "lab",
        Experiments = "experiments",
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct State {
    pub view: View,
    pub device: DeviceChoice,
    pub names: Names,
    pub setup: Setup,
    /// Whether an ONNX download stores its weights as int8.
    pub signed_weights: bool,
    pub settings: Settings,
    pub baseline: Method,
    pub limit: Option<usize>,
    pub target: Target,
    /// Whether histograms have a logarithmic axis.
    pub log: bool,
    pub budget: Budget,
    pub change: Change,
    pub image: usize,
    pub lab: Lab,
    pub focus: Focus,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Lab {
    pub sample: Sample,
    /// A tensor of the user's file, in place of the sample.
    pub tensor: Option<String>,
    /// A tensor of the experiment in focus, in place of both.
    pub recorded: Option<String>,
    pub bits: Bits,
    pub unsigned: bool,
    pub guess: Option<f32>,
    /// The iterate in view, counted from 0; the last if absent.
    pub step: Option<usize>,
}

impl Lab {
    pub fn chosen(&self) -> LabTensor {
        let own = self.tensor.clone().map_or(LabTensor::Sample(self.sample), LabTensor::Own);
        self.recorded.clone().map_or(own, LabTensor::Recorded)
    }
}

impl Default for State {
    fn default() -> Self {
        Self {
            view: View::Clips,
            device: DeviceChoice::Auto,
            names: Names::default(),
            setup: Setup::default(),
            signed_weights: false,
            settings: Settings::default().with_bits(Bits::FOUR),
            baseline: Method::Max,
            limit: None,
            target: Target::new(Operand::Input),
            log: false,
            budget: Budget::BitsPerWeight(3.5),
            change: Change::Broken,
            image: 0,
            lab: Lab {
                sample: Sample::Gaussian,
                tensor: None,
                recorded: None,
                bits: Bits::FOUR,
                unsigned: false,
                guess: None,
                step: None,
            },
            focus: Focus::default(),
        }
    }
}

impl State {
    /// The work that this view needs, if any.
    pub fn job(&self, timing: bool) -> Option<Job> {
        if self.view == View::Lab {
            let grid = Grid { bits: self.lab.bits, signed: !self.lab.unsigned, kind: self.settings.grid };
            let mut request = ClipRequest::new(ClipSettings {
                method: Method::Octav,
                grid,
                granularity: Granularity::Tensor,
            });
            (request.explain, request.first_guess, request.timing) = (true, self.lab.guess, timing);
            return Some(Job::Clip { tensor: self.lab.chosen(), histogram: None, request });
        }
        let mut request = QuantizeRequest::default();
        (request.settings, request.baseline, request.limit) =
            (self.settings.clone(), Some(self.baseline), self.limit);
        match self.view {
            View::Clips => request.histograms = true,
            View::Inspect => request.inspection = Some(self.target.clone()),
            View::Bits => (request.ladder, request.bits_sweep) = (true, true),
            View::Blame => {
                (request.snr, request.sensitivity, request.fit_size) = (true, true, Some(self.budget))
            }
            View::Images => (request.answers, request.trace) = (true, Some(self.image)),
            View::Speed => request.benchmark = timing,
            View::Lab | View::Experiments => return None,
        }
        Some(Job::Quantize { names: self.names.clone(), setup: self.setup.clone().into(), request })
    }

    /// Settings that name a layer or an image do not carry over to another model or data set.
    /// The user's own model starts at 8 bits, where it is likely to work.
    pub fn switch_to(&mut self, names: Names, setup: Setup) {
        if names.model != self.names.model && !BUILT_IN_MODELS.contains(&names.model.as_str()) {
            self.settings = self.settings.clone().with_bits(Bits::EIGHT);
        }
        self.setup = setup;
        if names != self.names {
            self.settings.layers.clear();
            (self.names, self.target.layer, self.target.channel, self.image) = (names, None, 0, 0);
        }
    }

    /// Shows a checkpoint as it was trained, which is when it has its trained clips.
    pub fn take_trained(&mut self, settings: Settings) {
        self.baseline = if settings.method == Method::Max { Method::Octav } else { Method::Max };
        self.settings = settings;
    }

    /// Shows a tensor of the experiment in focus, on the grid that it had there.
    pub fn open_recorded(&mut self, name: &str, grid: Grid) {
        let (recorded, unsigned) = (Some(name.to_owned()), !grid.signed);
        self.lab = Lab { recorded, bits: grid.bits, unsigned, guess: None, step: None, ..self.lab.clone() };
        (self.view, self.settings.grid, self.log) = (View::Lab, grid.kind, true);
    }

    /// Shows the first tensor of a file, unless a link has been waiting for another of them.
    pub fn open_tensors(&mut self, names: &[String]) {
        (self.view, self.lab.recorded) = (View::Lab, None);
        if self.lab.tensor.as_ref().is_none_or(|name| !names.contains(name)) {
            (self.lab.tensor, self.lab.guess, self.lab.step) = (names.first().cloned(), None, None);
        }
    }

    /// Such as `resnet-int8.onnx`. A run's checkpoint is named after its folder.
    pub fn onnx_name(&self) -> String {
        let model = &self.names.model;
        let folder = model.strip_suffix(Checkpoint::FILE_NAME).and_then(|rest| rest.strip_suffix('/'));
        let file = folder.unwrap_or(model).rsplit('/').next().unwrap_or_default();
        let stem = file.rsplit_once('.').filter(|_| folder.is_none()).map_or(file, |split| split.0);
        format!("{stem}-int{}.onnx", self.settings.weight_bits)
    }

    /// The layers that have settings of their own.
    pub fn exceptions(&self) -> impl Iterator<Item = (&String, &LayerSettings)> {
        self.settings.layers.iter().filter(|layer| *layer.1 != LayerSettings::default())
    }
}
