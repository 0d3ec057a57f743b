//! Histograms of some float slots, which the processor fills while each slot is still in its cache.

use std::sync::{Mutex, PoisonError};

use clipscope_model::{CpuProgram, SlotId};
use clipscope_quant::Histogram;

pub(crate) struct Observer {
    slots: Vec<SlotId>,
    histograms: Vec<Mutex<Histogram>>,
}

impl Observer {
    pub(crate) fn new(slots: &[SlotId]) -> Self {
        Self { slots: slots.to_vec(), histograms: slots.iter().map(|_| Mutex::default()).collect() }
    }

    pub(crate) fn add(&self, program: &CpuProgram, input: &[f32]) {
        program.observe(input, &self.slots, |nth, values| {
            self.histograms[nth].lock().unwrap_or_else(PoisonError::into_inner).add(values);
        });
    }

    pub(crate) fn finish(self) -> Vec<Histogram> {
        self.histograms
            .into_iter()
            .map(|it| it.into_inner().unwrap_or_else(PoisonError::into_inner))
            .collect()
    }
}
