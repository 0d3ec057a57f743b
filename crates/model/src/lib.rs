//! Networks, and how they become integer programs.
//!
//! A [`Graph`] is an architecture as it is trained. [`Graph::fold`] gives the [`Network`] that
//! inference runs. A [`Plan`] places quantizers on it and, once it has clips, [`Program::lower`]
//! turns both into the steps that [`CpuProgram`] and the GPU execute with identical sums.

mod cpu;
mod dataset;
mod error;
mod graph;
mod layer_settings;
mod lenet;
mod lower;
mod network;
mod plan;
mod program;
mod settings;
mod shape;
mod tensor;
mod weights;

pub use cpu::CpuProgram;
pub use dataset::{Images, Normalization};
pub use error::ModelError;
pub use graph::{Graph, NodeId, Op};
pub use layer_settings::LayerSettings;
pub use lenet::lenet;
pub use network::{Layer, Network, Node, NodeOp};
pub use plan::{NodePlan, Plan, Quantizer};
pub use program::{Arithmetic, Kernel, Kind, Program, Slot, SlotId, Step, Values};
pub use settings::{Settings, Signedness};
pub use shape::{Conv, Shape, Window};
pub use tensor::Tensor;
pub use weights::IntegerWeights;
