//! Every random number of a run follows from its seed and from what the number is for, so a run that resumes draws
//! the same ones with no state saved.

use rand::SeedableRng;
use rand_pcg::Pcg64Mcg;

#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Weights { tensor: usize },
    Order { epoch: usize },
    Augmentation { epoch: usize, sample: usize },
    Dropout { epoch: usize, sample: usize, node: usize },
}

pub(crate) fn generator(seed: u64, purpose: Purpose) -> Pcg64Mcg {
    let words = match purpose {
        Purpose::Weights { tensor } => [0, tensor, 0, 0],
        Purpose::Order { epoch } => [1, epoch, 0, 0],
        Purpose::Augmentation { epoch, sample } => [2, epoch, sample, 0],
        Purpose::Dropout { epoch, sample, node } => [3, epoch, sample, node],
    };
    let absorb =
        |key: u64, word: usize| rand::RngCore::next_u64(&mut Pcg64Mcg::seed_from_u64(key)) ^ word as u64;
    Pcg64Mcg::seed_from_u64(words.into_iter().fold(seed, absorb))
}
