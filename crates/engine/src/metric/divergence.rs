//! How far one sample's class probabilities are from the float model's. It needs no labels, and moves long before an
//! answer does.

use clipscope_formats::Finish;

/// `logits` are those of one sample.
pub(crate) fn log_probabilities(logits: &[f64]) -> Vec<f32> {
    Finish::LogSoftmax.apply(logits).into_iter().map(|value| value as f32).collect()
}

/// The KL divergence of `noisy` from `clean`, in nats. Both are logarithms of probabilities.
pub(crate) fn kl_divergence(clean: &[f32], noisy: &[f32]) -> f64 {
    // These terms add up to the usual ones, but none is negative, so rounding cannot cancel a small total.
    let term = |(&clean, &noisy): (&f32, &f32)| {
        let (clean, noisy) = (f64::from(clean).max(-1e30), f64::from(noisy).max(-1e30));
        (libm::exp(clean) * (clean - noisy - 1.0) + libm::exp(noisy)).max(0.0)
    };
    clean.iter().zip(noisy).map(term).sum()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_biased_coin_is_as_far_from_a_fair_one_as_on_paper() {
        let [fair, biased] = [[0.5, 0.5], [0.9, 0.1]].map(|coin| coin.map(f32::ln));
        assert!((super::kl_divergence(&fair, &biased) - (5.0f64 / 3.0).ln()).abs() < 1e-6);
        assert_eq!(super::kl_divergence(&fair, &fair), 0.0);
    }
}
