use std::sync::Arc;

use crate::ModelError;

/// Named, finite f32 values in row-major order. Clones share the values.
#[derive(Clone, Debug, PartialEq)]
pub struct Tensor {
    name: String,
    shape: Vec<usize>,
    values: Arc<Vec<f32>>,
}

impl Tensor {
    /// Refuses NaN, infinity and a shape that does not match the values.
    pub fn new(name: impl Into<String>, shape: Vec<usize>, values: Vec<f32>) -> Result<Self, ModelError> {
        let name = name.into();
        if shape.iter().try_fold(1usize, |len, &side| len.checked_mul(side)) != Some(values.len()) {
            return Err(ModelError::WrongLength { tensor: name, shape, found: values.len() });
        }
        if let Some(index) = values.iter().position(|value| !value.is_finite()) {
            return Err(ModelError::NotFinite { tensor: name, index, value: values[index] });
        }
        Ok(Self { name, shape, values: values.into() })
    }

    /// The same values, shared, under another name.
    pub fn renamed(&self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self.clone() }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub fn values(&self) -> &[f32] {
        &self.values
    }
}
