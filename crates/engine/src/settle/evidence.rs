//! The one rule for every assumption: an explanation is taken when the evidence for it is decisive, or when those that
//! remain beside it would give the same result.
//!
//! Evidence is in nats. It is the log-likelihood that the float model gives to the labels under each explanation,
//! which tells two apart on far fewer images than their accuracies do.

use crate::metric::top_class;

/// Odds of a hundred to one. An explanation that starts this far behind counts only if evidence speaks for it.
pub(super) const DECISIVE: f64 = 4.6;
/// The evidence per image that counts for nothing. Data that differs a little from the training data favours some
/// neighbour by this much.
const NEGLIGIBLE: f64 = 0.005;
/// The share of labels that may be wrong, so that no single image decides.
const LABEL_NOISE: f64 = 0.02;
/// Models are too sure or too timid, and a wrong scale can make up for that. So the logits are scaled to fit.
const OCTAVES: [f64; 13] = [-8.0, -6.0, -4.0, -3.0, -2.0, -1.5, -1.0, -0.5, 0.0, 0.5, 1.0, 2.0, 4.0];
const UNSCALED: usize = 8;
/// Two accuracies are the same result unless they differ by both this share and this many images.
const SAME_SHARE: f64 = 0.02;
const SAME_IMAGES: usize = 3;

/// A model's logits for one image after another.
#[derive(Clone, Default)]
pub(super) struct Answers {
    pub(super) logits: Vec<Vec<f64>>,
    pub(super) tops: Vec<u32>,
    /// The logarithm of softmax's denominator, at each of `OCTAVES`.
    normalizers: Vec<[f64; OCTAVES.len()]>,
    pub(super) has_overflowed: bool,
}

impl Answers {
    /// An overflow says nothing for any class.
    pub(super) fn push(&mut self, logits: &[f64]) {
        let is_finite = logits.iter().all(|logit| logit.is_finite());
        self.has_overflowed |= !is_finite;
        let logits = if is_finite { logits.to_vec() } else { vec![0.0; logits.len()] };
        self.normalizers.push(OCTAVES.map(|octave| normalizer(&logits, octave.exp2())));
        self.tops.push(top_class(&logits) as u32);
        self.logits.push(logits);
    }

    pub(super) fn len(&self) -> usize {
        self.tops.len()
    }

    /// The answers that the model would give if it had only these outputs.
    pub(super) fn among(&self, outputs: &[u32]) -> Self {
        let mut narrowed = Self::default();
        for logits in &self.logits {
            narrowed.push(&outputs.iter().map(|&output| logits[output as usize]).collect::<Vec<_>>());
        }
        narrowed
    }

    fn probability(&self, image: usize, output: usize, scale: usize) -> f64 {
        (self.logits[image][output] * OCTAVES[scale].exp2() - self.normalizers[image][scale]).exp()
    }

    /// The mean probability of its own answers.
    pub(super) fn confidence(&self) -> f64 {
        let of_image = |image: usize| self.probability(image, self.tops[image] as usize, UNSCALED);
        (0..self.len()).map(of_image).sum::<f64>() / self.len() as f64
    }

    /// How much the answers depend on the image: the mutual information of the two.
    pub(super) fn information(&self) -> f64 {
        let (images, entropy) = (self.len() as f64, |p: f64| if p > 0.0 { -p * p.ln() } else { 0.0 });
        let of_output = |output: usize| {
            let column = || (0..self.len()).map(move |image| self.probability(image, output, UNSCALED));
            entropy(column().sum::<f64>() / images) - column().map(entropy).sum::<f64>() / images
        };
        (0..self.logits[0].len()).map(of_output).sum()
    }

    /// Whether the logits spread as they do when the input is many times too large.
    pub(super) fn is_saturated(&self) -> bool {
        let is_wild = |logits: &&Vec<f64>| {
            logits[top_class(logits)] - logits.iter().sum::<f64>() / logits.len() as f64 > 150.0
        };
        2 * self.logits.iter().filter(is_wild).count() > self.len()
    }
}

fn normalizer(logits: &[f64], scale: f64) -> f64 {
    let top = logits[top_class(logits)];
    top * scale + logits.iter().map(|logit| ((logit - top) * scale).exp()).sum::<f64>().ln()
}

/// How well one explanation accounts for the labels.
#[derive(Clone, Debug, Default)]
pub(super) struct Support {
    /// How far this explanation starts behind the likeliest one, in nats.
    pub(super) handicap: f64,
    /// The log-likelihood of each image's label.
    likelihoods: Vec<f64>,
    pub(super) right: usize,
    /// How many would be right if the same answers were given in another order.
    by_chance: f64,
    /// The share of its answers that would have to change for each class to be named as often as it occurs.
    pub(super) skew: f64,
}

impl Support {
    /// `truths` has the output that each of the first images should get. Without labels it is empty.
    pub(super) fn new(answers: &Answers, truths: &[Option<u32>], handicap: f64) -> Self {
        let outputs = answers.logits.first().map_or(1, Vec::len);
        let guess = 1.0 / outputs as f64;
        let at_scale = |scale: usize| {
            let likelihood = |(image, truth): (usize, &Option<u32>)| {
                let own = truth.map_or(guess, |truth| answers.probability(image, truth as usize, scale));
                ((1.0 - LABEL_NOISE) * own + LABEL_NOISE * guess).ln()
            };
            let likelihoods = truths.iter().enumerate().map(likelihood).collect();
            Self {
                handicap: handicap + (OCTAVES[scale].abs() - 1.0).max(0.0),
                likelihoods,
                ..Self::default()
            }
        };
        let best = (0..OCTAVES.len()).map(at_scale).max_by(|a, b| a.total().total_cmp(&b.total()));
        let (mut given, mut right) = (vec![0.0; outputs], 0);
        for (&top, &truth) in answers.tops.iter().zip(truths) {
            given[top as usize] += 1.0 / truths.len() as f64;
            right += usize::from(truth == Some(top));
        }
        let has_one_class = truths.iter().all(|truth| *truth == truths[0]);
        let chance = |&truth: &u32| if has_one_class { guess } else { given[truth as usize].max(guess) };
        let by_chance = truths.iter().flatten().map(chance).sum();
        truths.iter().flatten().for_each(|&truth| given[truth as usize] -= 1.0 / truths.len() as f64);
        Self {
            right,
            by_chance,
            skew: given.iter().map(|excess| excess.max(0.0)).sum(),
            ..best.unwrap_or_default()
        }
    }

