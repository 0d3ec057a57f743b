//! Finding a partner for a model or a data set that has been opened, and the setup that the two start with.

use clipscope_engine::{Device, Error, Monitor};

use super::{
    Host,
    pair::{Pair, finds_no_samples, have_one_size, outputs},
    shelf::Shelf,
};
use crate::{
    inputs::{FileRef, Inputs, Kind, Setup},
    protocol::{Context, Message, Opened, Pairing, Waiting},
};

/// What the user has just opened or chosen.
#[derive(Default)]
pub(super) struct Newcomers {
    pub(super) model: Option<FileRef>,
    pub(super) data: Option<FileRef>,
    pub(super) classes: Option<FileRef>,
    /// This is true if only its length can show that `classes` is a list of classes.
    pub(super) is_list_a_guess: bool,
}

pub(super) struct Matcher<'a, H: Host, M> {
    pub(super) shelf: &'a mut Shelf<H>,
    pub(super) device: &'a mut Device,
    pub(super) monitor: &'a mut M,
    pub(super) context: &'a Context,
    pub(super) opened: &'a mut Opened,
}

impl<H: Host, M: Monitor> Matcher<'_, H, M> {
    /// Nothing changes unless the pair runs.
    pub(super) async fn pair_up(&mut self, new: &mut Newcomers) -> Option<Pair> {
        let mut inputs = match supplied(new, self.context) {
            Some(inputs) => inputs,
            None => self.partners(new).await,
        };
        self.check_list(new, &inputs).await;
        if let Some(inputs) = supplied(new, self.context) {
            self.opened.pairing = Some(Pairing::Supplied(inputs));
            return None;
        }
        inputs.setup.classes = new.classes.clone().or(inputs.setup.classes);
        new.model.as_ref().or(new.data.as_ref()).or(new.classes.as_ref())?;
        // A model's own list cannot be expected to have the classes of whatever data was there before it.
        let lacks_its_data = new.model.is_some() && new.classes.is_some() && new.data.is_none();
        self.attempt(inputs, lacks_its_data).await
    }

    /// A list that may be meant for another model, or may be none, must have a line for each output.
    async fn check_list(&mut self, new: &mut Newcomers, inputs: &Inputs) {
        let Context { in_use, waiting, .. } = self.context;
        let came_first = waiting.classes.as_ref().filter(|_| waiting.model.is_none() && new.model.is_some());
        let Some(list) = new.classes.as_ref().or(came_first).cloned() else { return };
        let is_in_doubt = new.is_list_a_guess || new.classes.is_none() || inputs.model.is_built_in();
        new.classes = Some(list.clone());
        if !is_in_doubt || in_use.setup.classes.as_ref().is_some_and(|named| named.name == list.name) {
            return;
        }
        let lines = self.shelf.classes(&list).await.map_or(0, |list| list.1.len());
        let outputs = outputs(self.shelf, inputs).await;
        if outputs != Some(lines) {
            new.classes = None;
            let is_kept = !new.is_list_a_guess && inputs.model.is_built_in();
            let (name, model) = (&list.name, &inputs.model.name);
            let outputs = outputs.map_or("another number of".into(), |outputs| outputs.to_string());
            let fate = if is_kept { ". It is kept, in case you open a model that it fits" } else { "" };
            self.say(format!(
                "Not used: {name}. As a list it has {lines} classes, and {model} has {outputs} outputs{fate}"
            ));
            self.opened.set_aside.classes = is_kept.then_some(list);
        }
    }

    async fn partners(&mut self, new: &Newcomers) -> Inputs {
        let Context { in_use, waiting, asked, .. } = self.context;
        let with = |model: &Option<FileRef>, data: &Option<FileRef>| {
            let model = new.model.as_ref().or(model.as_ref()).unwrap_or(&in_use.model);
            starting_inputs(model, new.data.as_ref().or(data.as_ref()).unwrap_or(&in_use.data), self.context)
        };
        let (waited, usual) = (with(&waiting.model, &waiting.data), with(&None, &None));
        if new.model.is_none() && new.data.is_none() {
            return asked.clone().unwrap_or(if waiting.has_both() { waited } else { usual });
        }
        if waited == usual || have_one_size(self.shelf, &waited).await {
            return waited;
        }
        // Two of the user's own files were meant for each other, unless another of theirs fits better.
        let are_own = |inputs: &Inputs| inputs.model.id.is_some() && inputs.data.id.is_some();
        let is_better = are_own(&usual) && have_one_size(self.shelf, &usual).await;
        if are_own(&waited) && !is_better { waited } else { usual }
    }

    pub(super) async fn attempt(&mut self, inputs: Inputs, lacks_its_data: bool) -> Option<Pair> {
        let outcome = match self.join_with_earlier_list(&inputs).await {
            Ok(mut pair) => pair.try_out(self.device, self.monitor).await.map(|()| pair),
            refused => refused,
        };
        match outcome {
            Ok(pair) => {
                let trained = pair
                    .workbench
                    .trained()
                    .and_then(|trained| Some(trained.settings.as_ref()?.without_exceptions()));
                self.opened.pairing = Some(Pairing::Paired { inputs: pair.inputs.clone(), trained });
                return Some(pair);
            }
            Err(Error::Question(question)) => self.ask(inputs, question.into()).await,
            Err(error) if lacks_its_data || self.are_strangers(&inputs).await => {
                self.ask(inputs, error.into_question().into()).await
            }
            Err(error) => {
                // Either of two new files may be at fault, and the other then awaits its replacement.
                let waiting = Some(Waiting::of(&inputs, &self.context.in_use)).filter(Waiting::has_both);
                self.opened.pairing = waiting.map(Pairing::Waiting);
                self.opened.messages.push(error.into_question().into());
            }
        }
        None
    }

    /// Tells whether a new file has failed only because it met one that was there for another, and so should wait.
    async fn are_strangers(&mut self, inputs: &Inputs) -> bool {
        let in_use = &self.context.in_use;
        let met_by_chance = match inputs.model == in_use.model {
            true => inputs.model.is_built_in(),
            false => inputs.data == in_use.data,
        };
        met_by_chance && finds_no_samples(self.shelf, inputs).await
    }

    async fn ask(&mut self, inputs: Inputs, mut message: Message) {
        let (Context { in_use, missing, waiting, .. }, Inputs { model, data, .. }) = (self.context, &inputs);
        let (has_new_model, has_new_data) = (*model != in_use.model, *data != in_use.data);
        let may_be_strangers = model.is_built_in()
            || data.is_built_in()
            || !have_one_size(self.shelf, &inputs).await
            || self.are_strangers(&inputs).await;
        message.question.cause += &match (has_new_model, has_new_data) {
            _ if missing.contains(&Kind::Data) || !may_be_strangers => String::new(),
            (true, false) => format!(". {} is kept, in case you open data that it fits", model.name),
            (false, true) => format!(". {} is kept, in case you open a model that fits it", data.name),
            _ => String::new(),
        };
        let waiting = Waiting::of(&inputs, in_use).or(waiting);
        self.opened.pairing = Some(Pairing::Waiting(waiting));
        self.opened.messages.insert(0, Message { asked: Some(inputs), ..message });
    }

    /// A list that was given for one of the two stays in use, unless they do better without it.
    async fn join_with_earlier_list(&mut self, inputs: &Inputs) -> Result<Pair, Error> {
        let without = self.join(inputs).await;
        let Some(list) = earlier_list(inputs, self.context) else { return without };
        let length = self.shelf.classes(&list).await.ok().map(|list| list.1.len());
        let mut listed = inputs.clone();
        listed.setup.classes = Some(list.clone());
        let with = match length.is_some() && outputs(self.shelf, inputs).await == length {
            true => Some(self.join(&listed).await),
            false => None,
        };
        let labels = |pair: &Pair| pair.workbench.data().test.labels().map(<[u32]>::to_vec);
        let name = if list.is_typed_list() { "Your list" } else { &list.name };
        match (without, with) {
            (without, Some(Ok(with)))
                if without.as_ref().ok().is_none_or(|it| labels(it) == labels(&with)) =>
            {
                self.say(format!(
                    "{name} still gives the classes. To be rid of it, clear it under Preprocessing"
                ));
                Ok(with)
            }
            (Ok(without), _) => {
                let (model, data) = (&inputs.model.name, &inputs.data.name);
                self.say(format!(
                    "{name} no longer gives the classes, as it does not match {model} on {data}"
                ));
                Ok(without)
            }
            (_, Some(Err(question @ Error::Question(_)))) => Err(question),
            (refused, _) => refused,
        }
    }

    async fn join(&mut self, inputs: &Inputs) -> Result<Pair, Error> {
        if self.context.missing.contains(&Kind::Data) && inputs.data == self.context.in_use.data {
            let (model, data) = (&inputs.model.name, &inputs.data.name);
            return Err(Error::Question(
                format!("{model} is waiting for its data. Drop {data} on the page, or any other").into(),
            ));
        }
        Pair::join(self.shelf, inputs, self.device, self.monitor).await
    }

    fn say(&mut self, text: String) {
        self.opened.messages.push(text.into());
    }
}

