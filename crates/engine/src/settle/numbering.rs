//! Which of a model's outputs each label stands for.

use std::collections::BTreeMap;

use clipscope_experiment::words::percent;
use clipscope_formats::{Dataset, LabelOrder};
use clipscope_model::{Note, Numbering, Question, listed};

use super::{
    evidence::{Answers, DECISIVE, Support, Verdict},
    votes::Votes,
};

/// By label: an output, or none for a class that the model lacks.
pub type Places = BTreeMap<u32, Option<u32>>;

/// Below this skill, an order that fits the answers is what any model's prejudices would give.
const TELLING_SKILL: f64 = 1.0 / 3.0;
/// More of the images than this are not passed over unasked.
const MOST_STRAYS: f64 = 0.1;
/// A longer list is no answer that anyone could read.
const LONGEST_SUGGESTION: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Basis {
    Rule(Numbering),
    /// The names that the model's files give its classes.
    Names,
    /// The model's answers.
    Votes,
}

#[derive(Clone, Debug)]
pub(super) struct Order {
    pub(super) places: Places,
    basis: Basis,
    handicap: f64,
}

/// The orders that the files allow, for a model with so many outputs.
pub(super) struct Orders<'a> {
    data: &'a Dataset,
    counts: BTreeMap<u32, usize>,
    outputs: usize,
    /// As the model's files give them.
    names: &'a [String],
    allowed: Vec<Order>,
    is_asked: bool,
    is_checkpoint: bool,
}

/// The orders with the support of each, and which is best.
pub(super) struct Weighed {
    orders: Vec<Order>,
    supports: Vec<Support>,
    verdict: Verdict,
    votes: Votes,
}

impl<'a> Orders<'a> {
    pub(super) fn new(
        data: &'a Dataset,
        outputs: usize,
        names: &'a [String],
        asked: Option<Numbering>,
        is_checkpoint: bool,
    ) -> Self {
        let names = if names.len() <= outputs { names } else { &[] };
        let mut own = Self {
            data,
            counts: data.label_counts(),
            outputs,
            names,
            allowed: Vec::new(),
            is_asked: asked.is_some(),
            is_checkpoint,
        };
        let candidates = match (asked, own.by_names()) {
            (Some(rule), _) => vec![own.by_rule(rule, 0.0)],
            (None, Some(named)) if data.order != LabelOrder::Given => vec![named],
            (None, _) => own.usual(),
        };
        for (nth, mut order) in candidates.into_iter().enumerate() {
            // Our own training takes labels as they are.
            order.handicap += if is_checkpoint && nth > 0 { DECISIVE } else { 0.0 };
            let fits = order
                .places
                .values()
                .all(|place| place.map_or(order.basis == Basis::Names, |place| (place as usize) < outputs));
            if fits && own.allowed.iter().all(|earlier| earlier.places != order.places) {
                own.allowed.push(order);
            }
        }
        own
    }

    /// Classes beyond the model's are strays only if the data has all of the model's, and they are few.
    fn by_names(&self) -> Option<Order> {
        let places = self.data.places_in(self.names);
        let found = places.values().flatten().count();
        let is_whole = found == places.len() || (found == self.names.len() && self.has_few_strays(&places));
        (found > 0 && is_whole).then_some(Order { places, basis: Basis::Names, handicap: 0.0 })
    }

    fn has_few_strays(&self, places: &Places) -> bool {
        let strays: usize =
            places.iter().filter(|place| place.1.is_none()).map(|place| self.counts[place.0]).sum();
        strays as f64 <= MOST_STRAYS * self.counts.values().sum::<usize>() as f64
    }

