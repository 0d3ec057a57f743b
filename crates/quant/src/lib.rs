//! Quantization grids, clip methods and histograms. Slices in, numbers out.
//!
//! Every function here expects finite values; tensors are checked where they are read.
//!
//! ```
//! use clipscope_quant::{Bits, Cpu, Grid, GridKind, Method};
//!
//! let grid = Grid::signed(Bits::new(4)?, GridKind::Standard);
//! let clip = Cpu::Simd.clip(&[0.1, -0.4, 0.2, 0.9], grid, Method::Octav);
//! assert!(clip > 0.4 && clip < 0.9);
//! # Ok::<(), clipscope_quant::SettingError>(())
//! ```

#[cfg(not(target_arch = "wasm32"))]
mod awake;
mod binned;
mod channel_ranges;
mod cpu;
mod entropy;
mod estimator;
mod grid;
mod histogram;
mod kernels;
mod levels;
mod method;
mod multiplier;
mod octav;
mod packed;
mod setting;
mod slices;

pub use binned::{BinnedValues, Noise};
pub use channel_ranges::ChannelRanges;
pub use cpu::Cpu;
pub use estimator::Estimator;
pub use estimator::Estimators;
pub use grid::{Bits, Granularity, Grid, GridKind};
pub use histogram::Histogram;
pub use levels::{Levels, ROUNDER};
pub use method::Method;
pub use multiplier::Multiplier;
pub use packed::Packing;
pub use setting::SettingError;
pub use setting::parse_clip;
