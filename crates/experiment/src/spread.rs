//! A figure that was measured with several seeds.

/// The mean of a figure over seeds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spread {
    pub mean: f64,
    /// This is the sample's standard deviation. It is absent for one seed.
    pub deviation: Option<f64>,
    pub least: f64,
    pub most: f64,
}

impl Spread {
    pub fn of(figures: impl IntoIterator<Item = f64>) -> Option<Self> {
        let figures: Vec<f64> = figures.into_iter().collect();
        let (least, most) =
            (figures.iter().copied().reduce(f64::min)?, figures.iter().copied().reduce(f64::max)?);
        let count = figures.len() as f64;
        let mean = figures.iter().sum::<f64>() / count;
        let squares: f64 = figures.iter().map(|figure| (figure - mean).powi(2)).sum();
        Some(Self { mean, deviation: (count > 1.0).then(|| (squares / (count - 1.0)).sqrt()), least, most })
    }
}
