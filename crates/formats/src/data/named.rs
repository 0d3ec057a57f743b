//! NumPy arrays that are named as a model's inputs.

use std::{borrow::Cow, ops::Range};

use clipscope_model::Note;

use super::{
    Dataset, Images, InputArray, NO_LABELS, Needs, Part, WantedInput,
    arrays::read_labels,
    columns::{is_asked, is_named_as_labels, is_named_as_predictions},
    entries, no_such_labels,
};
use crate::{Contents, File, FormatError, archive, error::listed, file::stem, limits, npy::Array};

/// An f32 holds every integer up to this one.
const LARGEST_EXACT: f64 = (1 << 24) as f64;

struct Named {
    /// With any folders inside its archive, since `gpu_0/data` is a name that inputs have.
    path: String,
    part: Part,
    array: Array,
}

impl Named {
    /// `x`, `x_train` and `test_x` are all called `x`.
    fn is_called(&self, name: &str) -> bool {
        let is_split = |word: Option<&str>| {
            word.is_some_and(|word| {
                word.is_empty() || Part::named(word.trim_matches(['_', '-', '/'])) != Part::Unnamed
            })
        };
        [self.path.as_str(), self.own_name()]
            .iter()
            .any(|own| is_split(own.strip_prefix(name)) || is_split(own.strip_suffix(name)))
    }

    fn own_name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    fn is_labels(&self, asked: Option<&str>) -> bool {
        match asked {
            Some(NO_LABELS) => false,
            Some(asked) => is_asked(self.own_name(), asked),
            None => is_named_as_labels(self.own_name()) && !is_named_as_predictions(self.own_name()),
        }
    }

    /// Its rows, if each has as many values as the model's first output, and they are not one-hot labels.
    fn targets(&self, size: Option<usize>) -> Result<Option<Vec<Vec<f32>>>, FormatError> {
        let width: usize = self.array.sides.iter().skip(1).product();
        if size != Some(width) || self.array.sides.is_empty() || self.array.sides.len() > 2 {
            return Ok(None);
        }
        let values = self.array.element.doubles(&self.array.bytes()?);
        if let Some(at) = values.iter().position(|&value| !(value as f32).is_finite()) {
            return Err(self
                .array
                .data
                .error(format!("target {} is NaN or infinite. Remove that sample", at / width)));
        }
        let is_one_class = |row: &[f64]| {
            width > 1 && (row.iter().sum::<f64>() - 1.0).abs() < 0.01 && row.iter().all(|&value| value >= 0.0)
        };
        let rows = || values.chunks(width);
        Ok((!rows().all(is_one_class))
            .then(|| rows().map(|row| row.iter().map(|&value| value as f32).collect()).collect()))
    }
}

/// All arrays of numbers among some files.
pub(super) struct Arrays(Vec<Named>);

impl Arrays {
    pub(super) fn open(files: &[&File]) -> Result<Self, FormatError> {
        let mut unpacked = Vec::new();
        for &file in files {
            unpacked.extend(archive::entries(file)?.unwrap_or_else(|| vec![file.clone()]));
        }
        let entries = entries(&unpacked).into_iter().filter(|entry| !Array::is_of_other_values(entry.file));
        let named = |entry: super::Entry| {
            let path =
                [&entry.path[..entry.path.len() - 1], &[stem(entry.file.base_name())]].concat().join("/");
            Ok(Named { part: Part::within(&path), path, array: Array::open(entry.file)? })
        };
        entries.map(named).collect::<Result<_, _>>().map(Self)
    }

    pub(super) fn has_one_called(&self, name: &str) -> bool {
        self.0.iter().any(|named| named.is_called(name))
    }

    pub(super) fn has_samples_only(&self) -> bool {
        self.0.iter().all(|named| !named.is_labels(None))
    }

