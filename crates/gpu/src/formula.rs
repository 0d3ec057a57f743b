//! An activation's formula as WGSL, written by running its definition on expressions.

use std::ops::{Add, Div, Mul, Sub};

use clipscope_model::{Activation, Real};

/// The function that `shaders/activation_float.wgsl` calls.
pub(crate) fn wgsl(function: Activation) -> String {
    let Expression(result) = function.at(Expression("x".into()), Expression("figure".into()));
    format!("fn formula(x: f32, figure: f32) -> f32 {{ return {result}; }}")
}

#[derive(Clone)]
struct Expression(String);

impl Expression {
    /// The digits are those of the exact value, since a compiler may refuse one that rounds to the largest f32.
    fn number(value: f32) -> Self {
        Self(format!("({:e}f)", f64::from(value)))
    }

    fn call(self, function: &str) -> Self {
        Self(format!("{function}({})", self.0))
    }
}

macro_rules! operators {
    ($($kind:ident $name:ident $sign:literal;)+) => {$(
        impl $kind for Expression {
            type Output = Self;

            fn $name(self, other: Self) -> Self {
                Self(format!("({} {} {})", self.0, $sign, other.0))
            }
        }

        impl $kind<f32> for Expression {
            type Output = Self;

            fn $name(self, number: f32) -> Self {
                self.$name(Self::number(number))
            }
        }
    )+};
}

operators! {
    Add add "+";
    Sub sub "-";
    Mul mul "*";
    Div div "/";
}

impl Real for Expression {
    fn constant(&self, value: f32) -> Self {
        Self::number(value)
    }

    fn clamp(self, low: f32, high: f32) -> Self {
        Self(format!("clamp({}, {}, {})", self.0, Self::number(low).0, Self::number(high).0))
    }

    fn if_positive(self, then: Self, otherwise: Self) -> Self {
        Self(format!("select({}, {}, {} > 0.0)", otherwise.0, then.0, self.0))
    }

    fn ln(self) -> Self {
        self.call("log")
    }

    fn exp(self) -> Self {
        self.call("exp")
    }

    fn sigmoid(self) -> Self {
        self.call("sigmoid")
    }

    fn tanh(self) -> Self {
        self.call("bounded_tanh")
    }

    fn erf(self) -> Self {
        self.call("erf")
    }
}
