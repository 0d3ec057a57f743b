//! What a model asks of its data, and how arrays answer that.

use crate::error::listed;

/// What data must hold to run an ONNX model.
#[derive(Clone, Debug)]
pub struct Needs {
    pub(crate) inputs: Vec<WantedInput>,
    /// Whether it has one input, which a batch of images or of rows can fill.
    pub takes_images: bool,
    /// The values in one sample of its first output, if its file says.
    pub(crate) output_size: Option<usize>,
}

#[derive(Clone, Debug)]
pub(crate) struct WantedInput {
    pub(crate) name: String,
    /// Each side that is fixed, if the number of axes is known.
    pub(crate) sides: Option<Vec<Option<usize>>>,
    pub(crate) is_integer: bool,
}

/// What one of a model's inputs gets.
#[derive(Clone, Debug, PartialEq)]
pub struct InputArray {
    pub(crate) name: String,
    /// The sides of the input for one sample.
    pub(crate) sides: Vec<usize>,
    /// Integers that serve every sample are known while the model is read, so they can choose its branches.
    pub(crate) fixed: Option<Vec<f64>>,
}

impl InputArray {
    /// A sentence for each array that has values in a sample, which says where they are.
    pub fn places(arrays: &[Self]) -> impl Iterator<Item = String> {
        arrays.iter().filter(|array| array.fixed.is_none()).scan(0, |end, array| {
            let (Self { name, sides, .. }, start) =
                (array, std::mem::replace(end, *end + array.len_in_row()));
            Some(format!("Input \"{name}\" is {sides:?}, in that order of axes, from place {start}."))
        })
    }

    /// How many of a sample's values are its own.
    pub(crate) fn len_in_row(&self) -> usize {
        if self.fixed.is_some() { 0 } else { self.sides.iter().product() }
    }
}

impl Needs {
    /// A sentence that tells what to give.
    pub fn words(&self) -> String {
        let inputs = listed(self.inputs.iter().map(WantedInput::words), 8);
        let remedy = match (self.takes_images, self.row_width()) {
            (true, Some(_)) => "Give rows that it could meet in use, as a CSV file or a NumPy array",
            (true, None) if self.takes_a_line() => "Give samples that it could meet in use, as a NumPy array",
            (true, None) => "Give samples that it could meet in use, as a folder of images or a NumPy array",
            (false, _) => {
                "Give an .npz with an array of each name, whose first axis counts the samples. One with just the input's shape serves them all"
            }
        };
        format!("it takes {inputs}. {remedy}")
    }

    fn takes_a_line(&self) -> bool {
        matches!(self.inputs[0].sides.as_deref(), Some([_, _] | [_, Some(1), _]))
    }

    /// The number of features, if it takes one row of them.
    pub(super) fn row_width(&self) -> Option<usize> {
        match (&self.inputs[..], self.inputs.first()?.sides.as_deref()?) {
            ([_], [_, width] | [width]) => *width,
            _ => None,
        }
    }
}

impl WantedInput {
    pub(super) fn words(&self) -> String {
        let side = |side: &Option<usize>| side.map_or("any".into(), |side| side.to_string());
        let sides = self.sides.as_ref().map_or("any shape".into(), |sides| {
            format!("shape [{}]", Vec::from_iter(sides.iter().map(side)).join(", "))
        });
        format!("\"{}\" ({} of {sides})", self.name, if self.is_integer { "integers" } else { "floats" })
    }

    /// The input's sides for one sample of an array, and the number of samples. That is `None` if one serves all.
    pub(super) fn fit(&self, array: &[usize]) -> Option<(Vec<usize>, Option<usize>)> {
        let unknown = vec![None; array.len()];
        let declared = self.sides.as_ref().unwrap_or(&unknown);
        let suits = |sides: &[usize]| {
            sides.len() == declared.len()
                && sides
                    .iter()
                    .zip(declared)
                    .all(|(&side, own)| side > 0 && own.is_none_or(|own| own == side))
        };
        if suits(array) && (declared.first() != Some(&None) || array[0] == 1) {
            return Some((array.to_vec(), None));
        }
        let (&samples, each) = array.split_first()?;
        // A sample may lack the batch axis, wherever that is.
        let with_batch = (0..=each.len()).map(|axis| [&each[..axis], &[1], &each[axis..]].concat());
        [each.to_vec()]
            .into_iter()
            .chain(with_batch)
            .find(|sides| suits(sides))
            .map(|sides| (sides, Some(samples)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_axis_counts_samples_unless_the_shape_is_the_inputs_own() {
        let state =
            WantedInput { name: "h".into(), sides: Some(vec![Some(2), None, Some(8)]), is_integer: false };
        assert_eq!(state.fit(&[2, 1, 8]), Some((vec![2, 1, 8], None)));
        assert_eq!(state.fit(&[50, 2, 1, 8]), Some((vec![2, 1, 8], Some(50))));
        assert_eq!(state.fit(&[50, 2, 8]), Some((vec![2, 1, 8], Some(50))));
        assert_eq!(state.fit(&[50, 3, 8]), None);
        let rate = WantedInput { sides: Some(Vec::new()), ..state };
        assert_eq!(
            [&[][..], &[9]].map(|array| rate.fit(array).map(|fit| fit.1)),
            [Some(None), Some(Some(9))]
        );
    }
}
