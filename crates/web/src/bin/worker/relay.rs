//! The monitor through which work reaches the page.

use clipscope_engine::{Cancelled, Monitor};
use clipscope_experiment::{Progress, QuantizeReport};
use clipscope_web::protocol::FromWorker;
use web_time::{Duration, Instant};

use crate::inbox::{Inbox, send};

/// The least time between two updates of one kind. More would only keep the page busy.
const UPDATE_INTERVAL: Duration = Duration::from_millis(80);
/// The page draws its charts again for each report, on a core that the job could use. So a long report adds to that time.
const PAUSE_PER_BYTE: Duration = Duration::from_micros(3);

/// Passes a job's progress to the page, and the page's next message to the job.
pub(crate) struct Relay<'a> {
    id: u32,
    /// This is false for work that must end with a reply, and whose partial reports nobody has asked for.
    is_job: bool,
    inbox: &'a Inbox,
    next_progress: Instant,
    next_report: Instant,
    sent_scores: bool,
}

impl<'a> Relay<'a> {
    pub(crate) fn new(id: u32, is_job: bool, inbox: &'a Inbox) -> Self {
        let now = Instant::now();
        Self { id, is_job, inbox, next_progress: now, next_report: now, sent_scores: false }
    }
}

impl Monitor for Relay<'_> {
    async fn check_in(&mut self, progress: Progress) -> Result<(), Cancelled> {
        if Instant::now() >= self.next_progress {
            self.next_progress = Instant::now() + UPDATE_INTERVAL;
            send(&FromWorker::Progress { id: self.id, progress });
        }
        if self.inbox.has_news().await && self.is_job { Err(Cancelled) } else { Ok(()) }
    }

    fn partial(&mut self, report: &QuantizeReport) {
        let scores_just_finished = !self.sent_scores && report.is_scored();
        self.sent_scores = report.is_scored();
        if self.is_job && (Instant::now() >= self.next_report || scores_just_finished) {
            let bytes =
                send(&FromWorker::Quantized { id: self.id, report: report.clone().into(), finished: false });
            self.next_report = Instant::now() + UPDATE_INTERVAL.max(PAUSE_PER_BYTE * bytes as u32);
        }
    }
}
