//! The job for tensors without a model.

use clipscope_experiment::{
    Binned, ClipReport, ClipRequest, ClipSettings, Explanation, Progress, TensorReport, TensorSource, Timing,
};
use clipscope_model::{Note, Tensor};
use clipscope_quant::{Cpu, Histogram, Method};

use crate::{
    Device, Error, Monitor,
    explanation::{binned, explanation, methods_with, two_sided},
    timing,
};

/// The clips and errors of the tensors of `file`. Tensors without values are passed over.
pub async fn clip(
    device: &mut Device,
    file: &str,
    tensors: &[Tensor],
    request: &ClipRequest,
    monitor: &mut impl Monitor,
) -> Result<ClipReport, Error> {
    let tensors: Vec<&Tensor> = tensors.iter().filter(|tensor| !tensor.values().is_empty()).collect();
    if tensors.is_empty() {
        return Err(Error::Input(format!("{file}: the tensor is empty. Give one with at least one value")));
    }
    if request.settings.method.is_learned() {
        return Err(Error::unlearned(request.settings.method));
    }
    let total = tensors.iter().map(|tensor| tensor.values().len()).sum();
    let job = async |device: &Device| {
        let (mut reports, mut done) = (Vec::new(), 0);
        for tensor in &tensors {
            let progress = |stage: &str| Progress { stage: stage.to_owned(), done, total };
            monitor.check_in(progress("Clipping")).await?;
            let mut report = measure(device, tensor, request.settings).await?;
            if request.explain {
                let checkpoint = async || Ok(monitor.check_in(progress("Explaining")).await?);
                let (explanation, two_sided) = study_whole(device, tensor, request, checkpoint).await?;
                (report.explanation, report.two_sided) = (Some(explanation), two_sided);
            }
            if request.timing {
                report.timing = Some(
                    time(device, tensor, request.settings, async || {
                        Ok(monitor.check_in(progress("Timing")).await?)
                    })
                    .await?,
                );
            }
            reports.push(report);
            done += tensor.values().len();
        }
        Ok(reports)
    };
    let reports = device.with_fallback(job).await?;

    let mut notes = Vec::from_iter(device.host_method_note(request.settings.method));
    if !request.settings.grid.signed
        && tensors.iter().any(|tensor| tensor.values().iter().any(|&value| value < 0.0))
    {
        notes.push(Note::info(
            "the grid is unsigned, so negative values become 0; a signed grid would keep them",
        ));
    }
    let squared_error: f64 =
        reports.iter().zip(&tensors).map(|(report, tensor)| report.mse * tensor.values().len() as f64).sum();
    Ok(ClipReport {
        settings: request.settings,
        data: TensorSource { name: file.to_owned(), values: total },
        device: device.info(),
        clips: reports.iter().flat_map(|report| report.clips.iter().copied()).collect(),
        mse: squared_error / total as f64,
        tensors: reports,
        notes,
    })
}

/// As [`clip()`], for a tensor of which only a histogram is left. It has one clip, and cannot be timed.
pub fn clip_binned(name: &str, binned: &Binned, request: &ClipRequest) -> Result<ClipReport, Error> {
    let histogram = Histogram::of_repeated(binned.means.iter().copied().zip(binned.counts.iter().copied()));
    let values =
        histogram.binned().filter(|values| values.count() > 0 && binned.means.len() == binned.counts.len());
    let values = values.ok_or_else(|| {
        Error::Input(format!("{name}: its histogram is damaged. Run `clipscope calibrate` again"))
    })?;
    let (ClipSettings { grid, method, .. }, len) =
        (request.settings, usize::try_from(values.count()).unwrap_or(usize::MAX));
    // Entropy needs finer bins than these.
    let methods = methods_with([method]).into_iter().filter(|&method| method != Method::Entropy);
    let choices: Vec<_> = methods.map(|method| (method, values.clip(grid, method).into())).collect();
    let clip = values.clip(grid, method);
    let tensor = TensorReport {
        name: name.to_owned(),
        shape: vec![len],
        max: values.max(),
        clips: vec![clip],
        mse: values.measured_noise(grid, clip).total(),
        explanation: request.explain.then(|| explanation(&values, grid, &choices, None, request.first_guess)),
        two_sided: request.explain.then(|| two_sided(&values, grid, request.first_guess)).flatten(),
        timing: None,
    };
    Ok(ClipReport {
        settings: request.settings,
        data: TensorSource { name: name.to_owned(), values: len },
        device: Device::cpu(Cpu::Simd).info(),
        clips: vec![clip],
        mse: tensor.mse,
        tensors: vec![tensor],
        notes: vec![Note::info(
            "this is a histogram of all the calibration batches together, with bins about 1% wide. The experiment's own clips are means over the batches, so they differ from these",
        )],
    })
}

async fn measure(device: &Device, tensor: &Tensor, settings: ClipSettings) -> Result<TensorReport, Error> {
    let (values, grid) = (tensor.values(), settings.grid);
    let clips =
        device.clips(values, settings.granularity.rows(tensor.shape()), grid, settings.method).await?;
    Ok(TensorReport {
        name: tensor.name().to_owned(),
        shape: tensor.shape().to_vec(),
        max: device.host().clip(values, grid, Method::Max),
        mse: device.host().mse(values, &clips, grid),
        clips,
        explanation: None,
        two_sided: None,
        timing: None,
    })
}

async fn study_whole(
    device: &Device,
    tensor: &Tensor,
    request: &ClipRequest,
    mut checkpoint: impl AsyncFnMut() -> Result<(), Error>,
) -> Result<(Explanation, Option<Explanation>), Error> {
    let (grid, mut choices) = (request.settings.grid, Vec::new());
    for method in methods_with([request.settings.method]) {
        checkpoint().await?;
        choices.push((method, device.clips(tensor.values(), 1, grid, method).await?[0].into()));
    }
    let values = binned(tensor.values());
    Ok((
        explanation(&values, grid, &choices, None, request.first_guess),
        two_sided(&values, grid, request.first_guess),
    ))
}

async fn time(
    device: &Device,
    tensor: &Tensor,
    settings: ClipSettings,
    mut checkpoint: impl AsyncFnMut() -> Result<(), Error>,
) -> Result<Timing, Error> {
    let rows = settings.granularity.rows(tensor.shape());
    let mut median_seconds = async |method: Method| {
        let clips = async || Ok(device.clips(tensor.values(), rows, settings.grid, method).await?);
        timing::time(None, clips, &mut checkpoint).await.map(|timed| timed.seconds)
    };
    Ok(Timing {
        max_seconds: median_seconds(Method::Max).await?,
        octav_seconds: median_seconds(Method::Octav).await?,
        sweep_seconds: median_seconds(Method::Sweep).await?,
    })
}
