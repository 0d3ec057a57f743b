//! Which of a graph's outputs may hold the scores of the classes.

use std::collections::HashSet;

use super::{Feed, Onnx, proto};

/// The most outputs that are tried. Each must be imported to see what it is, so only the likeliest are.
const MOST_TRIED: usize = 16;

/// What an output's name says that it holds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Hint {
    Scores,
    Nothing,
    Other,
}

pub(super) fn hint(name: &str) -> Hint {
    let name = name.to_lowercase();
    let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
    if has(&["feat", "embed", "hidden", "pool", "latent", "aux", "box"]) {
        Hint::Other
    } else if has(&["logit", "score", "prob", "softmax"]) {
        Hint::Scores
    } else {
        Hint::Nothing
    }
}

/// The nodes that a value is computed by, in the order that they run.
pub(super) fn needed_by<'a>(graph: &'a proto::Graph, value: &'a str) -> Vec<&'a proto::Node> {
    let (mut needed, mut nodes) = (HashSet::from([value]), Vec::new());
    for node in graph.node.iter().rev() {
        if node.output.iter().any(|name| needed.contains(name.as_str())) {
            needed.extend(node.reads());
            nodes.push(node);
        }
    }
    nodes.reverse();
    nodes
}

impl Onnx {
    /// The names of all its outputs, the likeliest first.
    pub(crate) fn outputs(&self) -> Vec<&str> {
        let mut seen = HashSet::new();
        let mut names: Vec<&str> =
            self.graph().output.iter().map(|it| it.name.as_str()).filter(|name| seen.insert(*name)).collect();
        names.sort_by_cached_key(|name| hint(name));
        names
    }

    /// The outputs that may be the scores, the likeliest first, each with whether it is unusual. If none can
    /// be, the file's first.
    pub(crate) fn candidates(&self, feed: Feed) -> Vec<(&str, bool)> {
        let all = self.outputs();
        let gives_scores = |output: &&str| self.classes(feed, output).is_some_and(|classes| classes > 1);
        let usable: Vec<&str> = match all.len() {
            1 => all.clone(),
            _ => all.iter().copied().take(MOST_TRIED).filter(gives_scores).collect(),
        };
        let reads = |output: &str, value: &str| {
            needed_by(self.graph(), output).iter().any(|node| node.input.iter().any(|input| input == value))
        };
        let likeliest = all.first().copied().unwrap_or_default();
        let Some(best) = usable.first().map(|first| hint(first)) else {
            return Vec::from_iter(self.graph().output.first().map(|port| (port.name.as_str(), false)));
        };
        let peers: Vec<&str> = usable.iter().copied().filter(|output| hint(output) == best).collect();
        // Features are no stand-in for the scores that are computed from them.
        if best == Hint::Other && hint(likeliest) < best && peers.iter().all(|peer| reads(likeliest, peer)) {
            return vec![(likeliest, false)];
        }
        // Probabilities only repeat the logits that they come from. Otherwise the later value is the answer.
        let yields_to = |output: &str, peer: &str| match best {
            Hint::Scores => reads(output, peer),
            _ => reads(peer, output),
        };
        let is_unusual = |output: &str| {
            hint(output) != best || peers.iter().any(|&peer| peer != output && yields_to(output, peer))
        };
        let mut candidates: Vec<_> = usable.iter().map(|&output| (output, is_unusual(output))).collect();
        candidates.sort_by_key(|candidate| candidate.1);
        candidates
    }
}
