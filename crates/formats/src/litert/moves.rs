//! Moves and resizing.

use clipscope_model::{Blend, Rearrangement, Shape, Shapes};

use super::{
    graph::{Graph, Value, pixels_of},
    schema::{
        Builtin,
        Field::{Byte, Int},
    },
};

/// For each place along an axis, the place that it comes from. Padding has none.
type Sources = Vec<Option<usize>>;

impl Graph {
    pub(super) fn moved(
        &mut self,
        value: Value,
        by: &Rearrangement,
        Shapes { input, output }: Shapes,
    ) -> Value {
        let sources =
            Vec::from_iter(by.sources().iter().map(|&it| (it != Rearrangement::ZERO).then_some(it as usize)));
        self.gathered(value, sources, input, output)
    }

    /// `sources` has the place in `input` of each value of `output`.
    pub(super) fn gathered(&mut self, value: Value, sources: Sources, input: Shape, output: Shape) -> Value {
        if sources.iter().copied().eq((0..input.size()).map(Some)) {
            // Readers give a value the sides that they need.
            return value;
        }
        match by_axis(&sources, pixels_of(input), pixels_of(output)) {
            Some(axes) => self.picked(value, &pixels_of(input), &axes),
            None => self.picked(value, &[input.size()], &[sources]),
        }
    }

    /// This gives `None` for blends that none of LiteRT's ways of resizing has.
    pub(super) fn resized(
        &mut self,
        value: Value,
        blends: &[Vec<Blend>; 2],
        Shapes { input, output }: Shapes,
    ) -> Option<Value> {
        let only_source = |it: &Blend| {
            (it.share == 0.0 || it.sources[0] == it.sources[1]).then_some(Some(it.sources[0] as usize))
        };
        if let [Some(rows), Some(columns)] =
            blends.each_ref().map(|axis| axis.iter().map(only_source).collect())
        {
            return Some(self.picked(
                value,
                &pixels_of(input),
                &[rows, columns, (0..input.channels).map(Some).collect()],
            ));
        }
        let suits = |&(aligns_corners, half): &(bool, f32)| {
            blends.iter().zip([input.height, input.width]).all(|(blends, side)| {
                let shorter = f32::from(aligns_corners && blends.len() > 1);
                let ratio = (side as f32 - shorter) / (blends.len() as f32 - shorter);
                blends.iter().enumerate().all(|(nth, it)| {
                    let place = it.sources[0] as f32 * (1.0 - it.share) + it.sources[1] as f32 * it.share;
                    (place - ((nth as f32 + half) * ratio - half).clamp(0.0, side as f32 - 1.0)).abs() < 1e-2
                })
            })
        };
        let (aligns_corners, half) = [(false, 0.5), (true, 0.0), (false, 0.0)].into_iter().find(suits)?;
        let (value, size) = (
            self.reshaped(value, &pixels_of(input)),
            self.ints(&[2], [output.height as i32, output.width as i32]),
        );
        let options = [Int(0), Int(0), Byte(aligns_corners.into()), Byte((half > 0.0).into())];
        Some(self.apply(
            Builtin::ResizeBilinear,
            &[value.tensor, size],
            &options,
            &pixels_of(output),
            value.levels,
        ))
    }

    /// Takes the value as having these sides, and picks along each.
    fn picked(&mut self, value: Value, sides: &[usize], axes: &[Sources]) -> Value {
        let (mut value, mut margins) = (self.reshaped(value, sides), Vec::new());
        for (axis, (sources, &side)) in axes.iter().zip(sides).enumerate() {
            let before = sources.iter().position(Option::is_some).unwrap_or(0);
            let after = sources.iter().rev().position(Option::is_some).unwrap_or(0);
            let inner = &sources[before..sources.len() - after];
            margins.push([before, after]);
            if inner.iter().copied().eq((0..side).map(Some)) {
                continue;
            }
            // Zeros within come from one more place at the end.
            let mut amounts = vec![[0; 2]; sides.len()];
            amounts[axis][1] = inner.contains(&None).into();
            value = self.padded(value, &amounts, 0.0);
            let (places, mut sides) = (
                self.ints(&[inner.len()], inner.iter().map(|it| it.unwrap_or(side) as i32)),
                self.sides(value),
            );
            sides[axis] = inner.len();
            value =
                self.apply(Builtin::Gather, &[value.tensor, places], &[Int(axis + 1)], &sides, value.levels);
        }
        self.padded(value, &margins, 0.0)
    }
}

/// The sources along each axis, if a move treats each on its own. Three short lists then stand for one long one.
fn by_axis(sources: &[Option<usize>], from: [usize; 3], to: [usize; 3]) -> Option<[Sources; 3]> {
    let split = |place: usize, [_, width, channels]: [usize; 3]| {
        [place / channels / width, place / channels % width, place % channels]
    };
    let mut axes = to.map(|side| vec![None; side]);
    for (place, source) in sources.iter().enumerate().filter_map(|(place, &source)| Some((place, source?))) {
        (0..3).for_each(|axis| axes[axis][split(place, to)[axis]] = Some(split(source, from)[axis]));
    }
    let joined = |place: usize| {
        let [row, column, channel] = split(place, to);
        Some((axes[0][row]? * from[1] + axes[1][column]?) * from[2] + axes[2][channel]?)
    };
    sources.iter().copied().eq((0..sources.len()).map(joined)).then_some(axes)
}
