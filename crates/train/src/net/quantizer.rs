//! Fake quantization: the levels that integers will have, as floats, with an estimator for the gradient.

use clipscope_quant::{Estimator, Grid, Method};

use super::Mode;
use crate::kernels::{Kernels, TensorOf};

pub(crate) struct FakeQuantizer<K: Kernels> {
    pub(crate) grid: Grid,
    method: Method,
    pub(crate) rows: usize,
    estimator: Estimator,
    /// A static run fixes the clips here. Without them each pass finds its own.
    pub(crate) fixed: Option<TensorOf<K>>,
}

/// What the gradient through one quantizer needs. It is empty where the slope is 1 for every value.
pub(super) struct Slope<K: Kernels>(Option<(TensorOf<K>, TensorOf<K>, Estimator)>);

impl<K: Kernels> FakeQuantizer<K> {
    pub(super) fn new(grid: Grid, method: Method, rows: usize, estimator: Estimator) -> Self {
        Self { grid, method, rows, estimator, fixed: None }
    }

    /// Replaces `x` with its levels, and returns the clips too.
    pub(super) fn apply(&self, x: TensorOf<K>, mode: Mode) -> (TensorOf<K>, TensorOf<K>, Slope<K>) {
        let clips = self.fixed.clone().unwrap_or_else(|| K::clips(&x, self.rows, self.grid, self.method));
        let can_clip = self.fixed.is_some() || self.method != Method::Max;
        let has_slope = matches!(mode, Mode::Train { .. }) && can_clip && self.estimator != Estimator::Ste;
        let slope = Slope(has_slope.then(|| (x.clone(), clips.clone(), self.estimator)));
        let levels = if matches!(mode, Mode::Calibrate) { x } else { K::fake_quantize(x, &clips, self.grid) };
        (levels, clips, slope)
    }
}

impl<K: Kernels> Slope<K> {
    pub(super) fn apply(self, gradient: TensorOf<K>) -> TensorOf<K> {
        match self.0 {
            Some((x, clips, estimator)) => K::fake_quantize_backward(gradient, &x, &clips, estimator),
            None => gradient,
        }
    }
}
