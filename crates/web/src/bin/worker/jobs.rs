//! The worker's loop: one message at a time, each cancelling the job before it.

use std::rc::Rc;

use clipscope_engine::{Device, Error, sample_tensor};
use clipscope_experiment::DeviceChoice;
use clipscope_formats::{ExportOptions, File, export_lines, read_tensors};
use clipscope_model::{Settings, Tensor};
use clipscope_quant::Cpu;
use clipscope_web::protocol::{FromWorker, Job, LabTensor, Names, Refusal, Setup, Source, ToWorker};
use js_sys::{Array, Uint8Array};
use web_sys::{Blob, Url};

use crate::{
    inbox::{Inbox, send},
    picked,
    relay::{Errand, Relay},
    served,
    sources::{Opening, Sources},
};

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
    wasm_bindgen_futures::spawn_local(async {
        send(&FromWorker::Fetched(served::fetched().await.into_keys().collect()))
    });
    loop {
        match inbox.next().await {
            (ToWorker::Run { id, device, job }, _) => match worker.run(id, device, *job).await {
                Ok(reply) => send(&reply),
                Err(Error::Cancelled) => {}
                Err(error) => send(&FromWorker::Failed { id, question: error.into_question() }),
            },
            (ToWorker::Open { id, source, paths, in_use, setup, is_asking }, blobs) => {
                if !is_asking {
                    worker.sources.forget_question();
                }
                let opened = worker.open(id, source, &picked::files(paths, blobs), (in_use, *setup)).await;
                send(&opened.unwrap_or_else(|error| refusal(error, true)));
            }
            (ToWorker::Export { id, settings, signed_weights }, _) => {
                let url = worker.export(id, &settings, signed_weights).await;
                send(&url.map_or_else(|error| refusal(error, false), FromWorker::Exported));
            }
            (ToWorker::Pictures(_), _) => unreachable!("the inbox answers these itself"),
        }
    }
}

fn refusal(error: Error, is_pending: bool) -> FromWorker {
    let mut question = error.into_question();
    question.cause.push('.');
    FromWorker::Refused(Refusal { question, is_pending, export_lines: None })
}

struct Worker {
    inbox: Rc<Inbox>,
    choice: DeviceChoice,
    device: Device,
    sources: Sources,
    /// A file's name and its tensors.
    lab_file: Option<Rc<(String, Vec<Tensor>)>>,
}

impl Worker {
    async fn run(&mut self, id: u32, choice: DeviceChoice, job: Job) -> Result<FromWorker, Error> {
        if choice != self.choice {
            (self.choice, self.device) = (choice, Device::open_or_fall_back(choice).await);
        }
        let mut relay = Relay::new(id, &self.inbox);
        match job {
            Job::Quantize { names, setup, request } => {
                let pair = self.sources.pair(&names, &setup, &mut self.device, &mut relay).await?;
                pair.album.picture(0).into_iter().for_each(|first| send(&FromWorker::Preview(first)));
                self.inbox.album.replace(Some(pair.album.clone()));
                let report = pair.workbench.quantize(&mut self.device, &request, &mut relay).await?;
                Ok(FromWorker::Quantized { id, report: report.into(), finished: true })
            }
            Job::Clip { tensor: LabTensor::Recorded(name), histogram, request } => {
                let missing = "This link's tensor came from a calibration. Open its file in Experiments, or choose a sample";
                let report = clipscope_engine::clip_binned(
                    &name,
                    &histogram.ok_or(Error::Input(missing.into()))?,
                    &request,
                )?;
                Ok(FromWorker::Clipped { id, report: report.into() })
            }
            Job::Clip { tensor, request, .. } => {
                let file = match &tensor {
                    LabTensor::Sample(sample) => {
                        Some(Rc::new((format!("sample:{sample}"), vec![sample_tensor(*sample)])))
                    }
                    _ => self.lab_file.clone(),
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
        id: u32,
        source: Source,
        files: &[File],
        in_use: (Names, Setup),
    ) -> Result<FromWorker, Error> {
        let (name, tensors, why) = match (&source, files) {
            (Source::TensorFile, [first, ..]) => (first.name.clone(), read_tensors(first, None)?, None),
            _ => match self
                .sources
                .open(source, files, in_use, &mut self.device, &mut Errand::new(id, &self.inbox))
                .await?
            {
                Opening::Pair(names, setup, trained) => return Ok(FromWorker::Opened(names, setup, trained)),
                Opening::Weights { file, tensors, why } => {
                    let message = format!("{why}. Its weights are open here, in the Tensor lab.");
                    (
                        file.name.clone(),
                        tensors,
                        Some(Refusal { export_lines: export_lines(&file), ..message.into() }),
                    )
                }
            },
        };
        // Weights are what people come for, so matrices stand before biases.
        let mut ordered: Vec<_> = tensors.iter().collect();
        ordered.sort_by_key(|tensor| tensor.shape().len() < 2);
        let names = ordered.iter().map(|tensor| tensor.name().to_owned()).collect();
        self.lab_file = Some(Rc::new((name, tensors)));
        Ok(FromWorker::OpenedTensors(names, why))
    }

    /// Returns the address of a blob.
    async fn export(&mut self, id: u32, settings: &Settings, signed_weights: bool) -> Result<String, Error> {
        let mut export = ExportOptions::default();
        export.signed_weights = signed_weights;
        let workbench = &mut self.sources.current()?.workbench;
        let onnx =
            workbench.export(&mut self.device, settings, export, &mut Errand::new(id, &self.inbox)).await?;
        let blob = Blob::new_with_u8_array_sequence(&Array::of1(&Uint8Array::from(&onnx[..])));
        blob.and_then(|blob| Url::create_object_url_with_blob(&blob))
            .map_err(|_| Error::Input("The browser has no room for the file. Use the command line".into()))
    }
}
