//! All that a report says before anything is scored: the model, the data and each layer's quantizers.

use clipscope_experiment::{
    Analyses, Baseline, DataInfo, Difference, LayerReport, OperandReport, QuantizeReport, QuantizeRequest,
    Run, words::plural,
};
use clipscope_model::{Note, Plan, Quantizer, Runtime, Settings};
use clipscope_quant::{Bits, Method};

use crate::{
    Monitor,
    batches::Samples,
    context::Context,
    coverage::coverage,
    explanation::{Ends, at},
    metric::{Predictions, Scorer},
    passes::{Activations, Quantized, stored_plan},
    workload::Workload,
};

/// The baseline's plan must be rounded.
pub(crate) fn unscored_report(
    cx: &Context<'_, impl Monitor>,
    request: &QuantizeRequest,
    main: &Quantized,
    baseline: Option<&Plan>,
    activations: &Activations,
) -> QuantizeReport {
    let workload = cx.workload;
    let run = describe(cx, &main.plan, request.settings.method, activations);
    let baseline =
        request.baseline.zip(baseline).map(|(method, plan)| describe(cx, plan, method, activations));

    let methods = run.layers.iter().filter_map(|layer| layer.method).chain(request.baseline);
    let mut on_host: Vec<Note> = methods.filter_map(|method| cx.device.host_method_note(method)).collect();
    on_host.sort_by(|a, b| a.text.cmp(&b.text));
    on_host.dedup();
    let others = (workload.quantized.iter().map(|_| quantized_note(workload)))
        .chain(target_note(&request.settings))
        .chain(undistilled_note(workload, request))
        .chain(widening_note(&run))
        .chain(multiplications_note(&main.plan));
    let notes = workload
        .notes
        .iter()
        .chain(&main.notes)
        .cloned()
        .chain(on_host)
        .chain(trained_note(workload, &request.settings))
        .chain(others.map(Note::info))
        .collect();
    let labels = workload.data.test.labels();
    let classes = labels
        .into_iter()
        .flatten()
        .map(|&label| label as usize + 1)
        .fold(workload.task.classes(), usize::max);
    let class_name =
        |class: usize| workload.data.classes.get(class).cloned().unwrap_or_else(|| class.to_string());
    QuantizeReport {
        model: workload.model_info(),
        settings: request.settings.clone(),
        steps: main.steps,
        is_preview: false,
        data: DataInfo {
            name: workload.data.name.clone(),
            test_samples: workload.data.test.count(),
            scored_samples: cx.scored.count(),
            calibration_samples: workload.split.calibration.len(),
            calibration_source: workload.split.source.clone(),
            labelled: labels.is_some(),
            preprocessing: workload.preprocessor.preprocessing(&workload.data.test),
            normalization: workload.applied_normalization(),
            class_names: (0..classes).map(class_name).collect(),
        },
        device: cx.device.info(),
        float_accuracy: labels.map(|_| 0.0),
        run,
        baseline: baseline.map(|run| Baseline { run, gain: Difference::default() }),
        coverage: coverage(workload, &main.plan),
        bias_correction: None,
        analyses: Analyses::default(),
        advice: Vec::new(),
        notes,
    }
}

