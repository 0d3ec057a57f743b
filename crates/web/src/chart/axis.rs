//! Scales and their ticks.

use clipscope_experiment::words::count;

#[derive(Clone, Debug, PartialEq)]
enum Scale {
    Linear,
    /// The axis is linear, with ticks at whole numbers only.
    Whole,
    /// The axis is linear, and shows shares as percentages.
    Percent,
    Log,
    /// The axis is logarithmic, with ticks at powers of two.
    Doubling,
    /// Name `i` stands at `i`. On the y axis they run downwards.
    Categories(Vec<String>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Axis {
    pub label: String,
    scale: Scale,
    low: f64,
    high: f64,
}

impl Axis {
    pub fn between(label: &str, low: f64, high: f64) -> Self {
        Self {
            label: label.to_owned(),
            scale: Scale::Linear,
            low,
            high: if high > low { high } else { low + 1.0 },
        }
    }

    /// Covers the values, with a margin.
    pub fn around(label: &str, values: impl IntoIterator<Item = f64>) -> Self {
        let (low, high) = extent(values).unwrap_or((0.0, 1.0));
        let margin = if high > low { 0.07 * (high - low) } else { 0.01f64.max(0.01 * high.abs()) };
        Self::between(label, low - margin, high + margin)
    }

    pub fn from_zero(label: &str, values: impl IntoIterator<Item = f64>) -> Self {
        Self::between(label, 0.0, 1.14 * extent(values).map_or(1.0, |extent| extent.1))
    }

    /// Covers the positive values, with a margin of a factor on either side.
    pub fn log(label: &str, values: impl IntoIterator<Item = f64>, margin: [f64; 2]) -> Self {
        let (low, high) = extent(values.into_iter().filter(|&value| value > 0.0)).unwrap_or((0.1, 1.0));
        Self { scale: Scale::Log, ..Self::between(label, low / margin[0], high * margin[1]) }
    }

    /// Makes a doubling axis for counts from 1.
    pub fn doubling(label: &str, most: f64) -> Self {
        let margin = most.max(2.0).powf(0.05);
        Self { scale: Scale::Doubling, ..Self::between(label, 1.0 / margin, most.max(2.0) * margin) }
    }

    pub fn categories(label: &str, names: impl IntoIterator<Item = String>) -> Self {
        let names: Vec<String> = names.into_iter().collect();
        Self {
            high: names.len().max(1) as f64 - 0.5,
            scale: Scale::Categories(names),
            ..Self::between(label, -0.5, 0.5)
        }
    }

    pub fn in_percent(self) -> Self {
        Self { scale: Scale::Percent, ..self }
    }

    pub fn in_whole_numbers(self) -> Self {
        Self { scale: Scale::Whole, ..self }
    }

    pub(super) fn is_categories(&self) -> bool {
        matches!(self.scale, Scale::Categories(_))
    }

    /// Places a value between 0 at the axis's start and 1 at its end. Far values are held just outside.
    pub(super) fn share(&self, value: f64) -> f64 {
        let share = match self.scale {
            Scale::Log | Scale::Doubling => {
                (value.max(f64::MIN_POSITIVE) / self.low).ln() / (self.high / self.low).ln()
            }
            _ => (value - self.low) / (self.high - self.low),
        };
        share.clamp(-2.0, 3.0)
    }

    pub fn value(&self, share: f64) -> f64 {
        match self.scale {
            Scale::Log | Scale::Doubling => self.low * (self.high / self.low).powf(share),
            _ => self.low + share * (self.high - self.low),
        }
    }

    /// Returns about `most` ticks at round values, or fewer.
    pub(super) fn ticks(&self, most: usize) -> Vec<(f64, String)> {
        let most = most.max(2);
        let values: Vec<f64> = match &self.scale {
            Scale::Categories(names) => {
                let all = names.iter().enumerate().map(|(at, name)| (at as f64, name.clone()));
                return all.step_by(names.len().div_ceil(most).max(1)).collect();
            }
            Scale::Doubling => {
                let last = self.high.log2().clamp(0.0, 40.0) as usize;
                let powers =
                    (0..=last).step_by((last + 1).div_ceil(most)).map(|power| 2f64.powi(power as i32));
                return powers.map(|value| (value, count(value as usize))).collect();
            }
            Scale::Log => {
                let decades = self.low.log10().floor() as i32..=self.high.log10().floor() as i32;
                let span = (self.high / self.low).log10();
                let leads: &[f64] = if span < 1.7 { &[1.0, 2.0, 5.0] } else { &[1.0] };
                let stride = (span / most as f64).ceil().max(1.0) as i32;
                let decades = decades.filter(|decade| decade % stride == 0);
                decades.flat_map(|decade| leads.iter().map(move |lead| lead * 10f64.powi(decade))).collect()
            }
            _ => {
                let least = (self.high - self.low) / most as f64;
                let least = if self.scale == Scale::Whole { least.max(1.0) } else { least };
                let power = 10f64.powf(least.log10().floor());
                let step = [1.0, 2.0, 5.0]
                    .map(|lead| lead * power)
                    .into_iter()
                    .find(|&step| step >= least)
                    .unwrap_or(10.0 * power);
                (0..=most + 1).map(|nth| ((self.low / step).floor() + nth as f64) * step).collect()
            }
        };
        let label = |value: f64| {
            if self.scale == Scale::Percent { tick_label(100.0 * value) + "%" } else { tick_label(value) }
        };
        values
            .into_iter()
            .filter(|&value| (-1e-9..=1.0 + 1e-9).contains(&self.share(value)))
            // A margin may reach beyond what a share can be.
            .filter(|value| self.scale != Scale::Percent || (-1e-9..=1.0 + 1e-9).contains(value))
            .map(|value| (value, label(value)))
            .collect()
    }
}

fn extent(values: impl IntoIterator<Item = f64>) -> Option<(f64, f64)> {
    let finite = values.into_iter().filter(|value| value.is_finite());
    finite.map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
}

fn tick_label(value: f64) -> String {
    // Printing to six digits and reading back drops the dust of 0.1 + 0.2.
    let value: f64 = format!("{value:.5e}").parse().unwrap_or(value);
    let label = match value.abs() {
        0.0 => "0".to_owned(),
        1e-3..1e3 => value.to_string(),
        1e3..1e6 => format!("{}k", value / 1e3),
        1e6..1e9 => format!("{}M", value / 1e6),
        _ => format!("{value:e}"),
    };
    label.replace('-', "−")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_at_any_magnitude() {
        let labels = |axis: Axis| axis.ticks(5).into_iter().map(|tick| tick.1).collect::<Vec<_>>().join(" ");
        assert_eq!(labels(Axis::between("", -0.31, 0.31)), "−0.2 0 0.2");
        assert_eq!(labels(Axis::between("", 0.0, 3.2e20)), "0 1e20 2e20 3e20");
        assert_eq!(labels(Axis::between("", 0.893, 0.912).in_percent()), "89.5% 90% 90.5% 91%");
        assert_eq!(labels(Axis::between("", 0.985, 1.012).in_percent()), "99% 100%");
        assert_eq!(labels(Axis::between("", 0.0, 2.0).in_whole_numbers()), "0 1 2");
        assert_eq!(labels(Axis::log("", [0.0, 1.0, 3e4], [2.0, 1.0])), "1 10 100 1k 10k");
    }
}
