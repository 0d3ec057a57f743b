//! The monitor through which work reaches the page.

use clipscope_engine::{Cancelled, Monitor};
use clipscope_experiment::{Progress, QuantizeReport};
use clipscope_web::protocol::FromWorker;
use web_time::{Duration, Instant};

use crate::inbox::{Inbox, send};

/// The least time between two updates of one kind. More would only keep the page busy.
const UPDATE_INTERVAL: Duration = Duration::from_millis(80);

/// Passes a job's progress to the page, and the page's next message to the job.
pub(crate) struct Relay<'a> {
    id: u32,
    /// This is false for work that must end with a reply, and whose partial reports nobody has asked for.
    is_job: bool,
    inbox: &'a Inbox,
    last_progress: Option<Instant>,
    last_report: Option<Instant>,
    sent_scores: bool,
}

impl<'a> Relay<'a> {
    pub(crate) fn new(id: u32, is_job: bool, inbox: &'a Inbox) -> Self {
        Self { id, is_job, inbox, last_progress: None, last_report: None, sent_scores: false }
    }
}

fn is_due(last: &mut Option<Instant>) -> bool {
    let due = last.is_none_or(|last| last.elapsed() >= UPDATE_INTERVAL);
    if due {
        *last = Some(Instant::now());
    }
    due
}

impl Monitor for Relay<'_> {
    async fn check_in(&mut self, progress: Progress) -> Result<(), Cancelled> {
        if is_due(&mut self.last_progress) {
            send(&FromWorker::Progress { id: self.id, progress });
        }
        if self.inbox.has_news().await && self.is_job { Err(Cancelled) } else { Ok(()) }
    }

    fn partial(&mut self, report: &QuantizeReport) {
        let scores_just_finished = !self.sent_scores && report.is_scored();
        self.sent_scores = report.is_scored();
        if self.is_job && (is_due(&mut self.last_report) || scores_just_finished) {
            send(&FromWorker::Quantized { id: self.id, report: report.clone().into(), finished: false });
        }
    }
}
