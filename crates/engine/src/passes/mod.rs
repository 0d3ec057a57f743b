//! From settings to a plan, and from a plan to its answers. Each pass is a plain function.

mod bias;
mod calibrate;
mod clips;
mod compensate;
mod distilled;
mod divergence;
mod equalize;
mod guesses;
mod held_out;
mod observe;
mod predict;
mod quantize;
mod reference;

pub use self::held_out::Trial;
pub(crate) use self::{
    calibrate::calibrate,
    distilled::stored_plan,
    divergence::divergences,
    guesses::check_guesses,
    observe::{Activations, binned_weights, observe, observe_operands},
    predict::{predict, predict_together},
    quantize::{Quantized, afresh, choose_steps, finish, is_quick_to_finish, quantize, with_steps},
};
