//! A browser of queues: its history, its storage, its downloads and its channel to the worker.

use std::{cell::RefCell, collections::VecDeque, fs, ops::Range, rc::Rc, sync::Arc};

use clipscope_engine::{Cancelled, Monitor};
use clipscope_experiment::{DeviceChoice, Progress, QuantizeReport};
use clipscope_testkit::files::repository;
use clipscope_web::{
    inputs::{FileRef, Inputs, Kind, Record},
    link::State,
    protocol::{FromWorker, Source, ToWorker},
    session::{Effect, Session, Step, Unfinished},
    worker::{self, Blob, Host, Picked, TestImages, Worker},
};

#[derive(Clone, Debug)]
pub(crate) struct Bytes(pub(crate) Arc<[u8]>);

pub(crate) type Files = Vec<Picked<Bytes>>;

impl Blob for Bytes {
    fn size(&self) -> u64 {
        self.0.len() as u64
    }

    fn read(&self, range: Range<u64>) -> Option<Vec<u8>> {
        Some(self.0[range.start as usize..range.end as usize].to_vec())
    }
}

#[derive(Clone, Default)]
struct Browser {
    replies: Rc<RefCell<VecDeque<String>>>,
    storage: Rc<RefCell<Vec<(Record, Files)>>>,
    blobs: Rc<RefCell<Vec<Vec<u8>>>>,
}

impl Browser {
    fn start_worker(&self) -> Worker<Self> {
        self.send(FromWorker::Ready);
        let mut recalled = pollster::block_on(worker::recall(self));
        recalled.documents = pollster::block_on(worker::stored_documents(self, &recalled.records));
        self.send(FromWorker::Recalled(recalled.into()));
        Worker::new(self.clone())
    }

    fn tell_stored(&self) {
        self.send(FromWorker::Stored(records(&self.storage.borrow())));
    }
}

fn records(storage: &[(Record, Files)]) -> Vec<Record> {
    storage.iter().map(|entry| entry.0.clone()).collect()
}

struct Relay(Browser, Option<u32>);

impl Monitor for Relay {
    async fn check_in(&mut self, _: Progress) -> Result<(), Cancelled> {
        Ok(())
    }

    fn partial(&mut self, report: &QuantizeReport) {
        if let Some(id) = self.1 {
            self.0.send(FromWorker::Quantized { id, report: report.clone().into(), finished: false });
        }
    }
}

impl Host for Browser {
    type Blob = Bytes;

    fn send(&self, message: FromWorker) {
        self.replies.borrow_mut().push_back(serde_json::to_string(&message).unwrap());
    }

    fn monitor(&self, id: u32, is_job: bool) -> impl Monitor {
        Relay(self.clone(), is_job.then_some(id))
    }

    fn show(&self, _: &Inputs, _: TestImages) {}

    async fn download(&self, paths: &[String]) -> Result<Vec<Vec<u8>>, String> {
        paths
            .iter()
            .map(|path| fs::read(repository(&format!("www/{path}"))).map_err(|error| error.to_string()))
            .collect()
    }

    fn offer(&self, bytes: &[u8]) -> Option<String> {
        self.blobs.borrow_mut().push(bytes.to_vec());
        Some((self.blobs.borrow().len() - 1).to_string())
    }

    fn store(&self, record: Record, files: Files) {
        self.storage.borrow_mut().retain(|entry| entry.0 != record);
        self.storage.borrow_mut().push((record, files));
        self.tell_stored();
    }

    async fn stored(&self) -> Vec<Record> {
        records(&self.storage.borrow())
    }

    async fn recall(&self, file: &FileRef) -> Option<Files> {
        self.storage.borrow().iter().find(|entry| entry.0.file == *file).map(|entry| entry.1.clone())
    }

    fn forget(&self, kind: Option<Kind>) {
        self.storage.borrow_mut().retain(|entry| kind.is_some_and(|kind| kind != entry.0.kind));
        self.tell_stored();
    }
}

pub(crate) struct Page {
    pub(crate) session: Session<Files>,
    /// Each download's name and bytes.
    pub(crate) downloads: Vec<(String, Vec<u8>)>,
    /// How many jobs the worker has been sent.
    pub(crate) jobs: usize,
    history: Vec<String>,
    browser: Browser,
    worker: Worker<Browser>,
    inbox: VecDeque<(ToWorker, Files)>,
}

