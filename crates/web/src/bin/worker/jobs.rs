//! The worker's loop: one message at a time, each cancelling the job before it.

use std::rc::Rc;

use clipscope_engine::{Cancelled, Device, Error, Monitor, sample_tensor};
use clipscope_experiment::{DeviceChoice, Progress, QuantizeReport};
use clipscope_quant::Cpu;
use clipscope_web::protocol::{FromWorker, Job, LabTensor, Names, Source, ToWorker};
use web_time::{Duration, Instant};

use crate::{
    inbox::{Inbox, send},
    reading::{Tensors, own_tensors},
    sources::Sources,
};

/// The least time between two updates of one kind. More would only keep the page busy.
const UPDATE_INTERVAL: Duration = Duration::from_millis(80);

pub(crate) async fn serve() {
    std::panic::set_hook(Box::new(|panic| send(&FromWorker::Crashed(panic.to_string()))));
    let inbox = Inbox::open();
    let mut worker = Worker {
        inbox: inbox.clone(),
        choice: DeviceChoice::Cpu,
        device: Device::cpu(Cpu::Simd),
        sources: Sources::default(),
        lab_file: None,
    };
    send(&FromWorker::Ready);
    loop {
        match inbox.next().await {
            (ToWorker::Run { id, device, job }, _) => match worker.run(id, device, *job).await {
                Ok(reply) => send(&reply),
                Err(Error::Cancelled) => {}
                Err(error) => send(&FromWorker::Failed { id, message: error.to_string() }),
            },
            (ToWorker::Open { source, in_use }, files) => {
                send(&worker.open(source, files, &in_use).await.unwrap_or_else(FromWorker::Refused))
            }
            (ToWorker::Pictures(_), _) => unreachable!("the inbox answers these itself"),
        }
    }
}

struct Worker {
    inbox: Rc<Inbox>,
    choice: DeviceChoice,
    device: Device,
    sources: Sources,
    lab_file: Option<Tensors>,
}

impl Worker {
    async fn run(&mut self, id: u32, choice: DeviceChoice, job: Job) -> Result<FromWorker, Error> {
        if choice != self.choice {
            (self.choice, self.device) = (choice, Device::open_or_fall_back(choice).await);
        }
        let mut relay =
            Relay { id, inbox: &self.inbox, last_progress: None, last_report: None, sent_scores: false };
        match job {
            Job::Quantize { names, request } => {
                let pair = self.sources.pair(&names).await.map_err(Error::Input)?;
                self.inbox.data.replace(Some(pair.data.clone()));
                let report = pair.workbench.quantize(&mut self.device, &request, &mut relay).await?;
                Ok(FromWorker::Quantized { id, report: report.into(), finished: true })
            }
            Job::Clip { tensor, request } => {
                let file = match &tensor {
                    LabTensor::Sample(sample) => {
                        Some(Rc::new((format!("sample:{sample}"), vec![sample_tensor(*sample)])))
                    }
                    LabTensor::Own(_) => self.lab_file.clone(),
                };
                let is_chosen = |name: &str| !matches!(&tensor, LabTensor::Own(own) if own != name);
                let chosen = file
                    .as_ref()
                    .and_then(|file| Some((&file.0, file.1.iter().find(|it| is_chosen(it.name()))?)));
                let missing = || {
                    Error::Input(
                        "This link's tensor came from a file. Open that file, or choose a sample".into(),
                    )
                };
                let (name, tensor) = chosen.ok_or_else(missing)?;
                let report = clipscope_engine::clip(
                    &mut self.device,
                    name,
                    std::slice::from_ref(tensor),
                    &request,
                    &mut relay,
                )
                .await?;
                Ok(FromWorker::Clipped { id, report: report.into() })
            }
        }
    }

    async fn open(
        &mut self,
        source: Source,
        files: Vec<web_sys::File>,
        in_use: &Names,
    ) -> Result<FromWorker, String> {
        if source != Source::TensorFile {
            return self.sources.open(source, files, in_use, &mut self.device).await.map(FromWorker::Opened);
        }
        let file = own_tensors(files.first()).await?;
        // Weights are what people come for, so matrices stand before biases.
        let mut tensors: Vec<_> = file.1.iter().collect();
        tensors.sort_by_key(|tensor| tensor.shape().len() < 2);
        let names = tensors.iter().map(|tensor| tensor.name().to_owned()).collect();
        self.lab_file = Some(file);
        Ok(FromWorker::OpenedTensors(names))
    }
}

/// Passes a job's progress to the page, and the page's next message to the job.
struct Relay<'a> {
    id: u32,
    inbox: &'a Inbox,
    last_progress: Option<Instant>,
    last_report: Option<Instant>,
    sent_scores: bool,
}

fn is_due(last: &mut Option<Instant>) -> bool {
    let due = last.is_none_or(|last| last.elapsed() >= UPDATE_INTERVAL);
    if due {
        *last = Some(Instant::now());
    }
    due
}

impl Monitor for Relay<'_> {
    async fn checkpoint(&mut self, progress: Progress) -> Result<(), Cancelled> {
        if is_due(&mut self.last_progress) {
            send(&FromWorker::Progress { id: self.id, progress });
        }
        if self.inbox.has_news().await { Err(Cancelled) } else { Ok(()) }
    }

    fn partial(&mut self, report: &QuantizeReport) {
        let scores_just_finished = !self.sent_scores && report.run.score.samples == report.data.scored;
        self.sent_scores |= scores_just_finished;
        if is_due(&mut self.last_report) || scores_just_finished {
            send(&FromWorker::Quantized { id: self.id, report: report.clone().into(), finished: false });
        }
    }
}
