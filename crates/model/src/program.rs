//! The steps that every back end executes.

use std::sync::Arc;

use clipscope_quant::{Levels, Multiplier, keyword_enum};

use crate::{Activation, Blend, Conv, Foreign, IntegerWeights, Rearrangement, Shape, Values, Window};

keyword_enum! {
    /// How much of a plan is carried out: the rungs between a float model and an integer one.
    pub enum Arithmetic {
        /// Weights are moved to their levels; all else is float.
        Weights = "weights",
        /// Activations are moved to their levels; all else is float.
        Activations = "activations",
        /// Both are moved, but sums and bias stay float, as in most quantization tools.
        Simulated = "simulated",
        /// Codes, i32 bias and sums, and integer requantization.
        Integer = "integer",
    }
}

/// An index into [`Program::slots`]. Slot 0 is the sample, and step `i` writes slot `i + 1`.
pub type SlotId = usize;

/// What the numbers in a slot are.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Kind {
    Floats,
    /// i32 sums, with the real value of 1 in each channel.
    Sums {
        scales: Vec<f64>,
    },
    /// Codes of at most 8 bits, counted from their zero point.
    Codes(Levels),
}

/// The result of a step, for each sample of a batch.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Slot {
    pub shape: Shape,
    pub kind: Kind,
}

impl Slot {
    /// The levels of a slot that holds codes.
    ///
    /// # Panics
    /// If it holds anything else. Lowering gives each kernel the kind of slots that it needs.
    pub fn levels(&self) -> Levels {
        let Kind::Codes(levels) = self.kind else { panic!("this slot holds no codes") };
        levels
    }

    /// The real value of 1 in each channel, unless the slot holds floats.
    pub fn scales(&self) -> Option<Vec<f64>> {
        match &self.kind {
            Kind::Floats => None,
            Kind::Sums { scales } => Some(scales.clone()),
            Kind::Codes(levels) => Some(vec![f64::from(levels.step); self.shape.channels]),
        }
    }

    /// Its values for so many samples, all zero.
    pub(crate) fn zeros(&self, samples: usize) -> Values {
        match self.kind {
            Kind::Floats => Values::Floats(vec![0.0; samples * self.shape.size()]),
            Kind::Sums { .. } => Values::Sums(vec![0; samples * self.shape.size()]),
            Kind::Codes(_) => Values::Codes(vec![0; samples * self.shape.size()]),
        }
    }

    /// The real numbers that this slot's values stand for.
    pub fn reals(&self, values: &Values) -> Vec<f64> {
        match (values, &self.kind) {
            (Values::Floats(values), _) => values.iter().map(|&value| value.into()).collect(),
            (Values::Sums(sums), Kind::Sums { scales }) => {
                sums.iter().zip(scales.iter().cycle()).map(|(&sum, scale)| f64::from(sum) * scale).collect()
            }
            (Values::Codes(codes), Kind::Codes(levels)) => {
                codes.iter().map(|&code| f64::from(code) * f64::from(levels.step)).collect()
            }
            _ => panic!("these values come from a slot of another kind"),
        }
    }
}

/// What executors can do. Operators are lowered to these, and each has a shader and a CPU twin of the same name.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Kernel {
    ConvFloat {
        conv: Conv,
        weights: Vec<f32>,
        bias: Vec<f32>,
    },
    /// This turns codes into sums.
    ConvInt {
        conv: Conv,
        weights: Arc<IntegerWeights>,
    },
    /// This takes floats or sums.
    Relu,
    /// This has the bounds of each channel, or one pair for all.
    ClampFloat(Vec<[f32; 2]>),
    /// This takes sums, and has the bounds of each channel.
    ClampInt(Vec<[i32; 2]>),
    /// This takes floats or sums. Sums are pooled before they are rescaled, which gives the same codes for less work.
    MaxPool(Window),
    AddFloat,
    /// This turns codes into sums, and multiplies each operand by its factor.
    AddInt {
        factors: [i32; 2],
    },
    /// The second operand may have one pixel.
    MulFloat,
    /// This turns codes into sums.
    MulInt,
    /// Divides each output pixel's total by its count.
    MeanFloat {
        window: Window,
        counts: Vec<u32>,
    },
    /// This multiplies each output pixel's total of codes by its factor. The division is left to the slot's scale.
    MeanInt {
        window: Window,
        factors: Vec<i32>,
    },
    /// There is one figure for each channel, or a single one for all, and likewise of the gains.
    ActivationFloat {
        function: Activation,
        figures: Vec<f32>,
        /// These multiply the function's operand and its result.
        gains: Vec<[f32; 2]>,
    },
    /// This turns codes into sums by a table for each channel, or by one for all. Each starts at the lowest code.
    Lookup(Vec<Vec<i32>>),
    /// Joins the channels of two operands. Codes become sums.
    Concat,
    /// This takes floats or sums. Codes become sums.
    Gather(Rearrangement),
    /// This takes floats or codes, and has the blends of rows and of columns. Codes become sums.
    Resize([Vec<Blend>; 2]),
    /// This turns floats into codes.
    Quantize,
    /// This turns sums into codes, with a multiplier for each channel.
    Requantize(Vec<Multiplier>),
    /// This turns sums or codes into floats.
    Dequantize,
    /// This takes any number of floats. It has no shader: every executor hands it to the processor.
    // It stays last, since serde numbers the variants after a skipped one in two ways.
    #[serde(skip)]
    Foreign(Foreign),
}

