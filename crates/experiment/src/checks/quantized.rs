//! Whether the parts of a `quantize` or a `clip` report agree. Their views index one list by another.

use clipscope_model::Arithmetic;
use clipscope_quant::Bits;

use super::{Checked, at_most, each, ensure, filled, index, length};
use crate::{
    Answer, Answers, ClipReport, CloseUp, Distribution, Explanation, Inspection, LayerReport, LayerTrace,
    MapNode, QuantizeReport, Rung, Score, SizeFit, Stage, StageScore, SweepPoint, Trace, Widths, numbers,
};

/// A chart has a place for each of a layer's channels.
const MOST_CHANNELS: usize = 1 << 20;
const EACH_LAYER: &str = ", one for each layer";

pub(super) fn tensors(report: &ClipReport) -> Checked {
    filled("tensors", &report.tensors)?;
    each("tensors", &report.tensors, |key, tensor| {
        shape(key, &tensor.shape, report.data.values)?;
        clips(&format!("{key}.clips"), &tensor.clips, &tensor.shape)?;
        tensor.two_sided.iter().try_for_each(|it| explanation(&format!("{key}.two_sided"), it))?;
        tensor.explanation.iter().try_for_each(|it| explanation(&format!("{key}.explanation"), it))
    })?;
    let all = report.tensors.iter().map(|tensor| tensor.clips.len()).sum();
    length("clips", &report.clips, all, ", those of all the tensors")
}

pub(super) fn model(report: &QuantizeReport) -> Checked {
    let (model, analyses) = (&report.model, &report.analyses);
    at_most("model.weights", model.weights, usize::MAX / size_of::<f32>(), "the most that memory can hold")?;
    at_most("model.classes", model.classes, report.data.class_names.len(), "the number of class names")?;
    report.check_labelled("float_accuracy", report.float_accuracy)?;
    report.check_score("", &report.run.score)?;
    each("layers", &report.run.layers, |key, it| layer(key, it, model.weights))?;
    if let Some(baseline) = &report.baseline {
        report.check_score("baseline", &baseline.run.score)?;
        report.check_names("baseline.layers", &baseline.run.layers, |it| &it.name)?;
        each("baseline.layers", &baseline.run.layers, |key, it| layer(key, it, model.weights))?;
    }
    if let Some(correction) = &report.bias_correction {
        report.check_score("bias_correction.without", &correction.without)?;
    }
    if let Some(histograms) = &analyses.histograms {
        report.check_names("histograms", histograms, |it| &it.name)?;
        each("histograms", histograms, |key, it| {
            distribution(&format!("{key}.weights"), &it.weights)?;
            distribution(&format!("{key}.input"), &it.input)
        })?;
    }
    if let Some(layers) = &analyses.sensitivity {
        report.check_names("sensitivity", layers, |it| &it.name)?;
        each("sensitivity", layers, |key, it| {
            report.check_score(&format!("{key}.only"), &it.only)?;
            report.check_score(&format!("{key}.spared"), &it.spared)
        })?;
    }
    if let Some(snr) = &analyses.snr {
        report.check_names("snr.layers", &snr.layers, |it| &it.name)?;
        report.check_baseline("snr.baseline", snr.baseline.is_some())?;
        snr.baseline
            .iter()
            .try_for_each(|layers| report.check_names("snr.baseline", layers, |it| &it.name))?;
    }
    analyses.inspection.iter().try_for_each(|it| report.check_inspection(it))?;
    analyses.map.iter().try_for_each(|it| map(it, report.run.layers.len()))?;
    analyses.ladder.iter().try_for_each(|it| report.check_ladder(it))?;
    analyses.stages.iter().try_for_each(|it| report.check_stages(it))?;
    analyses.bits_sweep.iter().try_for_each(|it| report.check_sweep(it))?;
    analyses.fit_size.iter().try_for_each(|it| report.check_fit(it))?;
    if let Some(search) = &analyses.search {
        filled("search.candidates", &search.candidates)?;
    }
    analyses.answers.iter().try_for_each(|it| report.check_answers(it))?;
    analyses.close_up.iter().try_for_each(close_up)?;
    analyses.trace.iter().try_for_each(|it| report.check_trace(it))
}

