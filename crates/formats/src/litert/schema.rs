//! The parts of LiteRT's schema that are needed, with its own numbers.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Type {
    Float32 = 0,
    Int32 = 2,
    Int8 = 9,
    Int4 = 17,
}

/// `BuiltinOperator`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Builtin {
    Add = 0,
    AveragePool = 1,
    Concatenation = 2,
    Conv = 3,
    DepthwiseConv = 4,
    FullyConnected = 9,
    Logistic = 14,
    MaxPool = 17,
    Mul = 18,
    Reshape = 22,
    ResizeBilinear = 23,
    Softmax = 25,
    Tanh = 28,
    Pad = 34,
    Gather = 36,
    Transpose = 39,
    Mean = 40,
    LogSoftmax = 50,
    Cast = 53,
    Maximum = 55,
    Minimum = 57,
    PadWith = 60,
    LeakyRelu = 98,
    Quantize = 114,
    HardSwish = 117,
}

impl Builtin {
    /// Its table's place in the union `BuiltinOptions`, or 0 if it needs none.
    pub(super) fn options(self) -> u8 {
        match self {
            Self::Conv => 1,
            Self::DepthwiseConv => 2,
            Self::AveragePool | Self::MaxPool => 5,
            Self::FullyConnected => 8,
            Self::Softmax => 9,
            Self::Concatenation => 10,
            Self::Add => 11,
            Self::ResizeBilinear => 15,
            Self::Mul => 21,
            Self::Gather => 23,
            Self::Mean => 27,
            Self::LeakyRelu => 75,
            _ => 0,
        }
    }

    /// The oldest version that does all that is asked of it here, so that an older runtime refuses the file.
    pub(super) fn version(self, has_int4: bool) -> i32 {
        match self {
            Self::Conv | Self::DepthwiseConv if has_int4 => 7,
            Self::FullyConnected => 12,
            Self::Conv | Self::DepthwiseConv | Self::ResizeBilinear => 3,
            Self::Reshape | Self::Cast | Self::LeakyRelu | Self::Quantize | Self::HardSwish => 1,
            _ => 2,
        }
    }

    /// Whether its result must have the step and the zero point of its int8 operands.
    pub(super) fn shares_levels(self) -> bool {
        use Builtin::*;
        matches!(
            self,
            AveragePool
                | Concatenation
                | MaxPool
                | Reshape
                | ResizeBilinear
                | Pad
                | Gather
                | Transpose
                | Maximum
                | Minimum
                | PadWith
        )
    }
}

/// One field of an operator's options. Each table's fields are listed in its order.
#[derive(Clone, Copy)]
pub(super) enum Field {
    Byte(u8),
    Int(usize),
    Float(f32),
}

/// The value of a fused activation that does nothing.
pub(super) const NO_ACTIVATION: Field = Field::Byte(0);
pub(super) const SAME: Field = Field::Byte(0);
pub(super) const VALID: Field = Field::Byte(1);

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Quantization {
    /// One for all values, or one for each index of `axis`. Without any, the tensor is not quantized.
    pub(super) scales: Vec<f32>,
    pub(super) zero_point: i32,
    pub(super) axis: usize,
}

pub(super) struct Tensor {
    pub(super) name: String,
    pub(super) sides: Vec<usize>,
    pub(super) kind: Type,
    pub(super) quantization: Quantization,
    /// This is empty unless it is a constant. The first side of any other tensor is the batch.
    pub(super) bytes: Vec<u8>,
}

pub(super) struct Operator {
    pub(super) kind: Builtin,
    pub(super) inputs: Vec<usize>,
    pub(super) output: usize,
    pub(super) options: Vec<Field>,
}
