//! Clips that are given after compensated rounding, and leave all other codes as they are.

use clipscope_model::{Network, Plan, Settings};

use super::Nudges;

/// Moves those clips from `nearest` to `compensated`. A channel whose own clip changes gets its nearest codes.
pub(crate) fn keep_codes(
    network: &Network,
    settings: &Settings,
    compensated: &mut Plan,
    nearest: &Plan,
    nudges: &mut Nudges,
) {
    let network = nearest.network(network);
    for (node, layer) in
        network.layers().filter(|it| settings.of_layer(&network.nodes()[it.0].name).keep_codes)
    {
        let (before, mut placed) = (&compensated.nodes[node], nearest.nodes[node].clone());
        let (Some(old), Some(codes), Some(new)) = (&before.weights, before.codes(), &mut placed.weights)
        else {
            continue;
        };
        let is_kept: Vec<bool> = (0..layer.bias.len())
            .map(|channel| {
                new.given(channel % new.rows).is_none_or(|clip| clip == old.clips[channel % old.rows])
            })
            .collect();
        new.calibrate(old.clips.iter().copied().cycle().take(new.rows).collect());
        placed.bias_shift = before
            .bias_shift
            .iter()
            .zip(&is_kept)
            .map(|(&shift, &is_kept)| if is_kept { shift } else { 0.0 })
            .collect();
        let rows = codes
            .codes
            .chunks(layer.conv.fan_in())
            .zip(&is_kept)
            .map(|(row, &is_kept)| is_kept.then_some(row));
        let is_sound = layer.round_to(&mut placed, rows);
        if let Some(nudges) = nudges.get_mut(&node) {
            let kept = nudges
                .iter()
                .zip(&is_kept)
                .map(|(nudges, &is_kept)| if is_kept && is_sound { nudges.clone() } else { Vec::new() });
            *nudges = kept.collect();
        }
        compensated.nodes[node] = placed;
    }
}
