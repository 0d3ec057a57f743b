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
//! let mut settings = Settings::default();
//! settings.layer_mut("fc").apply("weight-clip=127,input-clip=127")?;
//! let plan = Plan::place(&network, &settings)?;
//! let program = Program::lower(&network, &plan, Arithmetic::Integer)?;
//! assert_eq!(CpuProgram::new(program, Cpu::Simd).logits(&[1.0, 3.0]), [127.0, -379.0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod arch;
mod cpu;
mod curve;
mod error;
mod fold;
mod graph;
mod lower;
mod misfit;
mod network;
mod normalization;
mod note;
mod plan;
mod preprocessing;
mod program;
mod rearrange;
mod settings;
mod shape;
mod tensor;
mod weights;

pub use arch::Architecture;
pub use cpu::CpuProgram;
pub use error::ModelError;
pub use graph::{Graph, GraphNode, NodeId, Op};
pub use network::Network;
pub use normalization::Normalization;
pub use note::{Note, Question, SettingChange, Severity, listed, shell_word};
pub use plan::{NodePlan, Plan, Quantizer};
pub use preprocessing::{Alpha, Interpolation, Numbering, Preprocessing, Resize, Size};
pub use program::{Arithmetic, Program};
pub use settings::{LayerSettings, Settings, Signedness};
pub use shape::{Average, Shape, Window};
pub use tensor::Tensor;

// What the other back ends, the formats and training are built on. It changes with every new operator.
#[doc(hidden)]
pub use self::{
    arch::{Blueprint, Built, IMAGENET_SIDE, Variant},
    curve::Curve,
    fold::Folded,
    misfit::DECISIVE_MISFIT,
    network::{Layer, Node, NodeOp},
    program::{Kernel, Kind, Slot, SlotId, Step, Values},
    rearrange::{Fill, Move, MoveKind, Rearrangement, Span},
    settings::{Reach, SETTINGS, Setting, parse_switch},
    shape::{Conv, volume},
    weights::{IntegerWeights, bias_shift},
};
