//! Saved experiments, gathered from any number of documents.

mod calibrated;
mod collection;
mod focus;
mod overview;
pub mod published;
mod runs;
mod scaling;
mod tables;

pub use calibrated::Calibrated;
pub use collection::Collection;
pub use focus::{Focus, Levers, Moment, Offered};
pub use overview::Overview;
pub use runs::{Results, Training};
pub use scaling::{Recorded, Scaling, WhatIf};

/// An entry of the menu.
pub struct Bundle {
    /// Links name the bundle by this key.
    pub key: &'static str,
    pub name: &'static str,
    /// The stems of its files in `www/experiments`.
    pub files: &'static [&'static str],
}

pub const BUNDLED: [Bundle; 14] = [
    Bundle { key: "lenet", name: "LeNet, four estimators", files: &["lenet"] },
    Bundle { key: "learned-clips", name: "LeNet, OCTAV against LSQ and PACT", files: &["learned-clips"] },
    Bundle { key: "resnet8", name: "ResNet-8 from scratch", files: &["resnet8"] },
    Bundle { key: "resnet20-retraining", name: "ResNet-20 retrained", files: &["resnet20-retraining"] },
    Bundle { key: "distilbert", name: "DistilBERT on SQuAD, by width", files: &["distilbert"] },
    Bundle { key: "bert-calibration", name: "BERT-Base calibrated", files: &["bert-calibration"] },
    Bundle { key: "bert-short", name: "BERT-Base, a short fine-tuning", files: &["bert-short"] },
    Bundle {
        key: "scaling",
        name: "Scaling, measured by us",
        files: &["scale-resnet20", "scale-resnet18-tcp", "scale-gather"],
    },
    Bundle {
        key: "reported",
        name: "Scaling, reported by others",
        files: &["a40-epoch", "a40-epoch-without-loading", "v100-epoch", "v100-epoch-without-loading"],
    },
    Bundle {
        key: "allreduce",
        name: "All-reduce by size",
        files: &["allreduce-threads", "allreduce-mpi", "allreduce-tcp"],
    },
    Bundle { key: "gradient-bits", name: "Gradients in few bits: accuracy", files: &["gradient-bits"] },
    Bundle {
        key: "slow-link",
        name: "Gradients in few bits: a slow link",
        files: &[
            "scale-resnet18-tcp",
            "scale-resnet18-tcp-8",
            "scale-resnet18-tcp-4",
            "scale-resnet18-tcp-2",
        ],
    },
    Bundle { key: "large-batch", name: "Large batches", files: &["large-batch"] },
    Bundle { key: "batch-norm", name: "Batch norm across workers", files: &["batch-norm"] },
];

/// This stands in place of a bundle's key for the files that the user has opened.
pub const OWN: &str = "own";

fn distinct<T: Clone + Eq + std::hash::Hash>(names: impl Iterator<Item = T>) -> Vec<T> {
    let mut seen = std::collections::HashSet::new();
    names.filter(|name| seen.insert(name.clone())).collect()
}
