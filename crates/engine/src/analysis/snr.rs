//! Signal-to-noise ratios at the layers' outputs, before any ReLU.

use clipscope_experiment::{LayerSnr, Snr};
use clipscope_model::{Arithmetic, Plan, Program};

use crate::{
    Error, Monitor,
    cache::{key, plan_key},
    job::Job,
    quantize::Basis,
};

const MOST_SAMPLES: usize = 256;

impl<M: Monitor> Job<'_, M> {
    pub(super) async fn snr(&mut self, basis: &Basis<'_>) -> Result<Snr, Error> {
        let calibration = &self.subject.split.calibration;
        let samples: Vec<usize> =
            calibration.iter().copied().step_by(calibration.len().div_ceil(MOST_SAMPLES)).collect();
        let runs = 1 + usize::from(basis.baseline.is_some());
        self.begin("Measuring noise", runs * (1 + self.network().layers().count()));
        let layers = self.layer_ratios(&basis.main.plan, &samples).await?;
        let baseline = match &basis.baseline {
            Some(baseline) => Some(self.layer_ratios(&baseline.plan, &samples).await?),
            None => None,
        };
        Ok(Snr { samples: samples.len(), layers, baseline })
    }

    async fn layer_ratios(&mut self, plan: &Plan, samples: &[usize]) -> Result<Vec<LayerSnr>, Error> {
        let nodes: Vec<usize> = self.network().layers().map(|layer| layer.0).collect();
        let finite = |decibels: f64| Some(decibels).filter(|decibels| decibels.is_finite());
        let mut layers = Vec::new();
        for (&node, accumulated) in nodes.iter().zip(self.decibels(plan, &nodes, samples).await?) {
            layers.push(LayerSnr {
                name: self.network().nodes()[node].name.clone(),
                own_db: finite(self.decibels(&plan.only(node), &[node], samples).await?[0]),
                accumulated_db: finite(accumulated),
            });
        }
        Ok(layers)
    }

    async fn decibels(&mut self, plan: &Plan, nodes: &[usize], samples: &[usize]) -> Result<Vec<f64>, Error> {
        let key = key(("snr", plan_key(plan), nodes));
        let decibels = match self.caches.measures.get(key) {
            Some(known) => known,
            None => {
                let mut float = self.device.load(Program::float(self.network()))?;
                let mut quantized = self.device.load(self.lower(plan, Arithmetic::Integer)?)?;
                let batch = self.device.batch(quantized.program()).div_ceil(4);
                let mut powers = vec![(0.0, 0.0); nodes.len()];
                for (nth, indices) in samples.chunks(batch).enumerate() {
                    self.check_in(nth * batch, samples.len()).await?;
                    let input = self.calibration_input(indices)?;
                    let outputs = float
                        .reals(&input, nodes)
                        .await?
                        .into_iter()
                        .zip(quantized.reals(&input, nodes).await?);
                    for ((signal, noise), (clean, noisy)) in powers.iter_mut().zip(outputs) {
                        *signal += clean.iter().map(|value| value * value).sum::<f64>();
                        *noise += clean
                            .iter()
                            .zip(noisy)
                            .map(|(clean, noisy)| (clean - noisy).powi(2))
                            .sum::<f64>();
                    }
                }
                powers.into_iter().map(|(signal, noise)| 10.0 * (signal / noise).log10()).collect()
            }
        };
        self.caches.measures.insert(key, decibels.clone());
        self.finish_part();
        Ok(decibels)
    }
}
