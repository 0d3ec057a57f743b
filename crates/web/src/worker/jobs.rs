//! The worker's answer to each message.

use clipscope_engine::{Device, Error, Helpers, Monitor, sample_tensor};
use clipscope_experiment::DeviceChoice;
use clipscope_formats::{ExportOptions, read_tensors};
use clipscope_model::Tensor;
use clipscope_quant::Cpu;

use super::{Host, Picked, opening, pair::Pair, shelf::Shelf, way_out};
use crate::{
    inputs::{FileRef, Inputs, Kind},
    job_spec::{JobSpec, LabTensor, Order},
    protocol::{Export, FromWorker, ToWorker, WayOut},
};

/// The worker owns the device and the data. All that it keeps between messages only saves time.
pub struct Worker<H: Host> {
    host: H,
    shelf: Shelf<H>,
    choice: DeviceChoice,
    device: Device,
    pair: Option<Pair>,
    lab_file: Option<(FileRef, Vec<Tensor>)>,
}

impl<H: Host + Clone> Worker<H> {
    pub fn new(host: H) -> Self {
        let (shelf, choice, device) = (Shelf::new(host.clone()), DeviceChoice::Cpu, Device::cpu(Cpu::Simd));
        Self { host, shelf, choice, device, pair: None, lab_file: None }
    }

    pub fn with_helpers(self, helpers: impl Helpers + 'static) -> Self {
        Self { device: self.device.with_helpers(helpers), ..self }
    }

    pub async fn handle(&mut self, message: ToWorker, files: Vec<Picked<H::Blob>>) {
        let host = self.host.clone();
        match message {
            ToWorker::Run { id, order, needs_a_way_out } => self.answer(id, *order, needs_a_way_out).await,
            ToWorker::Open { id, source, context } => {
                let (shelf, monitor) = (&mut self.shelf, &mut host.monitor(id, false));
                let (opened, pair) =
                    opening::open(shelf, &mut self.device, source, files, &context, monitor).await;
                self.pair = pair.or(self.pair.take());
                host.send(FromWorker::Opened(opened.into()));
            }
            ToWorker::Export { id, export } => {
                let files = self.export(&export, &mut host.monitor(id, false)).await;
                host.send(FromWorker::Exported(files.map_err(Error::into_question)));
            }
            ToWorker::Forget(kind) => {
                self.shelf.forget(kind);
                self.pair.take_if(|pair| kind.is_none() && pair.inputs.has_own_files());
                self.lab_file.take_if(|_| kind.is_none());
            }
            // The host answers for pictures itself, as they must not wait for a job.
            ToWorker::Stop | ToWorker::Pictures(..) => {}
        }
    }

    /// Handles [`ToWorker::Run`], which is all that the first screen sends.
    pub async fn answer(&mut self, id: u32, Order { device, job, .. }: Order, needs_a_way_out: bool) {
        let host = self.host.clone();
        self.use_device(device).await;
        match self.run(id, &job, &mut host.monitor(id, true)).await {
            Ok(reply) => host.send(reply),
            Err(Error::Cancelled) => {}
            Err(error) => {
                let way_out = match needs_a_way_out {
                    true => self.way_out(&job, &error, &mut host.monitor(id, false)).await,
                    false => None,
                };
                host.send(FromWorker::Failed { id, question: error.into_question(), way_out });
            }
        }
    }

    async fn use_device(&mut self, choice: DeviceChoice) {
        if choice != self.choice {
            (self.choice, self.device) = (choice, self.device.reopened(choice).await);
        }
    }

    async fn pair(
        &mut self,
        inputs: &Inputs,
        monitor: &mut impl Monitor,
    ) -> Result<(&mut Pair, &mut Device), Error> {
        if self.pair.as_ref().is_none_or(|pair| pair.inputs != *inputs) {
            self.pair = Some(Pair::join(&mut self.shelf, inputs, &mut self.device, monitor).await?);
        }
        Ok((self.pair.as_mut().expect("it has just been joined"), &mut self.device))
    }

