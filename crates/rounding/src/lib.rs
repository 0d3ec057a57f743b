//! Compensated rounding of one layer's weights. Slices in, codes out.
//!
//! Weights are rounded one input at a time, and those still to come make up for each error, as in GPTQ (Frantar et al.,
//! 2022). They also make up for the error that the layer's input brings, as in Qronos (Zhang et al., 2025).
//! `docs/numerics.md` has the mathematics.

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
