//! What every pass is given.

use clipscope_experiment::QuantizeReport;
use clipscope_model::{Arithmetic, Network, Plan, Program};

use crate::{
    Device, Error, Monitor,
    cache::Caches,
    progress::Tracker,
    runner::Runner,
    workload::{Selection, Workload},
};

/// One call of a [`crate::Workbench`] on one device. Passes hand each other their results as values, so nothing here
/// depends on the order of the calls: a cache only saves time.
pub(crate) struct Context<'a, M> {
    pub(crate) workload: &'a Workload,
    pub(crate) device: &'a Device,
    pub(crate) caches: &'a mut Caches,
    pub(crate) progress: Tracker<'a, M>,
    /// The samples that this call scores.
    pub(crate) scored: Selection<'a>,
}

impl<'a, M: Monitor> Context<'a, M> {
    pub(crate) fn network(&self) -> &'a Network {
        &self.workload.network
    }

    pub(crate) fn calibration(&self) -> Selection<'a> {
        self.workload.calibration(self.device.host())
    }

    /// The calibration samples that equalization and compensated rounding may see, in an order without a pattern.
    pub(crate) fn fitting(&self) -> Selection<'a> {
        Selection { indices: &self.workload.split.fitting, ..self.calibration() }
    }

    /// The other calibration samples. There are none if there are fewer than five in all.
    pub(crate) fn held_out(&self) -> Selection<'a> {
        Selection { indices: &self.workload.split.held_out, ..self.calibration() }
    }

    pub(crate) fn lower(&self, plan: &Plan, arithmetic: Arithmetic) -> Result<Program, Error> {
        Program::lower(self.network(), plan, arithmetic).map_err(Error::in_file(&self.workload.name))
    }

    pub(crate) fn load(&self, plan: &Plan, arithmetic: Arithmetic) -> Result<Runner<'a>, Error> {
        Ok(self.device.load(self.lower(plan, arithmetic)?)?)
    }

    pub(crate) fn load_float(&self) -> Result<Runner<'a>, Error> {
        Ok(self.device.load(Program::float(self.network()))?)
    }

    /// Shows the monitor the report so far.
    pub(crate) fn publish(&mut self, report: &mut QuantizeReport) {
        report.device = self.device.info();
        self.progress.show(report);
    }
}
