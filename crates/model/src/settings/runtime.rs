//! Where a model is to run, and what that asks of its quantizers.

use clipscope_quant::{Bits, Grid, GridKind, keyword_enum};

use super::{Settings, Signedness};

keyword_enum! {
    /// Whose rules the quantizers keep, so that the model which is scored is the one that is saved.
    #[derive(Default)]
    #[non_exhaustive]
    pub enum Runtime {
        /// ONNX Runtime and OpenVINO. Their fast kernels saturate on x86 without VNNI, unless weights have 7 bits.
        Onnx = "onnx",
        /// ONNX Runtime on Arm, with int8 weights and activations. Its weights have 7 bits too, so that x86 can check the file.
        Xnnpack = "xnnpack",
        /// ONNX with no zero points, and float biases.
        Tensorrt = "tensorrt",
        /// A `.tflite` file, in which every value is an int8.
        Litert = "litert",
        /// One C file and its header.
        C = "c",
        /// No limits. The file is ONNX. A stored file that names no target means this.
        #[default]
        None = "none",
    }
}

impl Runtime {
    /// The ending of its file's name.
    pub fn ending(self) -> &'static str {
        match self {
            Self::Onnx | Self::Xnnpack | Self::Tensorrt | Self::None => "onnx",
            Self::Litert => "tflite",
            Self::C => "c",
        }
    }

    /// Whether its file can have float parts between the integer layers.
    pub fn holds_floats(self) -> bool {
        !matches!(self, Self::Litert | Self::C)
    }

    /// The bits that its file spends on a weight of this width.
    pub fn stored_bits(self, bits: Bits) -> Bits {
        match self {
            Self::C => bits,
            Self::Onnx | Self::Litert | Self::None if bits <= Bits::FOUR => Bits::FOUR,
            _ => Bits::EIGHT,
        }
    }

    pub fn is_none(&self) -> bool {
        *self == Self::None
    }
}

impl Settings {
    /// The grid that the target allows for weights which ask for this width.
    pub fn weight_grid(&self, bits: Bits) -> Grid {
        match self.target {
            Runtime::Onnx | Runtime::Xnnpack if !self.signed_weights => {
                Grid::signed(bits.min(Bits::SEVEN), self.grid)
            }
            Runtime::Xnnpack | Runtime::Litert if bits == Bits::EIGHT => Grid::signed(bits, GridKind::Narrow),
            _ => Grid::signed(bits, self.grid),
        }
    }

    /// As [`Settings::weight_grid`], for an activation. `non_negative` is whether the graph proves that it is.
    pub(crate) fn activation_grid(&self, bits: Bits, non_negative: bool) -> Grid {
        let signed = !self.has_unsigned_codes() || !non_negative;
        match self.target {
            Runtime::Litert => Grid { bits: Bits::EIGHT, signed, kind: GridKind::Standard },
            _ => Grid { bits, signed, kind: self.grid },
        }
    }

    /// Whether an activation's codes may be unsigned, or have a zero point.
    pub fn has_unsigned_codes(&self) -> bool {
        self.activations == Signedness::Auto && self.target != Runtime::Tensorrt
    }
}
