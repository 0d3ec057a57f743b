//! Results that stay in view while the next ones are worked out.

use std::sync::Arc;

use clipscope_experiment::QuantizeReport;
use clipscope_web::{inputs::FileRef, outcome::Outcome};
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
    /// Returns a condition for `Show`, which changes only when the value comes or goes.
    pub(crate) fn is_there(self) -> impl Fn() -> bool + Copy + Send + Sync + 'static {
        let is_there = memo(move || self.value.with(Option::is_some));
        move || is_there.get()
    }
}

impl App {
    /// Follows what `part` finds in the report in view.
    pub(crate) fn latest<T: Clone + PartialEq + Send + Sync + 'static>(
        self,
        part: impl Fn(&QuantizeReport) -> Option<T> + Send + Sync + 'static,
    ) -> Latest<T> {
        self.keep(self.outcome, move |outcome| part(&outcome.report))
    }

    /// While a new outcome of the same model and data still lacks the part, the old value stays, and is stale.
    pub(crate) fn keep<R: Send + Sync + 'static, T: Clone + PartialEq + Send + Sync + 'static>(
        self,
        outcome: RwSignal<Option<Arc<Outcome<R>>>>,
        part: impl Fn(&Arc<Outcome<R>>) -> Option<T> + Send + Sync + 'static,
    ) -> Latest<T> {
        let fresh = memo(move || outcome.with(|outcome| part(outcome.as_ref()?)));
        let (subject, status) = (
            memo(move || outcome.with(|outcome| Some(outcome.as_ref()?.files()))),
            memo(move || self.status.get()),
        );
        let kept = Memo::new(move |before: Option<&(Option<Vec<FileRef>>, Option<T>)>| {
            let subject = subject.get();
            let before = || before.filter(|before| before.0 == subject && status.get().is_coming)?.1.clone();
            (subject.clone(), fresh.get().or_else(before))
        });
        Latest {
            value: memo(move || kept.with(|kept| kept.1.clone())),
            stale: memo(move || {
                !status.get().is_current || (status.get().is_coming && fresh.with(Option::is_none))
            }),
        }
    }
}
