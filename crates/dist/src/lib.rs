//! What data-parallel workers say to each other, whether they are threads of this process or MPI processes.
//!
//! A [`World`] is the whole job, which `clipscope-train` is given to train in. The collectives that it makes for each
//! worker are internal. Nothing here knows of networks or tensors.

mod buckets;
mod coded;
mod group;
#[cfg(feature = "mpi")]
mod mpi;
mod overlap;
mod shard;
mod sweep;
mod threads;
mod transport;
mod world;

pub use buckets::Buckets;
pub use coded::Feedback;
pub use group::Group;
pub use overlap::Averaged;
pub use shard::Shard;
pub use sweep::time_all_reduce;
pub use transport::GroupError;
pub use world::{JoinError, World};
