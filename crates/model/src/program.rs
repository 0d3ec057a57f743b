//! The steps that every back end executes.

use clipscope_quant::{Grid, Multiplier, keyword_enum};

use crate::{Conv, Curve, IntegerWeights, Rearrangement, Shape, Window};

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

/// An index into [`Program::slots`]. Slot 0 is the input, in float, and step `i` writes slot `i + 1`.
pub type SlotId = usize;

/// What the numbers in a slot are.
#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Floats,
    /// i32 sums, with the real value of 1 in each channel.
    Sums {
        units: Vec<f64>,
    },
    /// Codes of at most 8 bits.
    Codes {
        grid: Grid,
        step: f32,
    },
}

/// The result of a step, for each sample of a batch.
#[derive(Clone, Debug, PartialEq)]
pub struct Slot {
    pub shape: Shape,
    pub kind: Kind,
}

/// A slot's numbers, sample after sample.
#[derive(Clone, Debug, PartialEq)]
pub enum Values {
    Floats(Vec<f32>),
    Sums(Vec<i32>),
    Codes(Vec<i16>),
}

impl Slot {
    /// The real value of 1 in each channel, unless the slot holds floats.
    pub fn units(&self) -> Option<Vec<f64>> {
        match &self.kind {
            Kind::Floats => None,
            Kind::Sums { units } => Some(units.clone()),
            Kind::Codes { step, .. } => Some(vec![f64::from(*step); self.shape.channels]),
        }
    }

    /// The real numbers that this slot's values stand for.
    pub fn reals(&self, values: &Values) -> Vec<f64> {
        match (values, &self.kind) {
            (Values::Floats(values), _) => values.iter().map(|&value| value.into()).collect(),
            (Values::Sums(sums), Kind::Sums { units }) => {
                sums.iter().zip(units.iter().cycle()).map(|(&sum, unit)| f64::from(sum) * unit).collect()
            }
            (Values::Codes(codes), Kind::Codes { step, .. }) => {
                codes.iter().map(|&code| f64::from(code) * f64::from(*step)).collect()
            }
            _ => panic!("these values come from a slot of another kind"),
        }
    }
}

/// Each has a shader and a CPU twin of the same name.
#[derive(Clone, Debug, PartialEq)]
pub enum Kernel {
    ConvFloat {
        conv: Conv,
        weights: Vec<f32>,
        bias: Vec<f32>,
    },
    /// Codes to sums.
    ConvInt {
        conv: Conv,
        weights: IntegerWeights,
    },
    /// On floats or sums.
    Relu,
    ClampFloat([f32; 2]),
    /// On sums, with the bounds of each channel.
    ClampInt(Vec<[i32; 2]>),
    /// On floats or sums. Sums are pooled before they are rescaled, which gives the same codes for less work.
    MaxPool(Window),
    AddFloat,
    /// Codes to sums: each operand times its factor.
    AddInt {
        factors: [i32; 2],
    },
    /// The second operand may have one pixel.
    MulFloat,
    /// Codes to sums.
    MulInt,
    /// Divides each output pixel's total by its count.
    MeanFloat {
        window: Window,
        counts: Vec<u32>,
    },
    /// Codes to sums: each output pixel's total times its factor. The division is left to the slot's unit.
    MeanInt {
        window: Window,
        factors: Vec<i32>,
    },
    CurveFloat(Curve),
    /// Codes to sums, by a table that starts at code −128.
    Lookup(Vec<i32>),
    /// Joins the channels of two operands. Codes become sums.
    Concat,
    /// On floats or sums. Codes become sums.
    Gather(Rearrangement),
    /// Floats to codes.
    Quantize,
    /// Sums to codes, with a multiplier for each channel.
    Requantize(Vec<Multiplier>),
    /// Sums or codes to floats.
    Dequantize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub kernel: Kernel,
    pub inputs: Vec<SlotId>,
}

/// A network as the steps that a back end executes, with all that needs floating point settled.
#[derive(Clone, Debug, PartialEq)]
pub struct Program {
    pub(crate) slots: Vec<Slot>,
    pub(crate) steps: Vec<Step>,
    pub(crate) slot_of_node: Vec<SlotId>,
    /// The slot of the logits.
    pub(crate) output: SlotId,
}

impl Program {
    #[doc(hidden)]
    pub fn slots(&self) -> &[Slot] {
        &self.slots
    }

    #[doc(hidden)]
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// The slot that holds a network node's result.
    #[doc(hidden)]
    pub fn slot_of(&self, node: usize) -> SlotId {
        self.slot_of_node[node]
    }

    /// The step that writes a slot, for any but the input.
    #[doc(hidden)]
    pub fn writer(&self, slot: SlotId) -> Option<&Step> {
        self.steps.get(slot.checked_sub(1)?)
    }

    /// The codes of a node that is a layer in integers.
    #[doc(hidden)]
    pub fn integer_weights(&self, node: usize) -> Option<&IntegerWeights> {
        match &self.writer(self.slot_of(node))?.kernel {
            Kernel::ConvInt { weights, .. } => Some(weights),
            _ => None,
        }
    }

    /// For each step, whether it is a ReLU that changes no wanted slot. An unsigned grid after it does its work.
    #[doc(hidden)]
    pub fn idle_steps(&self, wanted: &[SlotId]) -> Vec<bool> {
        let mut keeps_negatives: Vec<bool> =
            (0..self.slots.len()).map(|slot| wanted.contains(&slot)).collect();
        for (index, step) in self.steps.iter().enumerate().rev() {
            let reads_negatives = match (&step.kernel, &self.slots[index + 1].kind) {
                (Kernel::Requantize(_), Kind::Codes { grid, .. }) => grid.signed,
                (Kernel::MaxPool(_), _) => keeps_negatives[index + 1],
                _ => true,
            };
            step.inputs.iter().for_each(|&slot| keeps_negatives[slot] |= reads_negatives);
        }
        let is_idle = |(step, keeps): (&Step, &bool)| matches!(step.kernel, Kernel::Relu) && !keeps;
        self.steps.iter().zip(&keeps_negatives[1..]).map(is_idle).collect()
    }

    /// The number of values in all slots for one sample, a measure of working memory.
    #[doc(hidden)]
    pub fn values_per_sample(&self) -> usize {
        self.slots.iter().map(|slot| slot.shape.size()).sum()
    }

    /// Multiply-adds for one sample, a measure of time.
    #[doc(hidden)]
    pub fn work_per_sample(&self) -> u64 {
        let work = self.steps.iter().zip(&self.slots[1..]).map(|(step, slot)| match &step.kernel {
            Kernel::ConvFloat { conv, .. } | Kernel::ConvInt { conv, .. } => {
                slot.shape.size() as u64 * conv.fan_in() as u64
            }
            _ => slot.shape.size() as u64,
        });
        work.sum()
    }
}
