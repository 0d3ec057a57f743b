use clipscope_experiment::{Progress, QuantizeReport};

/// A monitor's wish to end its job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cancelled;

/// Watches a job.
pub trait Monitor {
    /// Called between batches; an error ends the job. In a browser, this is where the worker yields.
    fn check_in(&mut self, progress: Progress) -> impl Future<Output = Result<(), Cancelled>>;

    /// The report so far: scores may cover fewer samples than `data.scored_samples`, and analyses may be unfinished.
    fn partial(&mut self, _report: &QuantizeReport) {}
}

/// Lets a job run to its end.
#[derive(Clone, Copy, Debug)]
pub struct Unwatched;

impl Monitor for Unwatched {
    async fn check_in(&mut self, _: Progress) -> Result<(), Cancelled> {
        Ok(())
    }
}
