//! Fake quantization: the levels that integers will have, as floats, and the gradient through them.

use burn_backend::tensor::Device;
use clipscope_quant::{Estimator, Grid, Method};

use super::Mode;
use crate::{
    kernels::{Kernels, TensorOf},
    parameter::{Parameter, Role},
    tensor::Tensor,
};

pub(crate) struct FakeQuantizer<K: Kernels> {
    pub(crate) grid: Grid,
    method: Method,
    pub(crate) rows: usize,
    estimator: Estimator,
    clips: Clips<K>,
}

enum Clips<K: Kernels> {
    /// Each pass finds its own.
    Dynamic,
    Fixed(TensorOf<K>),
    /// They are the net's parameter with this index. With `of_samples`, the tensor holds a batch.
    Learned {
        parameter: usize,
        of_samples: bool,
    },
}

/// What the gradient through one quantizer needs. Each has the values and the clips.
pub(super) enum Slope<K: Kernels> {
    /// The slope is 1 for every value.
    One,
    Estimated([TensorOf<K>; 2], Estimator),
    /// With `rounding`, a clip's gradient also counts what the values within it are rounded by.
    Learned {
        operands: [TensorOf<K>; 2],
        grid: Grid,
        rounding: bool,
        parameter: usize,
        scale: f32,
    },
}

impl<K: Kernels> FakeQuantizer<K> {
    pub(super) fn new(grid: Grid, method: Method, rows: usize, estimator: Estimator) -> Self {
        Self { grid, method, rows, estimator, clips: Clips::Dynamic }
    }

    /// Makes its clips a parameter, if its method learns those of such a tensor. [`FakeQuantizer::fix`] gives them their start.
    pub(super) fn learn(
        &mut self,
        name: String,
        of_samples: bool,
        parameters: &mut Vec<Parameter<K>>,
        device: &Device<K::Backend>,
    ) {
        match self.method {
            Method::Pact if !of_samples => self.method = Method::Octav,
            Method::Lsq | Method::Pact => {
                self.clips = Clips::Learned { parameter: parameters.len(), of_samples };
                let values = Tensor::new(vec![0.0; self.rows], &[self.rows], device);
                parameters.push(Parameter { name, shape: vec![self.rows], values, role: Role::Clip });
            }
            _ => {}
        }
    }

    pub(super) fn learns(&self) -> bool {
        matches!(self.clips, Clips::Learned { .. })
    }

    /// Sets clips that are learned from here on. Any others are fixed so, if the run is static.
    pub(crate) fn fix(&mut self, clips: TensorOf<K>, is_static: bool, parameters: &mut [Parameter<K>]) {
        match self.clips {
            Clips::Learned { parameter, .. } => parameters[parameter].values = clips,
            Clips::Dynamic | Clips::Fixed(_) if is_static => self.clips = Clips::Fixed(clips),
            Clips::Dynamic | Clips::Fixed(_) => {}
        }
    }

    /// The clips that it has whatever the values.
    pub(crate) fn own_clips(&self, parameters: &[Parameter<K>]) -> Option<TensorOf<K>> {
        match &self.clips {
            Clips::Dynamic => None,
            Clips::Fixed(clips) => Some(clips.clone()),
            &Clips::Learned { parameter, .. } => Some(parameters[parameter].values.clone()),
        }
    }

    /// The clips that the values suggest. LSQ starts from a step of `2 mean|x| / √highest`, and PACT from OCTAV's clip.
    pub(crate) fn find_clips(&self, x: &TensorOf<K>) -> TensorOf<K> {
        let (rows, row_len) = (self.rows, x.len() / self.rows);
        match self.method {
            Method::Lsq => {
                let factor =
                    2.0 * self.grid.steps() as f32 / (self.grid.highest() as f32).sqrt() / row_len as f32;
                x.clone().abs().reshape(&[rows, row_len]).sum_over_last().reshape(&[rows]) * factor
            }
            Method::Pact => K::clips(x, rows, self.grid, Method::Octav),
            method => K::clips(x, rows, self.grid, method),
        }
    }

    /// Replaces `x` with its levels, and returns the clips too.
    pub(super) fn apply(
        &self,
        x: TensorOf<K>,
        mode: Mode,
        parameters: &[Parameter<K>],
    ) -> (TensorOf<K>, TensorOf<K>, Slope<K>) {
        if matches!(mode, Mode::Calibrate) {
            let clips = self.find_clips(&x);
            return (x, clips, Slope::One);
        }
        let clips = self.own_clips(parameters).unwrap_or_else(|| self.find_clips(&x));
        let slope = if let Mode::Train { samples, .. } = mode {
            self.slope(&x, &clips, samples.len())
        } else {
            Slope::One
        };
        (K::fake_quantize(x, &clips, self.grid), clips, slope)
    }

    fn slope(&self, x: &TensorOf<K>, clips: &TensorOf<K>, samples: usize) -> Slope<K> {
        let (operands, grid) = ([x.clone(), clips.clone()], self.grid);
        match self.clips {
            Clips::Learned { parameter, of_samples } => {
                let (rounding, steps) = (self.method == Method::Lsq, grid.steps() as f32);
                let count = x.len() / if of_samples { samples } else { self.rows };
                // LSQ scales a step's gradient by 1 / √(count · highest), and its clip must then move `steps` times as far.
                let scale = if rounding {
                    steps / (count as f32 * grid.highest() as f32).sqrt()
                } else {
                    steps.recip()
                };
                Slope::Learned { operands, grid, rounding, parameter, scale }
            }
            Clips::Dynamic if self.method == Method::Max => Slope::One,
            _ if self.estimator == Estimator::Ste => Slope::One,
            Clips::Dynamic | Clips::Fixed(_) => Slope::Estimated(operands, self.estimator),
        }
    }
}

impl<K: Kernels> Slope<K> {
    /// Returns the gradient of the values, and adds that of any learned clips to `of_parameters`.
    pub(super) fn apply(
        self,
        gradient: TensorOf<K>,
        of_parameters: &mut Vec<(usize, TensorOf<K>)>,
    ) -> TensorOf<K> {
        match self {
            Self::One => gradient,
            Self::Estimated([x, clips], estimator) => {
                K::fake_quantize_backward(gradient, &x, &clips, estimator)
            }
            Self::Learned { operands: [x, clips], grid, rounding, parameter, scale } => {
                let [of_values, of_steps] = K::learned_backward(gradient, &x, &clips, grid, rounding);
                of_parameters.push((parameter, of_steps * scale));
                of_values
            }
        }
    }
}
