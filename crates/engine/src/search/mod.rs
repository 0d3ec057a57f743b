//! The smallest model that keeps a goal, or the best within a size. The scored samples play no part in the choice.
//!
//! `costs` tells what each layer loses at each width, and `knapsack` puts the best widths for every size in order. Costs
//! only roughly add up, so a few of those models are quantized in full, and `judge` decides among them.

pub(crate) mod costs;
mod judge;
pub(crate) mod knapsack;

use clipscope_experiment::{Goal, Search, Steps};
use clipscope_model::{LayerSettings, Network, Note, Plan, Question, Settings};
use clipscope_quant::Bits;

use self::{
    judge::{Tried, try_out},
    knapsack::{Choice, frontier},
};
use crate::{
    Error, Monitor, batches::Samples, context::Context, export::file_bytes, metric::Task, passes::calibrate,
};

/// The most models that are quantized in full, beside the widest.
const MOST_TRIES: usize = 4;

/// Returns the chosen model's settings. A goal that asks nothing gets a survey of sizes, and changes no setting.
pub(crate) async fn search(
    cx: &mut Context<'_, impl Monitor>,
    asked: &Settings,
    goal: Goal,
) -> Result<(Settings, Search), Error> {
    if goal.max_drop.is_some() && cx.workload.task == Task::Signal {
        let cause = format!("{}: it gives no classes, so it has no accuracy to drop", cx.workload.name);
        let answer = Note::advice("Bound its signal-to-noise ratio instead").give("min-snr");
        return Err(Error::Question(Question::new(cause, vec![answer])));
    }
    if goal.min_snr.is_some()
        && cx.network().outputs().iter().all(|it| cx.workload.interface.gives_integers(it))
    {
        let cause = format!(
            "{}: it gives only integers, such as classes, which have no signal-to-noise ratio",
            cx.workload.name
        );
        let answer = match cx.workload.task {
            Task::Signal => Note::advice("Bound its size instead").give("max-size"),
            _ => Note::advice("Bound the loss of accuracy, or the size, instead").give("max-drop"),
        };
        return Err(Error::Question(Question::new(cause, vec![answer])));
    }
    let base = if goal.is_empty() { asked.with_free_widths() } else { asked.clone() };
    let (mut searcher, mut chosen) = among_widths(cx, base, goal).await?;
    if searcher.may_gain_without_equalization(cx, chosen).await? {
        let mut base = searcher.base.clone();
        base.equalize = false;
        let (other, place) = among_widths(cx, base, goal).await?;
        let rival = searcher.tried.len() + place;
        searcher.tried.extend(other.tried);
        chosen = if searcher.rank(rival) < searcher.rank(chosen) { rival } else { chosen };
    }
    let settings =
        if goal.is_empty() { asked.clone() } else { searcher.tried[chosen].candidate.settings.clone() };
    let mut candidates = Vec::from_iter(searcher.tried.into_iter().map(|it| it.candidate));
    candidates.sort_by_key(|it| it.file_bytes);
    Ok((settings, Search { goal, candidates }))
}