fn map(nodes: &[MapNode], layers: usize) -> Checked {
    filled("map", nodes)?;
    nodes.iter().enumerate().try_for_each(|(nth, node)| {
        let key = format!("map[{nth}]");
        each(&format!("{key}.inputs"), &node.inputs, |key, &input| {
            index(key, input, nth, "nodes before it")
        })?;
        node.layer.iter().try_for_each(|&layer| index(&format!("{key}.layer"), layer, layers, "layers"))
    })
}

impl QuantizeReport {
    fn check_labelled(&self, key: &str, accuracy: Option<f64>) -> Checked {
        present(key, accuracy.is_some(), self.data.labelled, "`data.labelled`")
    }

    fn check_baseline(&self, key: &str, is_there: bool) -> Checked {
        present(key, is_there, self.baseline.is_some(), "`baseline`")
    }

    fn check_score(&self, key: &str, score: &Score) -> Checked {
        self.check_labelled(&format!("{key}.accuracy"), score.accuracy)?;
        present(
            &format!("{key}.agreement"),
            score.agreement.is_some(),
            self.gives_classes(),
            "`model.classes`",
        )?;
        at_most(&format!("{key}.samples"), score.samples, self.data.scored_samples, "the scored samples")
    }

    /// Checks that a list has the layers' names, in their order.
    fn check_names<T>(&self, key: &str, items: &[T], name: fn(&T) -> &String) -> Checked {
        length(key, items, self.run.layers.len(), EACH_LAYER)?;
        items.iter().map(name).zip(&self.run.layers).enumerate().try_for_each(|(nth, (name, layer))| {
            let expected = format_args!("\"{}\", as in `layers`", layer.name);
            ensure(*name == layer.name, &format!("{key}[{nth}].name"), format_args!("\"{name}\""), expected)
        })
    }

    fn check_inspection(&self, inspection: &Inspection) -> Checked {
        let name = &inspection.layer;
        let Some(layer) = self.run.layers.iter().find(|layer| layer.name == *name) else {
            return ensure(false, "inspection.layer", format_args!("\"{name}\""), "the name of a layer");
        };
        let (channels, errors) = (layer.shape[0], &inspection.channel_mse);
        index("inspection.channel", inspection.channel.unwrap_or(0), channels, "the layer's channels")?;
        let runs = if layer.method.is_some() { 1 + usize::from(self.baseline.is_some()) } else { 0 };
        length("inspection.channel_mse", errors, runs, ", one for each run that quantizes the layer")?;
        each("inspection.channel_mse", errors, |key, it| {
            length(key, it, channels, ", one for each channel")
        })?;
        explanation("inspection.explanation", &inspection.explanation)?;
        each("inspection.outputs", &inspection.outputs, |key, it| {
            distribution(&format!("{key}.distribution"), &it.distribution)
        })
    }

    fn check_ladder(&self, rungs: &[Rung]) -> Checked {
        length("ladder", rungs, Arithmetic::ALL.len(), ", one for each rung")?;
        rungs.iter().zip(Arithmetic::ALL).enumerate().try_for_each(|(nth, (rung, &expected))| {
            let key = format!("ladder[{nth}]");
            ensure(rung.arithmetic == expected, &format!("{key}.arithmetic"), rung.arithmetic, expected)?;
            self.check_score(&key, &rung.score)?;
            self.check_baseline(&format!("{key}.gain"), rung.gain.is_some())?;
            self.check_baseline(&format!("{key}.baseline"), rung.baseline.is_some())?;
            rung.baseline.iter().try_for_each(|it| self.check_score(&format!("{key}.baseline"), it))
        })
    }

