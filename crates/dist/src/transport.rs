//! One channel between all the members of a group.

/// Why workers could not exchange values. After one of these they cannot go on together.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum GroupError {
    #[error("another worker has stopped")]
    Lost,
    #[error("the workers are out of step ({0}). Give each the same build of Clipscope")]
    Garbled(String),
    /// A bucket's values could not be fetched from their device, for this reason.
    #[error("{0}")]
    Fetch(String),
}

pub(crate) type Outcome = Result<(), GroupError>;

/// Every call blocks. All members must make the same collective calls, in the same order and with equal lengths.
pub(crate) trait Transport: Send {
    fn send(&self, to: usize, bytes: &[u8]) -> Outcome;

    fn receive(&self, from: usize, bytes: &mut [u8]) -> Outcome;

    /// Replaces every member's bytes with those of member 0.
    fn broadcast(&self, bytes: &mut [u8]) -> Outcome;

    /// `all` gets each member's bytes in turn.
    fn all_gather(&self, own: &[u8], all: &mut [u8]) -> Outcome;

    /// `own` has an equal part for each member in turn, and `all` gets the part that each has for this one.
    fn all_to_all(&self, own: &[u8], all: &mut [u8]) -> Outcome;

    /// Leaves the same bits with every member.
    fn all_reduce(&self, values: &mut [f32]) -> Outcome;

    fn all_reduce_into(&self, own: &[f32], sums: &mut [f32]) -> Outcome {
        sums.copy_from_slice(own);
        self.all_reduce(sums)
    }

    /// Waits for all members without holding a core.
    fn rest(&self) -> Outcome;
}
