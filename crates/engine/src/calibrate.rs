//! Filling a plan with clips. Activations are seen once, as histograms, which then serve every width and method.

use std::{collections::HashMap, sync::Arc};

use clipscope_model::{Layer, NodeOp, Plan, Program, Quantizer, Settings, bias_shift};
use clipscope_quant::{Histogram, Points};

use crate::{Error, Monitor, cache::key, job::Job};

impl<M: Monitor> Job<'_, M> {
    pub(crate) async fn plan(&mut self, settings: &Settings) -> Result<Plan, Error> {
        let network = self.network();
        let mut plan = Plan::place(network, settings).map_err(Error::in_file(&self.subject.name))?;
        if let Some(trained) = self.trained_plan(settings)? {
            plan.adopt(&trained);
        }
        // Every node that any settings could quantize, so that one pass serves them all. The
        // logits too, so that an overflow in the last layer shows here.
        let quantizable = network.nodes().iter().filter(|node| !node.op.passes_sums());
        self.observe(quantizable.flat_map(|node| node.inputs.iter().copied()).chain([network.output()]))
            .await?;

        for (index, (node, placed)) in network.nodes().iter().zip(&mut plan.nodes).enumerate() {
            if let (NodeOp::Layer(layer), Some(quantizer)) = (&node.op, &mut placed.weights) {
                self.calibrate_weights(index, layer, quantizer).await?;
            }
            for (&source, quantizer) in
                node.inputs.iter().zip(&mut placed.inputs).filter(|input| input.1.clips.is_empty())
            {
                let key = key(("activation", source, quantizer.grid, quantizer.method.to_string()));
                let find = || vec![self.caches.activations[&source].clip(quantizer.grid, quantizer.method)];
                let clips = self.caches.clips.get(key).unwrap_or_else(find);
                self.caches.clips.insert(key, clips.clone());
                quantizer.calibrate(clips);
            }
        }
        if settings.bias_correction {
            self.correct_biases(&mut plan).await?;
        }
        Ok(plan)
    }

    /// A checkpoint's clips, unless these settings group its weights otherwise.
    fn trained_plan(&self, settings: &Settings) -> Result<Option<Plan>, Error> {
        let trained = self.subject.trained_settings().filter(|it| it.granularity == settings.granularity);
        trained
            .map(|it| Plan::place(self.network(), it).map_err(Error::in_file(&self.subject.name)))
            .transpose()
    }

    async fn correct_biases(&mut self, plan: &mut Plan) -> Result<(), Error> {
        let network = self.network();
        if self.caches.means.is_empty() {
            self.caches.means = self.mean_inputs().await?;
        }
        for (index, layer) in network.layers() {
            let placed = &mut plan.nodes[index];
            if let Some(quantizer) = &placed.weights {
                placed.bias_shift =
                    bias_shift(layer, quantizer, &self.caches.means[&network.nodes()[index].inputs[0]]);
            }
        }
        Ok(())
    }

    /// Of the nodes that layers read.
    async fn mean_inputs(&mut self) -> Result<HashMap<usize, Vec<f64>>, Error> {
        let (network, samples) = (self.network(), &self.subject.split.calibration);
        let nodes: Vec<usize> = network.layers().map(|(index, _)| network.nodes()[index].inputs[0]).collect();
        let mut means: Vec<Vec<f64>> =
            nodes.iter().map(|&node| vec![0.0; network.nodes()[node].shape.size()]).collect();
        let mut runner = self.device.load(Program::float(network))?;
        let batch = self.device.batch(runner.program()).div_ceil(2);
        for (nth, indices) in samples.chunks(batch).enumerate() {
            self.check_in(nth * batch, samples.len()).await?;
            for (mean, values) in
                means.iter_mut().zip(runner.reals(&self.calibration_input(indices)?, &nodes).await?)
            {
                for sample in values.chunks(mean.len()) {
                    mean.iter_mut()
                        .zip(sample)
                        .for_each(|(mean, value)| *mean += value / samples.len() as f64);
                }
            }
        }
        Ok(nodes.into_iter().zip(means).collect())
    }

    async fn calibrate_weights(
        &mut self,
        node: usize,
        layer: &Layer,
        quantizer: &mut Quantizer,
    ) -> Result<(), Error> {
        let Quantizer { grid, method, rows, .. } = *quantizer;
        if quantizer.clips.is_empty() {
            let key = key(("weights", node, grid, method.to_string(), rows));
            let clips = match self.caches.clips.get(key) {
                Some(clips) => clips,
                None => {
                    self.check_in(0, 1).await?;
                    self.device.clips(layer.weights.values(), rows, grid, method).await?
                }
            };
            self.caches.clips.insert(key, clips.clone());
            quantizer.calibrate(clips);
        }
        Ok(())
    }

    /// Puts these nodes in `caches.activations`, with one pass over the calibration samples for those not there yet.
    pub(crate) async fn observe(&mut self, nodes: impl Iterator<Item = usize>) -> Result<(), Error> {
        let mut missing: Vec<usize> =
            nodes.filter(|node| !self.caches.activations.contains_key(node)).collect();
        missing.sort_unstable();
        missing.dedup();
        if missing.is_empty() {
            return Ok(());
        }
        let program = Program::float(self.network());
        let slots: Vec<_> = missing.iter().map(|&node| program.slot_of(node)).collect();
        let (samples, batch) = (&self.subject.split.calibration, self.device.batch(&program));
        let mut batches = samples.chunks(batch).enumerate();
        let mut runner = self.device.load(program)?;
        let next_batch = async || {
            let Some((nth, indices)) = batches.next() else { return Ok(None) };
            self.check_in(nth * batch, samples.len()).await?;
            self.calibration_input(indices).map(Some)
        };
        for (histogram, node) in runner.histograms(&slots, next_batch).await?.iter().zip(missing) {
            let points = histogram.points().ok_or_else(|| self.overflow(node))?;
            self.caches.activations.insert(node, Arc::new(points));
        }
        Ok(())
    }

    pub(crate) fn weight_points(&mut self, node: usize, layer: &Layer) -> Arc<Points> {
        self.caches.weights.entry(node).or_insert_with(|| Arc::new(points_of(layer.weights.values()))).clone()
    }
}

pub(crate) fn points_of(tensor: &[f32]) -> Points {
    Histogram::of(tensor).points().expect("a Tensor is finite")
}
