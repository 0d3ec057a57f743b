use clipscope_experiment::Sample;
use clipscope_model::Tensor;
use rand::{Rng, SeedableRng};
use rand_distr::{Exp1, StandardNormal, StudentT};
use rand_pcg::Pcg64Mcg;

const LEN: usize = 1 << 18;
/// Enough outliers that clipping them costs more than rounding all else to zero.
const OUTLIERS: [f32; 5] = [400.0, -392.0, 397.0, -404.0, 388.0];

/// A tensor of 2^18 values, which are the same on every machine.
pub fn sample_tensor(sample: Sample) -> Tensor {
    Tensor::new(sample.to_string(), vec![LEN], sample_values(sample, LEN)).expect("samples are finite")
}

/// Random values of this kind, which are the same on every machine.
pub fn sample_values(sample: Sample, len: usize) -> Vec<f32> {
    let mut random = Pcg64Mcg::seed_from_u64(2022);
    let student = StudentT::new(3.0).expect("three degrees of freedom are valid");
    let value = |index: usize| {
        let normal: f32 = random.sample(StandardNormal);
        match sample {
            Sample::Gaussian => normal,
            Sample::Laplace => random.sample::<f32, _>(Exp1).copysign(normal),
            Sample::StudentT => random.sample::<f64, _>(student) as f32,
            Sample::Relu => normal.max(0.0),
            Sample::Silu => 2.0 * normal / (1.0 + libm::expf(-2.0 * normal)),
            Sample::Sparse => normal * f32::from(random.random_ratio(1, 10)),
            Sample::Outliers => OUTLIERS.get(index).copied().unwrap_or(normal),
        }
    };
    (0..len).map(value).collect()
}