/// Also returns the place of the chosen model.
async fn among_widths(
    cx: &mut Context<'_, impl Monitor>,
    base: Settings,
    goal: Goal,
) -> Result<(Searcher, usize), Error> {
    let (network, target, cap) = (cx.network(), base.target, base.weight_bits);
    let (widest, whole) = try_out(cx, &uniform(network, &base, [cap; 2]), goal).await?;
    let mut searcher = Searcher { goal, steps: whole.steps, base, tried: vec![widest] };

    // Of the widths that take the same room, only the widest can be best.
    let is_worth = |&bits: &Bits| {
        bits == cap
            || (bits < cap
                && Bits::ALL
                    .iter()
                    .all(|&wider| wider <= bits || target.stored_bits(wider) > target.stored_bits(bits)))
    };
    let recipes = Vec::from_iter(
        Bits::ALL.into_iter().filter(is_worth).map(|bits| uniform(network, &searcher.base, [bits; 2])),
    );
    let fits = searcher.fits(0);
    let wants_less = !fits || goal.is_empty() || (goal.bounds_quality() && searcher.tried[0].load[1] <= 1.0);
    let mut chosen = 0;
    if wants_less && recipes.len() > 1 {
        let options = costs::of_widths(cx, &recipes, &whole, |bits| target.stored_bits(bits)).await?;
        let all = frontier(&options, usize::MAX);
        if goal.is_empty() {
            searcher.survey(cx, &all).await?;
        } else if !fits {
            chosen = searcher.best_within(cx, &all, &recipes).await?;
        }
        if goal.bounds_quality() && searcher.fits(chosen) && searcher.tried[chosen].load[1] <= 1.0 {
            chosen = searcher.smallest_below(cx, &all, chosen).await?;
        }
    } else if fits && cap == Bits::EIGHT && target.holds_floats() && searcher.needs_floats() {
        let nearest = calibrate(cx, &searcher.tried[0].candidate.settings, whole.steps).await?;
        let options = costs::of_floats(cx, &nearest, |bits| target.stored_bits(bits)).await?;
        chosen = searcher.with_floats(cx, &frontier(&options, usize::MAX)).await?;
    }
    Ok((searcher, chosen))
}

/// The width of each layer's weights.
pub(crate) fn widths_of(network: &Network, plan: &Plan) -> Vec<Option<Bits>> {
    network.layers().map(|(node, _)| plan.nodes[node].weights.as_ref().map(|it| it.grid.bits)).collect()
}

/// One width for the inner layers and one for those at the edges, but for any that have their own. The edge bits stay, as
/// they also widen activations, which take no room.
fn uniform(network: &Network, base: &Settings, [inner, edge]: [Bits; 2]) -> Settings {
    let mut settings = base.clone();
    settings.weight_bits = inner;
    for node in network.edge_layers().into_iter().filter(|_| edge != inner.max(base.edge_bits)) {
        let name = &network.nodes()[node].name;
        if let LayerSettings { float: false, weight_bits: None, .. } = base.of_layer(name) {
            settings.layer_mut(name).weight_bits = Some(edge);
        }
    }
    settings
}

/// Its methods return places in `tried`.
struct Searcher {
    goal: Goal,
    /// Its width caps all others. Layers that have a width of their own keep it.
    base: Settings,
    steps: Steps,
    /// The widest model comes first.
    tried: Vec<Tried>,
}

impl Searcher {
    fn fits(&self, place: usize) -> bool {
        self.goal.max_size.is_none_or(|most| self.tried[place].candidate.file_bytes <= most)
    }

    /// The least is the best: it fits, it keeps the goal, and then it is small or close to float.
    fn rank(&self, place: usize) -> (bool, bool, f64) {
        let (Tried { candidate, load, divergence }, fits) = (&self.tried[place], self.fits(place));
        let is_kept = self.goal.bounds_quality() && load[1] <= 1.0;
        (!fits, !is_kept, if is_kept || !fits { candidate.file_bytes as f64 } else { *divergence })
    }

    /// Equalization gives an activation a table for each channel, which in C and LiteRT can outweigh the weights.
    async fn may_gain_without_equalization(
        &self,
        cx: &mut Context<'_, impl Monitor>,
        chosen: usize,
    ) -> Result<bool, Error> {
        let wants_less =
            self.goal.bounds_quality() || (self.goal.max_size.is_some() && (chosen > 0 || !self.fits(0)));
        if !wants_less || !self.steps.equalize || self.base != self.base.without_clips() {
            return Ok(false);
        }
        let widest = &self.tried[0].candidate;
        let plan = calibrate(cx, &widest.settings, Steps { equalize: false, ..self.steps }).await?;
        let saved = widest.file_bytes.saturating_sub(file_bytes(cx, &plan, &widest.settings)?);
        Ok(saved > self.tried[chosen].candidate.file_bytes / 10)
    }

