//! The commonest steps between two convolutions, in the widest vectors that the processor has.

use fearless_simd::{Level, dispatch};

use super::scalar;

pub(super) fn relu<T: Copy + Default + PartialOrd>(values: &mut [T]) {
    dispatch!(Level::new(), _simd => for value in values {
        *value = scalar::larger(*value, T::default());
    });
}

pub(super) fn add_int(a: &[i16], b: &[i16], factors: [i32; 2]) -> Vec<i32> {
    let mut sums = vec![0; a.len()];
    dispatch!(Level::new(), _simd => for ((sum, &a), &b) in sums.iter_mut().zip(a).zip(b) {
        *sum = scalar::weighted_sum(a, b, factors);
    });
    sums
}
