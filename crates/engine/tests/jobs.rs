//! Splits, caches, cancelling, and the loss of a device.

use std::{
    collections::BTreeSet,
    fs,
    num::NonZeroUsize,
    sync::{Arc, Mutex},
    task::Poll,
};

use clipscope_engine::{
    Cancelled, DataOptions, Device, Error, Helper, Helpers, Monitor, Reply, Unwatched, Workbench,
};
use clipscope_experiment::{DeviceChoice, DeviceKind, Progress, QuantizeReport, QuantizeRequest};
use clipscope_formats::{BuiltModel, Dataset, File, read_dataset, read_model};
use clipscope_gpu::GpuError;
use clipscope_model::{Normalization, Rounding, Settings};
use clipscope_quant::{Bits, Cpu, Method};
use clipscope_testkit::{
    assert_close,
    files::{idx, repository},
    graphs::{residual, single_linear_graph},
    needs,
    tensors::gaussian,
};
use pollster::block_on;

fn lenet() -> Workbench {
    let file = |path: std::path::PathBuf| File::new(path.to_string_lossy(), fs::read(&path).unwrap());
    let files: Vec<File> = fs::read_dir(repository("www/data/fashion-mnist"))
        .unwrap()
        .map(|it| file(it.unwrap().path()))
        .collect();
    let model = read_model(&file(repository("www/models/lenet-fashion.safetensors")), None)
        .unwrap()
        .runnable()
        .unwrap();
    let mut options = DataOptions::default();
    options.normalization = Some(Normalization::default());
    Workbench::open(&model, read_dataset("fashion", &files).unwrap().into(), options).unwrap()
}

fn request(limit: usize) -> QuantizeRequest {
    let mut request = QuantizeRequest::default();
    request.settings = Settings::plain().with_bits(Bits::FOUR);
    (request.limit, request.baseline) = (Some(limit), Some(Method::Max));
    request
}

fn run(workbench: &mut Workbench, device: &mut Device, request: &QuantizeRequest) -> QuantizeReport {
    block_on(workbench.quantize(device, request, &mut Unwatched)).unwrap()
}

/// Calls a function at each checkpoint.
struct Each<F>(F);

impl<F: FnMut(Progress) -> Result<(), Cancelled>> Monitor for Each<F> {
    async fn check_in(&mut self, progress: Progress) -> Result<(), Cancelled> {
        self.0(progress)
    }
}

/// Images of one pixel, each split given as its pixels and labels.
fn pixels(splits: &[(&str, Vec<u8>, Vec<u8>)]) -> Arc<Dataset> {
    let files = splits.iter().flat_map(|(split, pixels, labels)| {
        let count = labels.len() as u32;
        [
            File::new(format!("{split}-images.idx"), idx(&[count, 1, 1], pixels)),
            File::new(format!("{split}-labels.idx"), idx(&[count], labels)),
        ]
    });
    read_dataset("pixels", &files.collect::<Vec<_>>()).unwrap().into()
}

#[test]
fn calibration_takes_the_right_samples_and_never_scores_them() {
    // The input's max clip is the brightest pixel that calibrated.
    let outcome = |data: Arc<Dataset>, calibration_data: Option<Arc<Dataset>>| {
        let mut options = DataOptions::default();
        (options.calibration, options.calibration_data) = (NonZeroUsize::new(10).unwrap(), calibration_data);
        options.normalization = Some(Normalization::new(&[0.0], &[1.0 / 255.0]));
        let mut workbench = Workbench::new(
            "m",
            BuiltModel::new(single_linear_graph(&[1.0, -1.0], &[0.0, 0.0])).unwrap(),
            data,
            options,
        )
        .unwrap();
        let report = run(&mut workbench, &mut Device::cpu(Cpu::Simd), &request(1000));
        (
            report.data.calibration_samples,
            report.data.scored_samples,
            report.baseline.unwrap().run.layers[0].input_clip.unwrap(),
        )
    };
    let split =
        |name, count: u8, label: fn(u8) -> u8| (name, (0..count).collect(), (0..count).map(label).collect());
    let test = split("t10k", 30, |at| at % 2);
    let only_test = pixels(std::slice::from_ref(&test));
    assert_eq!(outcome(pixels(&[test.clone(), split("train", 100, |at| at % 2)]), None), (10, 30, 9.0));
    assert_eq!(outcome(pixels(&[test, split("train", 100, |at| 1 - at / 50)]), None), (10, 30, 90.0));
    assert_eq!(outcome(only_test.clone(), None), (6, 24, 25.0));
    assert_eq!(outcome(only_test.clone(), Some(only_test)), (10, 20, 9.0));
}

