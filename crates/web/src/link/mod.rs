//! Everything that a link restores, and the work that it calls for.

mod query;
mod setup;

use clipscope_experiment::{
    Budget, Change, ClipRequest, ClipSettings, DeviceChoice, Goal, Look, Operand, QuantizeRequest, Sample,
    Steps, Target, TracedOutput,
};
use clipscope_model::{LayerSettings, Settings};
use clipscope_quant::{Bits, Granularity, Grid, Method, keyword_enum};
pub use setup::{FIGURES, figures_text, parse_figures};

use crate::{
    experiments::Focus,
    inputs::{FileRef, Inputs},
    job_spec::{JobSpec, LabTensor},
};

keyword_enum! {
    pub enum View {
        Clips = "clips",
        Map = "map",
        Inspect = "inspect",
        Steps = "steps",
        Bits = "bits",
        Blame = "blame",
        Size = "size",
        Images = "images",
        Outputs = "outputs",
        Speed = "speed",
        Compare = "compare",
        Path = "path",
        Lab = "lab",
        Experiments = "experiments",
    }
}

keyword_enum! {
    /// The steps from a model to its file.
    pub enum PathStep {
        Open = "open",
        Check = "check",
        Budget = "target",
        Download = "download",
    }
}

/// Each example has its words and its link.
pub const EXAMPLES: [(&str, &str); 2] = [
    (
        "a MobileNet that the textbook quantizer breaks",
        "?view=steps&model=mobilenet-fashion&weight-bits=2&activation-bits=6&zero-points=on&equalize=on&rounding=compensated&target=onnx&limit=1000",
    ),
    ("an upscaler whose errors you can see", "?view=outputs&model=upscaler-fashion&bits=3&limit=200"),
];

