//! Burn's wgpu back end, with our WGSL for the quantizer and for convolutions. Clips never leave the device.

use burn_backend::{FloatDType, ops::FloatTensorOps};
use burn_wgpu::{CubeDim, KernelSource, SourceKernel, SourceTemplate, Wgpu, into_contiguous};
use clipscope_gpu::training::{self, ConvPass, Launch, Product};
use clipscope_model::Conv;
use clipscope_quant::{Cpu, Estimator, Grid, Method};
use cubecl::{CubeCount, prelude::KernelId, server::KernelArguments};

use super::{Kernels, batch_of, portable, weight_sides};

type Tensor = crate::tensor::Tensor<Wgpu>;

pub(crate) struct GpuKernels;

impl Kernels for GpuKernels {
    type Backend = Wgpu;

    fn clips(x: &Tensor, rows: usize, grid: Grid, method: Method) -> Tensor {
        let Some(plan) = training::clips(rows, x.len() / rows, grid, method) else {
            // Other methods only fix static clips, once. If the device has failed, its next read says so.
            let clips = x
                .to_vec()
                .map_or(vec![f32::NAN; rows], |values| Cpu::Simd.clips(&values, rows, grid, method));
            return Tensor::new(clips, &[rows], &x.device());
        };
        let zeros = |&words: &usize| {
            crate::tensor::Tensor(Wgpu::float_zeros([words].into(), &x.device(), FloatDType::F32))
        };
        let mut buffers: Vec<Tensor> =
            [in_order(x)].into_iter().chain(plan.zeros.iter().map(zeros)).collect();
        plan.launches.into_iter().for_each(|step| launch(step, &buffers));
        let results = buffers.swap_remove(plan.zeros.len());
        let len = results.len();
        in_order(&results.narrow(0, len - rows..len))
    }

    fn fake_quantize(x: Tensor, clips: &Tensor, grid: Grid) -> Tensor {
        map(training::fake_quantize(clips.len(), x.len() / clips.len(), grid), &[&x, clips])
    }

    fn fake_quantize_backward(gradient: Tensor, x: &Tensor, clips: &Tensor, estimator: Estimator) -> Tensor {
        match training::fake_gradient(clips.len(), x.len() / clips.len(), estimator) {
            Some(step) => map(step, &[x, clips, &gradient]),
            None => gradient,
        }
    }

    fn conv(conv: Conv, x: &Tensor, weights: &Tensor, bias: Option<&Tensor>) -> Tensor {
        match product(ConvPass::Forward, conv, [x, weights], batch_of(x.batch(), conv.output)) {
            Some(sums) => bias.into_iter().fold(sums, |sums, bias| sums + bias.clone()),
            None => portable::conv(conv, x, weights, bias),
        }
    }

    fn conv_input_gradient(conv: Conv, gradient: &Tensor, weights: &Tensor) -> Tensor {
        product(ConvPass::InputGradient, conv, [gradient, weights], batch_of(gradient.batch(), conv.input))
            .unwrap_or_else(|| portable::conv_input_gradient(conv, gradient, weights))
    }

    fn conv_weight_gradient(conv: Conv, gradient: &Tensor, x: &Tensor) -> Tensor {
        product(ConvPass::WeightGradient, conv, [x, gradient], weight_sides(conv))
            .unwrap_or_else(|| portable::conv_weight_gradient(conv, gradient, x))
    }
}

fn product(pass: ConvPass, conv: Conv, [first, second]: [&Tensor; 2], sides: [usize; 4]) -> Option<Tensor> {
    let Product { launch: step, slices, len, .. } = training::convolution(pass, conv, first.batch())?;
    let parts =
        crate::tensor::Tensor(Wgpu::float_empty([slices * len].into(), &first.device(), FloatDType::F32));
    launch(step, &[in_order(first), in_order(second), parts.clone()]);
    Some(
        if slices > 1 { parts.reshape(&[1, 1, slices, len]).sum_over_pixels() } else { parts }
            .reshape(&sides),
    )
}

/// Burn's tensors may be strided views.
fn in_order(x: &Tensor) -> Tensor {
    crate::tensor::Tensor(into_contiguous(x.0.clone()))
}

/// Launches a kernel whose last buffer is its result, which has the first operand's shape.
fn map(step: Launch, operands: &[&Tensor]) -> Tensor {
    let result = Wgpu::float_empty([operands[0].len()].into(), &operands[0].device(), FloatDType::F32);
    let mut buffers: Vec<Tensor> =
        operands.iter().copied().map(in_order).chain([crate::tensor::Tensor(result)]).collect();
    launch(step, &buffers);
    buffers.swap_remove(operands.len()).reshape(&operands[0].sides())
}

fn launch(step: Launch, buffers: &[Tensor]) {
    let client = &buffers[0].0.client;
    let params = client.create_from_slice(bytemuck::cast_slice(&step.params));
    let handles = [params].into_iter().chain(step.bindings.iter().map(|&nth| buffers[nth].0.handle.clone()));
    let arguments =
        handles.fold(KernelArguments::new(), |arguments, handle| arguments.with_buffer(handle.binding()));
    let count = CubeCount::Static(step.workgroups[0] as u32, step.workgroups[1] as u32, 1);
    // Each source states its own workgroup size.
    client.launch(Box::new(SourceKernel::new(Source(step), CubeDim::new_1d(1))), count, arguments);
}

struct Source(Launch);

impl KernelSource for Source {
    /// Burn's tensors are slices of a few buffers, and wgpu lets one launch use a buffer in only one way.
    fn source(&self) -> SourceTemplate {
        let writable = "var<storage, read_write>";
        SourceTemplate::new(
            self.0.source().replace("var<uniform>", writable).replace("var<storage, read>", writable),
        )
    }

    fn id(&self) -> KernelId {
        KernelId::new::<Self>().info(self.0.name())
    }

    fn lang(&self) -> &'static str {
        "wgsl"
    }
}
