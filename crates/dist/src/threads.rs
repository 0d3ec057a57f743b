//! A transport between threads. A member that is dropped fails every call that waits for it.

use std::{
    cell::RefCell,
    ops::Range,
    sync::mpsc::{self, Receiver, Sender, TryRecvError},
    thread,
    time::{Duration, Instant},
};

use crate::transport::{GroupError, Outcome, Transport};

/// The ring passes on this many values at a time, so that its messages stay in the cache.
const SEGMENT: usize = 1 << 15;
/// A member sends this many segments ahead before it waits for one.
const WINDOW: usize = 8;
/// Waking a thread takes longer than most waits, so it polls for this long first.
const POLLING: Duration = Duration::from_micros(200);

pub(crate) struct Member {
    rank: usize,
    outboxes: Vec<Sender<Vec<u8>>>,
    inboxes: Vec<Receiver<Vec<u8>>>,
    /// Messages that have been read are kept as buffers for the next ones, which spares allocations.
    spare: RefCell<Vec<Vec<u8>>>,
}

pub(crate) fn connect(size: usize) -> Vec<Member> {
    let unconnected =
        |rank| Member { rank, outboxes: Vec::new(), inboxes: Vec::new(), spare: RefCell::default() };
    let mut members: Vec<Member> = (0..size).map(unconnected).collect();
    for from in 0..size {
        for to in 0..size {
            let (outbox, inbox) = mpsc::channel();
            members[from].outboxes.push(outbox);
            members[to].inboxes.push(inbox);
        }
    }
    members
}

impl Member {
    fn size(&self) -> usize {
        self.inboxes.len()
    }

    fn read(&self, from: usize, len: usize, take: impl FnOnce(&[u8])) -> Outcome {
        let start = Instant::now();
        let message = loop {
            match self.inboxes[from].try_recv() {
                Ok(message) => break message,
                Err(TryRecvError::Empty) if start.elapsed() < POLLING => thread::yield_now(),
                Err(_) => break self.inboxes[from].recv().map_err(|_| GroupError::Lost)?,
            }
        };
        if message.len() != len {
            return Err(GroupError::Garbled(format!("expected {len} bytes, found {}", message.len())));
        }
        take(&message);
        let mut spare = self.spare.borrow_mut();
        if spare.len() <= WINDOW && message.capacity() <= 8 * SEGMENT {
            spare.push(message);
        }
        Ok(())
    }

    /// Sends one part of `values` to the next member, and merges the previous member's into another part.
    fn turn_ring(
        &self,
        values: &mut [f32],
        [outgoing, incoming]: [Range<usize>; 2],
        merge: impl Fn(f32, f32) -> f32,
    ) -> Outcome {
        let segments =
            |part: Range<usize>| part.clone().step_by(SEGMENT).map(move |at| at..part.end.min(at + SEGMENT));
        let (next, previous) = ((self.rank + 1) % self.size(), (self.rank + self.size() - 1) % self.size());
        let mut outgoing = segments(outgoing);
        let mut send = |values: &[f32], count: usize| {
            let mut some = outgoing.by_ref().take(count);
            some.try_for_each(|segment| self.send(next, bytemuck::cast_slice(&values[segment])))
        };
        send(values, WINDOW)?;
        for segment in segments(incoming) {
            self.read(previous, 4 * segment.len(), |bytes| {
                for (value, other) in values[segment].iter_mut().zip(bytes.as_chunks().0) {
                    *value = merge(*value, f32::from_ne_bytes(*other));
                }
            })?;
            send(values, 1)?;
        }
        send(values, usize::MAX)
    }
}

impl Transport for Member {
    fn send(&self, to: usize, bytes: &[u8]) -> Outcome {
        let mut message = self.spare.borrow_mut().pop().unwrap_or_default();
        bytes.clone_into(&mut message);
        self.outboxes[to].send(message).map_err(|_| GroupError::Lost)
    }

    fn receive(&self, from: usize, bytes: &mut [u8]) -> Outcome {
        self.read(from, bytes.len(), |message| bytes.copy_from_slice(message))
    }

    fn broadcast(&self, bytes: &mut [u8]) -> Outcome {
        match self.rank {
            0 => (1..self.size()).try_for_each(|to| self.send(to, bytes)),
            _ => self.receive(0, bytes),
        }
    }

    fn all_gather(&self, own: &[u8], all: &mut [u8]) -> Outcome {
        (0..self.size()).try_for_each(|to| self.send(to, own))?;
        (0..self.size()).try_for_each(|from| self.receive(from, &mut all[from * own.len()..][..own.len()]))
    }

    fn all_to_all(&self, own: &[u8], all: &mut [u8]) -> Outcome {
        let len = own.len() / self.size();
        (0..self.size()).try_for_each(|to| self.send(to, &own[to * len..][..len]))?;
        (0..self.size()).try_for_each(|from| self.receive(from, &mut all[from * len..][..len]))
    }

    /// Once round the ring leaves each member with the sum of one part. The second round hands those out.
    fn all_reduce(&self, values: &mut [f32]) -> Outcome {
        let (size, len) = (self.size(), values.len());
        let part = |turn: usize| {
            let nth = (self.rank + 2 * size - turn) % size;
            nth * len / size..(nth + 1) * len / size
        };
        for turn in 0..size - 1 {
            self.turn_ring(values, [part(turn), part(turn + 1)], |own, other| own + other)?;
        }
        for turn in size - 1..2 * (size - 1) {
            self.turn_ring(values, [part(turn), part(turn + 1)], |_, sum| sum)?;
        }
        Ok(())
    }

    fn rest(&self) -> Outcome {
        self.all_gather(&[], &mut [])
    }
}
