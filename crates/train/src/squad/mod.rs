//! Extractive question answering: the model points at a span of the context.

mod score;
mod split;
mod tokenizer;
mod windows;

pub(crate) use score::{Guess, scores};
pub use split::Questions;
pub(crate) use split::Splits;
pub(crate) use windows::{Tokens, Windows};