    fn usual(&self) -> Vec<Order> {
        let mut rules = vec![(Numbering::AsItIs, 0.0)];
        if self.is_list_of_outputs() {
            return vec![self.by_rule(Numbering::AsItIs, 0.0)];
        }
        if let LabelOrder::Numbers { folders, .. } = &self.data.order {
            rules.push((Numbering::FromOne, 1.0));
            let is_complete = self.counts.len() == self.outputs;
            rules.extend(is_complete.then_some((Numbering::Ranked, 1.0)));
            rules.extend(
                is_complete.then_some((Numbering::Sorted, if folders.is_empty() { DECISIVE } else { 1.0 })),
            );
        }
        let has_background =
            self.outputs == 1001 || self.outputs == self.counts.len().max(self.data.classes.len()) + 1;
        rules.extend(
            has_background
                .then_some((Numbering::AfterBackground, if self.outputs == 1001 { 1.0 } else { DECISIVE })),
        );
        rules.into_iter().map(|(rule, handicap)| self.by_rule(rule, handicap)).collect()
    }

    fn is_list_of_outputs(&self) -> bool {
        matches!(self.data.order, LabelOrder::Given | LabelOrder::Listed)
            && self.data.classes.len() == self.outputs
    }

    fn by_rule(&self, rule: Numbering, handicap: f64) -> Order {
        let mut labels: Vec<u32> = self.counts.keys().copied().collect();
        if rule == Numbering::Sorted {
            labels.sort_by_cached_key(|&label| self.data.label_name(label));
        }
        let place = |rank: u32, label: u32| match rule {
            Numbering::AsItIs => Some(label),
            Numbering::FromOne => label.checked_sub(1),
            Numbering::AfterBackground => Some(label + 1),
            Numbering::Sorted | Numbering::Ranked => Some(rank),
        };
        let places = (0..).zip(labels).map(|(rank, label)| (label, place(rank, label))).collect();
        Order { places, basis: Basis::Rule(rule), handicap }
    }

    /// Whether the first order rests on nothing but the hope that the missing classes are the last.
    fn is_hope(&self) -> bool {
        let is_by_place = !matches!(self.data.order, LabelOrder::Numbers { .. });
        let is_by_rule = self.allowed.first().is_none_or(|first| first.basis != Basis::Names);
        !self.is_asked && is_by_place && is_by_rule && self.data.classes.len() != self.outputs
    }

    /// Whether the user has settled it, so that no answer of the model's could change it.
    pub(super) fn is_asked(&self) -> bool {
        self.is_asked
    }

