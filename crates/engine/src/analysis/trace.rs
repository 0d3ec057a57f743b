//! The arithmetic of one image. Codes and sums are read back from the device, not worked out again.

use std::collections::HashMap;

use clipscope_experiment::{LayerTrace, Rescale, Trace, TracedOutput};
use clipscope_model::{Arithmetic, Kernel, Kind, Program, SlotId, Values};

use super::Basis;
use crate::{Error, Monitor, batches::Samples, context::Context, metric::top_class, workload::Selection};

pub(super) async fn trace(
    cx: &mut Context<'_, impl Monitor>,
    image: usize,
    outputs: &[TracedOutput],
    basis: &Basis<'_>,
) -> Result<Trace, Error> {
    let (network, data) = (cx.network(), &cx.workload.data);
    if image >= data.test.count() {
        let last = data.test.count() - 1;
        return Err(Error::Input(format!(
            "{}: there is no image {image}. Choose one from 0 to {last}",
            data.name
        )));
    }
    let places = outputs.iter().map(|output| locate(cx, output)).collect::<Result<HashMap<_, _>, _>>()?;
    let input = Selection { indices: &[image], ..cx.scored }.read(0..1)?;
    let nodes: Vec<usize> = (0..network.nodes().len()).collect();
    let float = cx.load(&basis.main.plan.only(&[]), Arithmetic::Integer)?.reals(&input, &nodes).await?;
    let program = cx.lower(basis.main.plan, Arithmetic::Integer)?;
    let slots: Vec<SlotId> = (0..program.slots().len()).collect();
    let values = cx.device.load(program.clone())?.run(&input, &slots).await?;

    let layers = network.layers().filter_map(|(node, _)| {
        let (name, place) = (&network.nodes()[node].name, places.get(&node).copied());
        trace_layer(name, place, &program, program.slot_of(node), &values, &float[node])
    });
    let output = program.slot_of(network.output());
    let answer =
        |values: &[f64]| cx.workload.task.answer(values).expect("only a model that gives classes is traced");
    let float_answer = answer(&float[network.output()]);
    Ok(Trace {
        image,
        label: data.test.labels().map_or(float_answer.class, |labels| labels[image]),
        float: float_answer,
        quantized: answer(&program.slots()[output].reals(&values[output])),
        layers: layers.collect(),
    })
}

/// The layer's node, and the output's index among its values.
fn locate(cx: &Context<'_, impl Monitor>, output: &TracedOutput) -> Result<(usize, usize), Error> {
    let model = &cx.workload.name;
    let node = cx.network().find_layer(&output.layer).map_err(Error::in_file(model))?;
    let (shape, [channel, y, x]) = (cx.network().nodes()[node].shape, output.position);
    if channel >= shape.channels || y >= shape.height || x >= shape.width {
        return Err(Error::Input(format!(
            "{model}: there is no output {output}. Choose a channel, row and column within {shape}, counted from 0"
        )));
    }
    Ok((node, (y * shape.width + x) * shape.channels + channel))
}

/// Without an index, this follows the layer's largest output: it survives pooling, and in the last layer it is the
/// answer.
fn trace_layer(
    name: &str,
    index: Option<usize>,
    program: &Program,
    slot: SlotId,
    values: &[Values],
    float: &[f64],
) -> Option<LayerTrace> {
    let step = program.writer(slot)?;
    let (Kernel::ConvInt { conv, weights }, Values::Codes(codes), Values::Sums(sums)) =
        (&step.kernel, &values[step.inputs[0]], &values[slot])
    else {
        return None;
    };
    let reals = program.slots()[slot].reals(&values[slot]);
    let index = index.unwrap_or_else(|| top_class(&reals));
    let (channel, pixel) = (index % conv.output.channels, index / conv.output.channels);
    let (y, x) = (pixel / conv.output.width, pixel % conv.output.width);

    let mut input_codes = vec![0; conv.fan_in()];
    conv.window.visit(conv.input, y, x, |tap, source| {
        for (nth, input) in conv.input_channels(channel..channel + 1).enumerate() {
            input_codes[nth * conv.window.taps() + tap] = codes[source * conv.input.channels + input];
        }
    });
    let weight_codes = weights.codes[channel * conv.fan_in()..][..conv.fan_in()].to_vec();
    Some(LayerTrace {
        name: name.to_owned(),
        position: [channel, y, x],
        sides: Some([conv.output.channels, conv.output.height, conv.output.width]),
        products: input_codes.iter().zip(&weight_codes).map(|(&x, &w)| i32::from(x) * i32::from(w)).sum(),
        input_codes,
        weight_codes,
        bias: weights.bias[channel],
        sum: sums[index],
        value: reals[index],
        float_value: float[index],
        rescale: rescale(program, slot, values, channel, sums[index], false),
    })
}

/// Finds where a sum becomes a code, past any ReLU and pooling.
fn rescale(
    program: &Program,
    slot: SlotId,
    values: &[Values],
    channel: usize,
    sum: i32,
    after_relu: bool,
) -> Option<Rescale> {
    let mut readers = (1..).zip(program.steps()).filter(|(_, step)| step.inputs == [slot]);
    readers.find_map(|(next, step)| {
        let follow = |after_relu| rescale(program, next, values, channel, sum, after_relu);
        match (&step.kernel, &values[slot], &values[next], &program.slots()[next].kind) {
            (Kernel::Relu, ..) => follow(true),
            (Kernel::MaxPool(_), ..) => follow(after_relu),
            // A clamp is followed only where it leaves this sum as a ReLU would.
            (Kernel::ClampInt(bounds), ..) if bounds[channel][0] == 0 && sum <= bounds[channel][1] => {
                follow(true)
            }
            (
                Kernel::Requantize(multipliers),
                Values::Sums(sums),
                Values::Codes(codes),
                Kind::Codes(levels),
            ) => {
                let (multiplier, passed) = (multipliers[channel], if after_relu { sum.max(0) } else { sum });
                let (lowest, highest) = (if after_relu { 0 } else { levels.lowest }, levels.highest);
                let kept =
                    (channel..sums.len()).step_by(multipliers.len()).find(|&index| sums[index] == passed);
                let rounded = multiplier.apply(sum);
                Some(Rescale {
                    multiplier: multiplier.mantissa(),
                    shift: multiplier.shift(),
                    rounded,
                    lowest,
                    highest,
                    code: kept
                        .map_or(rounded.clamp(lowest.into(), highest.into()) as i16, |index| codes[index]),
                    pooled_away: kept.is_none(),
                })
            }
            _ => None,
        }
    })
}
