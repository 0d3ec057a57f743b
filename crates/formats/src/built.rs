//! A model whose graph has been built for one shape of input.

use clipscope_model::{Graph, ModelError, Network, Note};

use crate::{Interface, Trained};

/// A model made ready for images of one shape.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BuiltModel {
    pub graph: Graph,
    /// The graph, folded.
    pub network: Network,
    pub interface: Interface,
    /// The built-in architecture that weights were recognized as.
    pub architecture: Option<String>,
    /// This is present for a checkpoint of ours.
    pub trained: Option<Trained>,
    /// What was assumed or passed over.
    pub notes: Vec<Note>,
    /// What an export would lose.
    pub export_notes: Vec<Note>,
}

impl BuiltModel {
    /// A graph that was built in code.
    pub fn new(graph: Graph) -> Result<Self, ModelError> {
        let network = graph.fold()?;
        let interface = Interface::plain(&network);
        Ok(Self {
            graph,
            network,
            interface,
            architecture: None,
            trained: None,
            notes: Vec::new(),
            export_notes: Vec::new(),
        })
    }

    /// Drops every output but the one that labels are compared with, and returns the names of those dropped.
    pub fn drop_other_outputs(&mut self) -> Result<Vec<String>, ModelError> {
        let mut outputs = self.graph.outputs();
        let others: Vec<String> = outputs.drain(1..).map(|output| output.0).collect();
        if !others.is_empty() {
            self.graph.set_outputs(outputs);
            self.graph.drop_unused_parameters();
            self.network = self.graph.fold()?;
            self.interface.outputs.retain(|port| !others.contains(&port.name));
        }
        Ok(others)
    }
}