    /// Whether even the widest model misses the goal. Where only a size is given, that is a loss which anyone would see.
    fn needs_floats(&self) -> bool {
        let Tried { load, candidate, .. } = &self.tried[0];
        match self.goal.bounds_quality() {
            true => load[0] > 1.0,
            false => {
                !self.goal.is_empty()
                    && candidate.score.agreement.map_or(candidate.score.figure() < 15.0, |share| share < 0.9)
            }
        }
    }

    /// The width that most weights have becomes the model's, and the other layers get exceptions.
    fn settings(&self, network: &Network, widths: &[Option<Bits>]) -> Settings {
        let layers = || network.layers().zip(widths);
        let weights_at = |&bits: &Bits| {
            let own = Some(self.base.weight_grid(bits).bits);
            layers().filter(|it| *it.1 == own).map(|it| it.0.1.weights.values().len()).sum::<usize>()
        };
        let usual =
            Bits::ALL.into_iter().filter(|&bits| bits <= self.base.weight_bits).max_by_key(weights_at);
        let (mut settings, edges) = (self.base.clone(), network.edge_layers());
        settings.weight_bits = usual.unwrap_or(settings.weight_bits);
        for ((node, _), &bits) in layers() {
            let (name, least) = (
                &network.nodes()[node].name,
                if edges.contains(&node) { settings.edge_bits } else { Bits::TWO },
            );
            let own = settings.of_layer(name);
            if !own.float
                && bits
                    != Some(
                        settings.weight_grid(own.weight_bits.unwrap_or(settings.weight_bits.max(least))).bits,
                    )
            {
                let layer = settings.layer_mut(name);
                (layer.float, layer.weight_bits) = (bits.is_none(), bits);
            }
        }
        settings
    }

    /// A file's size does not depend on how its weights are rounded.
    async fn size(&self, cx: &mut Context<'_, impl Monitor>, choice: &Choice) -> Result<usize, Error> {
        let settings = self.settings(cx.network(), &choice.bits);
        let plan = calibrate(cx, &settings, self.steps).await?;
        file_bytes(cx, &plan, &settings)
    }

    async fn add(
        &mut self,
        cx: &mut Context<'_, impl Monitor>,
        widths: &[Option<Bits>],
    ) -> Result<usize, Error> {
        if let Some(known) = self.tried.iter().position(|it| it.candidate.weight_bits == widths) {
            return Ok(known);
        }
        self.tried.push(try_out(cx, &self.settings(cx.network(), widths), self.goal).await?.0);
        Ok(self.tried.len() - 1)
    }

    /// How many of these choices, the smallest first, have files within the size.
    async fn fitting(&self, cx: &mut Context<'_, impl Monitor>, all: &[Choice]) -> Result<usize, Error> {
        let mut count = all.len();
        while let (Some(largest), Some(most)) = (all[..count].last(), self.goal.max_size) {
            let Some(excess @ 1..) = self.size(cx, largest).await?.checked_sub(most) else { break };
            count = all.partition_point(|choice| choice.bytes + excess <= largest.bytes);
        }
        Ok(count)
    }

    async fn survey(&mut self, cx: &mut Context<'_, impl Monitor>, all: &[Choice]) -> Result<(), Error> {
        let (least, most) = (all[0].bytes, all[all.len() - 1].bytes);
        for nth in 0..MOST_TRIES {
            // Most of the loss comes at the small end.
            let bytes = least + (most - least) / (MOST_TRIES * MOST_TRIES) * nth * (nth + 1);
            self.add(cx, &all[all.partition_point(|choice| choice.bytes <= bytes) - 1].bits).await?;
        }
        Ok(())
    }

