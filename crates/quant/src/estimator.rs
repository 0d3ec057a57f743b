//! The slopes that training pretends the quantizer has.

crate::keyword_enum! {
    /// A gradient estimator. All have slope 1 inside the clip.
    pub enum Estimator {
        /// Straight through: 1 beyond the clip too.
        Ste = "ste",
        /// Piecewise linear: 0 beyond the clip.
        Pwl = "pwl",
        /// Magnitude-aware: `clip / |x|` beyond the clip.
        Mad = "mad",
    }
}

impl Estimator {
    pub fn slope(self, value: f32, clip: f32) -> f32 {
        match self {
            Self::Pwl if value.abs() > clip => 0.0,
            Self::Mad if value.abs() > clip => clip / value.abs(),
            _ => 1.0,
        }
    }
}
