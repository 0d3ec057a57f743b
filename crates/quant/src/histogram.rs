//! A summary of any number of values in bounded memory.

use crate::{BinnedValues, Cpu, binned::Point, kernels};

/// A page holds the bins of one sign and exponent, and is allocated when first touched.
const PAGE: usize = 1 << 9;
const SIGN: u32 = 1 << 31;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(align(16))]
struct Bin {
    count: u64,
    /// The sum of the values' bits below the bin's index.
    offsets: u64,
}

/// Counts values by the top 18 bits of their f32 form, so a bin is at most 0.2% wide at any scale.
///
/// It holds integers only: the same values give the same histogram in any order and any batches.
/// The GPU's twin is `shaders/histogram.wgsl`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Histogram {
    pages: Box<[Option<Box<[Bin; PAGE]>>; Self::BINS / PAGE]>,
    zeros: u64,
    max_bits: u32,
}

impl Default for Histogram {
    fn default() -> Self {
        Self { pages: Box::new([const { None }; _]), zeros: 0, max_bits: 0 }
    }
}

impl Histogram {
    /// A value's bin is its bits shifted right by this many.
    const OFFSET_BITS: u32 = 14;
    pub const BINS: usize = 1 << (32 - Self::OFFSET_BITS);

    pub fn of(values: &[f32]) -> Self {
        let mut histogram = Self::default();
        histogram.add(values);
        histogram
    }

    /// Counts more values. A NaN or an infinity among them makes [`Histogram::points`] `None`.
    pub fn add(&mut self, values: &[f32]) {
        const BLOCK: usize = 1 << 10;
        // Zeros are set aside first. After a ReLU a branch on them is a coin toss, and in one bin each would wait for the last.
        let mut bits = [0; BLOCK + 16];
        for block in values.chunks(BLOCK) {
            let nonzero = kernels::nonzero(Cpu::Simd, block, &mut bits);
            self.zeros += (block.len() - nonzero) as u64;
            let mut max = self.max_bits;
            for &bits in &bits[..nonzero] {
                max = max.max(bits & !SIGN);
                self.add_to_bin(bits >> Self::OFFSET_BITS, 1, (bits % (1 << Self::OFFSET_BITS)).into());
            }
            self.max_bits = max;
        }
    }

    /// Builds a histogram in which each value occurs the given number of times.
    pub fn of_repeated(values: impl IntoIterator<Item = (f32, u32)>) -> Self {
        let mut histogram = Self::default();
        for (bits, count) in
            values.into_iter().filter(|it| it.1 > 0).map(|it| (it.0.to_bits(), u64::from(it.1)))
        {
            histogram.max_bits = histogram.max_bits.max(bits & !SIGN);
            match bits & !SIGN {
                0 => histogram.zeros += count,
                _ => histogram.add_to_bin(
                    bits >> Self::OFFSET_BITS,
                    count,
                    count * u64::from(bits % (1 << Self::OFFSET_BITS)),
                ),
            }
        }
        histogram
    }

    /// Builds a histogram from bins counted elsewhere, each an index, a count and a sum of offsets.
    /// `len` includes the zeros, which are in no bin.
    pub fn from_bins(bins: impl Iterator<Item = (u32, u64, u64)>, len: u64, max: f32) -> Self {
        let mut histogram = Self { zeros: len, max_bits: max.to_bits(), ..Self::default() };
        for (index, count, offsets) in bins.filter(|bin| bin.1 > 0) {
            histogram.add_to_bin(index, count, offsets);
            histogram.zeros = histogram.zeros.saturating_sub(count);
        }
        histogram
    }

    /// Returns the occupied bins, as [`Histogram::from_bins`] takes them.
    pub fn bins(&self) -> impl Iterator<Item = (u32, u64, u64)> {
        let pages = self.pages.iter().enumerate().filter_map(|(page, bins)| Some((page, bins.as_ref()?)));
        let bins = pages.flat_map(|(page, bins)| ((page * PAGE) as u32..).zip(bins.iter()));
        bins.filter(|(_, bin)| bin.count > 0).map(|(index, bin)| (index, bin.count, bin.offsets))
    }

    /// Returns the number of values, and their largest magnitude.
    pub fn len_and_max(&self) -> (u64, f32) {
        (self.zeros + self.bins().map(|bin| bin.1).sum::<u64>(), f32::from_bits(self.max_bits))
    }

    /// Counts another histogram's values too.
    pub fn merge(&mut self, other: &Self) {
        other.bins().for_each(|(index, count, offsets)| self.add_to_bin(index, count, offsets));
        (self.zeros, self.max_bits) = (self.zeros + other.zeros, self.max_bits.max(other.max_bits));
    }

    /// Returns each occupied bin as one point at its mean, or `None` if a NaN or an infinity was counted.
    pub fn binned(&self) -> Option<BinnedValues> {
        let max = f32::from_bits(self.max_bits);
        let points = self.bins().map(|(index, count, offsets)| {
            let edge = index << Self::OFFSET_BITS;
            let (near, next) = (f64::from(f32::from_bits(edge)), f64::from(f32::from_bits(edge + 1)));
            let value = near + (next - near) * offsets as f64 / count as f64;
            let far = f32::from_bits((edge & !SIGN) + (1 << Self::OFFSET_BITS) - 1).min(max);
            let span = if count > 1 { (near.abs(), far.into()) } else { (value.abs(), value.abs()) };
            Point { value, count: count as f64, span }
        });
        max.is_finite().then(|| BinnedValues::new(points.collect(), self.zeros, max))
    }

    #[inline]
    fn add_to_bin(&mut self, index: u32, count: u64, offsets: u64) {
        let page = self.pages[index as usize / PAGE].get_or_insert_with(new_page);
        let bin = &mut page[index as usize % PAGE];
        bin.count += count;
        bin.offsets += offsets;
    }
}

#[cold]
fn new_page() -> Box<[Bin; PAGE]> {
    Box::new([Bin::default(); PAGE])
}
