//! A run's progress on standard error, and Ctrl-C.

use std::{
    process,
    sync::{
        Once,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use clipscope_engine::Cancelled;
use clipscope_experiment::{
    Status, TrainReport,
    words::{duration, number, percent},
};
use clipscope_train::{Hardware, Stage, Update, Watcher};
use indicatif::ProgressBar;

use crate::progress::vanishing_bar;

/// A log has no bar, so it gets a line this often.
const LOG_INTERVAL: Duration = Duration::from_secs(60);

static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

pub(super) struct Watch {
    bar: ProgressBar,
    /// The time left is estimated from when this process took the run up, and at which step.
    start: (Instant, usize),
    last_line: Instant,
    epochs_shown: usize,
    notes_seen: usize,
}

/// From now on, Ctrl-C and SIGTERM save the run before they end it. A second one ends it at once.
pub(super) fn catch_signals(hardware: &Hardware) {
    static HANDLER: Once = Once::new();
    // A launcher also sends these signals when a process has died, and soon kills the rest. The first two ranks both
    // report it, since either may be the one that died.
    let rank = hardware.processes().map(|_| hardware.rank()).filter(|&rank| rank < 2);
    let on_signal = move || {
        if IS_INTERRUPTED.swap(true, Ordering::Relaxed) {
            process::exit(super::INTERRUPTED.into());
        }
        if let Some(rank) = rank {
            say!(
                "Worker {rank} was told to stop, as when another has died. The run keeps its last checkpoint: continue it with --resume."
            );
        }
    };
    HANDLER.call_once(|| {
        if let Err(error) = ctrlc::set_handler(on_signal) {
            say!("warning: Ctrl-C will not save the run ({error})");
        }
    });
}

pub(super) fn is_interrupted() -> bool {
    IS_INTERRUPTED.load(Ordering::Relaxed)
}

/// The watcher of a process that does not lead. It shows nothing, and only passes Ctrl-C on.
pub(super) struct Follower;

impl Follower {
    pub(super) fn new(hardware: &Hardware) -> Self {
        catch_signals(hardware);
        Self
    }
}

impl Watcher for Follower {
    fn update(&mut self, _: Update) -> Result<(), Cancelled> {
        if is_interrupted() { Err(Cancelled) } else { Ok(()) }
    }
}

impl Watch {
    pub(super) fn new(report: &TrainReport, hardware: &Hardware) -> Self {
        catch_signals(hardware);
        let bar = vanishing_bar("{bar:24} {percent:>3}%  {wide_msg}");
        bar.set_length(report.planned_steps() as u64);
        Self {
            bar,
            start: (Instant::now(), report.steps),
            last_line: Instant::now(),
            epochs_shown: report.epochs.len(),
            notes_seen: 0,
        }
    }

    fn time_left(&self, report: &TrainReport) -> String {
        let (taken, left) =
            (report.steps - self.start.1, report.planned_steps().saturating_sub(report.steps));
        let seconds = self.start.0.elapsed().as_secs_f64() * left as f64 / taken as f64;
        if taken == 0 || left == 0 { String::new() } else { format!(", {} left", duration(seconds)) }
    }

    /// Prints the warnings and the epochs that have not been shown yet.
    pub(super) fn show_news(&mut self, report: &TrainReport) {
        let is_running = report.status == Status::Running;
        for warning in
            report.notes.iter().skip(self.notes_seen).filter(|note| is_running && note.is_warning())
        {
            self.bar.suspend(|| say!("{warning}"));
        }
        self.notes_seen = report.notes.len();
        for (nth, epoch) in (1..).zip(&report.epochs).skip(self.epochs_shown) {
            let (loss, figure, left) =
                (number(epoch.train_loss), percent(epoch.tested().figure()), self.time_left(report));
            let (epochs, measure) = (report.recipe.epochs, report.measure());
            self.bar.suspend(|| say!("epoch {nth} of {epochs}: loss {loss}, test {measure} {figure}{left}"));
            (self.epochs_shown, self.last_line) = (nth, Instant::now());
        }
    }
}

impl Watcher for Watch {
    fn update(&mut self, Update { report, stage, loss, .. }: Update) -> Result<(), Cancelled> {
        self.show_news(report);
        let epoch = format!("epoch {} of {}", report.epochs.len() + 1, report.recipe.epochs);
        let message = match stage {
            Stage::Starting => "starting".into(),
            Stage::Training => format!("{epoch}: loss {}{}", number(loss), self.time_left(report)),
            Stage::Testing if report.recipe.epochs == 0 => "scoring".into(),
            Stage::Testing => format!("{epoch}: testing"),
            _ => "scoring the integer model".into(),
        };
        if self.bar.is_hidden() && self.last_line.elapsed() >= LOG_INTERVAL {
            match report.planned_steps() {
                0 => say!("{message}"),
                planned => say!("step {} of {planned}, {message}", report.steps),
            }
            self.last_line = Instant::now();
        }
        self.bar.set_position(report.steps as u64);
        self.bar.set_message(message);
        if is_interrupted() {
            self.bar.suspend(|| say!("Saving. Press Ctrl-C again to leave without."));
            return Err(Cancelled);
        }
        Ok(())
    }
}
