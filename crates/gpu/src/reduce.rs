//! Clips of a tensor's rows. A tensor of any size goes up in pieces, and only the answers come back.

use bytemuck::{Pod, Zeroable};
use clipscope_quant::{Grid, Method};

use crate::{
    Gpu, GpuError,
    commands::{Buffer, Commands},
    shader::{self, Shader},
};

/// The values that one workgroup reads. `COARSE_DROP` in `shaders/shared/bins.wgsl` relies on it.
pub(crate) const TILE: usize = 1 << 14;
/// The values that one launch reads: well inside a binding, and short enough not to lose the device.
const PIECE: usize = 1 << 22;
const ROWS_PER_PIECE: usize = 1 << 15;
/// The coarse and the fine bins of `shaders/shared/bins.wgsl`.
pub(crate) const OCTAV_TOTALS: usize = 2 * 2048 * 3;
const SWEEP_CLIPS: usize = 100;
/// A row this long is sampled first: `SAMPLE_RUN` values of every `SAMPLE_STRIDE`.
const SAMPLED_ROW: usize = 1 << 20;
const SAMPLE_RUN: usize = 1 << 12;
const SAMPLE_STRIDE: usize = 1 << 17;
/// This must equal `COARSE_SHIFT` in `shaders/shared/bins.wgsl`.
const COARSE_SHIFT: u32 = 20;

/// A pass of OCTAV over a long row. `shaders/shared/bins.wgsl` describes each.
#[derive(Clone, Copy)]
pub(crate) enum Pass {
    Coarse,
    Fine,
    Guessed,
}

/// The methods that have shaders.
#[derive(Clone, Copy)]
pub(crate) enum Reduction {
    Max,
    Octav,
    Sweep,
}

impl Reduction {
    pub(crate) fn of(method: Method) -> Result<Self, GpuError> {
        match method {
            Method::Max => Ok(Self::Max),
            Method::Octav => Ok(Self::Octav),
            Method::Sweep => Ok(Self::Sweep),
            _ => Err(GpuError::NoKernel { method: method.to_string() }),
        }
    }
}

/// The twin of `Rows` in WGSL.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub(crate) struct RowParams {
    pub(crate) row_len: u32,
    pub(crate) tile_len: u32,
    pub(crate) noise: f32,
    pub(crate) variant: u32,
    pub(crate) lowest: f32,
    pub(crate) highest: f32,
    pub(crate) steps: f32,
    pub(crate) len: u32,
}

impl RowParams {
    pub(crate) fn of(grid: Grid) -> Self {
        Self {
            noise: grid.noise_constant() as f32,
            lowest: grid.lowest() as f32,
            highest: grid.highest() as f32,
            steps: grid.steps() as f32,
            ..Self::default()
        }
    }
}

/// Several whole rows, or part of a long one.
pub(crate) struct Piece<'a> {
    pub(crate) values: &'a Buffer,
    pub(crate) rows: usize,
    pub(crate) row_len: usize,
}

impl Piece<'_> {
    pub(crate) fn reduce(&self, commands: &mut Commands, shader: Shader, outputs: &[&Buffer]) {
        self.reduce_with(commands, shader, RowParams::default(), outputs);
    }

    fn reduce_with(&self, commands: &mut Commands, shader: Shader, params: RowParams, others: &[&Buffer]) {
        let params = RowParams { row_len: self.row_len as u32, tile_len: TILE as u32, ..params };
        commands.launch(
            shader.clone(),
            &params,
            &[&[self.values], others].concat(),
            [self.tiles(), self.rows],
        );
    }

    fn tiles(&self) -> usize {
        self.row_len.div_ceil(TILE)
    }
}

impl Gpu {
    /// Whether [`Gpu::clips`] has a kernel for this method.
    pub fn has_kernel(method: Method) -> bool {
        Reduction::of(method).is_ok()
    }

    /// One clip for each of `rows` equal rows of finite values: the twin of `Cpu::clips`. A method
    /// without a kernel is [`GpuError::NoKernel`], and leaves the device usable.
    ///
    /// # Panics
    /// If `values` is empty or does not divide into `rows`.
    pub async fn clips(
        &self,
        values: &[f32],
        rows: usize,
        grid: Grid,
        method: Method,
    ) -> Result<Vec<f32>, GpuError> {
        assert!(!values.is_empty() && values.len().is_multiple_of(rows), "the rows must be equal");
        let (reduction, row_len) = (Reduction::of(method)?, values.len() / rows);
        if u32::try_from(row_len).is_err() {
            return Err(GpuError::TooLarge { bytes: 4 * row_len as u64, limit: 4 * u64::from(u32::MAX) });
        }
        let together = if row_len > TILE { 1 } else { (PIECE / row_len).min(ROWS_PER_PIECE) };
        let mut clips = Vec::with_capacity(rows);
        for group in values.chunks(together * row_len) {
            let rows = group.len() / row_len;
            let buffers =
                group.chunks(PIECE).map(|piece| self.upload(piece)).collect::<Result<Vec<_>, _>>()?;
            let pieces = buffers.iter().zip(group.chunks(PIECE));
            let pieces: Vec<_> =
                pieces.map(|(values, piece)| Piece { values, rows, row_len: piece.len() / rows }).collect();
            clips.extend(self.clips_of(&pieces, grid, reduction).await?);
        }
        Ok(clips)
    }