    async fn run(&mut self, id: u32, job: &JobSpec, monitor: &mut impl Monitor) -> Result<FromWorker, Error> {
        let (tensor, histogram, request) = match job {
            JobSpec::Clip { tensor, histogram, request } => (tensor, histogram, request),
            JobSpec::Quantize { inputs, request } => {
                let host = self.host.clone();
                let (pair, device) = self.pair(inputs, monitor).await?;
                host.show(inputs, pair.test_images());
                let mut request = request.clone();
                request.preview = true;
                let report = pair.workbench.quantize(device, &request, monitor).await?;
                return Ok(FromWorker::Quantized { id, report: report.into(), finished: true });
            }
        };
        let refuse = |cause: String| Error::Input(cause);
        let (report, tensors) = match tensor {
            LabTensor::Recorded(name) => {
                let missing = "This link's tensor came from a calibration. Drop its file on the page";
                let histogram = histogram.as_ref().ok_or(refuse(missing.into()))?;
                (clipscope_engine::clip_binned(name, histogram, request)?, Vec::new())
            }
            LabTensor::Sample(sample) => {
                let (name, tensors) = (format!("sample:{sample}"), [sample_tensor(*sample)]);
                (
                    clipscope_engine::clip(&mut self.device, &name, &tensors, request, monitor).await?,
                    Vec::new(),
                )
            }
            LabTensor::Own(file, name) => {
                let file = file
                    .as_ref()
                    .ok_or(refuse("This link's tensor came from a file. Drop it on the page".into()))?;
                if self.lab_file.as_ref().is_none_or(|held| held.0 != *file) {
                    let tensors = read_tensors(&self.shelf.file(Kind::Tensors, file).await?, None)?;
                    self.lab_file = Some((file.clone(), tensors));
                }
                let all = self.lab_file.as_ref().map_or(&[][..], |held| &held.1);
                let chosen = all.iter().find(|tensor| tensor.name() == name);
                let chosen = chosen.ok_or_else(|| {
                    refuse(format!("{}: it has no tensor \"{name}\". Choose another", file.name))
                })?;
                let chosen = std::slice::from_ref(chosen);
                (
                    clipscope_engine::clip(&mut self.device, &file.name, chosen, request, monitor).await?,
                    opening::tensor_names(all),
                )
            }
        };
        Ok(FromWorker::Clipped { id, report: report.into(), tensors })
    }

    /// A change helps if the job then runs, or if a second fault in its request takes the place of the first.
    async fn way_out(&mut self, job: &JobSpec, error: &Error, monitor: &mut impl Monitor) -> Option<WayOut> {
        let candidates = Some(way_out::candidates(job)).filter(|all| !all.is_empty())?;
        let is_joined = matches!((job, &self.pair), (JobSpec::Quantize { inputs, .. }, Some(pair)) if pair.inputs == **inputs);
        if is_joined && self.run(0, &way_out::trial(job), monitor).await.err().as_ref() != Some(error) {
            return None;
        }
        for way in candidates {
            let keeps_inputs = matches!((job, &way.job), (JobSpec::Quantize { inputs, .. }, JobSpec::Quantize { inputs: same, .. }) if inputs == same);
            if keeps_inputs && !is_joined {
                continue;
            }
            match self.run(0, &way_out::trial(&way.job), monitor).await {
                Err(other) if other == *error || !keeps_inputs => {}
                _ => return Some(way),
            }
        }
        None
    }

    /// Returns the name and the address of each file.
    async fn export(
        &mut self,
        export: &Export,
        monitor: &mut impl Monitor,
    ) -> Result<Vec<(String, String)>, Error> {
        self.use_device(export.device).await;
        let (pair, device) = self.pair(&export.inputs, monitor).await?;
        let Export { stem, settings, .. } = export;
        let files =
            pair.workbench.export_as(stem, device, settings, ExportOptions::default(), monitor).await?;
        let all = [(settings.target.ending(), files.bytes)]
            .into_iter()
            .chain(files.header.map(|text| ("h", text.into())));
        let offered = all.map(|(ending, bytes)| Some((format!("{stem}.{ending}"), self.host.offer(&bytes)?)));
        offered
            .collect::<Option<_>>()
            .ok_or_else(|| Error::Input("The browser has no room for the file. Use the command line".into()))
    }
}
