//! Noticing a process that has gone silent. A launcher sees one that dies, but not a machine that is cut off or frozen.

use std::{
    sync::mpsc::{self, RecvTimeoutError, Sender},
    thread::{self, JoinHandle},
    time::Duration,
};

use mpi::{collective::SystemOperation, traits::CommunicatorCollectives};

use super::channel::Channel;
use crate::transport::Transport;

const BEAT: Duration = Duration::from_millis(500);

/// A thread of its own exchanges the beats with the other processes, so a long step does not count as silence.
pub(super) struct Heartbeat(Option<(Sender<()>, JoinHandle<()>)>);

impl Heartbeat {
    pub(super) fn start(
        channel: Channel,
        patience: Duration,
        on_silence: impl Fn() + Send + 'static,
    ) -> Self {
        let ((stay, is_staying), (beat, beats)) = (mpsc::channel(), mpsc::channel());
        thread::spawn(move || {
            // Silence is counted in beats and not by the clock, so that a job which is suspended as a whole can go on.
            let mut silence = Duration::ZERO;
            while silence < patience {
                silence = match beats.recv_timeout(BEAT) {
                    Ok(()) => Duration::ZERO,
                    Err(RecvTimeoutError::Timeout) => silence + BEAT,
                    Err(RecvTimeoutError::Disconnected) => return,
                };
            }
            on_silence();
        });
        let heart = thread::spawn(move || {
            let mut staying = 1;
            while staying > 0 {
                let own = i32::from(is_staying.recv_timeout(BEAT) == Err(RecvTimeoutError::Timeout));
                channel.rest().ok();
                channel.0.all_reduce_into(&own, &mut staying, SystemOperation::sum());
                beat.send(()).ok();
            }
        });
        Self(Some((stay, heart)))
    }
}

/// Waits until every process is leaving.
impl Drop for Heartbeat {
    fn drop(&mut self) {
        if let Some((stay, heart)) = self.0.take() {
            drop(stay);
            heart.join().ok();
        }
    }
}
