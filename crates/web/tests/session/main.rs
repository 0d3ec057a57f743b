//! The page's session and its real worker, joined without a browser. A test decides when the worker gets to work.

mod files;
mod messages;
mod opening;
mod path;
mod results;
mod rig;
mod saved;