#[test]
fn scalar_and_simd_give_the_same_lenet() {
    let [scalar, simd] =
        [Cpu::Scalar, Cpu::Simd].map(|cpu| run(&mut lenet(), &mut Device::cpu(cpu), &request(300)));
    assert!(scalar.run.sums_digest.is_some());
    let runs = [scalar, simd].map(|report| [report.run, report.baseline.unwrap().run]);
    for (scalar, simd) in runs[0].iter().zip(&runs[1]) {
        assert_eq!(
            (&scalar.sums_digest, &scalar.score, &scalar.layers),
            (&simd.sums_digest, &simd.score, &simd.layers)
        );
        // The float model that they are scored against is summed in another order.
        assert_close(scalar.kl_divergence.unwrap(), simd.kl_divergence.unwrap(), 1e-5, "the divergence");
    }
}

#[test]
fn a_residual_network_goes_through_every_analysis() {
    let bytes: Vec<u8> =
        gaussian(100 * 13 * 11 * 3, 1).iter().map(|value| (128.0 + 50.0 * value) as u8).collect();
    let files = [
        File::new("images.idx", idx(&[100, 13, 11, 3], &bytes)),
        File::new("labels.idx", idx(&[100], &[1; 100])),
    ];
    let data = read_dataset("noise", &files).unwrap().into();
    let mut workbench =
        Workbench::new("residual", BuiltModel::new(residual()).unwrap(), data, DataOptions::default())
            .unwrap();
    let mut request = QuantizeRequest::default();
    (request.ladder, request.snr, request.sensitivity, request.trace) = (true, true, true, Some(0));
    (request.inspection, request.fit_size) = (Some(Default::default()), "6bits".parse().ok());
    let report = run(&mut workbench, &mut Device::cpu(Cpu::Simd), &request);
    assert_eq!(
        report.run.operands.iter().map(|it| (&*it.name, it.clips.len())).collect::<Vec<_>>(),
        [("add1", 2), ("add2", 2), ("average", 1)]
    );
    assert!(report.run.score.agreement > Some(0.9));
    assert!(report.analyses.snr.unwrap().layers.iter().all(|layer| layer.accumulated_db.unwrap() > 25.0));
    assert!(
        report.analyses.trace.unwrap().layers.iter().all(|layer| layer.products + layer.bias == layer.sum)
    );
}

#[test]
fn a_cancelled_run_resumes_and_a_finished_one_costs_nothing() {
    let (mut workbench, mut device, request) = (lenet(), Device::cpu(Cpu::Scalar), request(1000));
    let mut scored = 0;
    let mut cancel_midway = Each(|progress: Progress| {
        scored = if progress.stage == "Scoring" { progress.done } else { 0 };
        if scored > 0 { Err(Cancelled) } else { Ok(()) }
    });
    assert_eq!(
        block_on(workbench.quantize(&mut device, &request, &mut cancel_midway)),
        Err(Error::Cancelled)
    );

    let mut resume = Each(|progress: Progress| if progress.done >= scored { Ok(()) } else { Err(Cancelled) });
    let resumed = block_on(workbench.quantize(&mut device, &request, &mut resume)).unwrap();
    assert_eq!(resumed.run, run(&mut lenet(), &mut Device::cpu(Cpu::Scalar), &request).run);
    assert_eq!(
        block_on(workbench.quantize(&mut device, &request, &mut Each(|_| Err(Cancelled)))),
        Ok(resumed)
    );
}

/// Keeps the layers that compensated rounding works on, counted from 0, and the reports that have all their scores.
#[derive(Default)]
struct Watcher {
    layers: BTreeSet<usize>,
    scored: Vec<QuantizeReport>,
    cancels_at: Option<usize>,
}

impl Monitor for Watcher {
    async fn check_in(&mut self, progress: Progress) -> Result<(), Cancelled> {
        let layer = (progress.stage == "Compensating").then(|| 5 * progress.done / progress.total);
        self.layers.extend(layer);
        if layer.is_some() && layer == self.cancels_at { Err(Cancelled) } else { Ok(()) }
    }

    fn partial(&mut self, report: &QuantizeReport) {
        self.scored.extend(report.is_scored().then(|| report.clone()));
    }
}