fn describe(cx: &Context<'_, impl Monitor>, plan: &Plan, method: Method, activations: &Activations) -> Run {
    let network = plan.network(cx.network());
    let layers = network.layers().map(|(index, layer)| {
        let (node, weights, input) =
            (&network.nodes()[index], plan.nodes[index].weights.as_ref(), plan.nodes[index].inputs.first());
        let activations = &activations[&node.inputs[0]];
        LayerReport {
            name: node.name.clone(),
            shape: layer.weights.shape().to_vec(),
            method: weights.map(|weights| weights.method),
            given_clips: weights.into_iter().chain(input).any(Quantizer::is_given),
            weight_grid: weights.map(|weights| weights.grid),
            weight_clips: weights.map_or(Vec::new(), |weights| weights.clips.clone()),
            weight_mse: weights.map_or(0.0, |weights| {
                cx.device.host().mse(layer.weights.values(), &weights.clips, weights.grid)
            }),
            input_grid: input.map(|input| input.grid),
            input_clip: input.map(|input| input.clips[0]),
            input_low: input.and_then(|input| input.low),
            input_mse: input.map_or(0.0, |input| at(activations, input.grid, Ends::of(input, 0)).measured()),
            widened_channels: plan.nodes[index].codes().map_or(Vec::new(), |weights| weights.widened.clone()),
        }
    });
    let unweighted = network.nodes().iter().zip(&plan.nodes).filter(|(_, placed)| placed.weights.is_none());
    let operands =
        unweighted.filter(|(_, placed)| !placed.inputs.is_empty()).map(|(node, placed)| OperandReport {
            name: node.name.clone(),
            clips: placed.inputs.iter().map(|input| input.clips[0]).collect(),
            lows: Some(Vec::from_iter(placed.inputs.iter().map(|input| input.low)))
                .filter(|lows| lows.iter().any(Option::is_some))
                .unwrap_or_default(),
        });
    let none = Predictions::default();
    Run {
        method,
        score: Scorer::new(cx.workload.task, cx.scored.labels(), &none, 0).score(&none),
        weight_bytes: plan.weight_bytes(network),
        file_bytes: None,
        kl_divergence: None,
        sums_digest: None,
        layers: layers.collect(),
        operands: operands.collect(),
        outputs: Vec::new(),
    }
}

fn trained_note(workload: &Workload, asked: &Settings) -> Option<Note> {
    let settings = workload.trained_settings()?;
    if workload.trained.as_ref()?.distilled.is_some() {
        let theirs = asked.short_pairs();
        let own = settings.short_pairs().into_iter().filter(|pair| !theirs.contains(pair));
        return Some(match stored_plan(workload, asked) {
            Some(_) => Note::info("this checkpoint was distilled, and is scored with its trained codes. The float figure is of the model that it learned from"),
            None => own.fold(
                Note::warning("this checkpoint was distilled for other settings, so its training is set aside, and its float model is quantized afresh"),
                |note, (key, value)| note.set(key, value),
            ),
        });
    }
    let others = if settings.method.is_learned() { ". At any other width OCTAV finds them" } else { "" };
    Some(Note::info(format!(
        "this checkpoint was trained with {}-bit weights, {}-bit activations and {}, and keeps its trained clips wherever width and method are those{others}. The float figure is of its unrounded weights, which it was not trained to run with",
        settings.weight_bits, settings.activation_bits, settings.method
    )))
}

fn undistilled_note(workload: &Workload, request: &QuantizeRequest) -> Option<String> {
    stored_plan(workload, &request.settings)?;
    let method = request.baseline.filter(|&method| method != request.settings.method)?;
    Some(format!(
        "the model with {method} is not distilled, so the difference is that of training as well as of the method"
    ))
}

fn quantized_note(workload: &Workload) -> String {
    let float = match workload.original {
        Some(_) => "",
        None => ". The float figure is of its own rounded weights and clips, with no activation rounded",
    };
    format!("this file is already quantized, and is scored with its own codes, whatever the settings{float}")
}

fn target_note(settings: &Settings) -> Option<String> {
    (settings.target == Runtime::Litert && settings.activation_bits < Bits::EIGHT)
        .then(|| "LiteRT has no narrower activations, so they keep 8 bits".into())
}

fn multiplications_note(plan: &Plan) -> Option<String> {
    let count = Some(plan.equalization.as_ref()?.multiplications()).filter(|&count| count > 0)?;
    Some(format!(
        "equalization adds {} to an export, beside activations that no weights can absorb it for",
        plural(count, "multiplication")
    ))
}

fn widening_note(run: &Run) -> Option<String> {
    let layers: Vec<&LayerReport> =
        run.layers.iter().filter(|layer| !layer.widened_channels.is_empty()).collect();
    let (name, channels) = (&layers.first()?.name, &layers[0].widened_channels);
    let which = match layers.iter().map(|layer| layer.widened_channels.len()).sum::<usize>() {
        all if layers.len() > 1 => format!("the weight step of {all} channels in {} layers", layers.len()),
        _ => format!("{name}: the weight step of channels {channels:?}"),
    };
    Some(format!("{which} was widened, to keep their sums inside i32"))
}
