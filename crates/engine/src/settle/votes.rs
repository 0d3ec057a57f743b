//! The order of classes that a model's own answers show.

use std::collections::{BTreeMap, BTreeSet};

/// The output that each label stands for, or `None` for a class that the model lacks.
pub type Places = BTreeMap<u32, Option<u32>>;

/// Standard errors by which an output must lead any other for its class.
const CLEAR_LEAD: f64 = 2.5;
/// Where the data has only some of the classes, the share of each that must get one answer. Classes that are
/// not even in their sorted order need the larger.
const PURITY: [f64; 2] = [0.5, 0.8];

/// How often the images of each label got each answer.
pub(super) struct Votes(BTreeMap<u32, BTreeMap<u32, usize>>);

impl Votes {
    pub(super) fn new(labels: &[u32], answers: &[u32]) -> Self {
        let mut votes: BTreeMap<u32, BTreeMap<u32, usize>> = BTreeMap::new();
        for (&label, &answer) in labels.iter().zip(answers) {
            *votes.entry(label).or_default().entry(answer).or_default() += 1;
        }
        Self(votes)
    }

    pub(super) fn has(&self, label: u32) -> bool {
        self.0.contains_key(&label)
    }

    fn count(&self, label: u32, place: Option<u32>) -> usize {
        place.and_then(|place| self.0.get(&label)?.get(&place).copied()).unwrap_or(0)
    }

    /// Gives each label an output of its own, the most votes first. Those left keep their `usual` place if it is free.
    pub(super) fn assign(
        &self,
        labels: impl Iterator<Item = u32>,
        outputs: usize,
        usual: Option<&Places>,
    ) -> Places {
        let mut places: Places = labels.map(|label| (label, None)).collect();
        let cells = self
            .0
            .iter()
            .flat_map(|(&label, row)| row.iter().map(move |(&place, &count)| (count, label, place)));
        let mut cells: Vec<(usize, u32, u32)> = cells.collect();
        cells.extend(usual.into_iter().flatten().filter_map(|(&label, &place)| Some((0, label, place?))));
        let is_moved = |label: u32, place: u32| usual.is_none_or(|usual| usual[&label] != Some(place));
        cells.sort_by_key(|&(count, label, place)| (std::cmp::Reverse(count), is_moved(label, place)));
        let mut free: BTreeSet<u32> = (0..outputs as u32).collect();
        for (_, label, place) in cells {
            if places[&label].is_none() && free.remove(&place) {
                places.insert(label, Some(place));
            }
        }
        places.values_mut().filter(|place| place.is_none()).for_each(|place| *place = free.pop_first());
        places
    }

    /// A class that gets its own output no more than by chance, where most get theirs nearly always.
    pub(super) fn stranger(&self, places: &Places) -> Option<u32> {
        let recall = |(&label, &place): (&u32, &Option<u32>)| {
            let images = self.0.get(&label).filter(|_| place.is_some())?.values().sum::<usize>();
            (images >= 8).then(|| (self.count(label, place) as f64 / images as f64, label))
        };
        let mut recalls: Vec<(f64, u32)> = places.iter().filter_map(recall).collect();
        recalls.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (worst, median) = (recalls.first()?, recalls[recalls.len() / 2].0);
        (worst.0 <= 0.2 && median >= 0.75).then_some(worst.1)
    }

    /// Whether every exchange of two classes, and every move to an unused output, would clearly be worse.
    pub(super) fn settle(&self, places: &Places) -> bool {
        let is_clear = |kept: usize, other: usize| {
            kept as f64 - other as f64 >= CLEAR_LEAD * ((kept + other).max(1) as f64).sqrt()
        };
        let used: BTreeSet<u32> = places.values().flatten().copied().collect();
        let purity = PURITY[usize::from(!places.values().flatten().is_sorted())];
        let holds = |(&label, &place): (&u32, &Option<u32>)| {
            let Some(row) = self.0.get(&label) else { return false };
            let own = self.count(label, place);
            let survives_exchange = |(&other, &theirs): (&u32, &Option<u32>)| {
                let exchanged = self.count(label, theirs) + self.count(other, place);
                other == label || is_clear(own + self.count(other, theirs), exchanged)
            };
            let elsewhere = row.iter().filter(|cell| !used.contains(cell.0)).map(|cell| *cell.1).max();
            let is_pure = own as f64 >= purity * row.values().sum::<usize>() as f64;
            let is_last_choice =
                used.last().is_some_and(|&last| last as usize + 1 == used.len()) && elsewhere.is_none();
            place.is_none()
                || (places.iter().all(survives_exchange)
                    && (is_last_choice || (is_pure && is_clear(own, elsewhere.unwrap_or(0)))))
        };
        places.iter().all(holds)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each cell is a label, an answer, and how often it was given.
    fn order(cells: &[(u32, u32, usize)], outputs: usize) -> (Vec<Option<u32>>, bool) {
        let (labels, answers): (Vec<u32>, Vec<u32>) = cells
            .iter()
            .flat_map(|&(label, answer, count)| std::iter::repeat_n((label, answer), count))
            .unzip();
        let votes = Votes::new(&labels, &answers);
        let places = votes.assign(labels.iter().copied(), outputs, None);
        (places.values().copied().collect(), votes.settle(&places))
    }

    #[test]
    fn a_weak_class_is_placed_by_elimination_but_not_in_a_subset() {
        let cells = [(0, 1, 20), (1, 1, 11), (1, 0, 9)];
        assert_eq!(order(&cells, 2), (vec![Some(1), Some(0)], true));
        assert!(!order(&[(0, 3, 20), (1, 6, 11), (1, 4, 9)], 10).1);
    }

    #[test]
    fn a_stray_class_gets_no_output_unless_it_is_as_good_as_a_real_one() {
        assert_eq!(order(&[(0, 1, 1), (1, 0, 20), (2, 1, 20)], 2), (vec![None, Some(0), Some(1)], true));
        assert!(!order(&[(0, 1, 18), (1, 0, 20), (2, 1, 20)], 2).1);
    }
}
