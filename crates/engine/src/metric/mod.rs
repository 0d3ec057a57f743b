//! How an output is judged. Every output has a signal-to-noise ratio, and one that scores classes has an accuracy too.

mod accuracy;
mod divergence;
mod noise;

pub use self::accuracy::top_class;
pub(crate) use self::{
    accuracy::{Accuracy, top_answer},
    divergence::{kl_divergence, log_probabilities},
    noise::{Excerpt, Powers},
};
