//! One output's running measures against the float model. Their size does not grow with the output's.

use clipscope_experiment::{ChannelSnr, OutputReport};
use clipscope_formats::Role;

use super::{Powers, top_class};

/// An output with more channels than this counts as having one.
const MOST_CHANNELS: usize = 4096;

/// A higher ratio only shows that the float model was summed in another order.
const EXACT_DB: f64 = 100.0;

#[derive(Clone)]
pub(crate) struct Tally {
    role: Role,
    channels: Vec<Powers>,
    pub(crate) samples: Vec<Powers>,
    values: usize,
    /// The least and the greatest of the float model's values.
    span: [f64; 2],
    equal: usize,
    /// For each class of a mask, the pixels that both models give it, and those that either does.
    overlaps: Vec<[usize; 2]>,
    /// The squared errors against the targets, of the float model and of this one.
    target_errors: Option<[f64; 2]>,
}

impl Tally {
    pub(crate) fn new(role: Role, channels: usize) -> Self {
        let channels = if channels > MOST_CHANNELS { 1 } else { channels };
        Self {
            role,
            channels: vec![Powers::default(); channels],
            samples: Vec::new(),
            values: 0,
            span: [f64::MAX, f64::MIN],
            equal: 0,
            overlaps: vec![
                [0; 2];
                if matches!(role, Role::Mask | Role::ClassMap) { channels.max(2) } else { 0 }
            ],
            target_errors: None,
        }
    }

    /// Whether a ratio of powers means anything for it. The index of a class has no size.
    pub(crate) fn is_signal(&self) -> bool {
        self.role != Role::Integers
    }

    /// Adds one sample, with channels innermost.
    pub(crate) fn add(&mut self, clean: &[f64], noisy: &[f64], target: Option<&[f32]>) {
        let each = Powers::by_channel(clean, noisy, self.channels.len());
        self.samples.push(Powers::total(&each));
        self.channels.iter_mut().zip(each).for_each(|(total, more)| *total = *total + more);
        self.values += clean.len();
        match self.role {
            Role::Integers => {
                self.equal += clean.iter().zip(noisy).filter(|(clean, noisy)| clean == noisy).count()
            }
            Role::Image => {
                self.span =
                    clean.iter().fold(self.span, |[least, most], &value| [least.min(value), most.max(value)])
            }
            Role::Mask | Role::ClassMap => self.add_mask(clean, noisy),
            Role::Scores | Role::Row | Role::Probability | Role::Number | Role::Other => {}
        }
        if let Some(target) = target.filter(|target| target.len() == clean.len()) {
            for (total, values) in self.target_errors.get_or_insert_default().iter_mut().zip([clean, noisy]) {
                *total += values
                    .iter()
                    .zip(target)
                    .map(|(value, &target)| (value - f64::from(target)).powi(2))
                    .sum::<f64>();
            }
        }
    }

    /// A single channel is a probability, unless it leaves their range and so must be a logit.
    fn add_mask(&mut self, clean: &[f64], noisy: &[f64]) {
        let threshold = if clean.iter().all(|value| (0.0..=1.0).contains(value)) { 0.5 } else { 0.0 };
        let class = |pixel: &[f64]| {
            if let [only] = pixel { usize::from(*only > threshold) } else { top_class(pixel) }
        };
        for (clean, noisy) in
            clean.chunks(self.channels.len()).map(class).zip(noisy.chunks(self.channels.len()).map(class))
        {
            self.overlaps[clean][1] += 1;
            self.overlaps[noisy][usize::from(clean != noisy)] += 1;
        }
    }

    pub(crate) fn report(&self, name: &str, are_scores: bool) -> OutputReport {
        let (total, finite) =
            (Powers::total(&self.channels), |ratio: f64| Some(ratio).filter(|it| it.is_finite()));
        let decibels = |powers: Powers| finite(powers.decibels()).filter(|&ratio| ratio < EXACT_DB);
        let ratios = self
            .channels
            .iter()
            .enumerate()
            .filter_map(|(channel, powers)| Some(ChannelSnr { channel, snr_db: decibels(*powers)? }));
        let peak = Powers { signal: (self.span[1] - self.span[0]).powi(2) * self.values as f64, ..total };
        // A single channel's background is no class.
        let classes = self.overlaps.iter().skip(usize::from(self.channels.len() == 1)).filter(|it| it[1] > 0);
        let overlaps = Vec::from_iter(classes.map(|&[both, either]| both as f64 / either as f64));
        let [float_rmse, rmse] =
            [0, 1].map(|nth| self.target_errors.map(|totals| (totals[nth] / self.values as f64).sqrt()));
        OutputReport {
            name: name.to_owned(),
            snr_db: decibels(total),
            worst_channel: ratios
                .min_by(|a, b| a.snr_db.total_cmp(&b.snr_db))
                .filter(|_| self.channels.len() > 1 && self.is_signal() && !are_scores),
            psnr_db: finite(peak.decibels())
                .filter(|_| self.role == Role::Image && decibels(total).is_some()),
            mask_overlap: finite(overlaps.iter().sum::<f64>() / overlaps.len() as f64),
            agreement: (!self.is_signal()).then(|| self.equal as f64 / self.values as f64),
            rmse,
            float_rmse,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn report(
        role: Role,
        channels: usize,
        [clean, noisy]: [&[f64]; 2],
        target: Option<&[f32]>,
    ) -> OutputReport {
        let mut tally = Tally::new(role, channels);
        tally.add(clean, noisy, target);
        tally.report("y", false)
    }

    #[test]
    fn each_measure_is_as_on_paper() {
        let hidden = report(Role::Other, 2, [&[1000.0, 1.0], &[1000.0, 0.9]], Some(&[1000.0, 3.0]));
        assert_eq!(hidden.snr_db.map(f64::round), Some(80.0));
        assert_eq!(hidden.worst_channel.map(|it| (it.channel, it.snr_db.round())), Some((1, 20.0)));
        assert_eq!(hidden.float_rmse, Some(2f64.sqrt()));
        let image = report(Role::Image, 1, [&[0.0, 1.0], &[0.1, 0.9]], None);
        assert_eq!((image.psnr_db.map(f64::round), image.mask_overlap), (Some(20.0), None));
        let mask = report(Role::Mask, 1, [&[0.9, 0.9, 0.1, 0.1], &[0.9, 0.1, 0.9, 0.1]], None);
        assert_eq!(mask.mask_overlap, Some(1.0 / 3.0));
        assert_eq!(report(Role::Integers, 1, [&[1.0, 2.0], &[1.0, 3.0]], None).agreement, Some(0.5));
    }
}
