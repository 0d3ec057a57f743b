//! The orders in which a data set's labels could stand for a model's outputs.

use std::collections::BTreeMap;

use clipscope_formats::{Dataset, LabelOrder};
use clipscope_model::{Note, Numbering, Question};

use super::{
    evidence::{Answers, DECISIVE, Support, Verdict},
    votes::{Places, Votes},
};
use crate::Error;

/// The WordNet identifiers that name ImageNet's folders, in the order of a model's outputs.
const IMAGENET_SYNSETS: &str = include_str!("imagenet-synsets.txt");
/// Below this skill, an order that fits the answers is what any model's prejudices would give.
pub(super) const TELLING_SKILL: f64 = 1.0 / 3.0;
/// The largest share of images that may be passed over without asking the user.
const MOST_STRAYS: f64 = 0.1;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Basis {
    Rule(Numbering),
    /// The names that the model's files give its classes, or ImageNet's own.
    Names,
    /// The model's answers.
    Votes,
}

#[derive(Clone, Debug)]
pub(super) struct Order {
    pub(super) places: Places,
    pub(super) basis: Basis,
    handicap: f64,
}

/// The orders that the files allow, for a model with so many outputs.
pub(super) struct Orders<'a> {
    pub(super) data: &'a Dataset,
    pub(super) counts: BTreeMap<u32, usize>,
    pub(super) outputs: usize,
    /// The names of the classes, as the model's files give them.
    names: &'a [String],
    pub(super) allowed: Vec<Order>,
    /// Whether the user has settled it, so that no answer of the model's could change it.
    pub(super) is_asked: bool,
    is_checkpoint: bool,
}

/// The orders with the support of each, and which is best.
pub(super) struct Weighed {
    pub(super) orders: Vec<Order>,
    pub(super) supports: Vec<Support>,
    pub(super) verdict: Verdict,
    pub(super) votes: Votes,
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
        let in_list = |names: &[String]| {
            let places = self.data.places_in(names);
            let found = places.values().flatten().count();
            let is_whole = found == places.len() || (found == names.len() && self.has_few_strays(&places));
            (found > 0 && is_whole).then_some(Order { places, basis: Basis::Names, handicap: 0.0 })
        };
        in_list(self.names).or_else(|| {
            let background =
                self.outputs.checked_sub(1000).filter(|&extra| extra <= 1 && !self.is_checkpoint)?;
            let synsets = std::iter::repeat_n("", background).chain(IMAGENET_SYNSETS.split_whitespace());
            in_list(&synsets.map(str::to_owned).collect::<Vec<_>>())
        })
    }

    pub(super) fn has_few_strays(&self, places: &Places) -> bool {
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
            let has_own_numbers = self.counts.keys().all(|&label| {
                label as usize <= self.outputs && self.data.label_name(label) == label.to_string()
            });
            rules.extend(
                (is_complete || has_own_numbers)
                    .then_some((Numbering::Sorted, if folders.is_empty() { DECISIVE } else { 1.0 })),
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

    pub(super) fn is_list_of_outputs(&self) -> bool {
        matches!(self.data.order, LabelOrder::Given | LabelOrder::Listed)
            && self.data.classes.len() == self.outputs
    }

    fn by_rule(&self, rule: Numbering, handicap: f64) -> Order {
        let mut labels: Vec<u32> = self.counts.keys().copied().collect();
        if rule == Numbering::Sorted {
            // Numbered classes that the data lacks had their places in the order too.
            let first = u32::from(labels.last() == Some(&(self.outputs as u32)));
            let all = first..first + self.outputs as u32;
            let is_unpadded =
                |label: &u32| all.contains(label) && self.data.label_name(*label) == label.to_string();
            if matches!(self.data.order, LabelOrder::Numbers { .. }) && labels.iter().all(is_unpadded) {
                labels = all.collect();
            }
            labels.sort_by_cached_key(|&label| self.data.label_name(label));
        }
        let place = |rank: u32, label: u32| match rule {
            Numbering::AsItIs => Some(label),
            Numbering::FromOne => label.checked_sub(1),
            Numbering::AfterBackground => Some(label + 1),
            Numbering::Sorted | Numbering::Ranked => Some(rank),
        };
        let ranked = (0..).zip(labels).filter(|(_, label)| self.counts.contains_key(label));
        let places = ranked.map(|(rank, label)| (label, place(rank, label))).collect();
        Order { places, basis: Basis::Rule(rule), handicap }
    }

    /// Whether the first order rests on nothing but the hope that the missing classes are the last.
    pub(super) fn is_hope(&self) -> bool {
        let is_by_place = !matches!(self.data.order, LabelOrder::Numbers { .. });
        let is_by_rule = self.allowed.first().is_none_or(|first| first.basis != Basis::Names);
        !self.is_asked && is_by_place && is_by_rule && self.data.classes.len() != self.outputs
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

    /// Whether the order is a guess that only good answers could bear out.
    pub(super) fn is_guess(&self, weighed: &Weighed) -> bool {
        // A small sample of numbered classes may simply lack some.
        let are_folders =
            matches!(&self.data.order, LabelOrder::Numbers { folders, .. } if !folders.is_empty());
        let is_large = self.counts.values().sum::<usize>() >= 10 * self.counts.len();
        let lacks_classes = self.counts.len() < self.outputs && (are_folders || is_large);
        let is_by_number =
            matches!(self.data.order, LabelOrder::Numbers { .. }) && !self.is_asked && !self.is_checkpoint;
        self.is_hope() || (is_by_number && lacks_classes) || !weighed.verdict.rivals.is_empty()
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

/// The data numbered by this rule, for a model that is made for the data and so has no order of its own.
pub fn numbered_by(rule: Numbering, data: &Dataset) -> Result<(Dataset, Places), Error> {
    let orders = Orders::new(data, data.label_counts().len(), &[], Some(rule), false);
    let order = orders.by_rule(rule, 0.0);
    let outputs = order.places.values().try_fold(0, |most, &place| Some(most.max(place? as usize + 1)));
    let renumbered =
        outputs.and_then(|outputs| Orders { outputs, ..orders }.apply(&order)).ok_or_else(|| {
            let answer = Note::advice("Take the labels as they are").set("numbering", Numbering::AsItIs);
            Error::Question(Question::new(
                format!("{}: it has the label 0, so it does not count from 1", data.name),
                [answer],
            ))
        })?;
    Ok((renumbered, order.places))
}

pub(super) fn is_identity(places: &Places) -> bool {
    places.iter().all(|(&label, &place)| place == Some(label))
}
