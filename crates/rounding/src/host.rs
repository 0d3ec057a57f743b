//! What the solver needs from whoever calls it.

use std::convert::Infallible;

use clipscope_quant::Cpu;

/// Makes the large integer products, and may cancel the work.
#[expect(async_fn_in_trait, reason = "a job stays on one thread, since it must run in a browser")]
pub trait Host {
    type Error;

    /// The processor that does all other arithmetic.
    fn cpu(&self) -> Cpu;

    /// The dot product of each vector with each row, vector after vector. All have one length, of at most 2¹⁶.
    async fn dot_products(&mut self, vectors: &[&[i8]], rows: &[&[i8]]) -> Result<Vec<i32>, Self::Error>;

    /// This is called between pieces of work that take well under a second.
    async fn check_in(&mut self) -> Result<(), Self::Error>;
}

/// A host that takes one pair of vectors at a time. That is quicker to start on a few of them than a convolution is.
pub struct Processor(pub Cpu);

impl Host for Processor {
    type Error = Infallible;

    fn cpu(&self) -> Cpu {
        self.0
    }

    async fn dot_products(&mut self, vectors: &[&[i8]], rows: &[&[i8]]) -> Result<Vec<i32>, Infallible> {
        Ok(dot_products(self.0, vectors, rows))
    }

    async fn check_in(&mut self) -> Result<(), Infallible> {
        Ok(())
    }
}

pub(crate) fn dot_products(cpu: Cpu, vectors: &[&[i8]], rows: &[&[i8]]) -> Vec<i32> {
    vectors.iter().flat_map(|vector| rows.iter().map(move |row| cpu.dot_product(vector, row))).collect()
}

/// Lays vectors out for a kernel: `depth` values of each from `start`, then zeros for any of `count` that are lacking.
pub fn stretches(vectors: &[&[i8]], start: usize, depth: usize, count: usize) -> Vec<i16> {
    let mut all = vec![0; count * depth];
    for (stretch, vector) in all.chunks_mut(depth).zip(vectors) {
        stretch.iter_mut().zip(&vector[start..]).for_each(|(place, &value)| *place = value.into());
    }
    all
}