impl Page {
    /// Visits the page in a browser that has stored nothing.
    pub(crate) fn visit(query: &str) -> Self {
        Self::load(vec![query.to_owned()], Browser::default(), Unfinished::default())
    }

    fn load(history: Vec<String>, browser: Browser, unfinished: Unfinished) -> Self {
        let (mut session, worker) = (Session::new(history.last().unwrap()), browser.start_worker());
        session.resume(unfinished);
        let mut page =
            Self { session, downloads: vec![], jobs: 0, history, browser, worker, inbox: VecDeque::new() };
        page.settle();
        page
    }

    pub(crate) fn reload(self) -> Self {
        Self::load(self.history, self.browser, self.session.unfinished())
    }

    pub(crate) fn link(&self) -> &str {
        self.history.last().unwrap()
    }

    pub(crate) fn stored_names(&self) -> Vec<String> {
        self.browser.storage.borrow().iter().map(|entry| entry.0.file.name.clone()).collect()
    }

    /// The worker does nothing about it before [`Page::settle`].
    pub(crate) fn act(&mut self, action: impl FnOnce(&mut Session<Files>)) -> &mut Self {
        action(&mut self.session);
        for effect in self.session.effects() {
            match effect {
                Effect::Send(message, files) => {
                    self.jobs += usize::from(matches!(message, ToWorker::Run { .. }));
                    let mut copy = serde_json::from_str(&serde_json::to_string(&message).unwrap()).unwrap();
                    // These tests are not about devices, and must give the same on a machine with a GPU.
                    match &mut copy {
                        ToWorker::Run { order, .. } => order.device = DeviceChoice::Cpu,
                        ToWorker::Export { export, .. } => export.device = DeviceChoice::Cpu,
                        _ => {}
                    }
                    self.inbox.push_back((copy, files));
                }
                Effect::Restart => self.worker = self.browser.start_worker(),
                Effect::Navigate(query, step) => {
                    self.history.pop_if(|_| step == Step::Same);
                    self.history.push(query);
                }
                Effect::Save { name, address } => self
                    .downloads
                    .push((name, self.browser.blobs.borrow()[address.parse::<usize>().unwrap()].clone())),
            }
        }
        self
    }

    pub(crate) fn settle(&mut self) -> &mut Self {
        loop {
            let reply = self.browser.replies.borrow_mut().pop_front();
            if let Some(reply) = reply {
                self.act(|session| session.receive(serde_json::from_str(&reply).unwrap()));
            } else if let Some((message, files)) = self.inbox.pop_front() {
                pollster::block_on(self.worker.handle(message, files));
            } else {
                assert_eq!(self.session.progress(), None, "the page is busy while nothing runs");
                return self;
            }
        }
    }

    pub(crate) fn change(&mut self, change: impl FnOnce(&mut State)) -> &mut Self {
        self.act(|session| session.change(Step::New, change))
    }

    /// Changes a setting as the key of a link does.
    pub(crate) fn set(&mut self, key: &str, value: &str) -> &mut Self {
        self.change(|state| assert!(state.set(key, value).unwrap()))
    }

    pub(crate) fn drop(&mut self, parts: impl IntoIterator<Item = Files>) -> &mut Self {
        let files = parts.into_iter().flatten().collect();
        self.act(|session| session.open(Source::Dropped(session.state().view), files))
    }

    pub(crate) fn back(&mut self) -> &mut Self {
        self.history.pop();
        let query = self.link().to_owned();
        self.act(|session| session.follow_link(&query))
    }

    pub(crate) fn report(&self) -> &QuantizeReport {
        &self.session.quantized().expect("a result is in view").report
    }

    pub(crate) fn names(&self) -> [&str; 2] {
        [&self.report().model.name, &self.report().data.name]
    }

    /// Returns all that the page says, but for its buttons.
    pub(crate) fn alert(&self) -> String {
        let messages = self.session.messages().into_iter().map(|message| message.question.cause);
        messages
            .chain(self.session.failure().map(|failure| failure.question.cause))
            .collect::<Vec<_>>()
            .join("\n")
    }

    pub(crate) fn buttons(&self) -> Vec<String> {
        let answers = self.session.messages().into_iter().flat_map(|message| message.question.answers);
        let way_out = self.session.failure().and_then(|failure| failure.way_out).map(|way| way.0);
        answers.filter(|answer| !answer.remedy.is_empty()).map(|answer| answer.text).chain(way_out).collect()
    }
}
