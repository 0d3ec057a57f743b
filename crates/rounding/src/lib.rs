//! Compensated rounding of one layer's weights. Slices in, codes out.
//!
//! Weights are rounded one input at a time, and those still to come make up for each error, as in GPTQ (Frantar et al.,
//! 2022). They also make up for the error that the layer's input brings, as in Qronos (Zhang et al., 2025).
//! `docs/accuracy.md` has the mathematics.
//!
//! Processors round faer's sums differently. It works in f64, so that those last digits almost never reach a code or a
//! clip, and the page and the command line agree.

mod cholesky;
mod host;
mod layer;
mod moments;
mod rows;
mod sweep;

pub use self::{
    host::{Host, Processor, stretches},
    layer::{Clipping, Compensated, Problem, compensate},
    rows::Rows,
    sweep::Nudge,
};
pub use moments::FEW_INPUTS;
