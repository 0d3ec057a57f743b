//! Compensated rounding, layer by layer on the network as it is quantized so far.

mod frontier;
mod kept;
mod products;
mod rows;

use std::{collections::HashMap, sync::Arc};

use clipscope_model::{Layer, NodePlan, Plan, Quantizer};
use clipscope_rounding::{Clipping, Compensated, FEW_INPUTS, Nudge, Processor, Rows};

pub(super) use self::kept::keep_codes;
use self::{frontier::Frontier, products::Products};
use crate::{
    Error, Monitor,
    cache::{CompensatedLayer, key},
    context::Context,
};

/// A bias takes up half of the mean error of this many rows.
const DOUBTED_ROWS: usize = 2;

const GROUPS_AT_A_TIME: usize = 256;

/// By node and then by output channel, the first weights that were rounded.
pub(crate) type Nudges = HashMap<usize, Arc<[Vec<Nudge>]>>;

/// What compensated rounding has learnt beside the codes.
#[derive(Default)]
pub(crate) struct Compensation {
    pub(crate) nudges: Nudges,
    /// By node, the share of nearest rounding's error that is expected to be left, at any width.
    pub(crate) shares_left: HashMap<usize, f64>,
}

/// Gives each quantized layer of a calibrated plan its clips, codes and biases. A layer is solved again only if it, or
/// something before it, has changed.
pub(crate) async fn compensate(
    cx: &mut Context<'_, impl Monitor>,
    plan: &mut Plan,
) -> Result<Compensation, Error> {
    let (keys, float) = (keys(plan), plan.only(&[]));
    let network = float.network(cx.network());
    let (mut frontier, mut learnt) = (Frontier::new(network, cx.fitting()), Compensation::default());
    cx.progress.begin("Compensating", keys.len());
    for (node, layer) in network.layers() {
        let Some(&key) = keys.get(&node) else { continue };
        let solved = match cx.caches.compensated.entry(node).or_default().get(key) {
            Some(known) => known,
            None => {
                frontier.advance(cx, plan, node).await?;
                let rows =
                    rows::gather(cx, &frontier, network, node, plan.nodes[node].inputs[0].levels()).await?;
                solve(cx, layer, &plan.nodes[node], rows).await?
            }
        };
        cx.caches.compensated.entry(node).or_default().insert(key, solved.clone());
        plan.nodes[node] = solved.placed;
        learnt.nudges.insert(node, solved.nudges);
        learnt.shares_left.insert(node, solved.share_left);
        cx.progress.finish_part();
    }
    Ok(learnt)
}

/// Whether [`compensate`] would solve nothing.
pub(super) fn is_known(cx: &mut Context<'_, impl Monitor>, plan: &Plan) -> bool {
    keys(plan)
        .into_iter()
        .all(|(node, key)| cx.caches.compensated.entry(node).or_default().get(key).is_some())
}

/// By quantized layer, a hash of all that its result depends on.
fn keys(plan: &Plan) -> HashMap<usize, u64> {
    let (mut keys, mut so_far) = (HashMap::new(), key(&plan.equalization));
    for (node, placed) in plan.nodes.iter().enumerate() {
        let is_given = |it: &Quantizer| Vec::from_iter((0..it.rows).map(|row| it.given(row).is_some()));
        let chooser = placed.weights.as_ref().map(|weights| (weights.method.to_string(), is_given(weights)));
        so_far =
            key((so_far, placed, chooser, placed.inputs.iter().map(Quantizer::is_given).collect::<Vec<_>>()));
        keys.extend(placed.weights.as_ref().map(|_| (node, so_far)));
    }
    keys
}

/// A layer whose numbers are too large to solve keeps its nearest codes.
async fn solve(
    cx: &mut Context<'_, impl Monitor>,
    layer: &Layer,
    nearest: &NodePlan,
    rows: Rows,
) -> Result<CompensatedLayer, Error> {
    let (quantizer, levels) =
        (nearest.weights.as_ref().expect("the layer is quantized"), nearest.inputs[0].levels());
    let outputs = layer.bias.len() / layer.conv.groups;
    // A clip that all channels share cannot be chosen for each.
    let given = |channel: usize| {
        if quantizer.rows == layer.bias.len() { quantizer.given(channel) } else { Some(quantizer.clips[0]) }
    };
    let given: Vec<Option<f32>> = (0..layer.bias.len()).map(given).collect();
    let mut channels: Vec<Compensated> = Vec::new();
    let (cpu, groups) = (cx.device.host(), Vec::from_iter(0..layer.conv.groups));
    let task = |group: usize| {
        let clipping = Clipping {
            grid: quantizer.grid,
            method: quantizer.method,
            given: &given[group * outputs..][..outputs],
        };
        (rows.of_group(layer.weights.values(), group, layer.conv.groups), clipping)
    };
    if groups.len() > 1 && layer.conv.fan_in() < FEW_INPUTS {
        // Such small groups need no device, so they share the threads.
        let of_group = |group: &[usize]| {
            let (problem, clipping) = task(group[0]);
            let Ok(solved) =
                pollster::block_on(clipscope_rounding::compensate(&mut Processor(cpu), problem, clipping));
            solved.unwrap_or_default()
        };
        for groups in groups.chunks(GROUPS_AT_A_TIME) {
            cx.progress.check_in(1, 2).await?;
            channels.extend(cpu.map_chunks(groups, 1, of_group).into_iter().flatten());
        }
    } else {
        for (problem, clipping) in groups.into_iter().map(task) {
            channels.extend(
                clipscope_rounding::compensate(&mut Products(cx), problem, clipping)
                    .await?
                    .into_iter()
                    .flatten(),
            );
        }
    }
    let mut placed = nearest.clone();
    if channels.len() == layer.bias.len() {
        let clips = channels.iter().take(quantizer.rows).map(|channel| channel.clip).collect();
        placed.weights.iter_mut().next().expect("the layer is quantized").calibrate(clips);
        // The mean of a few rows is mostly their noise.
        let trust = rows.count() as f64 / (rows.count() + DOUBTED_ROWS) as f64;
        placed.bias_shift =
            channels.iter().map(|it| (trust * it.mean_error * f64::from(levels.step)) as f32).collect();
        if layer.round_to(&mut placed, channels.iter().map(|channel| Some(&channel.codes[..]))) {
            return Ok(CompensatedLayer {
                placed,
                share_left: channels.iter().map(|it| it.share_left).sum::<f64>() / channels.len() as f64,
                nudges: channels.into_iter().map(|it| it.nudges).collect(),
            });
        }
    }
    placed = nearest.clone();
    layer.round(&mut placed);
    Ok(CompensatedLayer { placed, share_left: 1.0, nudges: Arc::new([]) })
}
