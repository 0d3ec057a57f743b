//! Builds and serves the page, for `cargo xtask serve` and for the `clipscope` binary.

#![doc(hidden)]

#[cfg(feature = "build")]
mod bundle;
mod cache;
#[cfg(feature = "serve")]
mod fetched;
#[cfg(feature = "serve")]
mod server;
#[cfg(feature = "build")]
mod split;
#[cfg(feature = "build")]
mod toolchain;

#[cfg(feature = "build")]
pub use bundle::{SOURCES, bundle, static_files};
pub use cache::{cache_folder, fetched_data_folder};
#[cfg(feature = "serve")]
pub use server::serve;
#[cfg(feature = "build")]
pub use toolchain::Toolchain;

/// The site's files, by their path from its root.
pub type Files = std::collections::BTreeMap<String, std::borrow::Cow<'static, [u8]>>;
