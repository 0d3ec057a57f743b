//! The slopes that training pretends the quantizer has.

crate::keyword_enum! {
    /// A gradient estimator. All have slope 1 inside the clip.
    pub enum Estimator {
        /// The straight-through estimator has slope 1 beyond the clip too.
        Ste = "ste",
        /// The piecewise-linear estimator has slope 0 beyond the clip.
        Pwl = "pwl",
        /// The magnitude-aware derivative has slope `clip / |x|` beyond the clip.
        Mad = "mad",
    }
}

impl Estimator {
    /// Returns the factor by which the gradient passes through the quantizer at this value.
    #[inline]
    pub fn slope(self, value: f32, clip: f32) -> f32 {
        match self {
            Self::Pwl if value.abs() > clip => 0.0,
            Self::Mad if value.abs() > clip => clip / value.abs(),
            _ => 1.0,
        }
    }
}

crate::keyword_enum! {
    /// The estimators of a model's weights and of its activations.
    #[derive(Default)]
    #[non_exhaustive]
    pub enum Estimators {
        Ste = "ste",
        Pwl = "pwl",
        Mad = "mad",
        /// The paper's hybrid uses MAD for weights and PWL for activations.
        #[default]
        Mph = "mph",
    }
}

impl Estimators {
    pub fn weights(self) -> Estimator {
        match self {
            Self::Ste => Estimator::Ste,
            Self::Pwl => Estimator::Pwl,
            Self::Mad | Self::Mph => Estimator::Mad,
        }
    }

    pub fn activations(self) -> Estimator {
        if self == Self::Mph { Estimator::Pwl } else { self.weights() }
    }
}
