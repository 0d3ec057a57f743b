//! Reading a node for an export that edits the model's own graph. What has no form of ours goes to the float library,
//! and what even that cannot run is left unread.

use super::{
    Importer,
    bounds::Obstacle,
    described,
    value::{Live, Value},
};
use crate::{
    Finish, Unread,
    onnx::{
        proto::Node,
        source::{Site, Spelling, address},
        support,
    },
};

const NO_FORM: &str = "has no integer form";

impl<'a> Importer<'a> {
    pub(super) fn read_in_place(&mut self, node: &'a Node) -> Result<(), String> {
        let (reason, is_fault) = match node.reads().find_map(|name| self.unread_values.get(name)) {
            Some(earlier) => earlier.clone(),
            None => match self.try_in_place(node) {
                Ok(()) => return Ok(()),
                Err(_) if self.work.is_spent() || self.weights.is_spent() => {
                    return Err(described(
                        node,
                        "is over the limit on a model's values and work. Use a smaller model, or fewer turns",
                    ));
                }
                Err(Obstacle::Fault(problem)) if self.may_lie_in_the_size(node, &problem) => (
                    described(node, &format!("{problem}. Give an input of a size that the model takes")),
                    true,
                ),
                Err(Obstacle::Fault(problem)) => (described(node, &problem), true),
                Err(Obstacle::Unmeasurable(why)) => {
                    (format!("the {} node \"{}\" {why}", node.op_type, node.title()), false)
                }
            },
        };
        let stored = node.reads().filter_map(|name| self.stored.get(name)?.header().ok());
        let weights = stored
            .filter(|(element, sides)| element.is_float() && sides.len() > 1)
            .map(|(_, sides)| sides.iter().product::<usize>())
            .sum();
        self.unread.push(Unread { name: node.title().to_owned(), reason: reason.clone(), weights });
        self.frontier.extend(
            node.reads().filter(|&name| self.values.get(name).is_some_and(|value| value.live().is_some())),
        );
        self.unread_values.extend(node.output.iter().map(|name| (name.as_str(), (reason.clone(), is_fault))));
        Ok(())
    }

    /// A U-Net leaves its size open, and yet its halves meet only at some sizes.
    fn may_lie_in_the_size(&self, node: &Node, problem: &str) -> bool {
        let joins = matches!(node.op_type.as_str(), "Concat" | "Add" | "Sub" | "Mul" | "Reshape");
        self.has_open_axes && joins && !problem.contains(". ")
    }

    pub(super) fn try_in_place(&mut self, node: &'a Node) -> Result<(), Obstacle> {
        let results = match node.op_type.as_str() {
            "If" if node.is_standard() => self.branch(node)?,
            "Loop" if node.is_standard() => self.repeat(node)?,
            _ if !support::is_known(node, true) => self.by_library(node, NO_FORM)?,
            _ => match self.by_own_form(node) {
                Ok(results) => results,
                // Our own account of a damaged node is the clearer one.
                Err(problem) => self
                    .by_library(node, problem.split(". ").next().unwrap_or(NO_FORM))
                    .map_err(|obstacle| match obstacle {
                        Obstacle::Fault(_) => Obstacle::Fault(problem),
                        other => other,
                    })?,
            },
        };
        let measures = self.has_open_axes && matches!(node.op_type.as_str(), "Shape" | "Size");
        let varies = measures
            || node.graphs().next().is_some()
            || node.reads().any(|name| self.varying.contains(name));
        for (name, value) in node.output.iter().zip(results) {
            self.varying.extend((varies && value.constant().is_some()).then_some(name.as_str()));
            self.values.insert(name, value);
        }
        Ok(())
    }

    /// This fails where an export could not spell the operations that the node becomes.
    fn by_own_form(&mut self, node: &Node) -> Result<Vec<Value>, String> {
        self.pending.clear();
        let (results, kind) = (self.results(node)?, node.op_type.as_str());
        let sites = std::mem::take(&mut self.pending);
        let mut lives = node.reads().filter_map(|name| self.values.get(name)?.live());
        let is_each_value = |site: &Site| matches!(site.spelling, Spelling::EachValue { .. });
        let refusal = match sites.split_first() {
            None => return Ok(results),
            _ if self.float_because.is_some() => self.float_because,
            _ if lives.any(|live| live.is_integer) => Some("works on integers"),
            Some((_, later)) if matches!(kind, "Pad" | "Gather") || !later.iter().all(is_each_value) => {
                Some("has no integer form with these operands")
            }
            _ if !matches!(kind, "Concat" | "Resize" | "Upsample")
                && node.reads().any(|name| self.varying.contains(name)) =>
            {
                Some("has an operand that depends on the size of the input")
            }
            _ => None,
        };
        if let Some(problem) = refusal {
            return Err(problem.into());
        }
        self.sites.insert(address(node), sites);
        Ok(results)
    }

    fn by_library(&mut self, node: &Node, reason: &str) -> Result<Vec<Value>, Obstacle> {
        let mut operands = self.operands(node)?;
        for operand in operands.iter_mut().flatten() {
            if let Value::Live(live @ Live { finish: Some(finish), .. }) = &operand.clone() {
                *operand = self.finished(node, live, *finish)?;
            }
        }
        // Only the own form needs constants, and that is no news to a user.
        self.in_library(
            node,
            &operands,
            if reason.starts_with("needs its operand") || reason.starts_with("follows a softmax") {
                NO_FORM
            } else {
                reason
            },
        )
    }

    /// Takes the softmax that was put off in case it was the last step.
    fn finished(&mut self, reader: &Node, logits: &Live, finish: Finish) -> Result<Value, Obstacle> {
        let row = Value::Live(Live { finish: None, sides: vec![1, logits.len()], ..logits.clone() });
        let softmax = Node::new(finish.onnx_name(), &[], &format!("{}.softmax", reader.title()), vec![]);
        Ok(self.in_library(&softmax, &[Some(row)], NO_FORM)?.swap_remove(0).reshaped(logits.sides.clone())?)
    }
}
