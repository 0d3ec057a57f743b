//! One split of a data set. Its images stay in their files until they are asked for.

use std::{hash::Hasher, sync::Arc};

use clipscope_model::Shape;
use fnv::FnvHasher;

use super::{
    Picture, decode,
    picture::Pixels,
    reading::{Reading, Survey},
};
use crate::{File, FormatError, codecs, element::Element, limits};

/// This many images are looked at to tell what their values stand for. A file must be decoded for that.
const SURVEYED_ROWS: usize = 64;
const SURVEYED_DEEP_FILES: usize = 2048;
const SURVEYED_FILES: usize = 16;

/// One split of a data set. It is never empty, and its clones share the images.
#[derive(Clone, Debug)]
pub struct Images {
    source: Arc<Source>,
    pub(super) labels: Option<Vec<u32>>,
    /// These are indices into the source's images. They are absent if all are used in order.
    chosen: Option<Arc<[usize]>>,
    reading: Reading,
    /// For each of the source's samples, the values that a model should give for it.
    targets: Option<Arc<[Vec<f32>]>>,
}

#[derive(Debug)]
enum Source {
    Blocks(Layout, Vec<Block>),
    Files(Vec<File>),
}

/// How an array holds each image.
#[derive(Clone, Copy, Debug)]
pub(super) struct Layout {
    pub(super) shape: Shape,
    /// If this is true, an image is stored channel after channel, and not pixel after pixel.
    pub(super) planar: bool,
    pub(super) element: Element,
    /// The value of white where no reading gives one, unless the values are normalized already.
    pub(super) white: Option<f32>,
    /// Features are no pixels, whatever their range, so they have no white.
    pub(super) are_features: bool,
}

impl Layout {
    pub(super) fn bytes(shape: Shape, planar: bool) -> Self {
        Self { shape, planar, element: Element::U8, white: Some(255.0), are_features: false }
    }

    fn white_in(&self, reading: Reading) -> Option<f32> {
        let given = reading.white.filter(|_| self.element != Element::U8);
        given.map(|white| white.get() as f32).or(self.white).filter(|_| !reading.raw && !self.are_features)
    }
}

/// A block holds images at even steps through a file.
#[derive(Debug)]
pub(super) struct Block {
    pub(super) file: File,
    pub(super) start: u64,
    pub(super) stride: u64,
    pub(super) count: usize,
}

impl Images {
    pub(super) fn of_blocks(
        layout: Layout,
        blocks: Vec<Block>,
        labels: Option<Vec<u32>>,
    ) -> Result<Self, FormatError> {
        Self::check_count(&blocks[0].file, blocks.iter().map(|block| block.count).sum())?;
        Ok(Self {
            source: Source::Blocks(layout, blocks).into(),
            labels,
            chosen: None,
            reading: Reading::default(),
            targets: None,
        })
    }

    /// The values show where white lies, and whether flat rows of three channels are in planes.
    pub(super) fn of_array(
        mut layout: Layout,
        block: Block,
        is_flat: bool,
        labels: Option<Vec<u32>>,
    ) -> Result<Self, FormatError> {
        Self::check_count(&block.file, block.count)?;
        let (mut survey, mut roughness) = (Survey::default(), [0.0; 2]);
        for index in (0..block.count).step_by(block.count.div_ceil(SURVEYED_ROWS)) {
            let values = layout.element.doubles(&block.file.read(index as u64 * block.stride, block.stride)?);
            survey.add_numbers(values.iter().copied(), layout.element.is_float());
            // The pixel below is one row on in planes, and three with channels last.
            for (total, lag) in roughness.iter_mut().zip([layout.shape.width, 3 * layout.shape.width]) {
                *total += values.iter().zip(values.iter().skip(lag)).map(|(a, b)| (a - b).abs()).sum::<f64>();
            }
        }
        layout.planar &= !is_flat || layout.shape.channels != 3 || roughness[1] > 0.8 * roughness[0];
        if let Some(numbers) = survey.numbers.filter(|_| layout.element != Element::U8) {
            let white = [1.0, 255.0].into_iter().find(|&white| numbers.most <= f64::from(white) * 1.5);
            layout.white = (!numbers.go_below_zero()).then_some(white.unwrap_or(65535.0));
        }
        Self::of_blocks(layout, vec![block], labels)
    }

