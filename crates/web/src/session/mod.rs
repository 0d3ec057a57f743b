//! All that the page knows, as one state machine. What the user does and what the worker says go in,
//! and [`Effect`]s come out. It needs no browser.

mod documents;
mod files;
mod messages;
mod opening;
mod path;
mod results;
mod work;

use std::collections::VecDeque;

use clipscope_experiment::{Binned, ClipReport, Progress, QuantizeReport};
use clipscope_model::Settings;
use clipscope_quant::Method;
pub use documents::Documents;
pub use files::Unfinished;
pub use messages::{Failure, UNFETCHED};
use results::Results;
pub use results::Status;

use crate::{
    inputs::{FileRef, Inputs, Kind, Record, Setup},
    job_spec::Order,
    link::State,
    protocol::{Export, FromWorker, Message, Source, ToWorker, Waiting},
};

/// What the browser is to do. `F` is its list of picked files.
#[derive(Debug, PartialEq)]
pub enum Effect<F> {
    Send(ToWorker, F),
    /// A new worker is to take the place of one that has stopped.
    Restart,
    /// This query goes in the address bar.
    Navigate(String, Step),
    /// The blob at this address goes to the user.
    Save {
        name: String,
        address: String,
    },
}

/// What a change does to the history.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    New,
    /// Back undoes the change together with the one before.
    Same,
}

/// Work that the user asked for once, and that must therefore end with a reply.
enum Errand<F> {
    Open(Source, F),
    Export(Box<Export>),
    Forget(Option<Kind>),
}

/// The worker does one thing at a time.
#[derive(Clone, Debug, PartialEq)]
enum Doing {
    Nothing,
    Job(Box<Order>),
    /// This holds the setup that was in use when the opening began.
    Opening(Box<Setup>),
    Exporting(Box<Inputs>),
}

/// Why the worker has stopped.
enum Crash {
    Fault(String),
    /// Neither the files nor the settings are the cause, so the same may be tried again.
    Unfetched,
}

/// How a model was last used.
struct Usage {
    inputs: Inputs,
    settings: Settings,
    baseline: Method,
}

pub struct Session<F> {
    state: State,
    /// How often what is in view has been asked to be timed.
    timings: u32,
    quantized: Results<QuantizeReport>,
    clipped: Results<ClipReport>,
    failure: Option<(Order, Failure)>,
    messages: Vec<Message>,

    /// The user's files that can be named. This is absent until the worker has looked for stored ones.
    records: Option<Vec<Record>>,
    stored: Vec<Record>,
    is_storing: bool,
    fetched: Vec<String>,
    documents: Documents,
    /// The files that have been in the Tensor lab, and their tensors.
    own_tensors: Vec<(FileRef, Vec<String>)>,
    /// The histograms of the experiment in focus. These are absent while it is on its way.
    recorded: Option<Vec<(String, Binned)>>,
    waiting: Waiting,
    usages: Vec<Usage>,
    /// The state to go back to, until files that have just been opened have given a score.
    before_opening: Option<State>,
    /// What was unfinished before a reload, until the stored files are known.
    resumed: Unfinished,
    /// The inputs that a download's question has led to. The download follows once they have a result.
    owed_export: Option<Inputs>,

    is_ready: bool,
    crash: Option<Crash>,
    /// This identifies the worker's present task.
    id: u32,
    doing: Doing,
    progress: Option<Progress>,
    /// Errands go one at a time, so that each is about the state that the one before it left.
    errands: VecDeque<Errand<F>>,
    effects: Vec<Effect<F>>,
}

impl<F: Default> Session<F> {
    pub fn new(query: &str) -> Self {
        let mut session = Self {
            state: State::default(),
            timings: 0,
            quantized: Results::default(),
            clipped: Results::default(),
            failure: None,
            messages: Vec::new(),
            records: None,
            stored: Vec::new(),
            is_storing: false,
            fetched: Vec::new(),
            documents: Documents::default(),
            own_tensors: Vec::new(),
            recorded: None,
            waiting: Waiting::default(),
            usages: Vec::new(),
            before_opening: None,
            resumed: Unfinished::default(),
            owed_export: None,
            is_ready: false,
            crash: None,
            id: 0,
            doing: Doing::Nothing,
            progress: None,
            errands: VecDeque::new(),
            effects: Vec::new(),
        };
        session.follow_link(query);
        session
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    /// Returns the effects that have become due since the last call. The next task is chosen here, so that
    /// changes which come together cost only one.
    pub fn effects(&mut self) -> Vec<Effect<F>> {
        self.advance();
        std::mem::take(&mut self.effects)
    }

    /// Shows the state of the first address, or of one that Back or Forward has led to.
    pub fn follow_link(&mut self, query: &str) {
        let (state, complaints) = State::from_query(query);
        self.show(state);
        self.clear_remarks();
        self.messages.extend((!complaints.is_empty()).then(|| complaints.join(". ").into()));
        self.identify_files();
    }

    pub fn change(&mut self, step: Step, change: impl FnOnce(&mut State)) {
        let mut state = self.state.clone();
        change(&mut state);
        if state.focus.experiment != self.state.focus.experiment {
            state.lab.recorded = None;
        }
        state.view = state.tab();
        state.settings.layers.retain(|_, layer| *layer != Default::default());
        if state != self.state {
            self.effects.push(Effect::Navigate(state.to_query(), step));
            self.show(state);
        }
    }

    fn show(&mut self, mut state: State) {
        state.view = state.tab();
        if (state.device, state.job(false)) != (self.state.device, self.state.job(false)) {
            self.timings = 0;
        }
        if state.inputs != self.state.inputs {
            self.before_opening = None;
        }
        if !state.inputs.is_same_pair(&self.state.inputs) {
            // Messages with answers are dropped, since those were for the pair before.
            self.messages.retain(|message| message.asked.is_some() || message.question.answers.is_empty());
        }
        self.usages.retain(|usage| usage.inputs.model != state.inputs.model);
        let State { inputs, settings, baseline, .. } = state.clone();
        self.usages.push(Usage { inputs, settings, baseline });
        self.state = state;
    }

    /// The session passes over pictures, which the page handles itself.
    pub fn receive(&mut self, message: FromWorker) {
        match message {
            FromWorker::Ready => self.is_ready = true,
            FromWorker::Recalled(recalled) => self.recalled(*recalled),
            FromWorker::Storing => self.is_storing = true,
            FromWorker::Stored(records) => (self.stored, self.is_storing) = (records, false),
            FromWorker::Progress { id, progress } if id == self.id => self.progress = Some(progress),
            FromWorker::Quantized { id, report, finished } if id == self.id => {
                self.quantized_by_job(*report, finished)
            }
            FromWorker::Clipped { id, report, tensors } if id == self.id => {
                self.clipped_by_job(*report, tensors)
            }
            FromWorker::Failed { id, question, way_out } if id == self.id => self.failed(question, way_out),
            FromWorker::Opened(opened) => self.opened(*opened),
            FromWorker::Exported(files) => self.exported(files),
            FromWorker::Crashed(cause) => self.crash(Crash::Fault(cause)),
            FromWorker::Unfetched => self.crash(Crash::Unfetched),
            _ => {}
        }
    }
}
