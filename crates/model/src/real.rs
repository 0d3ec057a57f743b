//! The arithmetic that an activation is written in, so that one formula serves the CPU, the shaders and training.

use std::ops::{Add, Div, Mul, Sub};

/// A float, a WGSL expression or a tensor. Every operation works value by value.
pub trait Real:
    Clone
    + Add<Output = Self>
    + Mul<Output = Self>
    + Add<f32, Output = Self>
    + Sub<f32, Output = Self>
    + Mul<f32, Output = Self>
    + Div<f32, Output = Self>
{
    /// This value, in the shape of `self`.
    fn constant(&self, value: f32) -> Self;
    fn clamp(self, low: f32, high: f32) -> Self;
    /// `then` where `self` is above zero, and `otherwise` elsewhere. Both are computed.
    fn if_positive(self, then: Self, otherwise: Self) -> Self;
    /// The caller keeps `self` small enough that this does not overflow.
    fn exp(self) -> Self;
    /// The caller keeps `self` above zero.
    fn ln(self) -> Self;
    fn sigmoid(self) -> Self;
    fn tanh(self) -> Self;
    fn erf(self) -> Self;

    /// `bound − self`.
    #[inline]
    fn below(self, bound: f32) -> Self {
        self * -1.0 + bound
    }
}

/// The functions give the bits of `libm`'s, since each platform's own would give it a table of its own.
impl Real for f32 {
    #[inline]
    fn constant(&self, value: f32) -> Self {
        value
    }

    #[inline]
    fn clamp(self, low: f32, high: f32) -> Self {
        f32::clamp(self, low, high)
    }

    #[inline]
    fn if_positive(self, then: Self, otherwise: Self) -> Self {
        if self > 0.0 { then } else { otherwise }
    }

    #[inline(always)]
    fn exp(self) -> Self {
        crate::exponential::exp(self)
    }

    #[inline]
    fn ln(self) -> Self {
        libm::logf(self)
    }

    #[inline(always)]
    fn sigmoid(self) -> Self {
        1.0 / (1.0 + Real::exp(-self))
    }

    #[inline]
    fn tanh(self) -> Self {
        libm::tanhf(self)
    }

    #[inline]
    fn erf(self) -> Self {
        libm::erff(self)
    }
}
