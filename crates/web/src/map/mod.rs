//! A map of the network: a row for each layer with what follows it, lanes for the branches, and folds for repeats.

mod folds;
mod lanes;
mod markup;

use std::collections::HashMap;

use clipscope_experiment::{MapNode, QuantizeReport};
use clipscope_model::Shape;
use clipscope_quant::Bits;
pub use folds::Fold;

#[derive(Clone, Debug, PartialEq)]
pub struct Map {
    pub rows: Vec<Row>,
    /// These are in the order of their rows, and do not overlap.
    pub folds: Vec<Fold>,
}

/// A node, and the operators that only it feeds.
#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub name: String,
    pub operators: Vec<String>,
    /// The earlier rows that it reads.
    pub inputs: Vec<usize>,
    pub shape: Shape,
    pub is_output: bool,
    pub layer: Option<Layer>,
    /// Why it stays in float, if it does.
    pub float_reason: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Layer {
    pub weights: usize,
    pub bytes: usize,
    /// The widths of its weights and of its input. A layer in float has none.
    pub widths: Option<[Bits; 2]>,
    pub output_db: Option<f64>,
}

/// What one line of the map shows, by its index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Line {
    Row(usize),
    Fold { index: usize, is_open: bool },
}

impl Map {
    pub fn of(report: &QuantizeReport) -> Option<Self> {
        let nodes = report.analyses.map.as_ref()?;
        let parts = report.coverage.iter().flat_map(|coverage| &coverage.float_parts);
        let reasons: HashMap<&String, &String> =
            parts.flat_map(|part| part.nodes.iter().map(|name| (name, &part.reason))).collect();
        let mut readers = vec![0; nodes.len()];
        nodes.iter().flat_map(|node| &node.inputs).for_each(|&input| readers[input] += 1);
        let (mut rows, mut places) = (Vec::<Row>::new(), Vec::<usize>::new());
        for node in nodes {
            let mut row = Row::new(report, node, &places);
            row.float_reason = row.float_reason.or(reasons.get(&node.name).map(|&reason| reason.clone()));
            match node.inputs[..] {
                [only] if readers[only] == 1 && rows[places[only]].takes(&row) => {
                    let leader = &mut rows[places[only]];
                    leader.operators.append(&mut row.operators);
                    (leader.shape, leader.is_output) = (row.shape, row.is_output);
                    places.push(places[only]);
                }
                _ => {
                    places.push(rows.len());
                    rows.push(row);
                }
            }
        }
        Some(Self { folds: folds::find(&rows), rows })
    }

    /// An open fold has its rows after it.
    pub fn lines(&self, is_open: impl Fn(usize) -> bool) -> Vec<Line> {
        let (mut lines, mut next) = (Vec::new(), 0);
        for (index, fold) in self.folds.iter().enumerate() {
            let is_open = is_open(index);
            lines.extend((next..fold.rows.start).map(Line::Row).chain([Line::Fold { index, is_open }]));
            next = if is_open { fold.rows.start } else { fold.rows.end };
        }
        lines.extend((next..self.rows.len()).map(Line::Row));
        lines
    }

    pub fn fold_of(&self, row: usize) -> Option<usize> {
        self.folds.iter().position(|fold| fold.rows.contains(&row))
    }

    pub fn row_of_layer(&self, name: &str) -> Option<usize> {
        self.rows.iter().position(|row| row.layer.is_some() && row.name == name)
    }

    /// Returns the row of the layer that adds the most noise.
    pub fn noisiest(&self) -> Option<usize> {
        let measured = self.rows.iter().enumerate().filter_map(|(nth, row)| Some((nth, row.output_db()?)));
        measured.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(nth, _)| nth)
    }

    /// Returns a row's share of the sum of the noises that the layers add when each is quantized alone.
    pub fn noise_share(&self, row: usize) -> Option<f64> {
        let own = self.rows[row].output_db()?;
        let times_own = self.rows.iter().filter_map(Row::output_db).map(|ratio| power(own - ratio));
        Some(1.0 / times_own.sum::<f64>())
    }
}

impl Row {
    fn new(report: &QuantizeReport, node: &MapNode, places: &[usize]) -> Self {
        let layer = node.layer.map(|index| {
            let layer = &report.run.layers[index];
            let (weights, grids) =
                (layer.shape.iter().product::<usize>(), layer.weight_grid.zip(layer.input_grid));
            let widths = grids.map(|(weights, input)| [weights.bits, input.bits]);
            let bits = widths.map_or(32, |[weights, _]| weights.get() as u64);
            Layer {
                weights,
                bytes: (weights as u64 * bits).div_ceil(8) as usize,
                widths,
                output_db: node.output_db,
            }
        });
        let is_spared = layer.as_ref().is_some_and(|layer| layer.widths.is_none());
        Self {
            name: node.name.clone(),
            operators: vec![node.operator.clone()],
            inputs: node.inputs.iter().map(|&input| places[input]).collect(),
            shape: node.shape,
            is_output: node.is_output,
            layer,
            float_reason: is_spared.then(|| SPARED.into()),
        }
    }

    /// Tells whether a node that reads only this row may join it. Sparing a layer does not change the rows.
    fn takes(&self, follower: &Self) -> bool {
        let is_alike =
            follower.float_reason.is_some() == (self.layer.is_none() && self.float_reason.is_some());
        !self.inputs.is_empty() && !self.is_output && follower.layer.is_none() && is_alike
    }

    pub fn output_db(&self) -> Option<f64> {
        self.layer.as_ref()?.output_db
    }
}

const SPARED: &str = "this layer is not quantized";

fn power(decibels: f64) -> f64 {
    10f64.powf(decibels / 10.0)
}