    /// The knapsack's choice, unless one width for all layers is closer to float. If nothing fits, this is the smallest model.
    async fn best_within(
        &mut self,
        cx: &mut Context<'_, impl Monitor>,
        all: &[Choice],
        recipes: &[Settings],
    ) -> Result<usize, Error> {
        // The smallest is always tried, since the steps that it takes can make its file smaller too.
        let (mut count, mut best) = (self.fitting(cx, all).await?.max(1), 0);
        while let (Some(choice), false) = (all[..count].last(), self.fits(best)) {
            // Other steps than the widest model's can make the file a little larger.
            best = self.add(cx, &choice.bits).await?;
            let excess = self.tried[best]
                .candidate
                .file_bytes
                .saturating_sub(self.goal.max_size.unwrap_or(usize::MAX));
            count = all.partition_point(|smaller| smaller.bytes + excess <= choice.bytes);
        }
        // This is what one would type by hand: wide edges if there is room for them.
        let widths = recipes
            .iter()
            .rev()
            .flat_map(|it| [[it.weight_bits, self.base.weight_bits], [it.weight_bits; 2]]);
        for widths in widths.filter(|_| best > 0) {
            let settings = uniform(cx.network(), &self.base, widths);
            let plan = calibrate(cx, &settings, self.steps).await?;
            if Some(file_bytes(cx, &plan, &settings)?) <= self.goal.max_size {
                let rival = self.add(cx, &widths_of(cx.network(), &plan)).await?;
                let is_better =
                    self.fits(rival) && self.tried[rival].divergence < self.tried[best].divergence;
                return Ok(if is_better { rival } else { best });
            }
        }
        Ok(best)
    }

    /// Bisects the sizes below a model that keeps the goal.
    async fn smallest_below(
        &mut self,
        cx: &mut Context<'_, impl Monitor>,
        all: &[Choice],
        mut best: usize,
    ) -> Result<usize, Error> {
        let overhead = self.size(cx, &all[0]).await?.saturating_sub(all[0].bytes);
        let mut open =
            &all[..all.partition_point(|it| it.bytes + overhead < self.tried[best].candidate.file_bytes)];
        // What the goal allows, as a cost. It is known once a narrower model has kept the goal.
        let mut allowance = 0.0;
        // Small models are soon quantized, beside the time that their scoring takes.
        let tries = MOST_TRIES + (cx.scored.count() / cx.calibration().count()).min(MOST_TRIES);
        while let (Some(first), Some(last), true) = (open.first(), open.last(), self.tried.len() <= tries) {
            let nth = match first.cost < allowance && open.as_ptr() == all.as_ptr() {
                true => 0,
                false => open.partition_point(|choice| choice.bytes < first.bytes.midpoint(last.bytes)),
            };
            let place = self.add(cx, &open[nth].bits).await?;
            let (tried, smallest) = (&self.tried[place], self.tried[best].candidate.file_bytes);
            if tried.load[1] <= 1.0 {
                (allowance, open) = (2.0 * open[nth].cost / tried.load[1], &open[..nth]);
                best = if tried.candidate.file_bytes < smallest { place } else { best };
            } else {
                open = &open[nth + 1..];
            }
        }
        Ok(best)
    }

    /// Leaves more and more of the harm in float, until the goal is kept. Some layer always stays in integers.
    async fn with_floats(
        &mut self,
        cx: &mut Context<'_, impl Monitor>,
        all: &[Choice],
    ) -> Result<usize, Error> {
        let all = &all[..all.partition_point(|choice| choice.bits.iter().any(Option::is_some))];
        let (mut open, mut best) = (&all[..self.fitting(cx, all).await?], 0);
        while let ([last_tried, rest @ ..], true) = (open, self.tried.len() <= MOST_TRIES)
            && !rest.is_empty()
        {
            let share =
                if self.goal.bounds_quality() { (0.8 / self.tried[best].load[0]).min(0.6) } else { 0.1 };
            open = &rest
                [rest.partition_point(|choice| choice.cost > share * last_tried.cost).min(rest.len() - 1)..];
            let place = self.add(cx, &open[0].bits).await?;
            if self.fits(place) && self.tried[place].divergence < self.tried[best].divergence {
                best = place;
            }
            if self.tried[best].load[0] <= 1.0 {
                break;
            }
        }
        Ok(best)
    }
}
