//! Data that only its model can make sense of: arrays by input name, rows of features, and targets.

use super::{
    Dataset, NO_LABELS, Needs, feature_rows, find_dataset,
    named::{self, Arrays},
    visible,
};
use crate::{File, FormatError, Model, codecs};

/// Reads the data among these files for this model. This gives `None` where [`read_dataset_with`](super::read_dataset_with)
/// does as well, or better explains what is wrong. With `raw`, an array that is named as the input enters it as it is.
pub fn read_inputs(
    model: &Model,
    name: &str,
    files: &[File],
    labels: Option<&str>,
    raw: bool,
) -> Result<Option<Dataset>, FormatError> {
    model.needs().map_or(Ok(None), |needs| (codecs().inputs)(model, needs, name, files, labels, raw))
}

pub(crate) fn read_needed(
    model: &Model,
    needs: Needs,
    name: &str,
    files: &[File],
    labels: Option<&str>,
    raw: bool,
) -> Result<Option<Dataset>, FormatError> {
    let those = |endings: &[&str]| {
        Vec::from_iter(visible(files).into_iter().filter(|file| file.has_extension(endings)))
    };
    let (arrays, tables) = (those(&["npy", "npz"]), those(&["csv", "tsv"]));
    let usual = || find_dataset(name, files, labels);
    if arrays.is_empty() {
        let is_table = !tables.is_empty() && !files.iter().any(super::has_picture_name);
        return match needs.row_width().filter(|_| is_table) {
            // A row of pixels may need a mean and a std.
            Some(width)
                if matches!(width, 784 | 3072) && !raw && usual().is_ok_and(|data| data.is_some()) =>
            {
                Ok(None)
            }
            Some(width) => feature_rows::read(name, &tables, labels, width, &needs).map(Some),
            None if needs.takes_images => Ok(None),
            None => Err(lacks_arrays(model, name, &needs)),
        };
    }
    let arrays = Arrays::open(&arrays)?;
    let is_named = arrays.has_one_called(&needs.inputs[0].name);
    let fits = |data: &Dataset| data.test.shape().is_none_or(|shape| model.accepts(shape));
    if !needs.takes_images || (raw && is_named) {
        let named = named::read(name, &arrays, &needs, labels);
        // Images may lack their channel axis, or have it elsewhere.
        if named.is_ok() || !needs.takes_images || !usual().is_ok_and(|data| data.as_ref().is_some_and(fits))
        {
            return named.map(Some);
        }
    }
    match usual() {
        Ok(Some(data)) if fits(&data) => Ok(Some(arrays.add_targets(data, labels, needs.output_size)?)),
        usual => {
            let unlabelled =
                usual.is_err().then(|| find_dataset(name, files, Some(NO_LABELS)).ok().flatten()).flatten();
            let targeted =
                unlabelled.map(|data| arrays.add_targets(data, labels, needs.output_size)).transpose()?;
            match targeted.filter(|data| data.test.target(0).is_some()) {
                Some(data) => Ok(Some(data)),
                None => Ok(named::read(name, &arrays, &needs, labels)
                    .ok()
                    .filter(|_| is_named || usual.is_ok() || arrays.has_samples_only())),
            }
        }
    }
}

fn lacks_arrays(model: &Model, data: &str, needs: &Needs) -> FormatError {
    FormatError::new(model.name(), format!("{data} has no arrays, and {}", needs.words()))
}
