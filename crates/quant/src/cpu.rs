//! The choice between scalar and SIMD kernels, and how work is shared among threads.

use fearless_simd::Level;

/// Work is split at this many values whatever the thread count, so sums do not depend on the machine.
pub(crate) const CHUNK: usize = 1 << 16;

/// The kernels that run on the processor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cpu {
    /// Runs plain loops on one thread. Every faster kernel is tested against these.
    Scalar,
    /// Uses the widest vectors that the processor has, and natively every core.
    Simd,
}

impl Cpu {
    /// Returns the instruction set in use, such as "AVX2".
    pub fn instruction_set(self) -> &'static str {
        match self {
            Self::Scalar => "scalar",
            Self::Simd => widest_instruction_set(),
        }
    }

    /// How many threads share the work. No result depends on it.
    pub fn threads(self) -> usize {
        #[cfg(not(target_arch = "wasm32"))]
        if self == Self::Simd {
            return rayon::current_num_threads();
        }
        1
    }

    /// Runs `work`, and keeps so many other threads looking for its calls of [`Cpu::change_each`]. Waking one for each
    /// would take longer than a small layer does.
    pub fn with_helpers<R: Send>(self, _helpers: usize, work: impl FnOnce() -> R + Send) -> R {
        #[cfg(not(target_arch = "wasm32"))]
        if self == Self::Simd && _helpers > 0 {
            return crate::awake::with_helpers(_helpers, work);
        }
        work()
    }

    /// Lets `work` change each item on a thread of its own, for work that is short and about equal.
    pub fn change_each<T: Send>(self, items: &mut [T], work: impl Fn(&mut T) + Sync) {
        #[cfg(not(target_arch = "wasm32"))]
        if self == Self::Simd && items.len() > 1 {
            return crate::awake::change_each(items, work);
        }
        items.iter_mut().for_each(work);
    }

    /// Applies `work` to each run of `size` items, on all threads, and keeps the results in order.
    pub fn map_chunks<T: Sync, R: Send>(
        self,
        items: &[T],
        size: usize,
        work: impl Fn(&[T]) -> R + Sync + Send,
    ) -> Vec<R> {
        #[cfg(not(target_arch = "wasm32"))]
        if self == Self::Simd && items.len() > size {
            use rayon::prelude::*;
            return items.par_chunks(size).map(work).collect();
        }
        items.chunks(size).map(work).collect()
    }

    /// Lets `work` change each run of `size` items, on all threads. It is told the index of the run's first item.
    pub fn change_chunks<T: Send>(self, items: &mut [T], size: usize, work: impl Fn(usize, &mut [T]) + Sync) {
        let work = |(nth, chunk): (usize, &mut [T])| work(nth * size, chunk);
        #[cfg(not(target_arch = "wasm32"))]
        if self == Self::Simd && items.len() > size {
            use rayon::prelude::*;
            return items.par_chunks_mut(size).enumerate().for_each(work);
        }
        items.chunks_mut(size).enumerate().for_each(work);
    }
}

fn widest_instruction_set() -> &'static str {
    let level = Level::new();
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    let found = level
        .as_avx512()
        .map(|_| "AVX-512")
        .or(level.as_avx2().map(|_| "AVX2"))
        .or(level.as_sse2().map(|_| "SSE"));
    #[cfg(target_arch = "aarch64")]
    let found = level.as_neon().map(|_| "NEON");
    #[cfg(not(any(target_arch = "x86", target_arch = "x86_64", target_arch = "aarch64")))]
    let found = (!level.is_fallback()).then_some("WASM SIMD");
    found.unwrap_or("scalar")
}
