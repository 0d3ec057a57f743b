//! SGD and AdamW, as PyTorch computes them.

use clipscope_experiment::{Optimizer as Kind, Recipe};
use clipscope_model::{Real, Tensor as Stored};

use crate::{
    TrainError,
    exchange::Gradient,
    kernels::{AdamStep, Kernels, TensorOf},
    parameter::{Parameter, Role},
    tensor::Tensor,
};

const BETA_2: f64 = 0.999;
/// A checkpoint appends these to a parameter's name, for its momentum and for AdamW's mean square.
pub(crate) const STATE_NAMES: [&str; 2] = ["", ".squares"];

pub(crate) struct Optimizer<K: Kernels> {
    recipe: Recipe,
    /// AdamW's bias correction needs the number of steps taken so far.
    steps: usize,
    /// Each parameter has a state, which is empty until its first gradient.
    pub(crate) states: Vec<Vec<TensorOf<K>>>,
}

impl<K: Kernels> Optimizer<K> {
    pub(crate) fn new(recipe: &Recipe, steps: usize, parameters: &[Parameter<K>], saved: &[Stored]) -> Self {
        let state = |parameter: &Parameter<K>| {
            let part = |ending: &&str| {
                let is_own = |it: &&Stored| {
                    it.name().strip_suffix(ending) == Some(&parameter.name) && it.shape() == parameter.shape
                };
                let values = saved.iter().find(is_own)?.values().to_vec();
                Some(Tensor::new(values, &parameter.values.sides(), &parameter.values.device()))
            };
            STATE_NAMES.iter().map_while(part).collect()
        };
        Self { recipe: recipe.clone(), steps, states: parameters.iter().map(state).collect() }
    }

    pub(crate) fn step(
        &mut self,
        parameters: &mut [Parameter<K>],
        gradients: Vec<Gradient<K::Backend>>,
        lr: f64,
    ) -> Result<(), TrainError> {
        let Recipe { momentum, weight_decay, optimizer, .. } = self.recipe;
        let scale = self.scale(&gradients)?;
        self.steps += 1;
        for (index, gradient) in gradients {
            let (Parameter { values, shape, role, .. }, state) =
                (&mut parameters[index], &mut self.states[index]);
            // A clip that reached 0 would let nothing through, and so never learn again.
            let floor = (*role == Role::Clip).then(|| values.clone() * 0.5);
            if optimizer == Kind::Adamw {
                let unbiased = |beta: f64| (1.0 - beta.powf(self.steps as f64)).recip();
                let step = AdamStep {
                    gradient_scale: scale,
                    betas: [momentum as f32, BETA_2 as f32],
                    rate: (lr * unbiased(momentum)) as f32,
                    root_scale: unbiased(BETA_2).sqrt() as f32,
                    kept: if shape.len() > 1 { (1.0 - lr * weight_decay) as f32 } else { 1.0 },
                };
                let moments = std::mem::take(state)
                    .try_into()
                    .unwrap_or_else(|_| [(); 2].map(|()| values.clone() * 0.0));
                *state = K::adam(values, moments, gradient, step).into();
            } else {
                let pull = if scale < 1.0 { gradient * scale } else { gradient }
                    + values.clone() * weight_decay as f32;
                let velocity = match state.pop() {
                    Some(velocity) => velocity * momentum as f32 + pull,
                    None => pull,
                };
                *values = velocity.clone() * -lr as f32 + values.clone();
                state.push(velocity);
            }
            if let Some(floor) = floor {
                *values = (floor.clone() - values.clone()).if_positive(floor, values.clone());
            }
        }
        Ok(())
    }

    /// The factor that brings the norm of all gradients down to `max_grad_norm`, or 1 if it is within that.
    fn scale(&self, gradients: &[Gradient<K::Backend>]) -> Result<f32, TrainError> {
        let Some(most) = self.recipe.max_grad_norm.filter(|_| !gradients.is_empty()) else { return Ok(1.0) };
        let squares: Vec<_> = gradients.iter().map(|gradient| K::sum_of_squares(&gradient.1)).collect();
        let norm = Tensor::pack(&squares).to_vec()?.into_iter().map(f64::from).sum::<f64>().sqrt();
        Ok((most / (norm + 1e-6)).min(1.0) as f32)
    }
}
