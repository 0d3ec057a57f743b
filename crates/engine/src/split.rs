//! Which samples calibrate, and which are scored. No sample does both.

use std::{collections::HashSet, rc::Rc};

use clipscope_formats::Dataset;
use clipscope_model::Images;

use crate::{DataOptions, Error};

pub(crate) struct Split {
    calibration_data: Rc<Dataset>,
    /// Indices into [`Split::calibration_images`].
    pub(crate) calibration: Vec<usize>,
    /// Indices into the test split.
    pub(crate) scored: Vec<usize>,
    pub(crate) source: String,
}

impl Split {
    pub(crate) fn new(data: &Rc<Dataset>, options: &DataOptions) -> Result<Self, Error> {
        let calibration_data = options.calibration_data.as_ref().unwrap_or(data).clone();
        let (pool, wanted) = (pool(&calibration_data), options.calibration.get());
        let mut scored: Vec<usize> = (0..data.test.len()).collect();
        let (calibration, source) = if options.calibration_data.is_none() && data.train.is_none() {
            let chosen = evenly_spaced(wanted.min(pool.len() / 5), pool.len());
            scored.retain(|index| chosen.binary_search(index).is_err());
            (chosen, "held out, evenly spaced".to_owned())
        } else {
            let count = wanted.min(pool.len());
            let origin = options.calibration_data.as_ref().map_or("the training split", |other| &other.name);
            if is_sorted_by_class(pool.labels()) {
                (evenly_spaced(count, pool.len()), format!("evenly spaced in {origin}"))
            } else {
                ((0..count).collect(), format!("the first of {origin}"))
            }
        };
        if options.calibration_data.is_some() {
            // The user's own calibration set may overlap the test split, or be it.
            let seen: HashSet<&[u8]> = calibration.iter().map(|&index| pool.image(index)).collect();
            scored.retain(|&index| !seen.contains(data.test.image(index)));
        }
        if calibration.is_empty() || scored.is_empty() {
            return Err(Error::Input(format!(
                "{}: its {} images are too few to calibrate on some and score others. Add images, or separate ones to calibrate on",
                data.name,
                data.test.len()
            )));
        }
        Ok(Self { calibration_data, calibration, scored, source })
    }

    pub(crate) fn calibration_images(&self) -> &Images {
        pool(&self.calibration_data)
    }
}

fn pool(data: &Dataset) -> &Images {
    data.train.as_ref().unwrap_or(&data.test)
}

fn evenly_spaced(count: usize, len: usize) -> Vec<usize> {
    (0..count as u64).map(|nth| (nth * len as u64 / count as u64) as usize).collect()
}

/// Each class is one unbroken run, in any order.
fn is_sorted_by_class(labels: &[u32]) -> bool {
    let mut seen = HashSet::new();
    labels.chunk_by(|a, b| a == b).all(|run| seen.insert(run[0])) && seen.len() > 1
}
