//! Deciding among the orders of classes, and telling the user.

use clipscope_experiment::words::percent;
use clipscope_formats::LabelOrder;
use clipscope_model::{Note, Numbering, Question, listed};

use super::{
    evidence::Support,
    orders::{Basis, Order, Orders, TELLING_SKILL, Weighed, is_identity},
    votes::Votes,
};

/// The most classes in a suggested list. Nobody could read a longer one.
const LONGEST_SUGGESTION: usize = 32;

impl Orders<'_> {
    /// The order to use, with a note if it is not the data's own. A model must not be retrained against its own order.
    pub(super) fn decide(
        &self,
        model: &str,
        weighed: &Weighed,
        trains: bool,
    ) -> Result<(Order, Option<Note>), Question> {
        let Weighed { orders, supports, verdict, votes } = weighed;
        let (data, best) = (&self.data.name, &orders[verdict.best]);
        let in_play = || [verdict.best].into_iter().chain(verdict.rivals.iter().copied());
        let Some(voted) = in_play().find(|&nth| orders[nth].basis == Basis::Votes) else {
            if verdict.is_open(supports) && supports[verdict.best].beats_chance() {
                let cause = format!(
                    "{data}: its labels could be numbered in more than one way, and the answers of {model} do not tell which"
                );
                return Err(self.question(cause, in_play().map(|nth| &orders[nth])));
            }
            return self.vetted(model, best, &supports[verdict.best], votes);
        };
        let (order, support) = (&orders[voted], &supports[voted]);
        let is_named = self.allowed.first().is_some_and(|first| first.basis == Basis::Names);
        let may_choose = self.data.order == LabelOrder::Sorted && !is_named && !self.is_asked;
        let is_plain = support.skill() >= TELLING_SKILL
            && votes.settle(&order.places)
            && self.has_few_strays(&order.places);
        if may_choose && voted == verdict.best && is_plain {
            return self.vetted(model, order, support, votes);
        }
        let Some(own) = self.allowed.first() else { return Err(self.too_many(model, order, support)) };
        // With a few images of each class, some order always fits.
        let better = votes
            .settle(&order.places)
            .then(|| format!(", and would get {} in another order", percent(support.accuracy())));
        let cause = format!(
            "{data}: its classes are not numbered as those of {model} are. It gets {} right{}",
            percent(supports[0].accuracy()),
            better.unwrap_or_default()
        );
        if self.data.order == LabelOrder::Given && self.is_list_of_outputs() && !trains {
            return Ok((own.clone(), Some(Note::warning(cause).give("classes"))));
        }
        Err(self.question(cause, [order].into_iter().chain(&self.allowed)))
    }

    /// A stray folder can take the place of a missing class, where nothing but the order of names gives places.
    fn vetted(
        &self,
        model: &str,
        order: &Order,
        support: &Support,
        votes: &Votes,
    ) -> Result<(Order, Option<Note>), Question> {
        let rests_on_order =
            self.data.order == LabelOrder::Sorted && order.basis != Basis::Names && !self.is_asked;
        match votes.stranger(&order.places).filter(|_| rests_on_order) {
            Some(label) => {
                let (data, class) = (&self.data.name, self.data.label_name(label));
                let cause = format!(
                    "{data}: {model} knows its other classes, but not \"{class}\", which may be none of the model's"
                );
                let mut question = self.question(cause, [order]);
                question.answers.insert(0, Note::advice("Remove those images if so"));
                Err(question)
            }
            None => Ok((order.clone(), self.note(order, support))),
        }
    }

    fn too_many(&self, model: &str, voted: &Order, support: &Support) -> Question {
        let classes = self.counts.keys().next_back().map_or(0, |&last| last as usize + 1);
        let cause = match self.counts.len() {
            found if found > self.outputs => format!("it has {found} classes"),
            _ => format!("its labels need {classes} outputs"),
        };
        let cause = format!("{}: {cause}, but {model} has {} outputs", self.data.name, self.outputs);
        let mut question = self.question(cause, (support.skill() >= TELLING_SKILL).then_some(voted));
        question.answers.push(Note::advice("Use a model with an output for each class"));
        question
    }

    /// The orders to offer the user when the model does no better than chance.
    pub(super) fn answers(&self) -> Vec<Note> {
        self.question(String::new(), &self.allowed).answers
    }

    fn question<'b>(&self, cause: String, orders: impl IntoIterator<Item = &'b Order>) -> Question {
        let answer = |order: &Order| match order.basis {
            Basis::Rule(rule) => {
                Some(Note::advice(format!("Take the labels {}", describe(rule))).set("numbering", rule))
            }
            Basis::Names => {
                Some(Note::advice("Keep the order of the names").set("classes", self.as_list(order)?))
            }
            Basis::Votes => {
                Some(Note::advice("Take the order of its answers").set("classes", self.as_list(order)?))
            }
        };
        let mut answers: Vec<Note> = orders.into_iter().filter_map(answer).collect();
        let own_list = Note::advice("List the model's classes in its own order").give("classes");
        answers.insert(
            usize::from(answers.first().is_some_and(|first| first.remedy[0].setting == "classes")),
            own_list,
        );
        Question::new(cause, answers)
    }

    /// The order as a list of class names, if such a list can express it.
    fn as_list(&self, order: &Order) -> Option<String> {
        let mut names: Vec<String> =
            (0..self.outputs.min(LONGEST_SUGGESTION)).map(|place| format!("output {place}")).collect();
        for (&label, &place) in &order.places {
            let name = Some(self.data.label_name(label)).filter(|name| !name.contains([',', '\n']))?;
            names
                .get_mut(place.map_or(usize::MAX, |place| place as usize))
                .into_iter()
                .for_each(|own| *own = name.clone());
        }
        let has_gaps = order.places.values().flatten().count() < self.outputs;
        let has_strays = order.places.values().any(Option::is_none);
        (self.outputs <= LONGEST_SUGGESTION && !(has_gaps && has_strays)).then(|| names.join(","))
    }

    fn note(&self, order: &Order, support: &Support) -> Option<Note> {
        let data = &self.data.name;
        let strays =
            order.places.iter().filter(|place| place.1.is_none()).map(|place| self.data.label_name(*place.0));
        let strays = Some(listed(strays, 3)).filter(|strays| !strays.is_empty());
        let strays = strays
            .map(|strays| format!("; the model has no class {strays}, so those images are passed over"));
        let how = match order.basis {
            _ if self.is_asked || (is_identity(&order.places) && !self.is_hope()) => return None,
            Basis::Names => "by the names of the model's classes".to_owned(),
            Basis::Rule(rule) => format!("{}, which gives {}", describe(rule), on_images(support)),
            Basis::Votes if order.places.values().flatten().copied().eq(0..self.outputs as u32) => {
                format!("in their sorted order, which gives {}", on_images(support))
            }
            Basis::Votes => {
                let moved = order.places.iter().filter(|place| *place.1 != Some(*place.0));
                let moved = moved.filter_map(|(&label, &place)| {
                    Some(format!("{} as {}", self.data.label_name(label), place?))
                });
                let moved = Some(listed(moved, 4)).filter(|moved| !moved.is_empty());
                let moved = moved.map(|moved| format!(" ({moved})")).unwrap_or_default();
                format!("as the model's answers show{moved}, which gives {}", on_images(support))
            }
        };
        Some(
            Note::info(format!("the labels of {data} are taken {how}{}", strays.unwrap_or_default()))
                .give("classes"),
        )
    }
}

fn describe(rule: Numbering) -> &'static str {
    match rule {
        Numbering::AsItIs => "as they are",
        Numbering::FromOne => "as counted from 1",
        Numbering::Sorted => "in the order of their text, as ImageFolder does",
        Numbering::Ranked => "in the order of their numbers",
        Numbering::AfterBackground => "as following a background class",
    }
}

pub(super) fn on_images(support: &Support) -> String {
    format!("{} on {} images", percent(support.accuracy()), support.images())
}
