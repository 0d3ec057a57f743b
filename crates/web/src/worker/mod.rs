//! The worker's work: opening files, running jobs and exporting. A [`Host`] stands for the browser.

mod arrival;
mod class_lists;
mod data;
mod documents;
mod host;
mod jobs;
mod names;
mod opening;
mod pair;
mod pairing;
mod picked;
mod served;
mod shelf;
mod test_images;
mod way_out;

pub use documents::{recall, stored_documents};
pub use host::{Blob, Host, Picked};
pub use jobs::Worker;
pub use test_images::TestImages;