#[test]
fn compensation_cancels_resumes_and_redoes_only_what_follows_a_change() {
    let (mut workbench, mut device, mut request) =
        (lenet(), Device::cpu(Cpu::Simd), QuantizeRequest::default());
    (request.settings, request.limit, request.preview) =
        (Settings::default().with_bits(Bits::FOUR), Some(100), true);
    let mut watch = |request: &QuantizeRequest, cancels_at| {
        let mut watcher = Watcher { cancels_at, ..Watcher::default() };
        let report = block_on(workbench.quantize(&mut device, request, &mut watcher));
        (report, Vec::from_iter(watcher.layers), watcher.scored)
    };
    let (cancelled, _, shown) = watch(&request, Some(3));
    assert_eq!(cancelled, Err(Error::Cancelled));
    assert!(shown[0].is_preview && shown[0].steps.rounding == Rounding::Nearest);
    let (resumed, layers, _) = watch(&request, None);
    assert_eq!(layers, [3, 4]);
    assert_eq!(resumed.unwrap(), run(&mut lenet(), &mut Device::cpu(Cpu::Simd), &request));

    request.settings.layer_mut("fc1").apply("input-clip=2,keep-codes").unwrap();
    let (_, layers, shown) = watch(&request, None);
    assert!(layers.is_empty() && !shown[0].is_preview);
    request.settings.layer_mut("fc1").keep_codes = false;
    let (changed, layers, _) = watch(&request, None);
    assert_eq!(layers, [2, 3, 4]);
    assert_eq!(changed.unwrap(), run(&mut lenet(), &mut Device::cpu(Cpu::Simd), &request));
}

#[test]
fn a_lost_gpu_is_reported_and_the_cpu_finishes_unless_the_gpu_was_demanded() {
    let Some(mut demanded) = block_on(Device::open(DeviceChoice::Gpu)).ok().or_else(needs::skip_without_gpu)
    else {
        return;
    };
    demanded.gpu().unwrap().close();
    let outcome = block_on(lenet().quantize(&mut demanded, &request(100), &mut Unwatched));
    assert!(matches!(outcome, Err(Error::Gpu(GpuError::Lost(_)))), "{outcome:?}");

    let (mut workbench, mut device) = (lenet(), block_on(Device::open_or_fall_back(DeviceChoice::Gpu)));
    assert_eq!(run(&mut workbench, &mut device, &request(100)).device.kind, DeviceKind::Gpu);
    device.gpu().unwrap().close();
    let report = run(&mut workbench, &mut device, &request(200));
    assert_eq!(report.device.kind, DeviceKind::Cpu);
    assert!(report.device.failure.unwrap().contains("was lost"));
    assert_eq!(report.run, run(&mut lenet(), &mut Device::cpu(Cpu::Simd), &request(200)).run);
}

/// Helpers in this thread, which all stop once they have answered so many messages.
#[derive(Clone)]
struct Crew(Arc<Mutex<(Vec<Helper>, usize)>>);

impl Helpers for Crew {
    fn count(&self) -> usize {
        self.0.lock().unwrap().0.len()
    }

    fn ask(&self, helper: usize, message: Vec<u32>) -> Reply {
        let (helpers, left) = &mut *self.0.lock().unwrap();
        let mut reply = Some((*left > 0).then(|| helpers[helper].answer(&message)));
        *left = left.saturating_sub(1);
        // A real reply is late, and the caller reads ahead meanwhile.
        let mut is_late = true;
        Box::pin(std::future::poll_fn(move |context| {
            context.waker().wake_by_ref();
            if std::mem::take(&mut is_late) { Poll::Pending } else { Poll::Ready(reply.take().unwrap()) }
        }))
    }
}

#[test]
fn helpers_change_no_result_whatever_their_number_and_whenever_they_stop() {
    let mut request = request(1500);
    (request.settings, request.baseline) = (Settings::default().with_bits(Bits::FOUR), None);
    let alone = run(&mut lenet(), &mut Device::cpu(Cpu::Simd), &request);
    let answered = |helpers: usize, messages: usize| {
        let crew =
            Crew(Arc::new(Mutex::new((Vec::from_iter((0..helpers).map(|_| Helper::default())), messages))));
        let report = run(&mut lenet(), &mut Device::cpu(Cpu::Simd).with_helpers(crew.clone()), &request);
        assert_eq!(
            (&report.run, report.float_accuracy),
            (&alone.run, alone.float_accuracy),
            "{helpers}, {messages}"
        );
        messages - crew.0.lock().unwrap().1
    };
    let all = answered(3, usize::MAX);
    assert!(all > 30 && answered(2, usize::MAX) > 20, "{all}");
    for messages in [0, 4, all / 8, all / 4, all / 2] {
        answered(3, messages);
    }
}
