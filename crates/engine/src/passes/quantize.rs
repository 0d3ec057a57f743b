//! The whole result of quantizing: the steps that were asked for, less any that loses on held-out samples.

use clipscope_experiment::{Steps, words::number};
use clipscope_model::{Note, Plan, Quantizer, Rounding, Settings};
use clipscope_quant::Bits;

use super::{
    calibrate::calibrate,
    clips::can_be_widened,
    compensate::{Compensation, compensate, is_known, keep_codes},
    distilled::{restore, stored_plan},
    held_out::Trial,
};
use crate::{Error, Monitor, batches::Samples, context::Context};

/// What OCTAV's 8-bit clips of activations may be multiplied by.
const WIDENINGS: [f32; 3] = [1.25, 1.6, 4.0];

/// A stand-in for the result must show a loss by this many standard errors, and the result itself by this many.
const SURELY: f64 = 2.0;
const LIKELY: f64 = 1.0;

pub(crate) struct Quantized {
    /// It is rounded.
    pub(crate) plan: Plan,
    pub(crate) steps: Steps,
    pub(crate) compensation: Compensation,
    /// Why any step was left out.
    pub(crate) notes: Vec<Note>,
}

/// The steps to take, and why any that was asked for is not among them.
pub(crate) struct Chosen {
    pub(crate) steps: Steps,
    pub(crate) notes: Vec<Note>,
}

pub(crate) async fn quantize(
    cx: &mut Context<'_, impl Monitor>,
    settings: &Settings,
) -> Result<Quantized, Error> {
    let chosen = choose_steps(cx, settings).await?;
    finish(cx, settings, chosen).await
}

/// Tries the steps that come before rounding.
///
/// They are tried with 8-bit weights, since nearest rounding to fewer would drown what they change. No layer has its
/// exceptions then, so that changing one layer cannot change all.
pub(crate) async fn choose_steps(
    cx: &mut Context<'_, impl Monitor>,
    settings: &Settings,
) -> Result<Chosen, Error> {
    let mut chosen = Chosen { steps: Steps::asked_by(settings), notes: Vec::new() };
    // A distilled plan has its steps, and a target that lacks one must refuse it.
    chosen.steps.zero_points &= settings.has_unsigned_codes() || stored_plan(cx.workload, settings).is_some();
    if cx.workload.quantized.is_some() {
        chosen.steps = Steps::default();
    }
    cx.progress.begin("Calibrating", 1);
    if chosen.steps.are_plain() || has_all_clips(cx, settings)? {
        return Ok(chosen);
    }
    if cx.held_out().count() == 0 {
        let steps = Steps { zero_points: chosen.steps.zero_points, ..Steps::default() };
        let text = "fewer than five calibration samples are too few to fit equalization or compensated rounding to, so both are left out";
        let notes =
            Vec::from_iter((steps != chosen.steps).then(|| Note::warning(text).give("calibration-data")));
        return Ok(Chosen { steps, notes });
    }
    let mut usual = settings.without_exceptions();
    (usual.weight_bits, usual.bias_correction) = (Bits::EIGHT, false);
    let plan = calibrate(cx, &usual, chosen.steps).await?;
    cx.progress.begin("Checking the steps", 3 + WIDENINGS.len());
    let mut best = Trial::of(cx, &plan).await?;

    // A clip that is too tight would be held against the step that made it so.
    let can_widen = plan.nodes.iter().flat_map(|node| &node.inputs).any(can_be_widened);
    for widening in WIDENINGS.into_iter().filter(|_| can_widen) {
        let steps = Steps { widening, ..chosen.steps };
        let plan = calibrate(cx, &usual, steps).await?;
        let trial = Trial::of(cx, &plan).await?;
        if trial.beats(&best, SURELY) {
            (best, chosen.steps) = (trial, steps);
        }
    }
    // Equalization moves error from activations to weights, and 8-bit weights cannot show what that costs narrower ones.
    let has_narrow_weights = settings.weight_bits < settings.activation_bits;
    for (name, equalize, zero_points) in [("equalization", false, true), ("zero points", true, false)] {
        let mut steps = chosen.steps;
        steps.equalize &= equalize;
        steps.zero_points &= zero_points;
        let plan = calibrate(cx, &usual, steps).await?;
        let trial = Trial::of(cx, &plan).await?;
        if trial.beats(&best, SURELY) {
            chosen.notes.push(left_out(cx, name, &best, &trial));
            (best, chosen.steps) = (trial, steps);
        } else if steps.equalize != chosen.steps.equalize && has_narrow_weights && !best.beats(&trial, LIKELY)
        {
            let text = "equalization is left out: it wins nothing on held-out calibration samples, and would cost such narrow weights precision";
            chosen.notes.push(Note::info(text));
            (best, chosen.steps) = (trial, steps);
        }
    }
    Ok(chosen)
}

