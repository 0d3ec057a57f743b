//! Networks, and how they become integer programs.
//!
//! A [`Graph`] is an architecture as it is trained. [`Graph::fold`] gives the [`Network`] that
//! inference runs. A [`Plan`] places quantizers on it and, once it has clips, [`Program::lower`]
//! turns both into the steps that [`CpuProgram`] and the GPU execute with identical sums.
//!
//! ```
//! use clipscope_model::{Arithmetic, CpuProgram, Graph, Op, Plan, Program, Settings, Shape, Tensor};
//! use clipscope_quant::Cpu;
//!
//! let weights = Tensor::new("fc.weight", vec![2, 2], vec![127.0, 0.4, 2.0, -127.0])?;
//! let mut graph = Graph::new(Shape::new(2, 1, 1), [weights]);
//! graph.push("fc", Op::Linear { weight: "fc.weight".into(), bias: None }, &[Graph::INPUT]);
//! let network = graph.fold()?;
//!
//! // These clips are given. `clipscope-engine` finds them from data.
//! let mut settings = Settings::plain();
//! settings.layer_mut("fc").apply("weight-clip=127,input-clip=127")?;
//! let plan = Plan::place(&network, &settings)?;
//! let program = Program::lower(&network, &plan, Arithmetic::Integer)?;
//! assert_eq!(CpuProgram::new(program, Cpu::Simd).logits(&[1.0, 3.0]), [127.0, -379.0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod activation;
mod arch;
mod architecture;
mod balances;
mod beyond_target;
mod bias;
mod blend;
mod cpu;
mod demands;
mod equalize;
mod error;
mod exponential;
mod fold;
mod foreign;
mod graph;
mod lower;
mod misfit;
mod moves;
mod network;
mod node_plan;
mod normalization;
mod note;
pub mod onnx;
mod ops;
mod plan;
mod preprocessing;
mod products;
mod program;
mod quantized_file;
mod quantizer;
mod real;
mod settings;
mod shape;
mod shortcuts;
mod stored_plan;
mod tensor;
mod trial;
mod values;
mod weights;

pub use activation::Activation;
pub use arch::{Blueprint, Built, IMAGENET_SIDE, Variant};
pub use architecture::Architecture;
pub use bias::bias_shift;
pub use blend::Blend;
pub use cpu::CpuProgram;
pub use equalize::{Equalization, usual_range};
pub use error::{Mismatch, ModelError};
pub use fold::Folded;
pub use foreign::{Foreign, ForeignFunction};
pub use graph::{Graph, GraphNode, NodeId, Op};
pub use misfit::DECISIVE_MISFIT;
pub use moves::{Fill, Move, MoveKind, Rearrangement, Span};
pub use network::{Network, Node, Output};
pub use node_plan::NodePlan;
pub use normalization::Normalization;
pub use note::{Note, Question, SettingChange, Severity, listed, shell_word};
pub use ops::{IntegerForm, IntegerKernel, Layer, OnCodes, OnSums, Operator, Scaling, Shapes};
pub use plan::Plan;
pub use preprocessing::{Alpha, Interpolation, Numbering, Preprocessing, Resize, Size};
pub use program::{Arithmetic, Kernel, Kind, Program, Slot, SlotId, Step};
pub use quantized_file::FileLevels;
pub use quantizer::Quantizer;
pub use real::Real;
pub use settings::{
    LayerSettings, Reach, Rounding, Runtime, SETTINGS, Setting, Settings, Signedness, names_layer,
    parse_switch,
};
pub use shape::{Average, Conv, Shape, Window, volume};
pub use shortcuts::{Rescaling, best_fit};
pub use stored_plan::StoredPlan;
pub use tensor::Tensor;
pub use values::Values;
pub use weights::IntegerWeights;