    /// Rows of so many floats, which enter a model as they are.
    pub(super) fn of_rows(file: File, width: usize, labels: Option<Vec<u32>>) -> Result<Self, FormatError> {
        let (shape, stride) = (Shape::new(1, 1, width), 4 * width as u64);
        if !shape.is_within_limits() {
            return Err(
                file.error(format!("a sample of {width} values is empty or too large. Give smaller ones"))
            );
        }
        let layout = Layout { shape, planar: true, element: Element::F32, white: None, are_features: true };
        Self::of_blocks(
            layout,
            vec![Block { count: (file.size() / stride) as usize, file, start: 0, stride }],
            labels,
        )
    }

    /// The same samples with a target for each, if there are as many.
    pub(super) fn with_targets(self, targets: Vec<Vec<f32>>) -> Self {
        Self {
            targets: (targets.len() == self.count() && self.chosen.is_none()).then(|| targets.into()),
            ..self
        }
    }

    /// Returns the values that a regression should give for a sample, if the data has them.
    pub fn target(&self, index: usize) -> Option<&[f32]> {
        Some(&self.targets.as_ref()?[self.in_source(index)])
    }

    pub(super) fn of_files(files: Vec<File>, labels: Option<Vec<u32>>) -> Option<Self> {
        (!files.is_empty()).then(|| Self {
            source: Source::Files(files).into(),
            labels,
            chosen: None,
            reading: Reading::default(),
            targets: None,
        })
    }

    pub(super) fn check_count(file: &File, count: usize) -> Result<(), FormatError> {
        match count {
            0 => Err(file.error("the data set is empty: it holds no images. Give one that has some")),
            1..=limits::IMAGES => Ok(()),
            _ => {
                Err(file
                    .error(format!("it holds more than the limit of {} images. Use a part", limits::IMAGES)))
            }
        }
    }

    /// Selects these images, in this order. Returns `None` if there are none.
    ///
    /// # Panics
    /// If an index is past the last image.
    pub fn subset(&self, indices: &[usize]) -> Option<Self> {
        assert!(indices.iter().all(|&index| index < self.count()), "an index is past the last image");
        (!indices.is_empty()).then(|| Self {
            source: self.source.clone(),
            labels: self.labels().map(|labels| indices.iter().map(|&index| labels[index]).collect()),
            chosen: Some(indices.iter().map(|&index| self.in_source(index)).collect()),
            reading: self.reading,
            targets: self.targets.clone(),
        })
    }

    /// Replaces each label, and drops the images whose label has no new one. Returns `None` if that is all of
    /// them.
    pub(super) fn renumbered(&self, place: impl Fn(u32) -> Option<u32>) -> Option<Self> {
        let Some(labels) = self.labels() else { return Some(self.clone()) };
        let (kept, labels): (Vec<usize>, Vec<u32>) =
            labels.iter().enumerate().filter_map(|(index, &label)| Some((index, place(label)?))).unzip();
        Some(Self { labels: Some(labels), ..self.subset(&kept)? })
    }

    /// Returns the same images, read with the parts of `reading` that apply to them.
    pub fn read_as(&self, mut reading: Reading) -> Self {
        reading.raw &= self.shape().is_some();
        Self { reading, ..self.clone() }
    }

    pub fn reading(&self) -> Reading {
        self.reading
    }

    pub fn survey(&self) -> Result<Survey, FormatError> {
        let first = self.survey_of(if self.shape().is_some() { SURVEYED_ROWS } else { SURVEYED_FILES })?;
        // A white that is too low would cut off the bright images that a few files do not show.
        match self.shape().is_none() && first.numbers.is_some() {
            true => self.survey_of(SURVEYED_DEEP_FILES),
            false => Ok(first),
        }
    }

    fn survey_of(&self, samples: usize) -> Result<Survey, FormatError> {
        let mut survey = Survey::default();
        for index in (0..self.count()).step_by(self.count().div_ceil(samples)) {
            match (&*self.source, self.locate(index)) {
                (Source::Files(_), (file, _)) => (codecs().survey)(file, &mut survey)?,
                (Source::Blocks(Layout { element: Element::U8, .. }, _), _) => break,
                (Source::Blocks(Layout { shape, element, .. }, _), (file, start)) => {
                    let bytes = file.read(start, (shape.size() * element.size()) as u64)?;
                    survey.add_numbers(element.doubles(&bytes).into_iter(), element.is_float());
                }
            }
        }
        Ok(survey)
    }

