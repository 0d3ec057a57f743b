//! A progress bar on standard error, drawn only if that is a terminal.

use clipscope_engine::{Cancelled, Monitor};
use clipscope_experiment::Progress;
use clipscope_store::Transfer;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

#[derive(Clone)]
pub(crate) struct Bar(ProgressBar);

impl Bar {
    pub(crate) fn new() -> Self {
        Self(vanishing_bar("{msg:20} {bar:36} {percent:>3}%  {eta} left"))
    }

    /// Lets `print` write lines above the bar.
    #[cfg(feature = "train")]
    pub(crate) fn suspend(&self, print: impl FnOnce()) {
        self.0.suspend(print);
    }

    pub(crate) fn show(&self, progress: Progress) {
        if self.0.message() != progress.stage {
            self.0.reset();
            self.0.set_message(progress.stage);
        }
        self.0.update(|bar| {
            bar.set_len(1000);
            bar.set_pos(progress.done as u64 * 1000 / progress.total.max(1) as u64);
        });
    }
}

impl Monitor for Bar {
    async fn check_in(&mut self, progress: Progress) -> Result<(), Cancelled> {
        self.show(progress);
        Ok(())
    }
}

/// Follows downloads, one file after another.
pub(crate) fn transfers() -> impl FnMut(Transfer) {
    let bar = vanishing_bar("{msg:28} {bar:28} {decimal_bytes} of {decimal_total_bytes}, {eta} left");
    move |transfer| {
        if bar.message() != transfer.file {
            let resumed =
                if transfer.done > 0 { format!(", from byte {}", transfer.done) } else { String::new() };
            bar.suspend(|| say!("Downloading {}{resumed}", transfer.file));
            bar.reset();
            bar.set_message(transfer.file.to_owned());
        }
        bar.set_length(transfer.total.unwrap_or(transfer.done));
        bar.set_position(transfer.done);
    }
}

pub(crate) fn vanishing_bar(template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::new(1).with_style(style).with_finish(ProgressFinish::AndClear)
}
