//! What a student is given and what it should answer, both from the float model, and the loss between the two.

use clipscope_engine::barriers;
use clipscope_formats::Finish;
use clipscope_model::{CpuProgram, Network, Note, Program, SlotId, Values, listed};
use clipscope_quant::Cpu;

/// No channel counts as fainter than this share of its value's mean power.
const FAINTEST: f64 = 0.01;
/// What the last feature map counts for, beside class scores.
const HINT: f32 = 0.2;

/// The nodes of a network that are trained, and the float model that teaches them.
pub(super) struct Teacher {
    pub(super) program: CpuProgram,
    /// No layer comes before these, so the float model's values serve.
    pub(super) given: Vec<usize>,
    pub(super) trained: Vec<usize>,
    pub(super) targets: Vec<usize>,
    losses: Vec<Loss>,
    pub(super) note: Option<Note>,
}

enum Loss {
    /// The KL divergence of so many classes.
    Divergence(usize),
    /// Half the squared error, with a weight for each channel.
    Squares(Vec<f32>),
}

/// One batch, by [`Teacher::given`] and by [`Teacher::targets`].
pub(super) struct Lesson {
    pub(super) given: Vec<(usize, Vec<f32>)>,
    pub(super) answers: Vec<Vec<f32>>,
}

impl Teacher {
    /// `samples` show the power of each target. An error continues a sentence about the model.
    pub(super) fn new(network: &Network, gives_scores: bool, samples: &[f32]) -> Result<Self, String> {
        let (nodes, mut learns) = (network.nodes(), Vec::new());
        let name = |node: usize| {
            format!("the {} node \"{}\"", nodes[node].foreign().map_or("", |it| &it.kind), nodes[node].name)
        };
        let barriers = barriers(network).map_err(|node| {
            format!(
                "{} has no gradient, and lies between its layers. Quantize it with more bits instead",
                name(node)
            )
        })?;
        for node in nodes {
            learns.push(node.layer().is_some() || node.inputs.iter().any(|&source| learns[source]));
        }
        let [mut is_needed, mut is_target] = [(); 2].map(|()| vec![false; nodes.len()]);
        network.outputs().iter().for_each(|output| is_target[output.node] = true);
        for (index, node) in nodes.iter().enumerate().rev().filter(|it| learns[it.0]) {
            if barriers[index].is_some() && std::mem::take(&mut is_target[index]) {
                node.inputs.iter().for_each(|&source| is_target[source] = true);
            } else if is_target[index] || is_needed[index] {
                is_needed[index] = true;
                node.inputs.iter().for_each(|&source| is_needed[source] = true);
            }
        }
        let (trained, given): (Vec<usize>, _) =
            (0..nodes.len()).filter(|&node| is_needed[node]).partition(|&node| learns[node]);
        let mut targets = Vec::from_iter(trained.iter().copied().filter(|&node| is_target[node]));
        if targets.is_empty() {
            return Err("no layer leads to its outputs, so there is nothing to train".into());
        }
        let scores = Some(network.output()).filter(|node| gives_scores && targets.contains(node));
        // A few samples' scores say little, and the last map before them says much more.
        let hint = trained
            .iter()
            .copied()
            .rfind(|&node| nodes[node].shape.pixels() > 1)
            .filter(|node| scores.is_some() && !targets.contains(node));
        targets.extend(hint);
        let ends = Vec::from_iter((0..nodes.len()).filter(|&node| barriers[node] == Some(node)).map(name));
        let note = (!ends.is_empty()).then(|| {
            Note::info(format!(
                "training aims at the values before {}, for want of a gradient",
                listed(ends, 3)
            ))
        });
        let program = CpuProgram::new(Program::float(network).only_scoring(), Cpu::Simd);
        let mut teacher = Self { program, given, trained, targets, losses: Vec::new(), note };
        let loss = |(&node, values): (&usize, &Vec<f32>)| match nodes[node].shape {
            shape if Some(node) == scores => Loss::Divergence(shape.size()),
            shape => Loss::Squares(
                weights(values, shape.channels)
                    .into_iter()
                    .map(|it| it * if Some(node) == hint { HINT } else { 1.0 })
                    .collect(),
            ),
        };
        teacher.losses = teacher.targets.iter().zip(&teacher.lesson(samples).answers).map(loss).collect();
        Ok(teacher)
    }

    pub(super) fn program(&self) -> &Program {
        self.program.program()
    }

    pub(super) fn lesson(&self, samples: &[f32]) -> Lesson {
        let slots: Vec<SlotId> =
            self.given.iter().chain(&self.targets).map(|&node| self.program().slot_of(node)).collect();
        let mut values = self.program.run(samples, &slots).into_iter().map(Values::into_floats);
        Lesson { given: self.given.iter().copied().zip(&mut values).collect(), answers: values.collect() }
    }

    /// Turns the student's values of a target into the gradient of the batch's mean loss.
    pub(super) fn gradient(&self, target: usize, mut values: Vec<f32>, answers: &[f32]) -> Vec<f32> {
        match &self.losses[target] {
            &Loss::Divergence(classes) => {
                let samples = (values.len() / classes) as f64;
                let softmax = |logits: &[f32]| {
                    Finish::Softmax.apply(&Vec::from_iter(logits.iter().map(|&logit| f64::from(logit))))
                };
                for (own, answers) in values.chunks_mut(classes).zip(answers.chunks(classes)) {
                    let errors = softmax(own)
                        .into_iter()
                        .zip(softmax(answers))
                        .map(|(own, answer)| (own - answer) / samples);
                    // Subnormal gradients would change nothing, and slow every kernel after this.
                    own.iter_mut()
                        .zip(errors)
                        .for_each(|(own, error)| *own = if error.abs() < 1e-20 { 0.0 } else { error as f32 });
                }
            }
            Loss::Squares(weights) => {
                let (count, weights) = (values.len() as f32, weights.iter().cycle());
                values
                    .iter_mut()
                    .zip(answers)
                    .zip(weights)
                    .for_each(|((own, answer), weight)| *own = (*own - answer) * weight / count);
            }
        }
        values
    }
}

/// Half of the loss is the noise's share of all the power, and half the mean of each channel's share, as the held-out check
/// has it.
fn weights(values: &[f32], channels: usize) -> Vec<f32> {
    let power = |channel: usize| {
        let squares = values[channel..].iter().step_by(channels).map(|&value| f64::from(value).powi(2));
        squares.sum::<f64>() / (values.len() / channels) as f64
    };
    let powers = Vec::from_iter((0..channels).map(power));
    let mean =
        Some(powers.iter().sum::<f64>() / channels as f64).filter(|mean| mean.is_normal()).unwrap_or(1.0);
    powers.into_iter().map(|power| mean.recip().midpoint(power.max(FAINTEST * mean).recip()) as f32).collect()
}
