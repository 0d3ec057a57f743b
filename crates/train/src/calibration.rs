//! The paper's Appendices F and G: each method on BERT's own weights and activations, timed on the CPU.

use std::{collections::BTreeMap, time::Instant};

use burn_flex::FlexDevice;
use clipscope_experiment::{Binned, CalibratedTensor, CalibrationReport, Choice, Progress, Qat, TensorRole};
use clipscope_formats::Bert;
use clipscope_quant::{Bits, Cpu, Grid, GridKind, Histogram, Method};

use crate::{
    Options, Questions, TrainError,
    device::Device,
    feed::Feed,
    fine_tuning::add_head,
    host::Host,
    kernels::CpuKernels,
    net::{Mode, Net, Node},
    tensor::Tensor,
};

/// These are the methods of the paper's Table 5.
const METHODS: [Method; 6] = [
    Method::Max,
    Method::Octav,
    Method::Sweep,
    Method::Percentile(99.9),
    Method::Percentile(99.99),
    Method::Percentile(99.999),
];
/// A saved histogram tells values apart down to this share of OCTAV's clip.
const FINEST_SHARE: f32 = 1.0 / 128.0;

/// Compares the clip methods on a BERT's weights and activations.
///
/// The default is the paper's Figure 5: 4 bits, and ten batches of four windows.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Calibration {
    pub bits: Bits,
    pub grid: GridKind,
    /// An activation's clip is the mean over this many batches.
    pub batches: usize,
    /// A batch holds this many windows.
    pub batch: usize,
    /// This has the meaning and the default of [`Options::max_length`].
    pub max_length: Option<usize>,
}

impl Default for Calibration {
    fn default() -> Self {
        Self { bits: Bits::FOUR, grid: GridKind::Standard, batches: 10, batch: 4, max_length: None }
    }
}

/// What the batches so far have shown of one activation.
struct Gathered {
    name: String,
    role: TensorRole,
    grid: Grid,
    histogram: Histogram,
    /// The clips and the seconds are totals over the batches, one for each method.
    clips: [f64; METHODS.len()],
    seconds: [f64; METHODS.len()],
}

impl Calibration {
    /// Leaves out the head, which may be untrained. It reads the training split, if there is one.
    pub fn run(
        self,
        mut model: Bert,
        data: &Questions,
        mut progress: impl FnMut(Progress),
    ) -> Result<CalibrationReport, TrainError> {
        let (mut options, mut qat) = (Options::default(), Qat::default());
        (options.recipe.epochs, options.max_length) = (0, self.max_length);
        let all = Questions::new(&data.name, None, data.train.clone().unwrap_or_else(|| data.test.clone()));
        let windows = all.split(&model, &options)?.test;
        add_head(&mut model, 0);
        // The net is asked only where its quantizers are, and the max is the cheapest for it to find.
        qat.settings = qat.settings.with_bits(self.bits).with_method(Method::Max);
        qat.settings.grid = self.grid;
        let mut net = Net::<CpuKernels>::of_bert(&model, windows.max_length, Some(&qat), None, &FlexDevice);

        let (mut gathered, mut batches, mut samples) = (BTreeMap::new(), 0, 0);
        for batch in Feed(windows).spaced(self.batches.max(1), self.batch.max(1)) {
            progress(Progress { stage: "Activations".into(), done: batches, total: self.batches });
            let (batch, mut seen, mut outcome) = (batch?, Vec::new(), Ok(()));
            net.forward_watched(batch.inputs, Mode::Calibrate, &mut |index, node, operands| {
                for (nth, (operand, source)) in operands.iter().zip(&node.inputs).enumerate() {
                    if is_studied(node) && outcome.is_ok() && !seen.contains(source) {
                        seen.push(*source);
                        outcome = gathered
                            .entry((index, nth))
                            .or_insert_with(|| Gathered::new(node, nth))
                            .add(operand, &model);
                    }
                }
            });
            outcome?;
            (batches, samples) = (batches + 1, samples + batch.samples.len());
        }
        let mut tensors: BTreeMap<_, _> =
            gathered.into_iter().map(|(place, it)| (place, it.finish(batches))).collect();
        for (index, node) in net.nodes.iter().enumerate().filter(|node| is_studied(node.1)) {
            progress(Progress { stage: "Weights".into(), done: index, total: net.nodes.len() });
            if let Some((weights, quantizer)) = node.weights().zip(node.weight_quantizer.as_ref()) {
                let values = net.parameters[weights].values.to_vec()?;
                tensors.insert(
                    (index, usize::MAX),
                    of_weights(&node.name, &values, quantizer.rows, quantizer.grid),
                );
            }
        }
        let mut device = Device::cpu(None).info;
        device.threads = rayon::current_num_threads();
        Ok(CalibrationReport {
            model: model.name().to_owned(),
            data: data.name.clone(),
            bits: self.bits,
            batches,
            windows: samples,
            device,
            machine: Host::this().machine,
            tensors: tensors.into_values().collect(),
        })
    }
}