    pub(crate) async fn clips_of(
        &self,
        pieces: &[Piece<'_>],
        grid: Grid,
        reduction: Reduction,
    ) -> Result<Vec<f32>, GpuError> {
        let params = RowParams::of(grid);
        let bits = match reduction {
            Reduction::Sweep => self.sweep(pieces, params).await?,
            Reduction::Octav if pieces[0].row_len > TILE => self.octav_of_long_row(pieces, params).await?,
            Reduction::Octav => self.each_row(shader::OCTAV_ROWS, pieces, params).await?,
            Reduction::Max => self.each_row(shader::MAX, pieces, params).await?,
        };
        Ok(bits.into_iter().map(f32::from_bits).collect())
    }

    async fn each_row(
        &self,
        shader: Shader,
        pieces: &[Piece<'_>],
        params: RowParams,
    ) -> Result<Vec<u32>, GpuError> {
        let results = self.zeros(pieces[0].rows)?;
        let mut commands = self.commands();
        for piece in pieces {
            piece.reduce_with(&mut commands, shader.clone(), params, &[&results]);
        }
        commands.read_one(&results, pieces[0].rows).await
    }

    async fn octav_of_long_row(&self, pieces: &[Piece<'_>], params: RowParams) -> Result<Vec<u32>, GpuError> {
        let roots = self.zeros(2)?;
        let read = |commands: &mut Commands, pass: Pass, totals: &Buffer| {
            let params = RowParams { variant: pass as u32, ..params };
            for piece in pieces {
                piece.reduce_with(commands, shader::OCTAV_BINS, params, &[&roots, totals]);
            }
            commands.launch(shader::OCTAV_SOLVE, &params, &[totals, &roots], [1, 1]);
        };
        if pieces[0].row_len >= SAMPLED_ROW {
            let (sample, guessed) = (self.zeros(OCTAV_TOTALS)?, self.zeros(OCTAV_TOTALS)?);
            let mut commands = self.commands();
            let runs = RowParams { row_len: SAMPLE_STRIDE as u32, tile_len: SAMPLE_RUN as u32, ..params };
            for piece in pieces.iter().filter(|piece| piece.row_len >= SAMPLE_STRIDE) {
                commands.launch(
                    shader::OCTAV_BINS,
                    &runs,
                    &[piece.values, &roots, &sample],
                    [1, piece.row_len / SAMPLE_STRIDE],
                );
            }
            commands.launch(shader::OCTAV_SOLVE, &params, &[&sample, &roots], [1, 1]);
            read(&mut commands, Pass::Guessed, &guessed);
            let found = commands.read_one(&roots, 2).await?;
            if found[0] >> COARSE_SHIFT == found[1] >> COARSE_SHIFT {
                return Ok(vec![found[1]]);
            }
        }
        let (totals, mut commands) = (self.zeros(OCTAV_TOTALS)?, self.commands());
        read(&mut commands, Pass::Coarse, &totals);
        read(&mut commands, Pass::Fine, &totals);
        Ok(commands.read_one(&roots, 2).await?.split_off(1))
    }

    /// Each piece is a submission of its own, and tiles are totalled here, in f64.
    async fn sweep(&self, pieces: &[Piece<'_>], params: RowParams) -> Result<Vec<u32>, GpuError> {
        let maxima = self.each_row(shader::MAX, pieces, params).await?;
        let maxima_buffer = self.upload(&maxima)?;
        let mut totals = vec![[0.0; SWEEP_CLIPS]; maxima.len()];
        for piece in pieces {
            let words = piece.rows * piece.tiles() * SWEEP_CLIPS;
            let errors = self.zeros(words)?;
            let mut commands = self.commands();
            piece.reduce_with(&mut commands, shader::SWEEP, params, &[&maxima_buffer, &errors]);
            for (at, error) in commands.read_one(&errors, words).await?.into_iter().enumerate() {
                totals[at / SWEEP_CLIPS / piece.tiles()][at % SWEEP_CLIPS] +=
                    f64::from(f32::from_bits(error));
            }
        }
        let best = |(&max, errors): (&u32, &[f64; SWEEP_CLIPS])| {
            Method::best_of_sweep(f32::from_bits(max), |_| errors.to_vec()).to_bits()
        };
        Ok(maxima.iter().zip(&totals).map(best).collect())
    }
}
