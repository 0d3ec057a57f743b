//! The parts of the page that need no browser: its links, its messages and its charts.
//! `bin/page` draws them with Leptos, and `bin/worker` owns the device and the data.

pub mod chart;
pub mod experiments;
pub mod figures;
pub mod link;
pub mod prose;
pub mod protocol;
