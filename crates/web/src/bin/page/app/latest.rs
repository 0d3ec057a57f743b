//! Results that stay in view while the next ones are worked out.

use clipscope_experiment::QuantizeReport;
use leptos::prelude::*;

use super::App;
use crate::memo::memo;

/// The most recent value of something that is being worked out.
pub(crate) struct Latest<T: Send + Sync + 'static> {
    pub(crate) value: Memo<Option<T>>,
    pub(crate) stale: Memo<bool>,
}

impl<T: Send + Sync> Clone for Latest<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Send + Sync> Copy for Latest<T> {}

impl<T: Send + Sync> Latest<T> {
    /// A condition for `Show`, which changes only when the value comes or goes.
    pub(crate) fn is_there(self) -> impl Fn() -> bool + Copy + Send + Sync + 'static {
        let is_there = memo(move || self.value.with(Option::is_some));
        move || is_there.get()
    }
}

impl App {
    /// What `part` finds in the report. While a new report lacks it, the old value stays, and is stale.
    pub(crate) fn latest<T: Clone + PartialEq + Send + Sync + 'static>(
        self,
        part: impl Fn(&QuantizeReport) -> Option<T> + Send + Sync + 'static,
    ) -> Latest<T> {
        self.keep(move || part(self.report.get().as_deref()?))
    }

    pub(crate) fn keep<T: Clone + PartialEq + Send + Sync + 'static>(
        self,
        fresh: impl Fn() -> Option<T> + Send + Sync + 'static,
    ) -> Latest<T> {
        let fresh = memo(fresh);
        Latest {
            value: Memo::new(move |before: Option<&Option<T>>| fresh.get().or_else(|| before?.clone())),
            stale: memo(move || !self.current.get() || (!self.complete.get() && fresh.with(Option::is_none))),
        }
    }
}
