//! Branches and loops. They are unrolled as they are read, so every limit holds inside them too.

use clipscope_model::onnx::Attribute;

use super::{
    Importer,
    bounds::Obstacle,
    library::LOADING,
    value::{Constant, Value},
};
use crate::onnx::proto::{Graph, Node};

const IN_SUBGRAPH: &str = "is part of a loop, or of a branch that the data chooses";

impl<'a> Importer<'a> {
    /// Reads an If. Where shapes or shared inputs decide it, its branch is quantized as any other part is.
    pub(super) fn branch(&mut self, node: &'a Node) -> Result<Vec<Value>, Obstacle> {
        let [then, otherwise] = ["then_branch", "else_branch"].map(|name| subgraph(node, name));
        let condition = self.input(node, 0)?;
        let Value::Constant(Constant { values, .. }) = &condition else {
            let (then, otherwise) =
                (self.in_float(then?, Vec::new())?, self.in_float(otherwise?, Vec::new())?);
            let (choice, mut chosen) = (Node::new("Where", &[], node.title(), vec![]), Vec::new());
            for (then, otherwise) in then.into_iter().zip(otherwise) {
                if then.sides() != otherwise.sides() {
                    return Err(super::bounds::VARYING_SIZE);
                }
                let operands = [condition.clone().reshaped(Vec::new())?, then, otherwise].map(Some);
                chosen.extend(self.in_library(&choice, &operands, IN_SUBGRAPH)?);
            }
            return Ok(chosen);
        };
        let read: Vec<_> =
            node.reads().filter_map(|name| Some(self.values.get(name)?.live()?.node)).collect();
        let mut results =
            self.run_subgraph(if values.first() == Some(&0.0) { otherwise? } else { then? }, Vec::new())?;
        // An export keeps the other branch too, and that needs its operands as they were.
        for result in &mut results {
            if let Value::Live(live) = result {
                *live = self.guarding(node, live.clone(), &read);
            }
        }
        Ok(results)
    }

    /// Reads a Loop whose number of turns does not depend on the data.
    pub(super) fn repeat(&mut self, node: &'a Node) -> Result<Vec<Value>, Obstacle> {
        let number = |value: f64| Value::Constant(Constant::new(Vec::new(), vec![value], true));
        let known = |value: &Value| {
            value
                .constant()
                .and_then(|it| it.values.first().copied())
                .ok_or(Obstacle::Unmeasurable("turns as often as the data says"))
        };
        let (body, mut given) = (subgraph(node, "body")?, self.operands(node)?.into_iter());
        let turns = given.next().flatten().map_or(Ok(f64::MAX), |turns| known(&turns))?;
        let mut state: Vec<Value> =
            [given.next().flatten().unwrap_or(number(1.0))].into_iter().chain(given.flatten()).collect();
        let mut scans = vec![Vec::new(); body.output.len().saturating_sub(state.len())];
        for turn in (0..).map(f64::from).take_while(|&turn| turn < turns) {
            if known(&state[0])? == 0.0 {
                break;
            }
            self.work.spend(LOADING)?;
            let mut results = self.in_float(body, [vec![number(turn)], state.clone()].concat())?.into_iter();
            state.iter_mut().zip(&mut results).for_each(|(carried, next)| *carried = next);
            for (scan, result) in scans.iter_mut().zip(results) {
                let sides = [&[1], result.sides()].concat();
                scan.push(Some(result.reshaped(sides)?));
            }
        }
        let stack = Node::new("Concat", &[], node.title(), vec![("axis", Attribute::Int(0))]);
        for scan in scans {
            state.extend(self.in_library(&stack, &scan, IN_SUBGRAPH)?);
        }
        Ok(state.split_off(1))
    }

    /// Runs a graph whose nodes an export cannot edit, since one spelling serves several runs.
    fn in_float(&mut self, graph: &'a Graph, inputs: Vec<Value>) -> Result<Vec<Value>, Obstacle> {
        let outer = self.float_because.replace(IN_SUBGRAPH);
        let results = self.run_subgraph(graph, inputs);
        self.float_because = outer;
        results
    }

    fn run_subgraph(&mut self, graph: &'a Graph, inputs: Vec<Value>) -> Result<Vec<Value>, Obstacle> {
        self.stored.extend(graph.initializer.iter().map(|tensor| (tensor.name.as_str(), tensor)));
        self.values.extend(graph.input.iter().map(|port| port.name.as_str()).zip(inputs));
        for node in &graph.node {
            self.work.spend(LOADING / 64)?;
            self.try_in_place(node).map_err(|obstacle| match obstacle {
                Obstacle::Fault(problem) => Obstacle::Fault(format!(
                    "holds the {} node \"{}\", which {problem}",
                    node.op_type,
                    node.title()
                )),
                other => other,
            })?;
        }
        Ok(graph.output.iter().map(|port| self.value(&port.name)).collect::<Result<_, _>>()?)
    }
}

fn subgraph<'a>(node: &'a Node, name: &str) -> Result<&'a Graph, String> {
    node.attribute(name).and_then(|it| it.graph.as_deref()).ok_or_else(|| format!("lacks its {name}"))
}
