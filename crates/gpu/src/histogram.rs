//! A histogram that fills on the device, and is read once.

use clipscope_quant::Histogram;

use crate::{
    Gpu, GpuError,
    commands::{Buffer, Commands, Launch},
    reduce::{RowParams, TILE},
    shader,
};

/// A 64-bit count and a 64-bit sum.
const WORDS_PER_BIN: usize = 4;
/// The bins that are read back together.
const PAGE: usize = 1 << 9;
const PAGES: usize = Histogram::BINS / PAGE;
/// A workgroup's offsets, of 14 bits each, must fit a word.
const HISTOGRAM_TILE: usize = 1 << 16;
/// The workgroups of each tile. See `shaders/histogram.wgsl`.
const BANDS: usize = 6;

/// The twin of [`Histogram`], filled by [`crate::GpuProgram::observe`].
pub struct GpuHistogram {
    totals: Buffer,
    max: Buffer,
    len: u64,
    /// The launches of the last batch, with the buffer and the number of its values.
    recorded: Option<(wgpu::Buffer, usize, [Launch; 2])>,
}

impl GpuHistogram {
    pub fn new(gpu: &Gpu) -> Result<Self, GpuError> {
        Ok(Self {
            totals: gpu.zeros(WORDS_PER_BIN * Histogram::BINS)?,
            max: gpu.zeros(1)?,
            len: 0,
            recorded: None,
        })
    }

    /// Reads them all in two submissions: which pages hold any value, and then those.
    pub async fn read(gpu: &Gpu, all: &[Self]) -> Result<Vec<Histogram>, GpuError> {
        let marks = all.iter().map(|_| gpu.zeros(PAGES)).collect::<Result<Vec<_>, _>>()?;
        let (mut commands, params) = (gpu.commands(), tiles(Histogram::BINS, PAGE));
        for (histogram, marks) in all.iter().zip(&marks) {
            commands.launch(shader::HISTOGRAM_PAGES, &params, &[&histogram.totals, marks], [PAGES, 1]);
        }
        let reads =
            all.iter().zip(&marks).flat_map(|(histogram, marks)| [(marks, 0..PAGES), (&histogram.max, 0..1)]);
        let summaries = commands.submit(&Vec::from_iter(reads)).finish(gpu).await?;
        let used =
            |nth: usize| (0..PAGES).zip(&summaries[2 * nth]).filter(|it| *it.1 != 0).map(|it| it.0 * PAGE);
        let reads = all.iter().enumerate().flat_map(|(nth, histogram)| {
            used(nth).map(|first| (&histogram.totals, WORDS_PER_BIN * first..WORDS_PER_BIN * (first + PAGE)))
        });
        let pages = gpu.commands().submit(&Vec::from_iter(reads)).finish(gpu).await?;
        let (mut pages, wide) = (pages.iter(), |low: u32, high: u32| u64::from(high) << 32 | u64::from(low));
        let read = |(nth, histogram): (usize, &Self)| {
            let bins = used(nth)
                .zip(&mut pages)
                .flat_map(|(first, page)| (first as u32..).zip(page.as_chunks::<WORDS_PER_BIN>().0));
            let bins = bins.map(|(index, bin)| (index, wide(bin[0], bin[1]), wide(bin[2], bin[3])));
            Histogram::from_bins(bins, histogram.len, f32::from_bits(summaries[2 * nth + 1][0]))
        };
        Ok(all.iter().enumerate().map(read).collect())
    }

    pub(crate) fn add(&mut self, gpu: &Gpu, commands: &mut Commands, values: &Buffer, len: usize) {
        let record = || {
            let max =
                gpu.bind(&shader::MAX, &tiles(len, TILE), &[values, &self.max], [len.div_ceil(TILE), 1]);
            let (buffers, workgroups) =
                ([values, &self.max, &self.totals], [BANDS, len.div_ceil(HISTOGRAM_TILE)]);
            (
                values.identity().clone(),
                len,
                [max, gpu.bind(&shader::HISTOGRAM, &tiles(len, HISTOGRAM_TILE), &buffers, workgroups)],
            )
        };
        let last = self.recorded.take().filter(|last| (&last.0, last.1) == (values.identity(), len));
        commands.replay(&self.recorded.insert(last.unwrap_or_else(record)).2);
        self.len += len as u64;
    }
}

fn tiles(len: usize, tile_len: usize) -> RowParams {
    RowParams { row_len: len as u32, tile_len: tile_len as u32, ..RowParams::default() }
}