/// Whether [`finish`] has no layer to compensate that it has not compensated before.
pub(crate) async fn is_quick_to_finish(
    cx: &mut Context<'_, impl Monitor>,
    settings: &Settings,
    steps: Steps,
) -> Result<bool, Error> {
    if steps.rounding == Rounding::Nearest || stored_plan(cx.workload, settings).is_some() {
        return Ok(true);
    }
    let plan = calibrate(cx, &settings.before_kept_codes(), steps).await?;
    Ok(is_known(cx, &plan))
}

/// Rounds, and keeps that unless nearest rounding or the textbook quantizer is closer to float.
pub(crate) async fn finish(
    cx: &mut Context<'_, impl Monitor>,
    settings: &Settings,
    Chosen { mut steps, mut notes }: Chosen,
) -> Result<Quantized, Error> {
    let base = settings.before_kept_codes();
    if !steps.are_plain() && cx.held_out().count() > 0 && !has_all_clips(cx, &base)? {
        let first = with_steps(cx, &base, steps).await?;
        cx.progress.begin("Checking the steps", 3);
        let mut best = Trial::of(cx, &first.plan).await?;
        let nearest =
            (steps.rounding == Rounding::Compensated).then_some(("compensated rounding", steps.nearest()));
        // A given clip would mean something else without equalization.
        let can_be_plain = !steps.equalize || base == base.without_clips();
        let plain = can_be_plain.then_some(("the steps beyond the textbook quantizer", Steps::default()));
        for (name, fewer) in nearest.into_iter().chain(plain) {
            let plan = calibrate(cx, &base, fewer).await?;
            let trial = Trial::of(cx, &plan).await?;
            if trial.beats(&best, LIKELY) {
                notes.push(left_out(cx, name, &best, &trial));
                (best, steps) = (trial, fewer);
            }
        }
    }
    Ok(Quantized { notes, ..with_steps(cx, settings, steps).await? })
}

/// Takes exactly these steps, with no check.
pub(crate) async fn with_steps(
    cx: &mut Context<'_, impl Monitor>,
    settings: &Settings,
    steps: Steps,
) -> Result<Quantized, Error> {
    if let Some(stored) = stored_plan(cx.workload, &steps.applied_to(settings)) {
        let plan = restore(cx.workload, stored, &steps.applied_to(settings))?;
        return Ok(Quantized { plan, steps, compensation: Compensation::default(), notes: Vec::new() });
    }
    afresh(cx, settings, steps).await
}

/// As [`with_steps`], from the float model even if it has been distilled.
pub(crate) async fn afresh(
    cx: &mut Context<'_, impl Monitor>,
    settings: &Settings,
    steps: Steps,
) -> Result<Quantized, Error> {
    let (mut plan, mut compensation) = (calibrate(cx, settings, steps).await?, Compensation::default());
    if steps.rounding == Rounding::Compensated {
        let (base, nearest) = (settings.before_kept_codes(), plan.clone());
        if base != *settings {
            plan = calibrate(cx, &base, steps).await?;
        }
        compensation = compensate(cx, &mut plan).await?;
        keep_codes(cx.network(), settings, &mut plan, &nearest, &mut compensation.nudges);
    }
    plan.round(cx.network()).map_err(Error::in_file(&cx.workload.name))?;
    Ok(Quantized { plan, steps, compensation, notes: Vec::new() })
}

/// Whether the settings give every clip, as a saved run's or a distilled model's do. That run has made its checks.
fn has_all_clips(cx: &Context<'_, impl Monitor>, settings: &Settings) -> Result<bool, Error> {
    let plan = Plan::place(cx.network(), settings).map_err(Error::in_file(&cx.workload.name))?;
    let layers = plan.nodes.iter().filter(|node| node.weights.is_some());
    let mut quantizers = layers.flat_map(|node| node.weights.iter().chain(&node.inputs));
    Ok(quantizers.all(Quantizer::is_given) || stored_plan(cx.workload, settings).is_some())
}

fn left_out(cx: &Context<'_, impl Monitor>, step: &str, with: &Trial, without: &Trial) -> Note {
    Note::info(format!(
        "this model does better without {step}: on {} held-out calibration samples, its divergence from float falls from {} to {}",
        cx.held_out().count(),
        number(with.mean()),
        number(without.mean()),
    ))
}
