//! A model whose graph has been built for one shape of input.

use clipscope_model::{Graph, ModelError, Network, Note, Plan};

use crate::{Form, Interface, Trained};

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
    /// Which of its model's forms it is.
    pub(crate) form: Form,
    /// This is present for a checkpoint of ours.
    pub trained: Option<Trained>,
    /// This is present for a file that came quantized.
    pub quantized: Option<QuantizedFile>,
    /// What was assumed or passed over.
    pub notes: Vec<Note>,
    /// The parts of its file that are exported but never run, so that the network ends before them.
    pub unread: Vec<Unread>,
}

/// What a file that came quantized has beside its network.
#[derive(Clone, Debug)]
pub struct QuantizedFile {
    /// Its own codes and levels.
    pub plan: Plan,
    pub bytes: usize,
}

/// A node that a network leaves out.
#[derive(Clone, Debug)]
pub struct Unread {
    pub name: String,
    /// A sentence about it, or about the earlier node that it depends on.
    pub reason: String,
    pub weights: usize,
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
            form: Form::only(),
            trained: None,
            quantized: None,
            notes: Vec::new(),
            unread: Vec::new(),
        })
    }

    /// Drops all that a checkpoint cannot hold, and tells what that is. An output that no label trains would go wrong as
    /// the layers before it change, so only the first is kept.
    pub fn ready_for_training(&mut self) -> Result<Vec<Note>, ModelError> {
        let mut outputs = self.graph.outputs();
        let others: Vec<String> = outputs.drain(1..).map(|output| output.0).collect();
        if !others.is_empty() {
            self.graph.set_outputs(outputs);
            self.graph.drop_unused_parameters();
            self.network = self.graph.fold()?;
            self.interface.outputs.retain(|port| !others.contains(&port.name));
        }
        let fixed = self
            .interface
            .source
            .take()
            .map(|_| format!("the trained model takes only {} samples", self.network.input_shape()));
        let dropped = others.iter().map(|output| {
            format!("no labels train the output \"{output}\", so the trained model is without it")
        });
        Ok(dropped.chain(fixed).map(Note::warning).collect())
    }
}
