//! Top-1 accuracies on ImageNet in percent, as Sakr et al. (ICML 2022) publish them. None was measured here.

pub struct Published {
    pub title: &'static str,
    columns: &'static [&'static str],
    /// For the first so many of `NETWORKS`.
    rows: &'static [&'static [f32]],
}

const NETWORKS: [&str; 6] =
    ["ResNet-50", "ResNet-18", "ResNet-101", "MobileNet-V2", "MobileNet-V3-Small", "MobileNet-V3-Large"];

/// The paper's Tables 1 to 4.
pub const TABLES: [Published; 4] = [
    Published {
        title: "ResNet-50 from scratch at 4 bits, by estimator",
        columns: &["Float", "Max", "OCTAV, STE", "OCTAV, PWL", "OCTAV, MAD", "OCTAV, MPH"],
        rows: &[&[76.07, 72.67, 67.75, 74.31, 74.81, 75.15]],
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
    },
    Published {
        title: "Short retraining at 4 bits",
        columns: &[
            "OCTAV",
            "Max",
            "Static OCTAV",
            "Static sweep",
            "Static 99.9%",
            "Static 99.99%",
            "Static 99.999%",
        ],
        rows: &[
            &[75.38, 71.44, 75.84, 75.85, 75.66, 75.51, 75.29],
            &[69.16, 65.53, 69.18, 69.28, 69.04, 69.08, 68.93],
            &[76.10, 70.88, 76.96, 77.01, 76.79, 76.99, 76.34],
            &[69.32, 66.94, 0.66, 0.93, 1.72, 2.14, 2.76],
            &[53.52, 0.10, 0.43, 0.58, 0.65, 0.10, 1.46],
            &[64.97, 39.46, 0.39, 0.30, 0.34, 0.71, 0.57],
        ],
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
    },
];

impl Published {
    /// The first is the header.
    pub fn rows(&self) -> Vec<Vec<String>> {
        let header = ["Published"].iter().chain(self.columns).map(|&name| name.to_owned()).collect();
        let row = |(network, figures): (&&str, &&[f32])| {
            [network.to_string()]
                .into_iter()
                .chain(figures.iter().map(|figure| format!("{figure:.2}%")))
                .collect()
        };
        [header].into_iter().chain(NETWORKS.iter().zip(self.rows).map(row)).collect()
    }
}