    /// `labels` are those of the images that were answered. Without labels there are none.
    pub(super) fn weigh(&self, answers: &Answers, labels: &[u32]) -> Weighed {
        let support = |order: &Order| {
            Support::new(
                answers,
                &labels.iter().map(|label| order.places[label]).collect::<Vec<_>>(),
                order.handicap,
            )
        };
        let (mut orders, votes) = (self.allowed.clone(), Votes::new(labels, &answers.tops));
        let mut supports: Vec<Support> = orders.iter().map(support).collect();
        let leader = (!orders.is_empty()).then(|| &orders[Verdict::of(&supports).best].places);
        let places = votes.assign(self.counts.keys().copied(), self.outputs, leader);
        // Each class that is put where its answers are could have been put anywhere.
        let moved = places
            .iter()
            .filter(|(label, place)| votes.has(**label) && leader.is_none_or(|it| it[label] != **place));
        let distrust = if leader.is_none() || self.is_hope() { 0.0 } else { DECISIVE };
        let handicap = distrust + moved.count() as f64 * (self.outputs as f64).ln();
        let voted = Order { places, basis: Basis::Votes, handicap };
        let (own, is_new) =
            (support(&voted), handicap > distrust && orders.iter().all(|order| order.places != voted.places));
        if orders.is_empty() || (is_new && !self.is_asked && own.skill() >= TELLING_SKILL) {
            orders.push(voted);
            supports.push(own);
        }
        Weighed { verdict: Verdict::of(&supports), orders, supports, votes }
    }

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
            return Ok((best.clone(), self.note(best, &supports[verdict.best])));
        };
        let (order, support) = (&orders[voted], &supports[voted]);
        let is_named = self.allowed.first().is_some_and(|first| first.basis == Basis::Names);
        let may_choose = self.data.order == LabelOrder::Sorted && !is_named && !self.is_asked;
        let is_plain = support.skill() >= TELLING_SKILL
            && votes.settle(&order.places)
            && self.has_few_strays(&order.places);
        if may_choose && voted == verdict.best && is_plain {
            return Ok((order.clone(), self.note(order, support)));
        }
        let Some(own) = self.allowed.first() else { return Err(self.too_many(model, order, support)) };
        let cause = format!(
            "{data}: its classes are not numbered as those of {model} are. It gets {} right, and would get {} in another order",
            percent(supports[0].accuracy()),
            percent(support.accuracy())
        );
        if self.data.order == LabelOrder::Given && self.is_list_of_outputs() && !trains {
            return Ok((own.clone(), Some(Note::warning(cause).give("classes"))));
        }
        Err(self.question(cause, [order].into_iter().chain(&self.allowed)))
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

    /// Whether the order is a guess that only good answers could bear out.
    pub(super) fn is_guess(&self, weighed: &Weighed) -> bool {
        // A small sample of numbered classes may simply lack some.
        let lacks_classes =
            self.counts.len() < self.outputs && self.counts.values().sum::<usize>() >= 10 * self.counts.len();
        let is_by_number =
            matches!(self.data.order, LabelOrder::Numbers { .. }) && !self.is_asked && !self.is_checkpoint;
        self.is_hope() || (is_by_number && lacks_classes) || !weighed.verdict.rivals.is_empty()
    }

    /// For a model that does no better than chance.
    pub(super) fn answers(&self) -> Vec<Note> {
        self.question(String::new(), &self.allowed).answers
    }

    fn question<'b>(&self, cause: String, orders: impl IntoIterator<Item = &'b Order>) -> Question {
        let answer = |order: &Order| match order.basis {
            Basis::Rule(rule) => {
                Some(Note::advice(format!("Take the labels {}", describe(rule))).set("numbering", rule))
            }
            Basis::Names => {
                Some(Note::advice("Take the labels as they are").set("numbering", Numbering::AsItIs))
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

    /// As a list of classes gives it, if one can.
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
            Basis::Names => "by the names that the model's files give its classes".to_owned(),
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

    /// The data with the model's numbers for labels, and with the best names that either has.
    pub(super) fn apply(&self, order: &Order) -> Option<Dataset> {
        let mut data = if is_identity(&order.places) {
            self.data.clone()
        } else {
            self.data.renumbered(&order.places)?
        };
        let has_list = data.classes.len() == self.outputs
            && matches!(data.order, LabelOrder::Given | LabelOrder::Numbers { names_outputs: true, .. });
        if !self.names.is_empty() && (order.basis == Basis::Names || data.classes.is_empty()) {
            data.classes = self.names.to_vec();
        } else if !is_identity(&order.places) && !has_list {
            data.classes = (0..self.outputs)
                .map(|place| self.names.get(place).cloned().unwrap_or(place.to_string()))
                .collect();
            for (&label, place) in &order.places {
                place.iter().for_each(|&place| data.classes[place as usize] = self.data.label_name(label));
            }
        }
        Some(data)
    }
}

impl Weighed {
    pub(super) fn support(&self) -> &Support {
        &self.supports[self.verdict.best]
    }

    /// Whether one of the orders that the files allow stands alone.
    pub(super) fn is_plain(&self) -> bool {
        self.verdict.rivals.is_empty()
            && self.orders[self.verdict.best].basis != Basis::Votes
            && self.support().beats_chance()
    }

    pub(super) fn votes_settle(&self) -> bool {
        self.verdict.rivals.is_empty() && self.votes.settle(&self.orders[self.verdict.best].places)
    }
}

fn is_identity(places: &Places) -> bool {
    places.iter().all(|(&label, &place)| place == Some(label))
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