impl View {
    /// Tells whether it shows the model in use.
    pub fn is_of_a_model(self) -> bool {
        !matches!(self, Self::Lab | Self::Experiments)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct State {
    pub view: View,
    pub step: PathStep,
    pub device: DeviceChoice,
    pub inputs: Inputs,
    /// A saved run is shown in place of the result of `inputs`.
    pub saved: Option<FileRef>,
    pub settings: Settings,
    pub baseline: Method,
    pub limit: Option<usize>,
    pub target: Target,
    /// Whether histograms have a logarithmic axis.
    pub log: bool,
    pub budget: Budget,
    pub goal: Goal,
    pub change: Change,
    pub image: usize,
    pub traced: Vec<TracedOutput>,
    pub look: Look,
    pub lab: Lab,
    pub focus: Focus,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Lab {
    pub sample: Sample,
    /// A tensor of the user's file, in place of the sample.
    pub tensor: Option<String>,
    /// The tensor comes from this file, which may be a saved report.
    pub file: Option<FileRef>,
    /// This names a tensor of the experiment in focus, which replaces both the sample and the user's tensor.
    pub recorded: Option<String>,
    pub bits: Bits,
    pub unsigned: bool,
    pub guess: Option<f32>,
    /// This is the iterate in view, counted from 0. If it is absent, the last is shown.
    pub step: Option<usize>,
}

impl Lab {
    pub fn chosen(&self) -> LabTensor {
        let own = self
            .tensor
            .clone()
            .map_or(LabTensor::Sample(self.sample), |name| LabTensor::Own(self.file.clone(), name));
        self.recorded.clone().map_or(own, LabTensor::Recorded)
    }

    /// Only a sample is known to have no negative values, so any other tensor starts out signed.
    pub fn choose(&mut self, tensor: LabTensor) {
        self.unsigned = tensor == LabTensor::Sample(Sample::Relu);
        (self.guess, self.step, self.tensor, self.file, self.recorded) = (None, None, None, None, None);
        match tensor {
            LabTensor::Sample(sample) => self.sample = sample,
            LabTensor::Own(file, name) => (self.file, self.tensor) = (file, Some(name)),
            LabTensor::Recorded(name) => self.recorded = Some(name),
        }
    }
}

/// A link leaves these out, so they are a part of its format and follow no other default.
impl Default for State {
    fn default() -> Self {
        Self {
            view: View::Clips,
            step: PathStep::Open,
            device: DeviceChoice::Auto,
            inputs: Inputs::default(),
            saved: None,
            settings: Settings::plain().with_bits(Bits::FOUR),
            baseline: Method::Max,
            limit: None,
            target: Target::new(Operand::Input),
            log: false,
            budget: Budget::BitsPerWeight(3.5),
            goal: Goal::default(),
            change: Change::Broken,
            image: 0,
            traced: Vec::new(),
            look: Look::default(),
            lab: Lab {
                sample: Sample::Gaussian,
                tensor: None,
                file: None,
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
    /// Returns the work that this view needs, if any.
    pub fn job(&self, timing: bool) -> Option<JobSpec> {
        if self.view == View::Lab {
            let grid = Grid { bits: self.lab.bits, signed: !self.lab.unsigned, kind: self.settings.grid };
            let mut request = ClipRequest::new(ClipSettings {
                method: Method::Octav,
                grid,
                granularity: Granularity::Tensor,
            });
            (request.explain, request.first_guess, request.timing) = (true, self.lab.guess, timing);
            return Some(JobSpec::Clip { tensor: self.lab.chosen(), histogram: None, request });
        }
        let mut request = QuantizeRequest::default();
        (request.settings, request.baseline, request.limit) =
            (self.settings.clone(), Some(self.baseline), self.limit);
        match self.view {
            View::Clips => request.histograms = true,
            View::Inspect => request.inspection = Some(self.target.clone()),
            View::Steps => {
                let mut channel = self.target.clone();
                channel.operand = Operand::Weights;
                (request.stages, request.inspection) = (true, Some(channel));
            }
            View::Bits => (request.ladder, request.bits_sweep) = (true, true),
            View::Blame => {
                (request.snr, request.sensitivity, request.fit_size) = (true, true, Some(self.budget))
            }
            View::Map => request.map = true,
            View::Size => request.goal = Some(self.goal),
            // All steps share a job, so that it runs on while the user reads them.
            View::Path => {
                (request.baseline, request.goal) = (None, Some(self.goal).filter(|it| !it.is_empty()))
            }
            View::Images => {
                (request.answers, request.trace, request.trace_outputs) =
                    (true, Some(self.image), self.traced.clone())
            }
            View::Outputs => request.close_up = Some(self.look.clone()),
            View::Speed => request.benchmark = timing,
            View::Compare | View::Lab | View::Experiments => return None,
        }
        if request.goal.is_some_and(|goal| !goal.is_empty()) {
            request.settings = self.settings.with_free_widths();
        }
        self.saved
            .is_none()
            .then(|| JobSpec::Quantize { inputs: self.inputs.clone().into(), request: request.into() })
    }

    /// Returns the view, unless it is a comparison without a saved run, or the path with one.
    pub fn tab(&self) -> View {
        match (self.view, &self.saved) {
            (View::Compare, None) | (View::Path, Some(_)) => View::Clips,
            (view, _) => view,
        }
    }

    /// The path is only for a model that is open, so it leaves any saved run.
    pub fn go_to(&mut self, view: View) {
        self.view = view;
        self.saved.take_if(|_| view == View::Path);
    }

    /// Takes the settings of this job. The view stays, and starts afresh where the job says nothing about it.
    pub fn adopt(&mut self, job: &JobSpec) {
        match job {
            JobSpec::Quantize { inputs, request } => {
                self.goal = request.goal.unwrap_or(self.goal);
                self.take_model(
                    (**inputs).clone(),
                    request.settings.clone(),
                    request.baseline.unwrap_or(self.baseline),
                );
                self.target = request.inspection.clone().unwrap_or(self.target.clone());
                self.look = request.close_up.clone().unwrap_or_default();
                (self.limit, self.image, self.traced) =
                    (request.limit, request.trace.unwrap_or(0), request.trace_outputs.clone());
            }
            JobSpec::Clip { tensor, request, .. } => {
                let grid = request.settings.grid;
                self.lab.choose(tensor.clone());
                (self.lab.bits, self.lab.unsigned, self.lab.guess) =
                    (grid.bits, !grid.signed, request.first_guess);
            }
        }
    }

    /// The layer and the image in view belong to the model before.
    pub fn take_model(&mut self, inputs: Inputs, settings: Settings, baseline: Method) {
        (self.inputs, self.settings, self.baseline, self.saved) = (inputs, settings, baseline, None);
        (self.target, self.image, self.traced) = (Target::new(self.target.operand), 0, Vec::new());
        self.look = Look::default();
    }

    /// Asks for these steps. Clips that were set by hand were for the values and the levels before, so they go.
    pub fn take_steps(&mut self, steps: Steps) {
        let keeps_levels =
            (steps.zero_points, steps.equalize) == (self.settings.zero_points, self.settings.equalize);
        self.settings = steps.applied_to(&if keeps_levels {
            self.settings.clone()
        } else {
            self.settings.without_clips()
        });
        self.redo_rounding();
    }

    /// Takes a model that a search has found. It is then the one that every view shows.
    pub fn take_candidate(&mut self, settings: Settings) {
        (self.settings, self.goal) = (settings, Goal::default());
    }

    /// Lets compensated rounding see the clips that were dragged after it.
    pub fn redo_rounding(&mut self) {
        self.settings.layers.values_mut().for_each(|layer| layer.keep_codes = false);
    }

    pub fn take_built_in_model(&mut self) {
        let Self { inputs, settings, baseline, .. } = Self::default();
        self.take_model(inputs, settings, baseline);
    }

    /// Shows a tensor of the experiment in focus, on the grid that it had there.
    pub fn open_recorded(&mut self, name: &str, grid: Grid) {
        self.lab.choose(LabTensor::Recorded(name.to_owned()));
        (self.lab.bits, self.lab.unsigned) = (grid.bits, !grid.signed);
        (self.view, self.settings.grid, self.log) = (View::Lab, grid.kind, true);
    }

    /// Returns the layers that have settings of their own.
    pub fn exceptions(&self) -> impl Iterator<Item = (&String, &LayerSettings)> {
        self.settings.layers.iter().filter(|layer| *layer.1 != LayerSettings::default())
    }
}
