//! Networks, and how they become integer programs.
//!
//! A [`Graph`] is an architecture as it is trained. [`Graph::fold`] gives the [`Network`] that
//! inference runs. A [`Plan`] places quantizers on it and, once it has clips, [`Program::lower`]
//! turns both into the steps that [`CpuProgram`] and the GPU execute with identical sums.

mod arch;
mod cpu;
mod curve;
mod error;
mod fold;
mod graph;
mod layer_settings;
mod lower;
mod network;
mod normalization;
mod plan;
mod preprocessing;
mod program;
mod rearrange;
mod settings;
mod shape;
mod tensor;
mod weights;

pub use arch::{Architecture, Blueprint, Built, IMAGENET_SIDE};
pub use cpu::CpuProgram;
pub use curve::Curve;
pub use error::ModelError;
pub use fold::Folded;
pub use graph::{Graph, GraphNode, NodeId, Op};
pub use layer_settings::LayerSettings;
pub use network::{Layer, Network, Node, NodeOp};
pub use normalization::Normalization;
pub use plan::{NodePlan, Plan, Quantizer};
pub use preprocessing::{Preprocessing, Resize, Size};
pub use program::{Arithmetic, Kernel, Kind, Program, Slot, SlotId, Step, Values};
pub use rearrange::{Fill, Move, MoveKind, Rearrangement, Span};
pub use settings::{Settings, Signedness};
pub use shape::{Average, Conv, MOST_VALUES, Shape, Window, volume};
pub use tensor::Tensor;
pub use weights::{IntegerWeights, bias_shift};
