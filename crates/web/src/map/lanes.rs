//! Where the branches run. A value keeps a lane from its own line to its last reader's.

use super::{Line, Map};

pub(super) struct Lanes {
    /// The lane of each line's node. An open fold is no node.
    pub(super) of_line: Vec<Option<usize>>,
    /// Each edge has the line that is read, and the one that reads it.
    pub(super) edges: Vec<[usize; 2]>,
    pub(super) count: usize,
}

impl Lanes {
    pub(super) fn new(map: &Map, lines: &[Line]) -> Self {
        let mut line_of_row = vec![0; map.rows.len()];
        for (nth, line) in lines.iter().enumerate() {
            match *line {
                Line::Row(row) => line_of_row[row] = nth,
                Line::Fold { index, .. } => line_of_row[map.folds[index].rows.clone()].fill(nth),
            }
        }
        let read = map
            .rows
            .iter()
            .enumerate()
            .flat_map(|(row, it)| it.inputs.iter().map(move |&input| [input, row]));
        let mut edges =
            Vec::from_iter(read.map(|edge| edge.map(|row| line_of_row[row])).filter(|[from, to]| from != to));
        edges.sort_unstable();
        edges.dedup();
        let mut last_reader = Vec::from_iter(0..lines.len());
        edges.iter().for_each(|&[from, to]| last_reader[from] = to);

        let mut taken_until = Vec::<usize>::new();
        let place = |(nth, line): (usize, &Line)| {
            (!matches!(line, Line::Fold { is_open: true, .. })).then(|| {
                let lane = taken_until.iter().position(|&until| until <= nth).unwrap_or(taken_until.len());
                taken_until.resize(taken_until.len().max(lane + 1), 0);
                taken_until[lane] = last_reader[nth];
                lane
            })
        };
        let of_line = lines.iter().enumerate().map(place).collect();
        Self { of_line, edges, count: taken_until.len() }
    }
}