impl Kernel {
    /// The geometry of a convolution.
    pub fn conv(&self) -> Option<Conv> {
        if let Self::ConvFloat { conv, .. } | Self::ConvInt { conv, .. } = self { Some(*conv) } else { None }
    }

    /// The window of a kernel that slides one.
    pub fn window(&self) -> Option<Window> {
        match self {
            Self::ConvFloat { conv, .. } | Self::ConvInt { conv, .. } => Some(conv.window),
            Self::MaxPool(window) | Self::MeanFloat { window, .. } | Self::MeanInt { window, .. } => {
                Some(*window)
            }
            Self::Relu
            | Self::ClampFloat(_)
            | Self::ClampInt(_)
            | Self::AddFloat
            | Self::AddInt { .. }
            | Self::MulFloat
            | Self::MulInt
            | Self::ActivationFloat { .. }
            | Self::Lookup(_)
            | Self::Concat
            | Self::Gather(_)
            | Self::Resize(_)
            | Self::Foreign(_)
            | Self::Quantize
            | Self::Requantize(_)
            | Self::Dequantize => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Step {
    pub kernel: Kernel,
    pub inputs: Vec<SlotId>,
}

/// A network as the steps that a back end executes, with all that needs floating point settled.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Program {
    pub(crate) slots: Vec<Slot>,
    pub(crate) steps: Vec<Step>,
    pub(crate) slot_of_node: Vec<SlotId>,
    pub(crate) outputs: Vec<SlotId>,
    pub(crate) only_scores: bool,
}

impl Program {
    /// A program without steps, whose samples are like `input`.
    pub(crate) fn new(input: Slot) -> Self {
        Self {
            slots: vec![input],
            steps: Vec::new(),
            slot_of_node: Vec::new(),
            outputs: Vec::new(),
            only_scores: false,
        }
    }

    /// Lets the processor fuse and reorder this program's float sums. That is faster, but their last bits then depend on
    /// the instruction set, so no clip and no choice may come from them.
    pub fn only_scoring(self) -> Self {
        Self { only_scores: true, ..self }
    }

    pub fn slots(&self) -> &[Slot] {
        &self.slots
    }

    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// The slot that holds a network node's result.
    pub fn slot_of(&self, node: usize) -> SlotId {
        self.slot_of_node[node]
    }

    /// The step that writes a slot, for any but the input.
    pub fn writer(&self, slot: SlotId) -> Option<&Step> {
        self.steps.get(slot.checked_sub(1)?)
    }

    /// The slot of each of the network's outputs.
    pub fn outputs(&self) -> &[SlotId] {
        &self.outputs
    }

    /// Adds a step that keeps each channel of a float slot within its bounds, and returns the new slot.
    pub fn clamped(&mut self, slot: SlotId, bounds: Vec<[f32; 2]>) -> SlotId {
        self.push(Kernel::ClampFloat(bounds), vec![slot], self.slots[slot].shape, Kind::Floats)
    }

    pub(crate) fn push(&mut self, kernel: Kernel, inputs: Vec<SlotId>, shape: Shape, kind: Kind) -> SlotId {
        self.steps.push(Step { kernel, inputs });
        self.slots.push(Slot { shape, kind });
        self.steps.len()
    }

    /// The weights of its convolutions, a measure of the time to load it.
    pub fn weight_count(&self) -> usize {
        self.steps
            .iter()
            .filter_map(|step| step.kernel.conv())
            .map(|conv| conv.output.channels * conv.fan_in())
            .sum()
    }

    /// For another worker of the same build. A program with a foreign step cannot travel.
    pub fn to_bytes(&self) -> Option<Vec<u8>> {
        postcard::to_allocvec(self).ok()
    }

    /// Reads [`Program::to_bytes`], which is trusted: this is no stored format.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        postcard::from_bytes(bytes).ok()
    }

    /// The number of values in all slots for one sample, a measure of working memory.
    pub fn values_per_sample(&self) -> usize {
        self.slots.iter().map(|slot| slot.shape.size()).sum()
    }

    /// Multiply-adds for one sample, a measure of time.
    pub fn work_per_sample(&self) -> u64 {
        let work = self.steps.iter().zip(&self.slots[1..]).map(|(step, slot)| {
            let foreign = if let Kernel::Foreign(it) = &step.kernel { it.multiplications } else { 0 };
            foreign + slot.shape.size() as u64 * step.kernel.conv().map_or(1, Conv::fan_in) as u64
        });
        work.sum()
    }
}
