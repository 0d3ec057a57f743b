//! Functions of each value alone, one module each.
//!
//! A module gives a formula, its derivative and its ONNX spelling. The CPU kernel, the shader, the integer table, the
//! gradient, the import, the export and the checkpoint all follow from those.

mod abs;
mod celu;
mod elu;
mod erf;
mod gelu;
mod hard_sigmoid;
mod hard_swish;
mod leaky_relu;
mod mish;
mod prelu;
mod selu;
mod sigmoid;
mod softplus;
mod tanh;

use crate::{
    Real,
    onnx::{Attribute, Attributes, ReadAttributes},
};

/// What the module of an activation provides.
trait Function: Sized {
    /// The name of its operator in ONNX.
    const ONNX_NAME: &str;
    /// The first opset that has it.
    const OPSET: i64 = 1;
    /// Whether a second operand gives it a figure for each channel, such as a learned slope.
    const TAKES_FIGURES: bool = false;
    /// Whether a positive factor on its operand comes out on its result.
    const IS_HOMOGENEOUS: bool = false;

    /// An error continues a sentence about the node.
    fn read(attributes: &dyn ReadAttributes) -> Result<Self, String>;

    /// [`Function::read`] reads these back.
    fn attributes(&self) -> Attributes {
        Vec::new()
    }

    /// `figure` is that of the value's channel, and 0 for a function that takes none.
    fn at<R: Real>(&self, x: R, figure: R) -> R;

    /// The derivative by `x`, with PyTorch's choice at each corner.
    fn slope<R: Real>(&self, x: R, figure: R) -> R;

    /// The operands beyond which it is flat, to within a small part of an 8-bit step.
    fn moving_range(&self) -> [f32; 2] {
        [f32::MIN, f32::MAX]
    }

    /// Whether no data can make its result negative, given whether that holds for its operand.
    fn is_non_negative(&self, operand_is: bool) -> bool {
        operand_is
    }
}

/// Makes an enum of the functions, since a trait with generic methods cannot be an object.
macro_rules! activations {
    ($($module:ident::$name:ident,)+) => {
        $(pub use $module::$name;)+

        /// A function of each value alone.
        #[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
        #[non_exhaustive]
        pub enum Activation {
            $($name($name),)+
        }

        impl Activation {
            /// The ONNX operators that [`Activation::read`] knows.
            pub const ONNX_NAMES: &[&str] = &[$($name::ONNX_NAME),+];

            /// This gives `None` for an operator that is no activation. An error continues a sentence about the node.
            pub fn read(onnx_name: &str, attributes: &dyn ReadAttributes) -> Option<Result<Self, String>> {
                match onnx_name {
                    $($name::ONNX_NAME => Some($name::read(attributes).map(Self::$name)),)+
                    _ => None,
                }
            }

            pub fn onnx_name(self) -> &'static str {
                match self { $(Self::$name(_) => $name::ONNX_NAME,)+ }
            }

            /// [`Activation::read`] reads these back.
            pub fn attributes(self) -> Attributes {
                match self { $(Self::$name(it) => it.attributes(),)+ }
            }

            /// Whether it needs a figure for each channel, such as a learned slope.
            pub fn takes_figures(self) -> bool {
                match self { $(Self::$name(_) => $name::TAKES_FIGURES,)+ }
            }

            /// `figure` is that of the value's channel. A function that takes none ignores it.
            #[inline(always)]
            pub fn at<R: Real>(self, x: R, figure: R) -> R {
                match self { $(Self::$name(it) => it.at(x, figure),)+ }
            }

            /// The derivative of [`Activation::at`] by `x`.
            #[inline(always)]
            pub fn slope<R: Real>(self, x: R, figure: R) -> R {
                match self { $(Self::$name(it) => it.slope(x, figure),)+ }
            }

            /// Applies the function to each value, with its own figure and between its own two gains. The loop is compiled
            /// for each function, so that it can be vectorized.
            #[inline(always)]
            pub(crate) fn map(self, values: &[f32], [before, figures, after]: [&[f32]; 3], results: &mut [f32]) {
                let each = results.iter_mut().zip(values).zip(before.iter().zip(figures).zip(after));
                match self {
                    $(Self::$name(it) => for ((result, &x), ((before, &figure), after)) in each {
                        *result = it.at(x * before, figure) * after;
                    })+
                }
            }

            pub(crate) fn is_homogeneous(self) -> bool {
                match self { $(Self::$name(_) => $name::IS_HOMOGENEOUS,)+ }
            }

            pub(crate) fn moving_range(self) -> [f32; 2] {
                match self { $(Self::$name(it) => it.moving_range(),)+ }
            }

            pub(crate) fn opset(self) -> i64 {
                match self { $(Self::$name(_) => $name::OPSET,)+ }
            }

            pub(crate) fn is_non_negative(self, operand_is: bool) -> bool {
                match self { $(Self::$name(it) => it.is_non_negative(operand_is),)+ }
            }
        }
    };
}

activations! {
    abs::Abs,
    celu::Celu,
    elu::Elu,
    erf::Erf,
    gelu::Gelu,
    hard_sigmoid::HardSigmoid,
    hard_swish::HardSwish,
    leaky_relu::LeakyRelu,
    mish::Mish,
    prelu::PRelu,
    selu::Selu,
    sigmoid::Sigmoid,
    softplus::Softplus,
    tanh::Tanh,
}

impl Activation {
    pub(crate) fn is_finite(self) -> bool {
        !self.attributes().iter().any(|it| matches!(it.1, Attribute::Float(value) if !value.is_finite()))
    }
}
