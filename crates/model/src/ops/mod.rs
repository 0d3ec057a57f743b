//! The operators of a network, one module each.
//!
//! An operator knows its shape, the kernel that computes it in floats, and its spelling in ONNX. It may also have an
//! integer form. The executors know only kernels, so they need no word about a new operator.

mod add;
mod affine;
mod average_pool;
mod balance;
mod clamp;
mod concat;
mod foreign;
mod input;
mod layer;
mod max_pool;
mod mul;
mod pointwise;
mod rearrange;
mod relu;
mod resize;

use std::{any::Any, fmt::Debug, ops::RangeInclusive, sync::Arc};

pub use self::layer::Layer;
pub(crate) use self::{
    add::Add,
    affine::Affine,
    average_pool::AveragePool,
    balance::Balance,
    clamp::Clamp,
    concat::Concat,
    input::Input,
    max_pool::MaxPool,
    mul::Mul,
    pointwise::{MOST_FIGURES, Pointwise},
    rearrange::Rearrange,
    relu::Relu,
    resize::Resize,
};
use crate::{
    Activation, Kernel, NodePlan, Shape,
    error::Mismatch,
    onnx::{OnnxNode, OnnxWriter, Rank},
};

/// Where a ratio must become an integer, 1 becomes this: two 8-bit codes times it still fit an i32.
const FIXED_ONE: f64 = (1 << 22) as f64;

/// What a node of a [`Network`](crate::Network) computes.
pub trait Operator: Any + Debug + Send + Sync {
    /// What a drawing of the network calls it.
    fn label(&self) -> String;

    /// How many operands it takes.
    fn arity(&self) -> RangeInclusive<usize> {
        1..=1
    }

    /// The shape of its result. The number of operands has been checked against [`Operator::arity`].
    fn shape(&self, operands: &[Shape]) -> Result<Shape, Mismatch>;

    /// The kernel that computes it from floats.
    fn float(&self, shapes: Shapes) -> Kernel;

    /// Without an integer form, it is computed in floats between the integer layers.
    fn integer(&self) -> Option<IntegerForm<'_>> {
        None
    }

    /// What becomes of a factor on each channel of its operands.
    fn scaling(&self) -> Scaling<'_> {
        Scaling::Fixed
    }

    /// The operator that reads and writes each channel divided by its factor, if that is not this one. The factors
    /// obey [`Operator::scaling`].
    fn equalized(&self, _operand: &[f32], _result: &[f32]) -> Option<Arc<dyn Operator>> {
        None
    }

    /// The function that it applies to each value, if that is all that it does.
    fn activation(&self) -> Option<Activation> {
        None
    }

    /// Whether no data can make its result negative, given whether that holds for all its operands.
    fn is_non_negative(&self, operands_are: bool) -> bool;

    /// The most entries that its integer form keeps in tables. They count towards a network's limit on values.
    fn table_entries(&self) -> usize {
        0
    }

    /// The lowest and highest value that it lets through in every channel, if clamping is all that it does.
    fn bounds(&self) -> Option<[f32; 2]> {
        None
    }

    /// The rank that its operands must have in ONNX.
    fn onnx_rank(&self) -> Rank {
        Rank::Either
    }

    /// Whether [`Operator::write_onnx`] can write it. If not, only the file that it came from can spell it.
    fn has_spelling(&self) -> bool {
        true
    }

    /// Writes its float form, and returns the name of the result. The exporter puts the quantizers around it.
    fn write_onnx(&self, writer: &mut dyn OnnxWriter, node: &OnnxNode) -> String;
}

/// The shapes of an operator's first operand and of its result.
#[derive(Clone, Copy, Debug)]
pub struct Shapes {
    pub input: Shape,
    pub output: Shape,
}

/// How equalization's factors on an operator's operands relate to those on its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scaling<'a> {
    /// All of them must be 1.
    Fixed,
    /// Its weights take up any factors.
    Absorbed,
    /// It takes any factors, but a runtime needs a multiplication for them.
    Multiplied,
    /// Each channel has the same factor in all operands and in the result.
    Passed,
    /// One operand passes its factors on, and those of the other must be 1.
    Gated,
    /// The result has the factors of its operands, one operand after another.
    Joined,
    /// Each channel of the result has the factor of this channel of the operand, or is all zeros.
    Moved(&'a [Option<usize>]),
}

/// How an operator runs in integers.
#[derive(Clone, Copy)]
pub enum IntegerForm<'a> {
    /// Rounding commutes with it, so it works on a layer's sums as they are and needs no quantizer.
    OnSums(&'a dyn OnSums),
    /// Each operand is quantized first.
    OnCodes(&'a dyn OnCodes),
}

/// The integer form of an operator that takes one operand's sums.
pub trait OnSums {
    /// `scales` has the real value of 1 in each channel of the operand.
    fn lower(&self, scales: &[f64]) -> IntegerKernel;
}

/// The integer form of an operator that takes codes.
pub trait OnCodes {
    /// `plan` has a calibrated quantizer for each operand.
    fn lower(&self, plan: &NodePlan, shapes: Shapes) -> IntegerKernel;
}

/// A kernel that gives i32 sums.
pub struct IntegerKernel {
    pub kernel: Kernel,
    /// The real value of 1 in each channel of the result. A single scale serves all channels.
    pub scales: Vec<f64>,
}

impl dyn Operator {
    /// Whether its integer form needs no quantizer.
    pub fn passes_sums(&self) -> bool {
        matches!(self.integer(), Some(IntegerForm::OnSums(_)))
    }

    /// Whether its integer form needs a quantizer for each operand.
    pub fn takes_codes(&self) -> bool {
        matches!(self.integer(), Some(IntegerForm::OnCodes(_)))
    }
}
