//! The parts of the page that its two binaries share. Its links, messages and charts need no browser.
//! `bin/page` draws them with Leptos, and `bin/worker` owns the device and the data.

#![doc(hidden)]

pub mod chart;
pub mod experiments;
#[cfg(target_arch = "wasm32")]
pub mod fetch;
pub mod figures;
pub mod link;
pub mod prose;
pub mod protocol;
pub mod rows;