    pub(super) fn images(&self) -> usize {
        self.likelihoods.len()
    }

    pub(super) fn accuracy(&self) -> f64 {
        self.right as f64 / self.images().max(1) as f64
    }

    /// How far the accuracy is along the way from chance to perfection.
    pub(super) fn skill(&self) -> f64 {
        (self.right as f64 - self.by_chance) / (self.images() as f64 - self.by_chance).max(1e-9)
    }

    pub(super) fn beats_chance(&self) -> bool {
        let spread = (self.by_chance * (1.0 - self.by_chance / self.images().max(1) as f64)).sqrt();
        self.skill() > 0.1 && self.right as f64 - self.by_chance > 2.0 * spread
    }

    pub(super) fn total(&self) -> f64 {
        self.likelihoods.iter().sum::<f64>() - self.handicap
    }

    /// The difference of the likelihoods, but at most its square in standard errors, so that a few images cannot
    /// decide.
    pub(super) fn evidence_over(&self, other: &Self) -> f64 {
        let differences: Vec<f64> =
            self.likelihoods.iter().zip(&other.likelihoods).map(|(a, b)| a - b).collect();
        let (count, sum) = (differences.len() as f64, differences.iter().sum::<f64>());
        let scatter: f64 = differences.iter().map(|difference| (difference - sum / count).powi(2)).sum();
        let lead = (sum.abs() - NEGLIGIBLE * count).max(0.0);
        lead.min(sum * sum / scatter.max(1e-9)).copysign(sum)
    }

    pub(super) fn odds_over(&self, other: &Self) -> f64 {
        self.evidence_over(other) + other.handicap - self.handicap
    }

    /// Whether a user would read another figure.
    pub(super) fn differs_from(&self, other: &Self) -> bool {
        let images = self.right.abs_diff(other.right);
        images > SAME_IMAGES && images as f64 > SAME_SHARE * self.images() as f64
    }
}

/// The best explanation and its rivals, as indices among those that were weighed.
pub(super) struct Verdict {
    pub(super) best: usize,
    /// The explanations that the best does not beat decisively, the closest first.
    pub(super) rivals: Vec<usize>,
}

impl Verdict {
    /// Among equals the first is best.
    ///
    /// # Panics
    /// If there is no explanation.
    pub(super) fn of(supports: &[Support]) -> Self {
        let challenge = |best: usize, next: usize| {
            if supports[next].odds_over(&supports[best]) > 0.0 { next } else { best }
        };
        // An early winner may lose to one that it never met.
        let best = (0..2 * supports.len()).map(|nth| nth % supports.len()).fold(0, challenge);
        let behind = |nth: usize| supports[best].odds_over(&supports[nth]);
        let mut rivals: Vec<usize> =
            (0..supports.len()).filter(|&nth| nth != best && behind(nth) < DECISIVE - 1e-9).collect();
        rivals.sort_by(|&a, &b| behind(a).total_cmp(&behind(b)));
        Self { best, rivals }
    }

    /// Whether some rival would give another figure.
    pub(super) fn is_open(&self, supports: &[Support]) -> bool {
        self.rivals.iter().any(|&rival| supports[rival].differs_from(&supports[self.best]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two classes in turn, of which the first `wrong` are answered wrongly by this margin.
    fn support(images: usize, wrong: usize, margin: f64, handicap: f64) -> Support {
        let mut answers = Answers::default();
        for image in 0..images {
            let says_one = (image % 2 == 1) != (image < wrong);
            answers.push(&[0.0, if says_one { margin } else { -margin }]);
        }
        Support::new(&answers, &(0..images).map(|image| Some(image as u32 % 2)).collect::<Vec<_>>(), handicap)
    }

    #[test]
    fn the_same_gap_is_open_on_few_images_and_decided_on_many() {
        let few = [support(40, 8, 2.0, 0.0), support(40, 4, 2.0, 1.5)];
        assert!(Verdict::of(&few).is_open(&few));
        let verdict = Verdict::of(&[support(800, 160, 2.0, 0.0), support(800, 80, 2.0, 1.5)]);
        assert_eq!((verdict.best, verdict.rivals.len()), (1, 0));
    }

    #[test]
    fn being_less_sure_of_the_same_answers_is_no_evidence() {
        let [sure, timid] = [8.0, 2.0].map(|margin| support(800, 80, margin, 0.0));
        assert!(timid.evidence_over(&sure).abs() < 0.1);
    }

    #[test]
    fn an_unusual_explanation_is_no_rival_without_evidence() {
        let verdict =
            Verdict::of(&[support(0, 0, 1.0, 0.0), support(0, 0, 1.0, DECISIVE), support(0, 0, 1.0, 2.0)]);
        assert_eq!((verdict.best, verdict.rivals), (0, vec![2]));
    }
}