    /// Gives the scored split the targets of a regression, if an array has them.
    pub(super) fn add_targets(
        &self,
        mut data: Dataset,
        asked: Option<&str>,
        size: Option<usize>,
    ) -> Result<Dataset, FormatError> {
        let has_a_row_each =
            |named: &&Named| named.is_labels(asked) && named.array.sides.first() == Some(&data.test.count());
        let labels = self.0.iter().filter(has_a_row_each).min_by_key(|named| named.part);
        if let Some(targets) = labels.map(|named| named.targets(size)).transpose()?.flatten() {
            let name = &labels.expect("it has the targets").array.data.name;
            data.notes.retain(|note| !note.text.contains(name));
            data = if size == Some(1) { data } else { data.unlabelled() };
            data.test = data.test.with_targets(targets);
        }
        Ok(data)
    }

    /// The arrays that can fill an input. A model's only input takes any that are not labels, if none has its name.
    fn for_input(&self, input: &WantedInput, is_alone: bool, asked: Option<&str>) -> Vec<&Named> {
        let takes_any = is_alone && !self.has_one_called(&input.name);
        let suits = |named: &&Named| {
            if takes_any {
                !named.is_labels(asked) && !named.is_labels(None)
            } else {
                named.is_called(&input.name)
            }
        };
        self.0.iter().filter(suits).collect()
    }
}

pub(super) fn read(
    name: &str,
    arrays: &Arrays,
    needs: &Needs,
    asked: Option<&str>,
) -> Result<Dataset, FormatError> {
    let candidates = Vec::from_iter(
        needs.inputs.iter().map(|input| arrays.for_input(input, needs.inputs.len() == 1, asked)),
    );
    if let Some((missing, _)) = needs.inputs.iter().zip(&candidates).find(|it| it.1.is_empty()) {
        let found = listed(arrays.0.iter().map(|named| format!("\"{}\"", named.path)), 8);
        let problem = format!(
            "it has no array for the input {}, only {found}. Save one under that name",
            missing.words()
        );
        return Err(FormatError::new(name, problem));
    }
    let parts = || candidates.iter().flatten().map(|named| named.part);
    let has_training = parts().any(|part| part == Part::Train);
    let scored =
        parts().filter(|&part| part < Part::Unnamed || (part == Part::Unnamed && !has_training)).min();
    let mut splits = Vec::new();
    for part in scored.into_iter().chain(has_training.then_some(Part::Train)) {
        let feeds =
            needs.inputs.iter().zip(&candidates).map(|(input, all)| Feed::new(name, input, all, part));
        let rows = Rows::new(name, feeds.collect::<Result<_, _>>()?)?;
        let (inputs, count, width) =
            (Vec::from_iter(rows.feeds.iter().map(|feed| feed.input.clone())), rows.count, rows.width);
        let is_input = |named: &Named| candidates.iter().flatten().any(|it| std::ptr::eq(*it, named));
        let labels =
            arrays.0.iter().find(|named| named.is_labels(asked) && named.part == part && !is_input(named));
        let targets = labels.map(|named| named.targets(needs.output_size)).transpose()?.flatten();
        let classes =
            labels.filter(|named| named.array.sides.len() <= 2).map(|named| read_labels(&named.array, count));
        let classes = if targets.is_some() {
            classes.and_then(Result::ok).filter(|_| needs.output_size == Some(1))
        } else {
            classes.transpose()?
        };
        if let (Some(asked), None, true) =
            (asked.filter(|&asked| asked != NO_LABELS), labels, splits.is_empty())
        {
            return Err(no_such_labels(name, asked));
        }
        splits.push((
            Images::of_rows(File::lazy(name, rows), width, classes)?
                .with_targets(targets.unwrap_or_default()),
            inputs,
        ));
    }
    let (train, (test, inputs)) = (splits.get(1).cloned(), splits.swap_remove(0));
    if train.as_ref().is_some_and(|train| train.1 != inputs) {
        return Err(FormatError::new(
            name,
            "its splits differ in their shapes, or in an array that serves all samples. Save them alike",
        ));
    }
    let mut data = Dataset::of_splits(name, Some(test), train.map(|train| train.0))?.expect("it has a split");
    let shared =
        inputs.iter().filter(|input| input.fixed.is_some()).map(|input| format!("\"{}\"", input.name));
    let shared = Some(listed(shared, 4)).filter(|names| !names.is_empty());
    data.notes.extend(
        shared
            .map(|names| Note::info(format!("the model is calibrated and scored for one value of {names}"))),
    );
    Ok(Dataset { inputs, ..data })
}

