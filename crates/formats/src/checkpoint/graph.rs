//! A graph as format version 1 stores it. These types change only with the format, whatever becomes of the operators.

use std::collections::BTreeMap;

use clipscope_model::{
    Activation, Average, Fill, Graph, GraphNode, Move, MoveKind, NodeId, Op, Shape, Span, Tensor, Window,
    activation::{HardSigmoid, HardSwish, Sigmoid, Tanh},
    onnx::{Attribute, ReadAttributes},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// The parameters are not here: they are the file's tensors. The last node is the output.
#[derive(Serialize, Deserialize)]
pub(super) struct StoredGraph {
    input: Shape,
    nodes: Vec<StoredNode>,
}

#[derive(Serialize, Deserialize)]
struct StoredNode {
    name: String,
    op: StoredOp,
    /// 0 is the input, and `n + 1` is node `n`.
    inputs: Vec<usize>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredOp {
    Conv {
        weight: String,
        bias: Option<String>,
        #[serde(with = "StoredWindow")]
        window: Window,
        groups: usize,
    },
    Linear {
        weight: String,
        bias: Option<String>,
    },
    BatchNorm {
        scale: String,
        shift: String,
        mean: String,
        variance: String,
        epsilon: f32,
    },
    Affine {
        scale: Option<String>,
        shift: Option<String>,
    },
    Dropout {
        probability: f32,
    },
    Relu,
    Clamp {
        low: f32,
        high: f32,
    },
    Curve(Curve),
    /// Any other activation is stored as ONNX spells it, so a new one needs no word here.
    Activation {
        onnx: String,
        attributes: StoredAttributes,
        figures: Option<String>,
    },
    MaxPool(#[serde(with = "StoredWindow")] Window),
    AveragePool {
        #[serde(with = "StoredWindow")]
        window: Window,
        counted_after: Option<[usize; 2]>,
    },
    GlobalAveragePool,
    Add,
    Mul,
    Concat,
    Rearrange {
        moves: Vec<StoredMove>,
        output: Shape,
    },
}

/// The activations that have names of their own in the format.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Curve {
    Sigmoid,
    HardSigmoid { slope: f32, offset: f32 },
    HardSwish,
    Tanh,
}

#[derive(Serialize, Deserialize)]
struct StoredAttributes(BTreeMap<String, Value>);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Window")]
struct StoredWindow {
    kernel: [usize; 2],
    stride: [usize; 2],
    dilation: [usize; 2],
    pad_before: [usize; 2],
    pad_after: [usize; 2],
}

#[derive(Serialize, Deserialize)]
struct StoredMove {
    sides: Vec<usize>,
    kind: StoredMoveKind,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredMoveKind {
    Transpose(Vec<usize>),
    Slice(Vec<StoredSpan>),
    Pad {
        amounts: Vec<[usize; 2]>,
        #[serde(with = "StoredFill")]
        fill: Fill,
    },
    Broadcast(Vec<usize>),
}

#[derive(Serialize, Deserialize)]
struct StoredSpan {
    start: usize,
    step: i64,
    count: usize,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Fill", rename_all = "snake_case")]
enum StoredFill {
    Zeros,
    Reflect,
    Edge,
    Wrap,
}

impl StoredGraph {
    pub(super) fn of(graph: &Graph) -> Self {
        let stored = |node: &GraphNode| StoredNode {
            name: node.name.clone(),
            op: StoredOp::of(node.op.clone()),
            inputs: node.inputs.iter().map(|input| input.index()).collect(),
        };
        Self { input: graph.input_shape(), nodes: graph.nodes().iter().map(stored).collect() }
    }

    pub(super) fn into_graph(
        self,
        parameters: impl Iterator<Item = Tensor>,
        output: &str,
    ) -> Result<Graph, String> {
        let (mut graph, mut ids) = (Graph::new(self.input, parameters), vec![Graph::INPUT]);
        for StoredNode { name, op, inputs } in self.nodes {
            let inputs: Option<Vec<NodeId>> = inputs.iter().map(|&input| ids.get(input).copied()).collect();
            let inputs = inputs.ok_or_else(|| format!("\"{name}\" reads a node that is not before it"))?;
            let op = op.into_op().map_err(|problem| format!("\"{name}\" {problem}"))?;
            ids.push(graph.push(name, op, &inputs));
        }
        graph.set_outputs([(output.to_owned(), ids[ids.len() - 1])]);
        Ok(graph)
    }
}

impl StoredOp {
    fn of(op: Op) -> Self {
        match op {
            Op::Input(_) => panic!("a checkpoint holds a model of one input"),
            Op::Resize(_) | Op::Foreign(_) => panic!("a checkpoint holds only operations with a gradient"),
            Op::Conv { weight, bias, window, groups } => Self::Conv { weight, bias, window, groups },
            Op::Linear { weight, bias } => Self::Linear { weight, bias },
            Op::BatchNorm { scale, shift, mean, variance, epsilon } => {
                Self::BatchNorm { scale, shift, mean, variance, epsilon }
            }
            Op::Affine { scale, shift } => Self::Affine { scale, shift },
            Op::Dropout { probability } => Self::Dropout { probability },
            Op::Relu => Self::Relu,
            Op::Clamp { low, high } => Self::Clamp { low, high },
            Op::Activation { function, figures } => Self::of_activation(function, figures),
            Op::MaxPool(window) => Self::MaxPool(window),
            Op::AveragePool(Average { window, counted_after }) => Self::AveragePool { window, counted_after },
            Op::GlobalAveragePool => Self::GlobalAveragePool,
            Op::Add => Self::Add,
            Op::Mul => Self::Mul,
            Op::Concat => Self::Concat,
            Op::Rearrange { moves, output } => {
                Self::Rearrange { moves: moves.into_iter().map(StoredMove::of).collect(), output }
            }
        }
    }

    fn of_activation(function: Activation, figures: Option<String>) -> Self {
        if let Activation::HardSigmoid(HardSigmoid { slope, offset }) = function {
            return Self::Curve(Curve::HardSigmoid { slope, offset });
        }
        let named = [Curve::Sigmoid, Curve::HardSwish, Curve::Tanh]
            .into_iter()
            .find(|curve| curve.function() == function);
        named.map_or_else(
            || Self::Activation {
                onnx: function.onnx_name().into(),
                attributes: StoredAttributes::of(function),
                figures,
            },
            Self::Curve,
        )
    }

    /// An error continues a sentence about the node.
    fn into_op(self) -> Result<Op, String> {
        Ok(match self {
            Self::Conv { weight, bias, window, groups } => Op::Conv { weight, bias, window, groups },
            Self::Linear { weight, bias } => Op::Linear { weight, bias },
            Self::BatchNorm { scale, shift, mean, variance, epsilon } => {
                Op::BatchNorm { scale, shift, mean, variance, epsilon }
            }
            Self::Affine { scale, shift } => Op::Affine { scale, shift },
            Self::Dropout { probability } => Op::Dropout { probability },
            Self::Relu => Op::Relu,
            Self::Clamp { low, high } => Op::Clamp { low, high },
            Self::Curve(curve) => Op::activation(curve.function()),
            Self::Activation { onnx, attributes, figures } => {
                let unknown = || format!("is a {onnx}, which only a later Clipscope may know");
                Op::Activation {
                    function: Activation::read(&onnx, &attributes).ok_or_else(unknown)??,
                    figures,
                }
            }
            Self::MaxPool(window) => Op::MaxPool(window),
            Self::AveragePool { window, counted_after } => Op::AveragePool(Average { window, counted_after }),
            Self::GlobalAveragePool => Op::GlobalAveragePool,
            Self::Add => Op::Add,
            Self::Mul => Op::Mul,
            Self::Concat => Op::Concat,
            Self::Rearrange { moves, output } => {
                Op::Rearrange { moves: moves.into_iter().map(StoredMove::into_move).collect(), output }
            }
        })
    }
}

impl Curve {
    fn function(self) -> Activation {
        match self {
            Self::Sigmoid => Activation::Sigmoid(Sigmoid),
            Self::HardSigmoid { slope, offset } => Activation::HardSigmoid(HardSigmoid { slope, offset }),
            Self::HardSwish => Activation::HardSwish(HardSwish),
            Self::Tanh => Activation::Tanh(Tanh),
        }
    }
}

impl StoredAttributes {
    fn of(function: Activation) -> Self {
        let value = |attribute| match attribute {
            Attribute::Int(int) => json!(int),
            Attribute::Float(float) => json!(float),
            Attribute::Text(text) => json!(text),
            Attribute::Ints(ints) => json!(ints),
        };
        Self(
            function
                .attributes()
                .into_iter()
                .map(|(name, attribute)| (name.to_owned(), value(attribute)))
                .collect(),
        )
    }
}

impl ReadAttributes for StoredAttributes {
    fn float(&self, name: &str) -> Option<f32> {
        // A value that is no number must not pass for the default. Folding refuses the NaN.
        self.0.get(name).map(|value| value.as_f64().unwrap_or(f64::NAN) as f32)
    }

    fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.as_str()
    }
}

impl StoredMove {
    fn of(Move { sides, kind }: Move) -> Self {
        let span = |Span { start, step, count }| StoredSpan { start, step, count };
        let kind = match kind {
            MoveKind::Transpose(axes) => StoredMoveKind::Transpose(axes),
            MoveKind::Slice(spans) => StoredMoveKind::Slice(spans.into_iter().map(span).collect()),
            MoveKind::Pad { amounts, fill } => StoredMoveKind::Pad { amounts, fill },
            MoveKind::Broadcast(sides) => StoredMoveKind::Broadcast(sides),
        };
        Self { sides, kind }
    }

    fn into_move(self) -> Move {
        let span = |StoredSpan { start, step, count }| Span { start, step, count };
        let kind = match self.kind {
            StoredMoveKind::Transpose(axes) => MoveKind::Transpose(axes),
            StoredMoveKind::Slice(spans) => MoveKind::Slice(spans.into_iter().map(span).collect()),
            StoredMoveKind::Pad { amounts, fill } => MoveKind::Pad { amounts, fill },
            StoredMoveKind::Broadcast(sides) => MoveKind::Broadcast(sides),
        };
        Move { sides: self.sides, kind }
    }
}
