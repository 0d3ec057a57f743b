//! A histogram that fills on the device, and is read once.

use clipscope_quant::Histogram;

use crate::{
    Gpu, GpuError,
    commands::{Buffer, Commands},
    reduce::Piece,
    shader,
};

/// A 64-bit count and a 64-bit sum.
const WORDS_PER_BIN: usize = 4;

/// The twin of [`Histogram`], filled by [`crate::GpuProgram::observe`].
pub struct GpuHistogram {
    totals: Buffer,
    max: Buffer,
    len: u64,
}

impl GpuHistogram {
    pub fn new(gpu: &Gpu) -> Result<Self, GpuError> {
        Ok(Self { totals: gpu.zeros(WORDS_PER_BIN * Histogram::BINS)?, max: gpu.zeros(1)?, len: 0 })
    }

    pub async fn read(self, gpu: &Gpu) -> Result<Histogram, GpuError> {
        let words =
            gpu.commands().read(&[(&self.totals, WORDS_PER_BIN * Histogram::BINS), (&self.max, 1)]).await?;
        let wide = |low: u32, high: u32| u64::from(high) << 32 | u64::from(low);
        let bins = (0..).zip(words[0].as_chunks::<WORDS_PER_BIN>().0);
        let bins = bins.map(|(index, bin)| (index, wide(bin[0], bin[1]), wide(bin[2], bin[3])));
        Ok(Histogram::from_bins(bins, self.len, f32::from_bits(words[1][0])))
    }

    pub(crate) fn add(&mut self, commands: &mut Commands, values: &Buffer, len: usize) {
        let piece = Piece { values, rows: 1, row_len: len };
        piece.reduce(commands, shader::HISTOGRAM, &[&self.totals]);
        piece.reduce(commands, shader::MAX, &[&self.max]);
        self.len += len as u64;
    }
}