fn is_studied(node: &Node<CpuKernels>) -> bool {
    !node.input_quantizers.is_empty() && node.name != Bert::HEAD
}

/// Returns each method's clips, and the seconds that it took to find them.
fn timed_clips(values: &[f32], rows: usize, grid: Grid) -> [(Vec<f32>, f64); METHODS.len()] {
    METHODS.map(|method| {
        let start = Instant::now();
        (Cpu::Simd.clips(values, rows, grid, method), start.elapsed().as_secs_f64())
    })
}

fn of_weights(layer: &str, values: &[f32], rows: usize, grid: Grid) -> CalibratedTensor {
    let found = timed_clips(values, rows, grid);
    let choice = |(method, (clips, _)): (Method, &(Vec<f32>, f64))| {
        let clip = (clips.iter().map(|&clip| f64::from(clip)).sum::<f64>() / rows as f64) as f32;
        Choice { method, clip, low: None, mse: Cpu::Simd.mse(values, clips, grid) }
    };
    let [(maxima, _), (_, octav_seconds), (_, sweep_seconds), ..] = &found;
    let mut tensor = CalibratedTensor {
        name: format!("{layer}.weights"),
        role: TensorRole::Weights,
        grid,
        values: values.len() as u64,
        max: maxima.iter().copied().fold(0.0, f32::max),
        choices: METHODS.into_iter().zip(&found).map(choice).collect(),
        octav_seconds: *octav_seconds,
        sweep_seconds: *sweep_seconds,
        histogram: None,
    };
    keep_histogram(&mut tensor, || Histogram::of(values));
    tensor
}

fn keep_histogram(tensor: &mut CalibratedTensor, histogram: impl FnOnce() -> Histogram) {
    tensor.histogram = tensor.disagreement().and_then(|[octav, _]| {
        let bins = histogram().binned()?.coarse(FINEST_SHARE * octav.clip).into_iter();
        let (means, counts) =
            bins.map(|(mean, count)| (mean, u32::try_from(count).unwrap_or(u32::MAX))).unzip();
        Some(Binned { means, counts })
    });
}

impl Gathered {
    fn new(node: &Node<CpuKernels>, operand: usize) -> Self {
        Self {
            name: node.operand_name(operand),
            role: if node.weights().is_some() { TensorRole::Input } else { TensorRole::Attention },
            grid: node.input_quantizers[operand].grid,
            histogram: Histogram::default(),
            clips: Default::default(),
            seconds: Default::default(),
        }
    }

    fn add(&mut self, operand: &Tensor<burn_flex::Flex>, model: &Bert) -> Result<(), TrainError> {
        let values = operand.to_vec()?;
        if !values.iter().all(|value| value.is_finite()) {
            return Err(TrainError::Input(format!(
                "{}: {} overflows. Check the weights",
                model.name(),
                self.name
            )));
        }
        self.histogram.add(&values);
        for (nth, (clips, seconds)) in timed_clips(&values, 1, self.grid).into_iter().enumerate() {
            self.clips[nth] += f64::from(clips[0]);
            self.seconds[nth] += seconds;
        }
        Ok(())
    }

    fn finish(self, batches: usize) -> CalibratedTensor {
        let Self { name, role, grid, histogram, clips, seconds: [_, octav_seconds, sweep_seconds, ..] } =
            self;
        let points = histogram.binned().expect("each batch was finite");
        let choice = |(method, total): (Method, f64)| {
            let clip = (total / batches as f64) as f32;
            Choice { method, clip, low: None, mse: points.measured_noise(grid, clip).total() }
        };
        let (values, max, choices) =
            (points.count(), points.max(), METHODS.into_iter().zip(clips).map(choice).collect());
        let mut tensor = CalibratedTensor {
            name,
            role,
            grid,
            values,
            max,
            choices,
            octav_seconds,
            sweep_seconds,
            histogram: None,
        };
        keep_histogram(&mut tensor, || histogram);
        tensor
    }
}
