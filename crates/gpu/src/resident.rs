//! A tensor that stays on the device, so that its reductions can be timed without its upload.

use clipscope_quant::{Grid, Method};

use crate::{
    Gpu, GpuError,
    commands::{Buffer, workgroups_for},
    reduce::{Piece, Reduction, RowParams, TILE},
    shader,
};

pub struct GpuTensor {
    values: Buffer,
    len: usize,
}

impl GpuTensor {
    /// # Panics
    /// If the number of values is zero, or no multiple of 4.
    pub fn new(gpu: &Gpu, values: &[f32]) -> Result<Self, GpuError> {
        assert!(
            !values.is_empty() && values.len().is_multiple_of(4),
            "the recursion reads four values at a time"
        );
        Ok(Self { values: gpu.upload(values)?, len: values.len() })
    }

    /// The clip that [`Gpu::clips`] would find for the tensor as one row.
    pub async fn clip(&self, gpu: &Gpu, grid: Grid, method: Method) -> Result<f32, GpuError> {
        Ok(gpu.clips_of(&[self.whole()], grid, Reduction::of(method)?).await?[0])
    }

    /// The paper's recursion as it is written, with a pass over the tensor for each step.
    pub async fn recursion(&self, gpu: &Gpu, grid: Grid, steps: usize) -> Result<f32, GpuError> {
        let (clip, tiles) = (gpu.zeros(1)?, gpu.zeros(4 * self.len.div_ceil(TILE))?);
        let (mut commands, params) = (gpu.commands(), RowParams::of(grid));
        for _ in 0..steps {
            self.whole().reduce(&mut commands, shader::RECURSION_PASS, &[&clip, &tiles]);
            commands.launch(shader::RECURSION_STEP, &params, &[&tiles, &clip], [1, 1]);
        }
        Ok(f32::from_bits(commands.read_one(&clip, 1).await?[0]))
    }

    /// Copies it within the device, which reads and writes each byte once. It returns the copy's first value.
    pub async fn copy_to(&self, gpu: &Gpu, other: &Self) -> Result<f32, GpuError> {
        let len = self.len.min(other.len);
        let (mut commands, params) = (gpu.commands(), RowParams { len: len as u32, ..RowParams::default() });
        commands.launch(shader::COPY, &params, &[&self.values, &other.values], workgroups_for(len / 4));
        Ok(f32::from_bits(commands.read_one(&other.values, 1).await?[0]))
    }

    fn whole(&self) -> Piece<'_> {
        Piece { values: &self.values, rows: 1, row_len: self.len }
    }
}