    fn in_source(&self, index: usize) -> usize {
        self.chosen.as_ref().map_or(index, |chosen| chosen[index])
    }

    pub fn count(&self) -> usize {
        if let Some(chosen) = &self.chosen {
            return chosen.len();
        }
        match &*self.source {
            Source::Blocks(_, blocks) => blocks.iter().map(|block| block.count).sum(),
            Source::Files(files) => files.len(),
        }
    }

    /// Returns the class of each image, unless they have no labels.
    pub fn labels(&self) -> Option<&[u32]> {
        self.labels.as_deref()
    }

    /// Returns the shape of an array's images. Image files each have their own.
    pub fn shape(&self) -> Option<Shape> {
        if let Source::Blocks(layout, _) = &*self.source { Some(layout.shape) } else { None }
    }

    /// Tells whether each sample is a row of features, and no image.
    pub fn are_features(&self) -> bool {
        matches!(&*self.source, Source::Blocks(layout, _) if layout.are_features)
    }

    /// Tells whether these enter a model as they are, with no mean or std.
    pub fn are_normalized(&self) -> bool {
        matches!(&*self.source, Source::Blocks(layout, _) if layout.white_in(self.reading).is_none())
    }

    /// Returns the name of the file that holds an image.
    ///
    /// # Panics
    /// If there is no such image.
    pub fn file_name(&self, index: usize) -> &str {
        &self.locate(index).0.name
    }

    /// Returns bytes that tell an image from others. A file is not decoded, since a later decoder may round
    /// differently.
    pub fn identity(&self, index: usize) -> Result<Vec<u8>, FormatError> {
        match &*self.source {
            Source::Files(_) => Ok(self.locate(index).0.bytes()?.to_vec()),
            Source::Blocks(..) => Ok(self.picture(index)?.into_bytes()),
        }
    }

    /// Tells an image from others, whatever its name and its lossless format. Checkpoints store these.
    /// It fails for an image that cannot be decoded.
    pub fn fingerprint(&self, index: usize) -> Result<u64, FormatError> {
        // An array is the same whatever it is taken for. A drawing in the transparency shows only in its reading.
        let reading = if self.shape().is_some() { Reading::default() } else { self.reading };
        let (mut hasher, picture) = (FnvHasher::default(), self.picture_as(index, reading)?);
        match self.shape().is_none().then(|| self.locate(index).0.bytes()).transpose()? {
            // A later decoder may round differently.
            Some(bytes) if decode::is_jpeg(&bytes) => hasher.write(&bytes),
            _ => picture.write_values(&mut hasher),
        }
        Ok(hasher.finish())
    }

    /// Reads and decodes one image.
    ///
    /// # Panics
    /// If there is no such image.
    pub fn picture(&self, index: usize) -> Result<Picture, FormatError> {
        self.picture_as(index, self.reading)
    }

    fn picture_as(&self, index: usize, reading: Reading) -> Result<Picture, FormatError> {
        let (file, start) = self.locate(index);
        let Source::Blocks(layout, _) = &*self.source else { return (codecs().picture)(file, reading) };
        let (Layout { shape, planar, element, .. }, white) = (*layout, layout.white_in(reading));
        let bytes = file.read(start, (shape.size() * element.size()) as u64)?;
        let pixels = if element == Element::U8 && white.is_some() {
            Pixels::Bytes(if planar { shape.interleave(&bytes) } else { bytes.into_owned() })
        } else {
            let values = element.floats("images", &bytes).map_err(|problem| file.error(problem))?;
            if !values.iter().all(|value| value.is_finite()) {
                let [sample, values] =
                    if layout.are_features { ["row", "values"] } else { ["image", "pixels"] };
                return Err(
                    file.error(format!("{sample} {index} holds NaN or infinity. Save finite {values}"))
                );
            }
            Pixels::of_numbers(if planar { shape.interleave(&values) } else { values }, white)
        };
        Ok(Picture::new(shape, pixels))
    }

    /// An image's file, and where in it the image starts.
    fn locate(&self, index: usize) -> (&File, u64) {
        let mut index = self.in_source(index);
        match &*self.source {
            Source::Files(files) => (&files[index], 0),
            Source::Blocks(_, blocks) => {
                for block in blocks {
                    match index.checked_sub(block.count) {
                        Some(later) => index = later,
                        None => return (&block.file, block.start + index as u64 * block.stride),
                    }
                }
                panic!("the index is past the last image")
            }
        }
    }
}
