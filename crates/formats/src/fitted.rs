//! A model whose graph has been built for one shape of input.

use clipscope_model::{Graph, ModelError, Network, Note};

use crate::{Interface, Trained};

/// A model made ready for images of one shape.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Fitted {
    pub graph: Graph,
    /// The graph, folded.
    pub network: Network,
    pub interface: Interface,
    /// The built-in architecture that weights were recognized as.
    pub architecture: Option<String>,
    /// Present for a checkpoint of ours.
    pub trained: Option<Trained>,
    /// What was assumed or passed over.
    pub notes: Vec<Note>,
    /// What an export would lose.
    #[doc(hidden)]
    pub export_notes: Vec<Note>,
}

impl Fitted {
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
}
