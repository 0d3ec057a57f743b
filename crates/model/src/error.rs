/// Why a tensor, a graph or a plan cannot be used.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum ModelError {
    #[error(
        "tensor \"{tensor}\" holds {value} at index {index}. Only finite values can be quantized; save it again from before it diverged"
    )]
    NotFinite { tensor: String, index: usize, value: f32 },
    #[error("tensor \"{tensor}\" has shape {shape:?} but {found} values. Save it again")]
    WrongLength { tensor: String, shape: Vec<usize>, found: usize },
    #[error("tensor \"{0}\" is missing. Save the model's whole state")]
    MissingTensor(String),
    #[error("layer \"{node}\" expects {expected}, but gets {found}")]
    Mismatch { node: String, expected: String, found: String },
    #[error("its tensors are not those of a built-in architecture: {0}. Export the model to ONNX to run it")]
    Unrecognized(String),
    #[error("its tensors are those of {found}, not of {asked}. Leave the architecture to be recognized")]
    OtherArchitecture { asked: crate::Architecture, found: String },
    #[error("there is no layer \"{name}\". The layers are {known}")]
    UnknownLayer { name: String, known: String },
    #[error("layer \"{0}\" has no clips yet. Calibrate the plan before lowering it")]
    Uncalibrated(String),
    #[error("the plan is for a network of {planned} nodes, and this one has {nodes}. Place a plan on it")]
    OtherPlan { planned: usize, nodes: usize },
    #[error("its inputs or outputs do not suit its graph, or two of them share a name")]
    OtherInterface,
    #[error("its own file cannot be copied from: {0}")]
    Source(String),
    #[error("{0}")]
    Target(String),
    #[error("{0}")]
    Normalization(String),
}

/// Why an operator cannot take its operands. It does not know the name of its node.
#[derive(Clone, Debug)]
pub struct Mismatch {
    expected: String,
    found: String,
}

impl Mismatch {
    pub(crate) fn new(expected: impl ToString, found: impl ToString) -> Self {
        Self { expected: expected.to_string(), found: found.to_string() }
    }

    pub(crate) fn at(self, node: &str) -> ModelError {
        ModelError::mismatch(node, self.expected, self.found)
    }
}

impl ModelError {
    pub(crate) fn mismatch(node: &str, expected: impl ToString, found: impl ToString) -> Self {
        Self::Mismatch { node: node.to_owned(), expected: expected.to_string(), found: found.to_string() }
    }
}
