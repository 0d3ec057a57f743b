//! The optimizer's passes over every weight, which at BERT's size cost as much as a layer.

use rayon::prelude::*;

use super::{CHUNK, vectorized};
use crate::kernels::{ADAM_EPSILON, AdamStep};

const LANES: usize = 16;

pub(super) fn sum_of_squares(values: &[f32]) -> f64 {
    let of_chunk = |chunk: &[f32]| {
        let ((vectors, rest), mut sums) = (chunk.as_chunks::<LANES>(), [0.0f32; LANES]);
        vectorized!(for vector in vectors {
            sums.iter_mut().zip(vector).for_each(|(sum, value)| *sum += value * value);
        });
        sums.into_iter().chain(rest.iter().map(|value| value * value)).map(f64::from).sum()
    };
    values.par_chunks(CHUNK).map(of_chunk).collect::<Vec<f64>>().into_iter().sum()
}

pub(super) fn adam([values, means, squares]: [&mut [f32]; 3], gradient: &[f32], step: AdamStep) {
    let AdamStep { gradient_scale, betas, rate, root_scale, kept } = step;
    // The means of a word that does not come again would sink into the subnormals, which are slow.
    let flush = |mean: f32| if mean.abs() < 1e-30 { 0.0 } else { mean };
    let [values, means, squares] = [values, means, squares].map(|all| all.par_chunks_mut(CHUNK));
    (values, means, squares, gradient.par_chunks(CHUNK)).into_par_iter().for_each(
        |(values, means, squares, gradient)| {
            vectorized!(for (((value, mean), square), gradient) in
                values.iter_mut().zip(means).zip(squares).zip(gradient)
            {
                let gradient = gradient * gradient_scale;
                *mean = flush(*mean * betas[0] + gradient * (1.0 - betas[0]));
                *square = flush(*square * betas[1] + gradient * gradient * (1.0 - betas[1]));
                *value = *value * kept - *mean * rate / (square.sqrt() * root_scale + ADAM_EPSILON);
            });
        },
    );
}
