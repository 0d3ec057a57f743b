//! Why a run ends early, and how its workers come to end it together.

use clipscope_dist::{Group, GroupError};
use clipscope_engine::Cancelled;
use clipscope_model::ModelError;

use crate::TrainError;

pub(crate) enum Stop {
    Interrupted,
    Diverged(String),
    Failed(TrainError),
}

impl From<Cancelled> for Stop {
    fn from(_: Cancelled) -> Self {
        Self::Interrupted
    }
}

impl From<TrainError> for Stop {
    fn from(error: TrainError) -> Self {
        Self::Failed(error)
    }
}

impl From<clipscope_engine::Error> for Stop {
    fn from(error: clipscope_engine::Error) -> Self {
        if error == clipscope_engine::Error::Cancelled {
            Self::Interrupted
        } else {
            Self::Failed(error.into())
        }
    }
}

/// The graph was sound at the start, so only its values can have gone wrong.
impl From<ModelError> for Stop {
    fn from(error: ModelError) -> Self {
        Self::Diverged(match error {
            ModelError::NotFinite { tensor, value, .. } => format!("\"{tensor}\" held {value}"),
            _ => "a clip was no longer finite".into(),
        })
    }
}

impl From<GroupError> for Stop {
    fn from(error: GroupError) -> Self {
        Self::Failed(error.into())
    }
}

/// Every worker calls this at the same point. If any has to stop, all do: the first worker with the reason, and the
/// others as if interrupted, since they have nothing to save or to say.
pub(crate) fn agree<T>(group: &Group, own: Result<T, Stop>) -> Result<T, Stop> {
    let objection = own.as_ref().err().map(|stop| match stop {
        Stop::Interrupted => None,
        Stop::Diverged(evidence) => Some(evidence.clone()),
        Stop::Failed(error) => Some(error.to_string()),
    });
    let objections = group.objections(objection)?;
    if objections.is_empty() {
        return own;
    }
    let failure = objections.into_iter().find_map(|(rank, cause)| Some(TrainError::Worker(rank, cause?)));
    Err(match own {
        _ if !group.is_leader() => Stop::Interrupted,
        Err(stop @ (Stop::Diverged(_) | Stop::Failed(_))) => stop,
        Ok(_) | Err(Stop::Interrupted) => failure.map_or(Stop::Interrupted, Stop::Failed),
    })
}
