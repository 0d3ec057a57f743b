//! The arithmetic of one image. Codes and sums are read back from the device, not worked out again.

use clipscope_experiment::{LayerTrace, Rescale, Trace};
use clipscope_model::{Arithmetic, Kernel, Kind, Program, SlotId, Values};

use crate::{Error, Monitor, job::Job, quantize::Basis, score::top_answer};

impl<M: Monitor> Job<'_, M> {
    pub(super) async fn trace(&mut self, image: usize, basis: &Basis<'_>) -> Result<Trace, Error> {
        let (network, data) = (self.network(), &self.subject.data);
        if image >= data.test.count() {
            let last = data.test.count() - 1;
            return Err(Error::Input(format!(
                "{}: there is no image {image}. Choose one from 0 to {last}",
                data.name
            )));
        }
        let input = self.test_input(&[image])?;
        let nodes: Vec<usize> = (0..network.nodes().len()).collect();
        let float = self.device.load(Program::float(network))?.reals(&input, &nodes).await?;
        let program = self.lower(&basis.main.plan, Arithmetic::Integer)?;
        let slots: Vec<SlotId> = (0..program.slots().len()).collect();
        let values = self.device.load(program.clone())?.run(&input, &slots).await?;

        let layers = network.layers().filter_map(|(node, _)| {
            trace_layer(&network.nodes()[node].name, &program, program.slot_of(node), &values, &float[node])
        });
        let output = program.slot_of(network.output());
        let float_answer = top_answer(&float[network.output()]);
        Ok(Trace {
            image,
            label: data.test.labels().map_or(float_answer.class, |labels| labels[image]),
            float: float_answer,
            quantized: top_answer(&program.slots()[output].reals(&values[output])),
            layers: layers.collect(),
        })
    }
}

/// Follows the layer's largest output: it survives pooling, and in the last layer it is the answer.
fn trace_layer(
    name: &str,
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
    let index = top_answer(&reals).class as usize;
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
        products: input_codes.iter().zip(&weight_codes).map(|(&x, &w)| i32::from(x) * i32::from(w)).sum(),
        input_codes,
        weight_codes,
        bias: weights.bias[channel],
        sum: sums[index],
        value: reals[index],
        float_value: float[index],
        rescale: rescale(program, slot, values, channel, sums[index]),
    })
}

/// Finds where a channel's largest sum becomes a code, past any ReLU and pooling.
fn rescale(program: &Program, slot: SlotId, values: &[Values], channel: usize, sum: i32) -> Option<Rescale> {
    let mut readers = (1..).zip(program.steps()).filter(|(_, step)| step.inputs == [slot]);
    readers.find_map(|(next, step)| {
        match (&step.kernel, &values[slot], &values[next], &program.slots()[next].kind) {
            (Kernel::Relu | Kernel::MaxPool(_), ..) => rescale(program, next, values, channel, sum),
            // A clamp is followed only where it leaves this sum as a ReLU would.
            (Kernel::ClampInt(bounds), ..) if bounds[channel][0] == 0 && sum <= bounds[channel][1] => {
                rescale(program, next, values, channel, sum)
            }
            (
                Kernel::Requantize(multipliers),
                Values::Sums(sums),
                Values::Codes(codes),
                Kind::Codes { grid, .. },
            ) => {
                let mut in_channel = (channel..sums.len()).step_by(multipliers.len());
                let index = in_channel.find(|&index| sums[index] == sum || sums[index] == sum.max(0))?;
                Some(Rescale {
                    multiplier: multipliers[channel].mantissa(),
                    shift: multipliers[channel].shift(),
                    rounded: multipliers[channel].apply(sum),
                    lowest: if sums[index] == sum { grid.lowest() } else { 0 },
                    highest: grid.highest(),
                    code: codes[index],
                })
            }
            _ => None,
        }
    })
}
