//! A file that came quantized, beside the float model that it was made from.

use clipscope_experiment::LayerLoss;
use clipscope_model::{Arithmetic, Network, Plan, Program};

use crate::{Error, Monitor, batches::Samples, context::Context, metric::Powers, workload::Workload};

const MOST_SAMPLES: usize = 64;

/// Refuses what would change a quantized file's codes.
pub(crate) fn is_fixed(workload: &Workload) -> Error {
    Error::Input(format!(
        "{}: the model is already quantized, so its codes cannot be chosen again. Open the float model that it was made from",
        workload.name
    ))
}

pub(crate) fn check(file: &Workload, original: &Workload) -> Result<(), Error> {
    let ports = |it: &Network| {
        (it.input_shape(), Vec::from_iter(it.outputs().iter().map(|output| it.nodes()[output.node].shape)))
    };
    let problem = match (&file.quantized, &original.quantized) {
        (None, _) => format!(
            "{}: it is not quantized, so it has no float original. Give the quantized file as the model",
            file.name
        ),
        (_, Some(_)) => format!(
            "{}: it is quantized too. Give the float model that {} was made from",
            original.name, file.name
        ),
        _ if let (Some(part), []) = (file.unread.first(), &original.unread[..]) => {
            format!("{}: {}", file.name, part.reason)
        }
        _ if ports(&file.network) == ports(&original.network) => return Ok(()),
        _ => format!(
            "{}: its input or its outputs are not those of {}. Give the float model that it was made from",
            original.name, file.name
        ),
    };
    Err(Error::Input(problem))
}

/// The ratio at each layer that both have, in the file and under `plan`, which is the original's.
pub(crate) async fn layers(
    cx: &mut Context<'_, impl Monitor>,
    original: &Network,
    plan: &Plan,
) -> Result<Vec<LayerLoss>, Error> {
    let (own, twins): (Vec<usize>, Vec<usize>) = twins(cx.network(), original).into_iter().unzip();
    let Some(file) = cx.workload.quantized.as_ref().filter(|_| !own.is_empty()) else {
        return Ok(Vec::new());
    };
    let ours =
        Program::lower(original, plan, Arithmetic::Integer).map_err(Error::in_file(&cx.workload.name))?;
    let mut float = cx.device.load(Program::float(original))?;
    let mut runners = [(cx.load(&file.plan, Arithmetic::Integer)?, &own), (cx.device.load(ours)?, &twins)];
    let channels = |&node: &usize| vec![Fit::default(); original.nodes()[node].shape.channels];
    let mut fits = [(); 2].map(|()| Vec::from_iter(twins.iter().map(channels)));
    cx.progress.begin("Comparing the layers", 1);
    let samples = cx.scored.first(MOST_SAMPLES);
    let mut batches = samples.batches(cx.device.batch(float.program()).div_ceil(4));
    while let Some(batch) = batches.next(&mut cx.progress).await? {
        let clean = float.reals(&batch.input, &twins).await?;
        for ((runner, nodes), fits) in runners.iter_mut().zip(&mut fits) {
            for ((noisy, clean), fits) in
                runner.reals(&batch.input, nodes).await?.iter().zip(&clean).zip(fits)
            {
                for (clean, noisy) in clean.chunks(fits.len()).zip(noisy.chunks(fits.len())) {
                    fits.iter_mut()
                        .zip(clean.iter().zip(noisy))
                        .for_each(|(fit, (&clean, &noisy))| fit.add(clean, noisy));
                }
            }
        }
    }
    let decibels = |fits: &[Fit]| {
        Some(Powers::total(&Vec::from_iter(fits.iter().map(Fit::powers))).decibels())
            .filter(|it| it.is_finite())
    };
    let loss = |(nth, &node): (usize, &usize)| LayerLoss {
        name: original.nodes()[node].name.clone(),
        file_db: decibels(&fits[0][nth]),
        instead_db: decibels(&fits[1][nth]),
    };
    Ok(twins.iter().enumerate().map(loss).collect())
}

/// Pairs of layers that have one shape: by name, or else in their order. A quantizer may have sorted the nodes.
fn twins(file: &Network, original: &Network) -> Vec<(usize, usize)> {
    let mut free = Vec::from_iter(file.layers());
    let mut pairs = Vec::new();
    for by_name in [true, false] {
        for (twin, layer) in
            original.layers().filter(|it| !pairs.iter().any(|&(_, taken)| taken == it.0)).collect::<Vec<_>>()
        {
            let suits = |own: &(usize, &clipscope_model::Layer)| {
                (own.1.conv.output, own.1.conv.fan_in()) == (layer.conv.output, layer.conv.fan_in())
                    && (!by_name || file.nodes()[own.0].name == original.nodes()[twin].name)
            };
            pairs.extend(free.iter().position(suits).map(|nth| (free.remove(nth).0, twin)));
        }
    }
    pairs.sort_by_key(|pair| pair.1);
    pairs
}

/// The sums of one channel. Equalization scales channels, so only what no factor explains counts as noise.
#[derive(Clone, Copy, Default)]
struct Fit {
    clean: f64,
    noisy: f64,
    product: f64,
}

impl Fit {
    fn add(&mut self, clean: f64, noisy: f64) {
        *self = Self {
            clean: self.clean + clean * clean,
            noisy: self.noisy + noisy * noisy,
            product: self.product + clean * noisy,
        };
    }

    fn powers(&self) -> Powers {
        let explained = if self.product > 0.0 { self.product.powi(2) / self.noisy } else { 0.0 };
        Powers { signal: self.clean, noise: (self.clean - explained).max(0.0) }
    }
}
