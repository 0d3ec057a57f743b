//! Which images a run trained on and which it kept for testing, by their contents.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde::{Deserialize, Serialize};

/// This many digits of a fingerprint are kept. If two images share them, one merely loses its place in a
/// score.
const HEX_DIGITS: usize = 10;
/// More would not fit in a checkpoint's header.
const MOST_IMAGES: usize = 1 << 23;

/// Each list is the images' fingerprints in hexadecimal, one after another.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SplitRecord {
    trained: String,
    held_out: String,
    /// Distilling chooses its result on these. They are among the trained ones too, so they are never scored.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    checked: String,
}

impl SplitRecord {
    /// Records a split, with the training images of an `earlier` run that this one continues. Returns `None`
    /// if there are too many.
    pub fn new(trained: &[u64], held_out: &[u64], earlier: Option<&Self>) -> Option<Self> {
        let before = earlier.into_iter().flat_map(|earlier| entries(&earlier.trained)).map(str::to_owned);
        let trained: BTreeSet<String> = trained.iter().map(entry).chain(before).collect();
        (trained.len() + held_out.len() <= MOST_IMAGES).then(|| Self {
            trained: trained.into_iter().collect(),
            held_out: held_out.iter().map(entry).collect(),
            checked: String::new(),
        })
    }

    pub fn with_checked(self, checked: &[u64]) -> Self {
        Self { checked: checked.iter().map(entry).collect(), ..self }
    }

    /// Tells whether each image was trained on. A held-out image may have had a twin in training, so it
    /// accounts for one copy.
    pub fn were_trained_on(&self, fingerprints: &[u64]) -> Vec<bool> {
        let trained: HashSet<&str> = entries(&self.trained).collect();
        let mut held_out = HashMap::new();
        entries(&self.held_out).for_each(|print| *held_out.entry(print).or_insert(0usize) += 1);
        let was_trained_on = |print: String| match held_out.get_mut(print.as_str()) {
            Some(copies @ 1..) => {
                *copies -= 1;
                false
            }
            _ => trained.contains(print.as_str()),
        };
        fingerprints.iter().map(entry).map(was_trained_on).collect()
    }
}

fn entry(fingerprint: &u64) -> String {
    format!("{:0HEX_DIGITS$x}", (fingerprint ^ fingerprint >> 32) % (1 << (4 * HEX_DIGITS)))
}

fn entries(list: &str) -> impl Iterator<Item = &str> {
    (0..list.len()).step_by(HEX_DIGITS).filter_map(|start| list.get(start..start + HEX_DIGITS))
}
