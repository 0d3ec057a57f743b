//! What stands between the files that were opened and the path's later steps.

use super::Session;
use crate::protocol::Waiting;

impl<F: Default> Session<F> {
    /// Says which of the user's files do not run yet. The result in view is then of others.
    pub fn unpaired(&self) -> Option<String> {
        match (&self.waiting.model, &self.waiting.data) {
            (Some(model), Some(data)) => Some(format!("{} does not run on {} yet.", model.name, data.name)),
            (Some(model), None) => Some(format!("{} is waiting for its data.", model.name)),
            (None, Some(data)) => Some(format!("{} is waiting for its model.", data.name)),
            (None, None) => None,
        }
    }

    /// Goes on with the pair in use. The files that waited stay in the menus.
    pub fn stop_waiting(&mut self) {
        self.waiting = Waiting::default();
        self.dismiss();
    }
}
