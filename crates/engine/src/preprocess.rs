//! Bringing images to a model's input.

use clipscope_formats::{Dataset, Images, Model, Picture};
use clipscope_model::{Normalization, Note, Preprocessing, Question, Resize, Shape, Size};
use clipscope_quant::Cpu;

use crate::Error;

/// The number of image files that are looked at to tell whether all have one size.
const PROBES: usize = 8;
const IMAGENET_CLASSES: usize = 1000;

/// The preprocessing of one model's images.
#[derive(Clone, Copy, Debug)]
pub struct Preprocessor {
    input: Shape,
    asked: Preprocessing,
}

impl Preprocessor {
    pub fn new(input: Shape, asked: Preprocessing) -> Self {
        Self { input, asked }
    }

    /// The input shape of a model that is yet to be made: the size asked for, or else the images' own if they share one
    /// of at most `largest_side`, or else a square of `usual_side`. An array always keeps its size unless asked.
    pub fn natural_input(
        images: &Images,
        asked: Preprocessing,
        largest_side: usize,
        usual_side: usize,
    ) -> Result<Shape, Error> {
        let (own, is_uniform) = own_shape(images)?;
        let keeps_size =
            images.shape().is_some() || (is_uniform && own.height.max(own.width) <= largest_side);
        Ok(match asked_size(asked) {
            Some(Size { height, width }) => Shape { height, width, ..own },
            None if keeps_size => own,
            None => Shape { height: usual_side, width: usual_side, ..own },
        })
    }

    /// One image as the model gets it, before the mean and the std.
    pub fn picture(&self, images: &Images, index: usize) -> Result<Picture, Error> {
        self.prepare(images.picture(index)?, &self.preprocessing(images), images, index)
    }

    /// As [`Preprocessor::picture`], but of the part that `choose` cuts from the image, stretched to the model's size.
    pub fn stretched_part(
        &self,
        images: &Images,
        index: usize,
        choose: impl FnOnce(&Picture) -> Picture,
    ) -> Result<Picture, Error> {
        let mut steps = self.asked;
        (steps.resize, steps.crop) = (Some(Resize::Exactly(size_of_image(self.input))), None);
        self.prepare(choose(&images.picture(index)?), &steps, images, index)
    }

    fn prepare(
        &self,
        picture: Picture,
        steps: &Preprocessing,
        images: &Images,
        index: usize,
    ) -> Result<Picture, Error> {
        let shape = picture.shape();
        picture
            .prepared(self.input.channels, steps)
            .filter(|picture| picture.shape() == self.input)
            .ok_or_else(|| {
                let cause = if shape.channels != self.input.channels
                    && !matches!([shape.channels, self.input.channels], [1 | 3, 1 | 3])
                {
                    "only grey and colour convert to each other. Give arrays with the model's channels"
                } else if images.are_normalized() {
                    "its values enter the model raw, and are no pixels to resize. Save them at its size"
                } else {
                    "its proportions are too extreme. Crop or remove it"
                };
                Error::Input(format!(
                    "{}: a {shape} image cannot be brought to {}: {cause}",
                    images.file_name(index),
                    self.input
                ))
            })
    }

    pub(crate) fn pictures(
        &self,
        cpu: Cpu,
        images: &Images,
        indices: &[usize],
    ) -> Result<Vec<Picture>, Error> {
        let read =
            |indices: &[usize]| indices.iter().map(|&index| self.picture(images, index)).collect::<Vec<_>>();
        cpu.map_chunks(indices, indices.len().div_ceil(cpu.threads()).max(1), read)
            .into_iter()
            .flatten()
            .collect()
    }

    /// What was asked for, and whatever more it takes to reach the model's size. An array is taken to have
    /// its size on purpose, so it is changed only when asked.
    pub fn preprocessing(&self, images: &Images) -> Preprocessing {
        let (mut steps, size) = (self.asked, size_of_image(self.input));
        images.reading().record_in(&mut steps);
        match (steps.resize, steps.crop) {
            (None, None) if images.shape().is_some() && steps.pad.is_none() => {}
            _ if steps.pad.is_some() => (steps.resize, steps.crop) = (Some(Resize::Exactly(size)), None),
            (None, None) if size.height == size.width => {
                (steps.resize, steps.crop) = (Some(Resize::ShorterSide(size.width)), Some(size))
            }
            (None, None) => steps.resize = Some(Resize::Exactly(size)),
            (Some(resize), None) if resize != Resize::Exactly(size) => steps.crop = Some(size),
            _ => {}
        }
        steps
    }

    pub(crate) fn check(&self, model: &str, data: &Dataset) -> Result<(), Error> {
        let found = match (self.asked.crop, self.asked.resize, data.test.shape()) {
            (Some(Size { height, width }), ..) => Shape { height, width, ..self.input },
            (None, None, Some(shape)) if self.asked.pad.is_none() => shape,
            _ => self.input,
        };
        if found != self.input {
            return Err(misfit(model, data, Some(self.input), found));
        }
        self.picture(&data.test, 0).map(drop)
    }
}

/// Image files hold pixels, so asking for raw values makes sense only where some set is of arrays.
pub fn check_raw<'a>(asked: Preprocessing, mut sets: impl Iterator<Item = &'a Dataset>) -> Result<(), Error> {
    match sets.next() {
        Some(data)
            if asked.raw && data.test.shape().is_none() && sets.all(|data| data.test.shape().is_none()) =>
        {
            let cause =
                format!("{}: these are image files, and only arrays can enter a model raw", data.name);
            let answer =
                Note::advice("Give it their bytes from 0 to 255").set("mean", 0).set("std", 1.0f32 / 255.0);
            Err(Error::Question(Question::new(cause, [answer])))
        }
        _ => Ok(()),
    }
}

