//! The ends of the graph that is being read.

use clipscope_model::{NodeId, Shape};

use super::{
    Importer,
    value::{Live, Value, natural_shape},
};
use crate::onnx::Port;

impl<'a> Importer<'a> {
    /// The output that labels are compared with.
    pub(super) fn scores(&mut self, name: &'a str) -> Result<(Port, NodeId), String> {
        let (port, logits) = self.output(name)?;
        if logits.sides.iter().filter(|&&side| side > 1).count() > 1 {
            return Err(format!(
                "its output \"{name}\" has shape {:?}, not one score for each class. Give an image classifier",
                logits.sides
            ));
        }
        Ok((port, self.settle(name, &logits, Shape::new(logits.len(), 1, 1))))
    }

    /// An output of any shape, which must be able to run beside the `earlier` ones.
    pub(super) fn other_output(
        &mut self,
        name: &'a str,
        earlier: &[(Port, NodeId)],
    ) -> Result<(Port, NodeId), String> {
        self.onnx.check_output(name)?;
        let (port, value) = self.output(name)?;
        if self.onnx.input()?.name == name {
            return Err("it is the input itself. Use that in its place".into());
        }
        if value.sides.first() != Some(&1) {
            return Err("its first axis is not the batch. Export it with one row for each sample".into());
        }
        let node = self.settle(name, &value, natural_shape(&value.sides));
        let mut trial = self.graph.clone();
        trial.set_outputs(earlier.iter().map(|it| it.1).chain([node]).map(|node| (String::new(), node)));
        trial.fold().map_err(|error| error.to_string())?;
        Ok((port, node))
    }

    fn output(&mut self, name: &'a str) -> Result<(Port, Live), String> {
        let declared = self.onnx.graph.output.iter().find(|port| port.name == name);
        let declared = declared.ok_or("it has no such output. Export it again")?;
        self.run(name)?;
        let Value::Live(value) =
            self.value(name).map_err(|problem| format!("its output {problem}. Export it again"))?
        else {
            return Err("its output does not depend on its input. Export it again".into());
        };
        let sides = value.sides.strip_prefix(&[1]).unwrap_or(&value.sides).to_vec();
        Ok((Port { finish: value.finish, ..Port::new(name, sides, declared.elem_type()) }, value))
    }
}
