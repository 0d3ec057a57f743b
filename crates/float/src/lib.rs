//! Runs small ONNX models in float, on `rten`. Each holds one operator that has no kernel in Clipscope.

pub mod wire;

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::OnceLock,
};

use rten::{Model, ModelOptions, Value};
use rten_tensor::Layout;

/// An operand or a result, in row-major order.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    pub sides: Vec<usize>,
    /// Integers and booleans are held as floats too, which are exact up to 2²⁴.
    pub is_integer: bool,
    pub values: Vec<f32>,
}

/// A model that is ready to run.
pub trait Session: Send + Sync {
    /// Takes its inputs in their order. An output that is a sequence, and no array, is `None`.
    fn run(&self, inputs: Vec<Array>) -> Result<Vec<Option<Array>>, String>;
}

/// Turns the bytes of an ONNX model into a session.
pub type Loader = fn(Vec<u8>) -> Result<Box<dyn Session>, String>;

static LOADER: OnceLock<Loader> = OnceLock::new();

/// Makes [`load`] use this loader. A page keeps the library in a module of its own, so that it is fetched only when a
/// model needs it. Only the first call counts.
pub fn set_loader(loader: Loader) {
    LOADER.get_or_init(|| loader);
}

/// Loads a model. In WebAssembly that needs [`set_loader`].
pub fn load(onnx: Vec<u8>) -> Result<Box<dyn Session>, String> {
    match LOADER.get() {
        Some(loader) => loader(onnx),
        None if cfg!(target_arch = "wasm32") => Err("this program has no library of float operators".into()),
        None => load_here(onnx),
    }
}

/// Loads a model with the library that is linked into this program.
pub fn load_here(onnx: Vec<u8>) -> Result<Box<dyn Session>, String> {
    guarded(|| ModelOptions::with_all_ops().enable_optimization(false).load(onnx))
        .map(|model| Box::new(model) as _)
}

impl Session for Model {
    fn run(&self, inputs: Vec<Array>) -> Result<Vec<Option<Array>>, String> {
        let value = |Array { sides, is_integer, values }: Array| match is_integer {
            true => {
                Value::from_shape(sides, Vec::from_iter(values.into_iter().map(|value| value as i32))).ok()
            }
            false => Value::from_shape(sides, values).ok(),
        };
        let inputs = self.input_ids().iter().zip(inputs).map(|(&id, input)| Some((id, value(input)?.into())));
        let inputs = inputs.collect::<Option<_>>().ok_or("an operand does not fill its shape")?;
        Ok(guarded(|| Self::run(self, inputs, self.output_ids(), None))?.into_iter().map(array).collect())
    }
}

fn array(value: Value) -> Option<Array> {
    macro_rules! of {
        ($tensor:expr, $is_integer:expr, $float:expr) => {
            Array {
                sides: $tensor.shape().to_vec(),
                is_integer: $is_integer,
                values: $tensor.into_data().into_iter().map($float).collect(),
            }
        };
    }
    Some(match value {
        Value::FloatTensor(tensor) => of!(tensor, false, |value| value),
        Value::Int32Tensor(tensor) => of!(tensor, true, |value| value as f32),
        Value::Int8Tensor(tensor) => of!(tensor, true, f32::from),
        Value::UInt8Tensor(tensor) => of!(tensor, true, f32::from),
        _ => return None,
    })
}

/// The library may panic on a damaged model.
fn guarded<T, E: ToString>(work: impl FnOnce() -> Result<T, E>) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work))
        .map_err(|_| "its operands are unsound")?
        .map_err(|error| error.to_string())
}
