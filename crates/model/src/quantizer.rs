use std::{
    collections::BTreeMap,
    hash::{Hash, Hasher},
};

use clipscope_quant::{Bits, Grid, GridKind, Levels, Method};

use crate::ModelError;

/// How one tensor becomes codes: its grid, and a clip for each of its equal rows.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Quantizer {
    pub grid: Grid,
    pub method: Method,
    /// The number of clips that it needs.
    pub rows: usize,
    /// The clip of each row. There are none until calibration, unless the settings gave them.
    pub clips: Vec<f32>,
    /// The lower end of an activation that has a zero point. Its clip is then the upper end.
    pub low: Option<f32>,
    /// The rows whose clip the settings gave, each with that clip.
    pinned: BTreeMap<usize, f32>,
    /// A quantized file's own levels, which its ends would give only to within rounding.
    exact: Option<Levels>,
}

impl Quantizer {
    pub(crate) fn new(grid: Grid, method: Method, rows: usize) -> Self {
        Self { grid, method, rows, clips: Vec::new(), low: None, pinned: BTreeMap::new(), exact: None }
    }

    /// Holds the one weight of each channel of an affine map exactly, as the highest code.
    pub(crate) fn exact(scales: &[f32]) -> Self {
        let clips = scales.iter().map(|scale| scale.abs()).collect();
        Self { clips, ..Self::new(Grid::signed(Bits::EIGHT, GridKind::Standard), Method::Max, scales.len()) }
    }

    /// An activation's quantizer with exactly these levels, which span a byte.
    pub(crate) fn of_levels(levels: Levels) -> Self {
        let ([low, high], grid) = (levels.ends(), Grid::unsigned(Bits::EIGHT, GridKind::Standard));
        let low = (levels.lowest < 0).then_some(low);
        Self { low, exact: Some(levels), ..Self::fixed(grid, vec![high]) }
    }

    /// A quantizer whose clips are all given.
    pub(crate) fn fixed(grid: Grid, clips: Vec<f32>) -> Self {
        let (pinned, rows) = (clips.iter().copied().enumerate().collect(), clips.len());
        Self { clips, pinned, ..Self::new(grid, Method::Max, rows) }
    }

    /// Gives it a zero point, so that each end of its range is chosen on its own.
    pub(crate) fn two_sided(self, low: f32) -> Self {
        Self { grid: Grid { signed: false, ..self.grid }, low: Some(low), ..self }
    }

    /// The levels of its first row, which is an activation's only one.
    ///
    /// # Panics
    /// If it has no clips yet.
    pub fn levels(&self) -> Levels {
        self.exact.unwrap_or_else(|| match self.low {
            Some(low) => self.grid.levels_between([low, self.clips[0]]),
            None => self.grid.levels(self.grid.step(self.clips[0])),
        })
    }

    /// The step of [`Quantizer::levels`].
    pub fn step(&self) -> f32 {
        self.levels().step
    }

    /// Whether calibration saw only zeros, so that its step means nothing.
    pub(crate) fn is_blank(&self) -> bool {
        self.clips[0] <= self.low.unwrap_or(0.0)
    }

    /// The clip that the settings gave for a row.
    pub fn given(&self, row: usize) -> Option<f32> {
        self.pinned.get(&row).and(self.clips.get(row)).copied()
    }

    /// Whether the settings gave any of its clips.
    pub fn is_given(&self) -> bool {
        !self.pinned.is_empty()
    }

    /// Takes the method's clips, one for each row, except where the settings gave their own.
    pub fn calibrate(&mut self, clips: Vec<f32>) {
        self.clips = clips;
        for (&row, &clip) in &self.pinned {
            if let Some(chosen) = self.clips.get_mut(row) {
                *chosen = clip;
            }
        }
    }

    /// Gives it these clips, which no calibration replaces. There must be one, or one for each of `channels`.
    pub fn fix(&mut self, layer: &str, clips: &[f32], channels: usize) -> Result<(), ModelError> {
        if clips.len() != 1 && clips.len() != channels {
            return Err(ModelError::mismatch(layer, format!("1 or {channels} weight clips"), clips.len()));
        }
        clips.iter().try_for_each(|&clip| check_clip(layer, clip))?;
        (self.rows, self.clips) = (clips.len(), clips.to_vec());
        self.pinned = clips.iter().copied().enumerate().collect();
        Ok(())
    }

    pub(crate) fn pin(&mut self, layer: &str, clips: &[(usize, f32)]) -> Result<(), ModelError> {
        for &(row, clip) in clips {
            check_clip(layer, clip)?;
            if row >= self.rows {
                let expected = format!("clips for channels below {}", self.rows);
                return Err(ModelError::mismatch(layer, expected, format!("one for channel {row}")));
            }
        }
        self.pinned.extend(clips.iter().copied());
        let given = std::mem::take(&mut self.clips);
        self.calibrate(given);
        Ok(())
    }
}

/// Quantizers that give the same codes hash alike, however their clips were chosen.
impl Hash for Quantizer {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (self.grid, bytemuck::cast_slice::<f32, u32>(&self.clips), self.low.map(f32::to_bits)).hash(hasher);
    }
}

fn check_clip(layer: &str, clip: f32) -> Result<(), ModelError> {
    if clip.is_finite() && clip >= 0.0 {
        Ok(())
    } else {
        Err(ModelError::mismatch(layer, "clips of at least 0", clip))
    }
}
