//! Burn's f32 tensors, with operators. Activations are `[batch, height, width, channels]`.

use std::ops::{Add, Div, Mul, Range, Sub};

use burn_backend::{
    Backend, DeviceOps, FloatDType, Shape, Slice, TensorData, TensorMetadata,
    tensor::{Device, FloatTensor, IndexingUpdateOp, IntTensor},
};
use clipscope_model::Real;

use crate::TrainError;

/// Clones share the values. Operands of one rank broadcast.
#[derive(Clone, Debug)]
pub(crate) struct Tensor<B: Backend>(pub(crate) FloatTensor<B>);

impl<B: Backend> Tensor<B> {
    pub(crate) fn new(values: Vec<f32>, sides: &[usize], device: &Device<B>) -> Self {
        Self(B::float_from_data(TensorData::new(values, Shape::from(sides.to_vec())), device))
    }

    /// Shapes one figure for each channel so that it broadcasts over an activation.
    pub(crate) fn per_channel(values: Vec<f32>, device: &Device<B>) -> Self {
        let channels = values.len();
        Self::new(values, &[1, 1, 1, channels], device)
    }

    /// Copies the values to the host, which waits for the device.
    pub(crate) fn to_vec(&self) -> Result<Vec<f32>, TrainError> {
        self.clone().read().map_err(TrainError::Device)
    }

    /// This is [`Tensor::to_vec`] for the averaging thread, which takes a failure as plain text.
    pub(crate) fn read(self) -> Result<Vec<f32>, String> {
        let data = pollster::block_on(B::float_into_data(self.0)).map_err(|error| error.to_string())?;
        Ok(data.into_bytes().try_into_vec().unwrap_or_else(|bytes| bytemuck::pod_collect_to_vec(&bytes)))
    }

    /// Waits until its device has done all that it was given.
    pub(crate) fn wait(&self) -> Result<(), TrainError> {
        B::sync(&self.device()).map_err(|error| TrainError::Device(error.to_string()))
    }

    /// Lays the tensors' values in one row, so that a single transfer moves them.
    pub(crate) fn pack(tensors: &[Self]) -> Self {
        Self::join(tensors.iter().map(|tensor| tensor.clone().reshape(&[tensor.len()])).collect(), 0)
    }

    /// Cuts a row of values into tensors with the shapes of `like`, which undoes [`Tensor::pack`].
    pub(crate) fn unpack(values: Vec<f32>, like: &[Self]) -> Vec<Self> {
        let (len, mut end) = (values.len(), 0);
        let packed = Self::new(values, &[len], &like[0].device());
        let next = |tensor: &Self| {
            end += tensor.len();
            packed.clone().narrow(0, end - tensor.len()..end).reshape(&tensor.sides())
        };
        like.iter().map(next).collect()
    }

    pub(crate) fn device(&self) -> Device<B> {
        self.0.device()
    }

    pub(crate) fn sides(&self) -> Vec<usize> {
        self.0.shape().iter().copied().collect()
    }

    pub(crate) fn len(&self) -> usize {
        self.0.shape().num_elements()
    }

    pub(crate) fn batch(&self) -> usize {
        self.0.shape()[0]
    }

    pub(crate) fn channels(&self) -> usize {
        self.0.shape()[3]
    }

    pub(crate) fn reshape(self, sides: &[usize]) -> Self {
        Self(B::float_reshape(self.0, Shape::from(sides.to_vec())))
    }

    pub(crate) fn expand(self, sides: &[usize]) -> Self {
        Self(B::float_expand(self.0, Shape::from(sides.to_vec())))
    }

    /// Moves the channels before the pixels, as Burn's convolutions and pools expect.
    pub(crate) fn into_planes(self) -> FloatTensor<B> {
        B::float_permute(self.0, &[0, 3, 1, 2])
    }

    pub(crate) fn from_planes(planes: FloatTensor<B>) -> Self {
        Self(B::float_permute(planes, &[0, 2, 3, 1]))
    }

    pub(crate) fn narrow(self, axis: usize, range: Range<usize>) -> Self {
        let mut slices: Vec<Slice> = self.sides().into_iter().map(|side| Slice::from(0..side)).collect();
        slices[axis] = Slice::from(range);
        Self(B::float_slice(self.0, &slices))
    }

    pub(crate) fn join(parts: Vec<Self>, axis: usize) -> Self {
        Self(B::float_cat(parts.into_iter().map(|part| part.0).collect(), axis))
    }

    /// Leaves one sum for each image and channel.
    pub(crate) fn sum_over_pixels(self) -> Self {
        let (batch, channels) = (self.batch(), self.channels());
        let pixels = self.len() / batch / channels;
        Self(B::float_sum_dim(self.reshape(&[batch, 1, pixels, channels]).0, 2))
    }

