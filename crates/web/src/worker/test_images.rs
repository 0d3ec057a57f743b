//! Test images for the page to show.

use std::sync::Arc;

use clipscope_engine::Preprocessor;
use clipscope_formats::Dataset;
use clipscope_model::{Preprocessing, Resize};

use crate::protocol::Picture;

/// This is twice the side that the page draws. More would only lengthen the message.
const LARGEST_SIDE: usize = 112;

/// The test images of a data set, with the preparation that a model gives them.
#[derive(Clone)]
pub struct TestImages {
    pub(super) data: Arc<Dataset>,
    pub(super) preprocessor: Preprocessor,
}

impl TestImages {
    /// Returns an image as the model gets it. Returns `None` for one that is missing or unreadable, which a
    /// job reports.
    pub fn picture(&self, index: usize) -> Option<Picture> {
        let picture = self
            .preprocessor
            .picture(Some(&self.data.test).filter(|images| index < images.count())?, index)
            .ok()?;
        let (shape, mut smaller) = (picture.shape(), Preprocessing::default());
        smaller.resize = Some(Resize::ShorterSide(shape.height.min(shape.width).min(LARGEST_SIDE)));
        let picture = picture.clone().prepared(shape.channels, &smaller).unwrap_or(picture);
        Some(Picture { index, shape: picture.shape(), pixels: picture.into_bytes() })
    }
}
