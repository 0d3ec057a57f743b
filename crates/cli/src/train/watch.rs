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
    TrainReport,
    words::{duration, number, percent},
};
use clipscope_train::{Stage, Update, Watcher};
use indicatif::ProgressBar;

use crate::progress::vanishing_bar;

/// A log has no bar, so it gets a line this often.
const LOG_INTERVAL: Duration = Duration::from_secs(60);

static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

pub(super) struct Watch {
    bar: ProgressBar,
    /// When this process took the run up, and at which step.
    start: (Instant, usize),
    last_line: Instant,
    epochs_shown: usize,
}

impl Watch {
    /// From now on, Ctrl-C and SIGTERM save the run before they end it. A second one ends it at once.
    pub(super) fn new(report: &TrainReport) -> Self {
        static HANDLER: Once = Once::new();
        HANDLER.call_once(|| {
            let on_signal = || {
                if IS_INTERRUPTED.swap(true, Ordering::Relaxed) {
                    process::exit(super::INTERRUPTED.into());
                }
            };
            if let Err(error) = ctrlc::set_handler(on_signal) {
                say!("warning: Ctrl-C will not save the run ({error})");
            }
        });
        let bar = vanishing_bar("{bar:24} {percent:>3}%  {wide_msg}");
        bar.set_length(report.planned_steps() as u64);
        Self {
            bar,
            start: (Instant::now(), report.steps),
            last_line: Instant::now(),
            epochs_shown: report.epochs.len(),
        }
    }

    fn time_left(&self, report: &TrainReport) -> String {
        let (taken, left) =
            (report.steps - self.start.1, report.planned_steps().saturating_sub(report.steps));
        let seconds = self.start.0.elapsed().as_secs_f64() * left as f64 / taken as f64;
        if taken == 0 || left == 0 { String::new() } else { format!(", {} left", duration(seconds)) }
    }

    pub(super) fn show_epochs(&mut self, report: &TrainReport) {
        for (nth, epoch) in (1..).zip(&report.epochs).skip(self.epochs_shown) {
            let (loss, accuracy, left) =
                (number(epoch.train_loss), percent(epoch.test_accuracy), self.time_left(report));
            self.bar.suspend(|| {
                say!("epoch {nth} of {}: loss {loss}, test accuracy {accuracy}{left}", report.recipe.epochs)
            });
            (self.epochs_shown, self.last_line) = (nth, Instant::now());
        }
    }
}

impl Watcher for Watch {
    fn update(&mut self, Update { report, stage, loss, .. }: Update) -> Result<(), Cancelled> {
        self.show_epochs(report);
        let epoch = format!("epoch {} of {}", report.epochs.len() + 1, report.recipe.epochs);
        let message = match stage {
            Stage::Training => format!("{epoch}: loss {}{}", number(loss), self.time_left(report)),
            Stage::Testing => format!("{epoch}: testing"),
            _ => "scoring the integer model".into(),
        };
        if self.bar.is_hidden() && self.last_line.elapsed() >= LOG_INTERVAL {
            say!("step {} of {}, {message}", report.steps, report.planned_steps());
            self.last_line = Instant::now();
        }
        self.bar.set_position(report.steps as u64);
        self.bar.set_message(message);
        if IS_INTERRUPTED.load(Ordering::Relaxed) {
            self.bar.suspend(|| say!("Saving. Press Ctrl-C again to leave without."));
            return Err(Cancelled);
        }
        Ok(())
    }
}
