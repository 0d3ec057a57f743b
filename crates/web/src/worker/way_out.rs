//! Small changes that may let a failed job run. One is offered only after it has been seen to help.

use clipscope_experiment::{QuantizeRequest, Sample, Target};
use clipscope_model::{Rounding, Runtime};

use crate::{
    inputs::Setup,
    job_spec::{JobSpec, LabTensor},
    protocol::WayOut,
};

/// The smallest change comes first.
pub(super) fn candidates(job: &JobSpec) -> Vec<WayOut> {
    let (inputs, request) = match job {
        JobSpec::Quantize { inputs, request } => (inputs, request),
        JobSpec::Clip { request, .. } => {
            let job = JobSpec::Clip {
                tensor: LabTensor::Sample(Sample::Gaussian),
                histogram: None,
                request: request.clone(),
            };
            return vec![WayOut { name: "Show a sample".into(), job }];
        }
    };
    let mut ways = Vec::new();
    let mut add = |name: String, change: &dyn Fn(&mut Setup, &mut QuantizeRequest)| {
        let (mut inputs, mut request) = (inputs.clone(), request.clone());
        change(&mut inputs.setup, &mut request);
        ways.push(WayOut { name, job: JobSpec::Quantize { inputs, request } });
    };
    for layer in request.settings.layers.keys() {
        add(format!("Drop the changes to {layer}"), &|_, request| {
            drop(request.settings.layers.remove(layer))
        });
    }
    if !request.settings.target.holds_floats() {
        add("Run it in ONNX Runtime".into(), &|_, request| request.settings.target = Runtime::Onnx);
    }
    add("Inspect the first channel".into(), &|_, request| {
        request.inspection.iter_mut().for_each(|it| it.channel = 0)
    });
    add("Inspect another layer".into(), &|_, request| {
        request.inspection.iter_mut().for_each(|target| *target = Target::new(target.operand))
    });
    add("Show the first image".into(), &|_, request| request.trace = request.trace.and(Some(0)));
    add("Trace the largest outputs".into(), &|_, request| request.trace_outputs.clear());
    add("Reset the preprocessing".into(), &|setup, _| {
        (setup.preprocessing, setup.mean, setup.std, setup.rgb) = Default::default()
    });
    add("Work out how to read them".into(), &|setup, _| {
        *setup = Setup { calibration: setup.calibration, ..Setup::default() }
    });
    ways.retain(|way| way.job != *job);
    ways
}

/// Returns the job with as little work as still shows a fault in its settings.
pub(super) fn trial(job: &JobSpec) -> JobSpec {
    let mut trial = job.clone();
    if let JobSpec::Quantize { request, .. } = &mut trial {
        (request.limit, request.fit_size, request.benchmark, request.stages) = (Some(1), None, false, false);
        (request.settings.rounding, request.goal, request.map) = (Rounding::Nearest, None, false);
        (request.ladder, request.bits_sweep, request.snr, request.sensitivity) = (false, false, false, false);
    }
    trial
}