/// The array that fills one input, in one split.
struct Feed {
    input: InputArray,
    array: Array,
    /// This is `None` if one serves all.
    samples: Option<usize>,
    is_integer: bool,
}

impl Feed {
    fn new(data: &str, wanted: &WantedInput, candidates: &[&Named], part: Part) -> Result<Self, FormatError> {
        let of_part = |part: Part| Vec::from_iter(candidates.iter().filter(|named| named.part == part));
        let (own, is_own) = Some((of_part(part), true))
            .filter(|own| !own.0.is_empty())
            .unwrap_or_else(|| (of_part(Part::Unnamed), false));
        let [Named { array, .. }] = own[..] else {
            let problem = format!(
                "a split has {} arrays for the input {}. Save one under that name",
                own.len(),
                wanted.words()
            );
            return Err(FormatError::new(data, problem));
        };
        let fit = wanted
            .fit(&array.sides)
            .filter(|(sides, samples)| (is_own || samples.is_none()) && limits::count(sides).is_some());
        let (sides, samples) = fit.ok_or_else(|| {
            array.data.error(format!(
                "its shape {:?} does not suit the input {}. Let its first axis count the samples of one split, or give it just the input's shape",
                array.sides,
                wanted.words()
            ))
        })?;
        let fixed = (wanted.is_integer && samples.is_none())
            .then(|| array.bytes().map(|bytes| array.element.doubles(&bytes)))
            .transpose()?;
        Ok(Self {
            input: InputArray { name: wanted.name.clone(), sides, fixed },
            array: array.clone(),
            samples,
            is_integer: wanted.is_integer,
        })
    }

    fn sample(&self, index: u64) -> Result<Vec<f64>, String> {
        let (Array { data, element, .. }, len) =
            (&self.array, (self.input.len_in_row() * self.array.element.size()) as u64);
        let values = element.doubles(
            &data.read(self.samples.map_or(0, |_| index * len), len).map_err(|error| error.to_string())?,
        );
        match values
            .iter()
            .find(|value| self.is_integer && (value.fract() != 0.0 || value.abs() > LARGEST_EXACT))
        {
            Some(value) => Err(format!(
                "sample {index} has {value} for the input \"{}\". Save whole numbers of at most {LARGEST_EXACT}",
                self.input.name
            )),
            None => Ok(values),
        }
    }
}

/// A file of f32 rows, each with one sample of every input. They are put together as they are read.
struct Rows {
    feeds: Vec<Feed>,
    count: usize,
    width: usize,
}

impl Rows {
    fn new(data: &str, feeds: Vec<Feed>) -> Result<Self, FormatError> {
        let counts = Vec::from_iter(feeds.iter().filter_map(|feed| Some((&feed.input.name, feed.samples?))));
        let count = counts.first().map_or(1, |first| first.1);
        if let Some((other, samples)) = counts.iter().find(|it| it.1 != count) {
            let problem = format!(
                "\"{}\" has {count} samples, and \"{other}\" has {samples}. Save as many of each",
                counts[0].0
            );
            return Err(FormatError::new(data, problem));
        }
        Ok(Self { count, width: feeds.iter().map(|feed| feed.input.len_in_row()).sum(), feeds })
    }
}

impl Contents for Rows {
    fn size(&self) -> u64 {
        (4 * self.count as u64).saturating_mul(self.width as u64)
    }

    fn read(&self, range: Range<u64>) -> Result<Cow<'_, [u8]>, String> {
        let (stride, mut bytes) = (4 * self.width as u64, Vec::new());
        for (row, feed) in (range.start / stride..range.end.div_ceil(stride))
            .flat_map(|row| self.feeds.iter().map(move |feed| (row, feed)))
        {
            bytes.extend(feed.sample(row)?.into_iter().flat_map(|value| (value as f32).to_le_bytes()));
        }
        Ok(bytes[(range.start % stride) as usize..][..(range.end - range.start) as usize].to_vec().into())
    }
}
