//! The tables of Sakr et al. (ICML 2022), as they publish them. None was measured here.

use crate::rows::{Rows, under};

pub struct Published {
    pub title: &'static str,
    columns: &'static [&'static str],
    pub measure: &'static str,
    /// `rows` has figures for the first of these names, and may end before they do.
    names: &'static [&'static str],
    rows: &'static [&'static [f32]],
    decimals: usize,
    unit: &'static str,
}

const NETWORKS: [&str; 6] =
    ["ResNet-50", "ResNet-18", "ResNet-101", "MobileNet-V2", "MobileNet-V3-Small", "MobileNet-V3-Large"];

const METHODS: [&str; 7] =
    ["OCTAV", "Max", "Static OCTAV", "Static sweep", "Static 99.9%", "Static 99.99%", "Static 99.999%"];

const IMAGENET: Published = Published {
    title: "",
    columns: &[],
    measure: "Top-1 accuracy on ImageNet",
    names: &NETWORKS,
    rows: &[],
    decimals: 2,
    unit: "%",
};

/// The paper's Tables 1 to 6.
#[expect(clippy::approx_constant, reason = "a time in Table 6 happens to be near π")]
pub const TABLES: [Published; 6] = [
    Published {
        title: "ResNet-50 from scratch at 4 bits, by estimator",
        columns: &["Float", "Max", "OCTAV, STE", "OCTAV, PWL", "OCTAV, MAD", "OCTAV, MPH"],
        rows: &[&[76.07, 72.67, 67.75, 74.31, 74.81, 75.15]],
        ..IMAGENET
    },
    Published {
        title: "From scratch",
        columns: &[
            "Float",
            "4 bits, OCTAV",
            "4 bits, max",
            "6 bits, OCTAV",
            "6 bits, max",
            "8 bits, OCTAV",
            "8 bits, max",
        ],
        rows: &[
            &[76.07, 75.15, 72.67, 76.07, 76.01, 76.24, 76.12],
            &[70.12, 69.17, 65.65, 69.78, 69.52, 70.07, 70.19],
            &[77.28, 76.48, 72.53, 77.30, 77.04, 77.31, 77.15],
            &[71.71, 70.88, 69.17, 71.64, 71.79, 71.71, 71.77],
            &[65.99, 54.68, 0.39, 65.02, 60.17, 65.98, 65.14],
            &[72.97, 65.86, 1.25, 72.12, 69.38, 72.89, 72.78],
        ],
        ..IMAGENET
    },
    Published {
        title: "Short retraining at 4 bits",
        columns: &METHODS,
        rows: &[
            &[75.38, 71.44, 75.84, 75.85, 75.66, 75.51, 75.29],
            &[69.16, 65.53, 69.18, 69.28, 69.04, 69.08, 68.93],
            &[76.10, 70.88, 76.96, 77.01, 76.79, 76.99, 76.34],
            &[69.32, 66.94, 0.66, 0.93, 1.72, 2.14, 2.76],
            &[53.52, 0.10, 0.43, 0.58, 0.65, 0.10, 1.46],
            &[64.97, 39.46, 0.39, 0.30, 0.34, 0.71, 0.57],
        ],
        ..IMAGENET
    },
    Published {
        title: "Long retraining at 4 bits",
        columns: &["Dynamic OCTAV", "Static OCTAV"],
        rows: &[
            &[76.21, 76.46],
            &[69.90, 70.13],
            &[76.84, 77.48],
            &[71.23, 1.21],
            &[58.93, 0.80],
            &[69.21, 0.60],
        ],
        ..IMAGENET
    },
    Published {
        title: "BERT fine-tuned on SQuAD v1.1",
        columns: &METHODS,
        measure: "F1 (in float: Base 88.24%, Large 91.00%)",
        names: &[
            "Base, 4 bits",
            "Base, 5 bits",
            "Base, 6 bits",
            "Base, 7 bits",
            "Base, 8 bits",
            "Large, 4 bits",
            "Large, 5 bits",
            "Large, 6 bits",
            "Large, 7 bits",
            "Large, 8 bits",
        ],
        rows: &[
            &[84.51, 11.51, 83.60, 81.82, 81.06, 67.90, 26.85],
            &[86.30, 78.97, 85.82, 84.16, 85.78, 83.20, 82.15],
            &[87.43, 85.17, 87.14, 87.14, 86.73, 86.78, 86.27],
            &[88.28, 87.46, 87.67, 87.68, 86.84, 87.60, 87.51],
            &[88.34, 88.01, 88.02, 87.97, 87.34, 87.94, 88.08],
            &[87.09, 6.92, 87.08, 85.54, 86.98, 6.90, 4.56],
            &[89.77, 80.06, 89.54, 89.77, 89.79, 87.63, 5.66],
            &[90.51, 87.71, 90.60, 90.39, 89.99, 90.38, 89.76],
            &[90.81, 90.04, 90.79, 90.80, 90.07, 90.79, 90.44],
            &[90.78, 90.48, 90.61, 90.55, 90.11, 90.33, 90.83],
        ],
        ..IMAGENET
    },
    Published {
        title: "Calibrating BERT-Base",
        columns: &["OCTAV", "Sweep"],
        measure: "The mean time for a tensor, in NumPy",
        names: &["Weights", "Activations"],
        rows: &[&[0.191, 1.943], &[0.497, 3.141]],
        decimals: 3,
        unit: " s",
    },
];

impl Published {
    pub fn rows(&self) -> Rows {
        let row = |(network, figures): (&&str, &&[f32])| {
            [network.to_string()]
                .into_iter()
                .chain(figures.iter().map(|figure| format!("{figure:.*}{}", self.decimals, self.unit)))
                .collect()
        };
        under(&[&["Published"], self.columns].concat(), self.names.iter().zip(self.rows).map(row))
    }
}