    /// Leaves one sum for each channel.
    pub(crate) fn sum_over_batch(self) -> Self {
        Self(B::float_sum_dim(self.sum_over_pixels().0, 0))
    }

    /// The last axis stays with a length of 1, so that the sums broadcast.
    pub(crate) fn sum_over_last(self) -> Self {
        let last = self.sides().len() - 1;
        Self(B::float_sum_dim(self.0, last))
    }

    /// Normalizes along the last axis.
    pub(crate) fn softmax(self) -> Self {
        let last = self.sides().len() - 1;
        Self(B::softmax(self.0, last))
    }

    pub(crate) fn swap(self, first: usize, second: usize) -> Self {
        Self(B::float_swap_dims(self.0, first, second))
    }

    pub(crate) fn matmul(self, other: Self) -> Self {
        Self(B::float_matmul(self.0, other.0))
    }

    /// Picks rows along the first axis.
    pub(crate) fn select(self, rows: &[usize]) -> Self {
        let rows = self.indices(rows);
        Self(B::float_select(self.0, 0, rows))
    }

    /// Adds each row to its place among `len` rows of zeros, which is the gradient of [`Tensor::select`].
    pub(crate) fn scatter(self, rows: &[usize], len: usize) -> Self {
        let sides = [&[len], &self.sides()[1..]].concat();
        let zeros = B::float_zeros(sides.into(), &self.device(), FloatDType::F32);
        Self(B::float_select_assign(zeros, 0, self.indices(rows), self.0, IndexingUpdateOp::Add))
    }

    fn indices(&self, rows: &[usize]) -> IntTensor<B> {
        let indices: Vec<i32> = rows.iter().map(|&row| row as i32).collect();
        B::int_from_data(TensorData::new(indices, [rows.len()]), &self.device())
    }

    pub(crate) fn sqrt(self) -> Self {
        Self(B::float_sqrt(self.0))
    }

    pub(crate) fn abs(self) -> Self {
        Self(B::float_abs(self.0))
    }

    /// Ties go to even.
    pub(crate) fn round(self) -> Self {
        Self(B::float_round(self.0))
    }

    pub(crate) fn clamp(self, low: f32, high: f32) -> Self {
        Self(B::float_clamp(self.0, low.into(), high.into()))
    }

    /// Keeps each value where `test` is above 0, and puts `other` elsewhere.
    pub(crate) fn where_positive(self, test: Self, other: f32) -> Self {
        let mask_type = self.device().defaults().bool_dtype;
        Self(B::float_mask_fill(
            self.0,
            B::float_lower_equal_elem(test.0, 0f32.into(), mask_type),
            other.into(),
        ))
    }
}

impl<B: Backend> Real for Tensor<B> {
    fn constant(&self, value: f32) -> Self {
        Self::new(vec![value], &vec![1; self.sides().len()], &self.device()).expand(&self.sides())
    }

    fn clamp(self, low: f32, high: f32) -> Self {
        Tensor::clamp(self, low, high)
    }

    fn if_positive(self, then: Self, otherwise: Self) -> Self {
        let mask_type = self.device().defaults().bool_dtype;
        let is_not_positive = B::float_lower_equal_elem(self.0, 0f32.into(), mask_type);
        Self(B::float_mask_where(then.0, is_not_positive, otherwise.0))
    }

    fn ln(self) -> Self {
        Self(B::float_log(self.0))
    }

    fn exp(self) -> Self {
        Self(B::float_exp(self.0))
    }

    fn sigmoid(self) -> Self {
        Self(B::sigmoid(self.0))
    }

    fn tanh(self) -> Self {
        Self(B::float_tanh(self.0))
    }

    fn erf(self) -> Self {
        Self(B::float_erf(self.0))
    }
}

macro_rules! operators {
    ($($kind:ident $name:ident $with_tensor:ident $with_number:ident;)+) => {$(
        impl<B: Backend> $kind for Tensor<B> {
            type Output = Self;

            fn $name(self, other: Self) -> Self {
                Self(B::$with_tensor(self.0, other.0))
            }
        }

        impl<B: Backend> $kind<f32> for Tensor<B> {
            type Output = Self;

            fn $name(self, number: f32) -> Self {
                Self(B::$with_number(self.0, number.into()))
            }
        }
    )+};
}

operators! {
    Add add float_add float_add_scalar;
    Sub sub float_sub float_sub_scalar;
    Mul mul float_mul float_mul_scalar;
    Div div float_div float_div_scalar;
}
