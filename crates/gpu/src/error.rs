/// Why the GPU did not compute a result. The CPU can in every case.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum GpuError {
    #[error("no WebGPU adapter was found")]
    NoAdapter,
    #[error("there is no GPU {number}, as they are numbered from 0 and this machine has {count}")]
    NoSuchAdapter { number: usize, count: usize },
    #[error("GPU {number} is not among those that {grant} grants")]
    NotGranted { number: usize, grant: String },
    #[error("{grant} grants no GPU")]
    NoneGranted { grant: String },
    #[error("{grant} cannot be matched to an adapter, as {why}")]
    UnmatchedGrant { grant: String, why: &'static str },
    #[error("{adapter} refused to open a device: {reason}")]
    Refused { adapter: String, reason: String },
    #[error("the GPU device was lost ({0})")]
    Lost(String),
    #[error("the GPU failed: {0}")]
    Failed(String),
    #[error("{method} has no shader")]
    NoKernel { method: String },
    #[error("a window of {0} values is more than this software adapter can loop over")]
    LoopTooLong(usize),
    #[error("one tensor needs {bytes} bytes on the GPU, and the limit is {limit}")]
    TooLarge { bytes: u64, limit: u64 },
}