    fn check_stages(&self, stages: &[StageScore]) -> Checked {
        length("stages", stages, Stage::ALL.len(), ", one for each stage")?;
        stages.iter().zip(Stage::ALL).enumerate().try_for_each(|(nth, (it, &expected))| {
            ensure(it.stage == expected, &format!("stages[{nth}].stage"), it.stage, expected)?;
            self.check_score(&format!("stages[{nth}]"), &it.score)
        })
    }

    fn check_sweep(&self, points: &[SweepPoint]) -> Checked {
        let widths = Bits::ALL.len();
        length(
            "bits_sweep",
            points,
            points.len().max(1).next_multiple_of(widths),
            ", every width of each method",
        )?;
        points.iter().enumerate().try_for_each(|(nth, point)| {
            let key = format!("bits_sweep[{nth}]");
            let (method, bits) = (points[nth - nth % widths].method, Bits::ALL[nth % widths]);
            ensure(point.method == method, &format!("{key}.method"), point.method, method)?;
            ensure(point.bits == bits, &format!("{key}.bits"), point.bits, bits)?;
            self.check_score(&key, &point.score)
        })
    }

    fn check_fit(&self, fit: &SizeFit) -> Checked {
        let widths = |key: &str, it: &Widths| {
            length(&format!("{key}.weight_bits"), &it.weight_bits, self.run.layers.len(), EACH_LAYER)?;
            self.check_score(key, &it.score)
        };
        length("fit_size.uniform", &fit.uniform, Bits::ALL.len(), ", one for each width")?;
        each("fit_size.uniform", &fit.uniform, widths)?;
        present("fit_size.gain", fit.gain.is_some(), fit.fitted.is_some(), "`fit_size.fitted`")?;
        fit.fitted.iter().try_for_each(|fitted| {
            at_most("fit_size.fitted.weight_bytes", fitted.weight_bytes, fit.budget_bytes, "the budget")?;
            widths("fit_size.fitted", fitted)
        })
    }

    fn check_class(&self, key: &str, member: &str, class: u32) -> Checked {
        index(&format!("{key}.{member}"), class as usize, self.data.class_names.len(), "class names")
    }

    fn check_image(&self, key: &str, image: usize, label: u32, [float, quantized]: [Answer; 2]) -> Checked {
        index(&format!("{key}.image"), image, self.data.test_samples, "test samples")?;
        [("label", label), ("float.class", float.class), ("quantized.class", quantized.class)]
            .into_iter()
            .try_for_each(|(member, class)| self.check_class(key, member, class))
    }

    fn check_answers(&self, answers: &Answers) -> Checked {
        each("answers.changed", &answers.changed, |key, it| {
            self.check_image(key, it.image, it.label, [it.float, it.quantized])
        })?;
        each("answers.confusion", &answers.confusion, |key, cell| {
            self.check_class(key, "label", cell.label)?;
            self.check_class(key, "answer", cell.answer)?;
            [("count", cell.count), ("float_count", cell.float_count)].into_iter().try_for_each(
                |(member, count)| {
                    at_most(&format!("{key}.{member}"), count, self.data.scored_samples, "the scored samples")
                },
            )
        })
    }

    fn check_trace(&self, trace: &Trace) -> Checked {
        self.check_image("trace", trace.image, trace.label, [trace.float, trace.quantized])?;
        each("trace.layers", &trace.layers, arithmetic)
    }
}

/// Checks that a key is present exactly where `other` is.
fn present(key: &str, is_there: bool, must_be: bool, other: &str) -> Checked {
    let word = |is_there| if is_there { "present" } else { "absent" };
    ensure(is_there == must_be, key, word(is_there), format_args!("{}, to agree with {other}", word(must_be)))
}

fn shape(key: &str, sides: &[usize], most: usize) -> Checked {
    let values = sides.iter().try_fold(1, |values: usize, &side| values.checked_mul(side));
    let expected = format_args!("of at most {most} values, as many as there are in all");
    ensure(
        values.is_some_and(|values| values <= most),
        &format!("{key}.shape"),
        numbers::shape(sides),
        expected,
    )
}