pub(crate) fn normalized(pictures: &[Picture], normalization: &Normalization) -> Vec<f32> {
    let Some(shape) = pictures.first().map(Picture::shape) else { return Vec::new() };
    let tables: Vec<[f32; 256]> = (0..shape.channels).map(|channel| normalization.table(channel)).collect();
    let mut input = Vec::with_capacity(pictures.len() * shape.size());
    pictures.iter().for_each(|picture| picture.normalize_into(normalization, &tables, &mut input));
    input
}

/// The sizes at which a model could get the images.
pub(crate) struct Sizes {
    pub(crate) likeliest: Shape,
    /// The second choice, if the model takes both the images' own size and its usual one.
    pub(crate) other: Option<Shape>,
    own: Option<Shape>,
}

impl Sizes {
    /// The note that tells which size was taken, where there was a choice.
    pub(crate) fn note(&self, input: Shape) -> Option<Note> {
        let [input, own] = [input, self.own?].map(|shape| format!("{}×{}", shape.height, shape.width));
        Some(
            Note::info(format!("the model takes more than one size, and gets these {own} images at {input}"))
                .give("resize"),
        )
    }
}

pub(crate) fn sizes(model: &Model, data: &Dataset, asked: Preprocessing) -> Result<Sizes, Error> {
    let (usual, (own, is_uniform)) = (model.usual_input(), own_shape(&data.test)?);
    // Photographs would be squeezed into one line, as if they were a sound or a row of features.
    let are_squeezed = data.test.shape().is_none()
        && own.height > 1
        && usual.is_none_or(|usual| usual.height == 1)
        && asked_size(asked).is_none();
    if let Some(needs) = model.needs().filter(|needs| !needs.takes_images || are_squeezed) {
        let cause = format!("{} does not fit {}: {}", model.name(), data.name, needs.words());
        return Err(Error::Question(Question::new(
            cause,
            [Note::advice("Use the data that the model was trained for")],
        )));
    }
    let sized = |Size { height, width }| Shape { channels: usual.unwrap_or(own).channels, height, width };
    let as_they_are = sized(size_of_image(own));
    let input = match (asked_size(asked).map(sized), usual) {
        (Some(input), _) if model.accepts(input) || asked.crop.is_some() => input,
        // A resize may be larger than the input, which is then cut from its centre.
        (Some(input), usual) => usual.unwrap_or(input),
        (None, _) if data.test.shape().is_some() && asked.pad.is_none() => own,
        (None, Some(usual)) if is_uniform && as_they_are != usual && model.accepts(as_they_are) => {
            return Ok(either_size(model, as_they_are, usual));
        }
        (None, usual) => usual.unwrap_or(own),
    };
    if !model.accepts(input) {
        return Err(misfit(model.name(), data, usual, input));
    }
    Ok(Sizes { likeliest: input, other: None, own: None })
}

fn size_of_image(shape: Shape) -> Size {
    Size { height: shape.height, width: shape.width }
}

fn asked_size(asked: Preprocessing) -> Option<Size> {
    asked.crop.or(asked.resize.map(|resize| resize.of(Size { height: 1, width: 1 })))
}

fn either_size(model: &Model, own: Shape, usual: Shape) -> Sizes {
    let (likeliest, other) = match model.build(usual).map(|built| built.network.classes()) {
        Err(_) => (own, None),
        // An ImageNet model takes small images too, but is poor at them.
        Ok(IMAGENET_CLASSES) => (usual, None),
        Ok(_) if own.pixels() > usual.pixels() => {
            (usual, Some(own).filter(|own| own.pixels() <= 4 * usual.pixels()))
        }
        Ok(_) => (own, Some(usual)),
    };
    Sizes { likeliest, other, own: Some(own) }
}

/// The first image's shape with the most channels that any seems to have, and whether the others seem to share its
/// size.
fn own_shape(images: &Images) -> Result<(Shape, bool), Error> {
    let probes = (0..images.count()).step_by(images.count().div_ceil(PROBES));
    let shapes = probes.map(|index| Ok(images.picture(index)?.shape())).collect::<Result<Vec<_>, Error>>()?;
    let channels = shapes.iter().map(|shape| shape.channels).fold(0, usize::max);
    Ok((
        Shape { channels, ..shapes[0] },
        shapes.iter().all(|shape| (shape.height, shape.width) == (shapes[0].height, shapes[0].width)),
    ))
}

fn misfit(model: &str, data: &Dataset, takes: Option<Shape>, found: Shape) -> Error {
    if let Some(takes) = takes.filter(|_| data.test.are_features() && data.test.shape() == Some(found)) {
        return Error::Input(format!(
            "{model} does not fit {}: it takes {} values ({takes}), and each row here has {}. Use the data that the model was trained for, in the shape that it takes",
            data.name,
            takes.size(),
            found.size()
        ));
    }
    let cause = takes.map_or(format!("it does not take {found} images"), |takes| {
        format!("it takes {takes} images, and these are {found}")
    });
    let converts = |takes: &Shape| {
        takes.channels == found.channels || matches!([takes.channels, found.channels], [1 | 3, 1 | 3])
    };
    let resize = takes.filter(|takes| {
        converts(takes) && takes.height > 1 && !data.test.are_normalized() && data.test.shape() == Some(found)
    });
    let resize = resize.map(|takes| Note::advice("Resize the images").set("resize", size_of_image(takes)));
    let other_data = Note::advice("Use the data that the model was trained for, at its size");
    Error::Question(Question::new(
        format!("{model} does not fit {}: {cause}", data.name),
        [other_data].into_iter().chain(resize),
    ))
}
