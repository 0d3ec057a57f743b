//! The header of a graph's checkpoint, as format version 1 stores it.

use clipscope_model::{Network, Normalization, Plan, Preprocessing, Settings, Tensor};
use serde::{Deserialize, Serialize};

use super::graph::StoredGraph;
use crate::{BuiltModel, Finish, Interface, SplitRecord, Trained, Unfinished, onnx::Port};

/// A model without its parameters.
#[derive(Serialize, Deserialize)]
pub(super) struct StoredModel {
    graph: StoredGraph,
    interface: StoredInterface,
    architecture: Option<String>,
    trained: Option<StoredTraining>,
}

#[derive(Serialize, Deserialize)]
struct StoredInterface {
    input: StoredPort,
    output: StoredPort,
    batch_axis: String,
    channels_last: bool,
    finish: Option<StoredFinish>,
}

#[derive(Serialize, Deserialize)]
struct StoredPort {
    name: String,
    sides: Vec<usize>,
    onnx_type: i32,
}

#[derive(Serialize, Deserialize)]
struct StoredFinish(#[serde(with = "FinishName")] Finish);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Finish", rename_all = "snake_case")]
enum FinishName {
    Softmax,
    LogSoftmax,
}

#[derive(Serialize, Deserialize)]
pub(super) struct StoredTraining {
    preprocessing: Preprocessing,
    normalization: Option<Normalization>,
    classes: Vec<String>,
    /// The trained plan is stored as settings that give every clip.
    settings: Option<Settings>,
    single_split_images: Option<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    split: Option<SplitRecord>,
    unfinished: Option<StoredProgress>,
}

#[derive(Serialize, Deserialize)]
struct StoredProgress(#[serde(with = "ProgressFields")] Unfinished);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Unfinished")]
struct ProgressFields {
    steps: usize,
    planned_steps: usize,
    diverged: bool,
}

impl StoredModel {
    pub(super) fn of(model: &BuiltModel) -> Self {
        assert_eq!(model.interface.outputs.len(), 1, "a checkpoint holds a model of one output");
        let (input, output) = (&model.interface.inputs[0], &model.interface.outputs[0]);
        let port = |port: &Port| StoredPort {
            name: port.name.clone(),
            sides: port.sides.clone(),
            onnx_type: port.data_type,
        };
        Self {
            graph: StoredGraph::of(&model.graph),
            interface: StoredInterface {
                input: port(input),
                output: port(output),
                batch_axis: model.interface.batch.clone(),
                channels_last: input.channels_last,
                finish: output.finish.map(StoredFinish),
            },
            architecture: model.architecture.clone(),
            trained: model.trained.clone().map(|trained| StoredTraining::of(trained, &model.network)),
        }
    }

    /// An error says how the checkpoint is damaged.
    pub(super) fn into_model(self, parameters: impl Iterator<Item = Tensor>) -> Result<BuiltModel, String> {
        let StoredInterface { input, output, batch_axis, channels_last, finish } = self.interface;
        let graph = self.graph.into_graph(parameters, &output.name)?;
        let port = |port: StoredPort| Port::new(&port.name, port.sides, port.onnx_type);
        let interface = Interface {
            inputs: vec![Port { channels_last, ..port(input) }],
            outputs: vec![Port { finish: finish.map(|finish| finish.0), ..port(output) }],
            batch: batch_axis,
            source: None,
        };
        let read = || {
            let plain = BuiltModel::new(graph)?;
            plain.network.check_is_classifier()?;
            interface.check(&plain.network)?;
            let trained = self.trained.map(|trained| trained.into_trained(&plain.network)).transpose()?;
            Ok(BuiltModel { interface, architecture: self.architecture, trained, ..plain })
        };
        read().map_err(|error: clipscope_model::ModelError| error.to_string())
    }
}

impl StoredTraining {
    pub(super) fn of(trained: Trained, network: &Network) -> Self {
        let Trained {
            preprocessing,
            normalization,
            classes,
            settings,
            plan,
            single_split_images,
            split,
            unfinished,
            distilled: _,
        } = trained;
        let settings = match plan {
            Some(plan) => settings.map(|settings| with_clips(settings, plan, network)),
            None => settings,
        };
        let unfinished = unfinished.map(StoredProgress);
        Self { preprocessing, normalization, classes, settings, single_split_images, split, unfinished }
    }

    fn into_trained(self, network: &Network) -> Result<Trained, clipscope_model::ModelError> {
        let plan = self.settings.as_ref().map(|settings| Plan::place(network, settings)).transpose()?;
        Ok(Trained { plan, ..self.without_plan() })
    }

    pub(super) fn without_plan(self) -> Trained {
        let Self { preprocessing, normalization, classes, settings, single_split_images, split, unfinished } =
            self;
        let (settings, unfinished) =
            (settings.as_ref().map(Settings::without_clips), unfinished.map(|it| it.0));
        Trained {
            preprocessing,
            normalization,
            classes,
            settings,
            plan: None,
            distilled: None,
            single_split_images,
            split,
            unfinished,
        }
    }
}

fn with_clips(mut settings: Settings, plan: Plan, network: &Network) -> Settings {
    for (node, placed) in network.nodes().iter().zip(plan.nodes) {
        let inputs: Vec<f32> = placed.inputs.into_iter().flat_map(|input| input.clips).collect();
        if let Some(weights) = placed.weights.filter(|weights| !weights.clips.is_empty()) {
            let layer = settings.layer_mut(&node.name);
            (layer.weight_clips, layer.input_clip) = (Some(weights.clips), inputs.first().copied());
        } else if !inputs.is_empty() {
            settings.operand_clips.insert(node.name.clone(), inputs);
        }
    }
    settings
}
