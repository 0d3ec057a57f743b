//! All of the page that needs no browser: its state, its worker's work, its charts and its words.
//! `bin/page` draws a `session` with Leptos, and `bin/worker` gives a `worker` the browser's files and storage.

#![doc(hidden)]

pub mod arithmetic;
pub mod chart;
pub mod comparison;
pub mod describe;
pub mod experiments;
#[cfg(target_arch = "wasm32")]
pub mod fetch;
pub mod figures;
pub mod html_report;
pub mod hub;
pub mod inputs;
pub mod job_spec;
pub mod link;
pub mod map;
mod markup;
pub mod outcome;
pub mod prose;
pub mod protocol;
pub mod rows;
pub mod session;
pub mod worker;

use clipscope_experiment::row;
