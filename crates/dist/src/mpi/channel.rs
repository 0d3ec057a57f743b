//! A communicator as a transport. MPI ends the job itself on an error, so no call here fails.

use std::{ffi::c_void, ptr, sync::LazyLock, thread, time::Duration};

use mpi::{collective::SystemOperation, ffi, topology::SimpleCommunicator, traits::*};

use crate::transport::{Outcome, Transport};

/// MPI counts in an `i32`, so longer slices go in parts of this many items.
const LONGEST: usize = 1 << 28;
const RESTING_POLL: Duration = Duration::from_millis(2);

/// This is Open MPI's `MPI_IN_PLACE`, a macro that the bindings lack. Other libraries have other values.
const IN_PLACE: *const c_void = ptr::without_provenance(1);
static IS_OPEN_MPI: LazyLock<bool> = LazyLock::new(|| super::library().starts_with("Open MPI"));

pub(super) struct Channel(pub(super) SimpleCommunicator);

// SAFETY: a communicator is only a handle, and a `Runtime` exists only under MPI_THREAD_MULTIPLE.
#[expect(unsafe_code, reason = "a binding: the handle is a raw pointer")]
unsafe impl Send for Channel {}

impl Transport for Channel {
    fn send(&self, to: usize, bytes: &[u8]) -> Outcome {
        bytes.chunks(LONGEST).for_each(|part| self.0.process_at_rank(to as i32).send(part));
        Ok(())
    }

    fn receive(&self, from: usize, bytes: &mut [u8]) -> Outcome {
        bytes.chunks_mut(LONGEST).for_each(|part| _ = self.0.process_at_rank(from as i32).receive_into(part));
        Ok(())
    }

    fn broadcast(&self, bytes: &mut [u8]) -> Outcome {
        bytes.chunks_mut(LONGEST).for_each(|part| self.0.process_at_rank(0).broadcast_into(part));
        Ok(())
    }

    fn all_gather(&self, own: &[u8], all: &mut [u8]) -> Outcome {
        self.0.all_gather_into(own, all);
        Ok(())
    }

    fn all_to_all(&self, own: &[u8], all: &mut [u8]) -> Outcome {
        self.0.all_to_all_into(own, all);
        Ok(())
    }

    #[expect(unsafe_code, reason = "a binding: the crate has no all-reduce in place")]
    fn all_reduce(&self, values: &mut [f32]) -> Outcome {
        if !*IS_OPEN_MPI {
            let own = values.to_vec();
            return self.all_reduce_into(&own, values);
        }
        let (float, sum) = (f32::equivalent_datatype().as_raw(), SystemOperation::sum().as_raw());
        for part in values.chunks_mut(LONGEST) {
            let (start, count) = (part.as_mut_ptr().cast::<c_void>(), part.len() as i32);
            // SAFETY: `start` points to `count` floats, which are borrowed until this blocking call returns.
            unsafe { ffi::MPI_Allreduce(IN_PLACE, start, count, float, sum, self.0.as_raw()) };
        }
        Ok(())
    }

    fn all_reduce_into(&self, own: &[f32], sums: &mut [f32]) -> Outcome {
        for (own, sums) in own.chunks(LONGEST).zip(sums.chunks_mut(LONGEST)) {
            self.0.all_reduce_into(own, sums, SystemOperation::sum());
        }
        Ok(())
    }

    fn rest(&self) -> Outcome {
        let mut barrier = self.0.immediate_barrier();
        while let Err(unfinished) = barrier.test() {
            barrier = unfinished;
            thread::sleep(RESTING_POLL);
        }
        Ok(())
    }
}
