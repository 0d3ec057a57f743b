//! How an output is judged. Every output has a signal-to-noise ratio, and one that gives a class has an accuracy too.

mod divergence;
mod noise;
mod score;
mod tally;
mod task;

pub use self::task::top_class;
pub(crate) use self::{
    divergence::{kl_divergence, log_probabilities},
    noise::{Powers, noise_share, noise_shares_of_rows},
    score::{Predictions, Scorer},
    tally::Tally,
    task::Task,
};