/// Returns the inputs of a link, if these are files that it was waiting for. Its settings are meant for them.
fn supplied(new: &Newcomers, Context { in_use, missing, .. }: &Context) -> Option<Inputs> {
    let is_awaited = |kind: Kind, new: &Option<FileRef>, named: Option<&FileRef>| {
        missing.contains(&kind) && new.as_ref().zip(named).is_some_and(|(new, named)| new.name == named.name)
    };
    let has_its_model = is_awaited(Kind::Model, &new.model, Some(&in_use.model));
    let keeps_its_model = new.model.as_ref().is_none_or(|model| *model == in_use.model);
    let has_other_parts = missing.contains(&Kind::Model)
        || is_awaited(Kind::Data, &new.data, Some(&in_use.data))
        || is_awaited(Kind::Classes, &new.classes, in_use.setup.classes.as_ref());
    let is_something = new.model.is_some() || new.data.is_some() || new.classes.is_some();
    (is_something && (has_its_model || keeps_its_model && has_other_parts)).then(|| Inputs {
        model: new.model.clone().unwrap_or(in_use.model.clone()),
        data: new.data.clone().unwrap_or(in_use.data.clone()),
        setup: Setup {
            classes: new.classes.clone().or(in_use.setup.classes.clone()),
            ..in_use.setup.clone()
        },
    })
}

/// A setup follows its model, and the choice of labels follows its data.
fn starting_inputs(model: &FileRef, data: &FileRef, context: &Context) -> Inputs {
    let earlier = context.remembered.iter().find(|earlier| earlier.model == *model);
    let mut setup = earlier.map(|earlier| earlier.setup.clone()).unwrap_or_default();
    if earlier.is_none_or(|earlier| earlier.data != *data) {
        setup.forget_data();
        setup.classes = None;
        setup.labels = context.in_use.setup.labels.clone().filter(|_| context.in_use.data == *data);
    }
    if context.waiting.model.as_ref() == Some(model) {
        setup.classes = context.waiting.classes.clone().or(setup.classes);
    }
    Inputs { model: model.clone(), data: data.clone(), setup }
}

/// Returns the list that this model had with other data, or that this data has with the model in use.
fn earlier_list(inputs: &Inputs, Context { in_use, remembered, .. }: &Context) -> Option<FileRef> {
    let earlier = remembered.iter().find(|earlier| earlier.model == inputs.model);
    let earlier = earlier.or((in_use.data == inputs.data).then_some(in_use))?;
    earlier.setup.classes.clone().filter(|_| inputs.setup.classes.is_none() && !earlier.is_same_pair(inputs))
}