fn clips(key: &str, clips: &[f32], shape: &[usize]) -> Checked {
    let rows = if clips.len() == 1 { 1 } else { shape.first().copied().unwrap_or(1) };
    length(key, clips, rows, ", one for each channel, or else a single clip")
}

fn layer(key: &str, layer: &LayerReport, weights: usize) -> Checked {
    filled(&format!("{key}.shape"), &layer.shape)?;
    shape(key, &layer.shape, weights)?;
    at_most(
        &format!("{key}.shape[0]"),
        layer.shape[0],
        MOST_CHANNELS,
        "the most channels that can be shown",
    )?;
    let parts = [
        ("weight_grid", layer.weight_grid.is_some()),
        ("weight_clips", !layer.weight_clips.is_empty()),
        ("input_grid", layer.input_grid.is_some()),
        ("input_clip", layer.input_clip.is_some()),
    ];
    for (member, is_there) in parts {
        present(&format!("{key}.{member}"), is_there, layer.method.is_some(), "the layer's `method`")?;
    }
    layer.method.map_or(Ok(()), |_| clips(&format!("{key}.weight_clips"), &layer.weight_clips, &layer.shape))
}

fn close_up(it: &CloseUp) -> Checked {
    let pixels = it.height.saturating_mul(it.width);
    let values = if it.float.len() == pixels { pixels } else { pixels.saturating_mul(3) };
    length("close_up.float", &it.float, values, ", one or three for each pixel")?;
    length("close_up.quantized", &it.quantized, values, ", as in `float`")?;
    ensure((1..=1 << 24).contains(&it.block), "close_up.block", it.block, format_args!("from 1 to 2²⁴"))?;
    at_most("close_up.channels", it.channels, MOST_CHANNELS << 6, "the most that an output has")
}

fn distribution(key: &str, distribution: &Distribution) -> Checked {
    let Distribution { low, high, counts, .. } = distribution;
    ensure(low < high, &format!("{key}.low"), low, format_args!("below {high}, the `high` beside it"))?;
    filled(&format!("{key}.counts"), counts)
}

fn explanation(key: &str, explanation: &Explanation) -> Checked {
    distribution(&format!("{key}.distribution"), &explanation.distribution)?;
    filled(&format!("{key}.iterates"), &explanation.iterates)?;
    filled(&format!("{key}.curve"), &explanation.curve)?;
    let mut last = 0.0;
    each(&format!("{key}.curve"), &explanation.curve, |key, point| {
        let before = std::mem::replace(&mut last, point.clip);
        ensure(
            point.clip >= before,
            &format!("{key}.clip"),
            point.clip,
            format_args!("at least {before}, the one before"),
        )
    })
}

/// The sum and the code are the device's own, so a report may truly show them to be wrong.
fn arithmetic(key: &str, layer: &LayerTrace) -> Checked {
    let LayerTrace { input_codes, weight_codes, products, sum, .. } = layer;
    length(&format!("{key}.input_codes"), input_codes, weight_codes.len(), ", one for each weight code")?;
    let exact: i64 = input_codes.iter().zip(weight_codes).map(|(&x, &w)| i64::from(x) * i64::from(w)).sum();
    let expected = format_args!("{exact}, as its codes give");
    ensure(i64::from(*products) == exact, &format!("{key}.products"), products, expected)?;
    let Some(rescale) = layer.rescale else { return Ok(()) };
    let floor = (i64::from(*sum) * i64::from(rescale.multiplier)) >> rescale.shift;
    let expected = format_args!("{floor} or the next number, as its sum, multiplier and shift give");
    ensure(
        (floor..=floor + 1).contains(&rescale.rounded),
        &format!("{key}.rescale.rounded"),
        rescale.rounded,
        expected,
    )
}
