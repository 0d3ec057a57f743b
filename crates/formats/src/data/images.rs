//! One split of a data set. Its images stay in their files until they are asked for.

use std::sync::Arc;

use clipscope_model::Shape;

use super::{Picture, picture::Pixels};
use crate::{File, FormatError, element::Element, limits};

/// One split of a data set. Never empty. Clones share the images.
#[derive(Clone, Debug)]
pub struct Images {
    source: Arc<Source>,
    pub(super) labels: Option<Vec<u32>>,
    /// The source's images that these are, if not all in order.
    chosen: Option<Arc<[usize]>>,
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
    /// Channel after channel, rather than pixel after pixel.
    pub(super) planar: bool,
    pub(super) element: Element,
    /// The value of white, unless the values are normalized already.
    pub(super) white: Option<f32>,
}

impl Layout {
    pub(super) fn bytes(shape: Shape, planar: bool) -> Self {
        Self { shape, planar, element: Element::U8, white: Some(255.0) }
    }
}

/// Images at even steps through a file.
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
        Ok(Self { source: Source::Blocks(layout, blocks).into(), labels, chosen: None })
    }

    pub(super) fn of_files(files: Vec<File>, labels: Option<Vec<u32>>) -> Option<Self> {
        (!files.is_empty()).then(|| Self { source: Source::Files(files).into(), labels, chosen: None })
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

    /// These of the images, in this order. `None` if there are none.
    ///
    /// # Panics
    /// If an index is past the last image.
    pub fn subset(&self, indices: &[usize]) -> Option<Self> {
        assert!(indices.iter().all(|&index| index < self.count()), "an index is past the last image");
        (!indices.is_empty()).then(|| Self {
            source: self.source.clone(),
            labels: self.labels().map(|labels| indices.iter().map(|&index| labels[index]).collect()),
            chosen: Some(indices.iter().map(|&index| self.in_source(index)).collect()),
        })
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

    /// The class of each image, unless they have no labels.
    pub fn labels(&self) -> Option<&[u32]> {
        self.labels.as_deref()
    }

    /// The shape of an array's images. Image files each have their own.
    pub fn shape(&self) -> Option<Shape> {
        if let Source::Blocks(layout, _) = &*self.source { Some(layout.shape) } else { None }
    }

    /// Whether these are floats that a mean has been taken from already.
    pub fn are_normalized(&self) -> bool {
        matches!(&*self.source, Source::Blocks(Layout { white: None, .. }, _))
    }

    /// The name of the file that holds an image.
    ///
    /// # Panics
    /// If there is no such image.
    pub fn file_name(&self, index: usize) -> &str {
        &self.locate(index).0.name
    }

    /// Bytes that tell an image from others. A file is not decoded, since a later decoder may round differently.
    #[doc(hidden)]
    pub fn identity(&self, index: usize) -> Result<Vec<u8>, FormatError> {
        match &*self.source {
            Source::Files(_) => Ok(self.locate(index).0.bytes()?.to_vec()),
            Source::Blocks(..) => Ok(self.picture(index)?.into_bytes()),
        }
    }

    /// Reads and decodes one image.
    ///
    /// # Panics
    /// If there is no such image.
    pub fn picture(&self, index: usize) -> Result<Picture, FormatError> {
        let (file, start) = self.locate(index);
        let Source::Blocks(layout, _) = &*self.source else { return Picture::decode(file) };
        let Layout { shape, planar, element, white } = *layout;
        let bytes = file.read(start, (shape.size() * element.size()) as u64)?;
        let pixels = if element == Element::U8 {
            Pixels::Bytes(if planar { shape.interleave(&bytes) } else { bytes.into_owned() })
        } else {
            let values = element.floats("images", &bytes).map_err(|problem| file.error(problem))?;
            if !values.iter().all(|value| value.is_finite()) {
                return Err(file.error(format!("image {index} holds NaN or infinity. Save finite pixels")));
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
