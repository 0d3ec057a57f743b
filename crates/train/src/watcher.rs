//! What a run tells its caller while it trains.

use clipscope_engine::Cancelled;
use clipscope_experiment::TrainReport;

/// What a run is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// The workers have their devices.
    Starting,
    Training,
    Testing,
    /// The trained model runs as an integer program.
    ScoringIntegers,
}

/// Where a run stands.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Update<'a> {
    pub report: &'a TrainReport,
    pub stage: Stage,
    /// The mean training loss over the present epoch so far.
    pub loss: f64,
}

/// Follows a run, on the thread of this process's first worker.
pub trait Watcher: Send {
    /// The run calls this after every batch. Returning [`Cancelled`] saves the run and ends it.
    fn update(&mut self, update: Update) -> Result<(), Cancelled>;
}
