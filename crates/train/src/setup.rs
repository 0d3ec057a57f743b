//! How a run starts: from an architecture, or from a model.

use clipscope_experiment::{Status, TrainReport};

use crate::{
    Data, Hardware, Options, Run, Start, TrainError, beginning::Beginning, checks::check_memory,
    classification, fine_tuning, loss::Tally, run::Progress, task::Task,
};

impl Run {
    /// Checks that the model, the data and the machine suit each other. It writes nothing.
    pub fn new(start: Start, data: &Data, options: Options, hardware: &Hardware) -> Result<Self, TrainError> {
        options.check()?;
        let Beginning { task, model, init, data, digest, layer_names, notes, selection, contents } =
            match (start, data) {
                (Start::Bert(model), Data::Questions(data)) => fine_tuning::begin(*model, data, &options)?,
                (Start::Bert(model), Data::Images(_)) => return Err(data.misfit(model.name())),
                (start, Data::Images(data)) => classification::begin(start, data, &options)?,
                (Start::Scratch(architecture), Data::Questions(_)) => {
                    return Err(data.misfit(&architecture.to_string()));
                }
                (Start::Model(model), Data::Questions(_)) => return Err(data.misfit(model.name())),
            };
        let mut recipe = options.recipe;
        // A batch cannot hold more than all the samples, and the rate must not be scaled up as if it did.
        if recipe.base_batch.is_some() && recipe.epochs > 0 {
            recipe.batch = recipe.batch.min(data.train_samples.div_ceil(recipe.workers));
        }
        let report = TrainReport {
            model,
            parameters: 0,
            init,
            quantization: options.quantization,
            recipe,
            seed: options.seed,
            data,
            device: hardware.device_info().clone(),
            machine: hardware.host().machine.clone(),
            parallel: None,
            status: Status::Running,
            steps: 0,
            epochs: Vec::new(),
            without_training: None,
            integer_accuracy: None,
            layer_names,
            probes: Vec::new(),
            notes,
        };
        let progress = Progress {
            report,
            origin: options.origin,
            data_digest: digest,
            contents_digest: contents,
            selection,
            static_clips: Vec::new(),
            first_loss: None,
            epoch_so_far: Tally::default(),
            since_probe: Tally::default(),
            epoch_seconds: 0.0,
        };
        Self { task, momentum: Vec::new(), progress }.checked(hardware)
    }

    pub(crate) fn checked(self, hardware: &Hardware) -> Result<Self, TrainError> {
        let report = self.report();
        hardware.check_workers(report.recipe.workers)?;
        let refuse = |cause: String| TrainError::Input(format!("{}: {cause}", report.model.name));
        if let Task::Images { model, data } = &self.task {
            classification::check(&model.network, data).map_err(refuse)?;
        }
        check_memory(self.task.footprint(report), report, hardware)?;
        Ok(self)
    }
}
