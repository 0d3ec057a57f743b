use clipscope_model::{IMAGENET_SIDE, Shape};

use super::proto;

/// A model's input as its file declares it, where a side may be left open.
#[derive(Debug)]
pub(super) struct Declared {
    pub(super) batch: usize,
    pub(super) batch_name: String,
    /// The input's 1, 2 or 3 sides, without the batch.
    sides: Vec<Option<usize>>,
    pub(super) channels_last: bool,
}

impl Declared {
    /// This gives `None` for an input that no batch of images or rows can fill.
    pub(super) fn new(port: &proto::Port) -> Option<Self> {
        let all = port.sides().unwrap_or(vec![None; 4]);
        let holds_values = !port.is_integer() || port.elem_type() == proto::data_type::UINT8;
        let (batch, sides) =
            all.split_first().filter(|(_, sides)| (1..=3).contains(&sides.len()) && holds_values)?;
        let channels_last = match sides[..] {
            [Some(1 | 3), ..] => false,
            [first, _, Some(last)] => last <= 4 && first.is_none_or(|first| first > last),
            _ => false,
        };
        let symbol = port.dimensions().and_then(|all| all[0].symbol.clone());
        let batch_name = symbol.filter(|name| !name.is_empty()).unwrap_or_else(|| "batch".into());
        Some(Self { batch: batch.unwrap_or(1), batch_name, sides: sides.to_vec(), channels_last })
    }

    /// Whether a side other than the batch is symbolic.
    pub(super) fn is_open(&self) -> bool {
        self.sides.contains(&None)
    }

    /// The input's sides for images of this shape, if it takes them.
    pub(super) fn sides_for(&self, image: Shape) -> Option<Vec<usize>> {
        let sides = match self.sides.len() {
            1 => vec![image.size()],
            2 if image.channels == 1 => vec![image.height, image.width],
            2 => vec![image.channels, image.pixels()],
            _ if self.channels_last => vec![image.height, image.width, image.channels],
            _ => image.sides().to_vec(),
        };
        sides
            .iter()
            .zip(&self.sides)
            .all(|(&side, declared)| declared.is_none_or(|declared| declared == side))
            .then_some(sides)
    }

    pub(super) fn usual(&self) -> Option<Shape> {
        let shape = |channels: Option<usize>, height: Option<usize>, width: Option<usize>| {
            Shape::new(
                channels.unwrap_or(3),
                height.or(width).unwrap_or(IMAGENET_SIDE),
                width.or(height).unwrap_or(IMAGENET_SIDE),
            )
        };
        let square = |channels: usize, len: usize| {
            Some(Shape::new(channels, (len / channels).isqrt(), (len / channels).isqrt()))
                .filter(|shape| shape.size() == len)
        };
        let usual = match self.sides[..] {
            [len] => square(1, len?).or(square(3, len?)).unwrap_or(Shape::new(1, 1, len?)),
            [height, width] => shape(Some(1), height, width),
            [height, width, channels] if self.channels_last => shape(channels, height, width),
            [channels, height, width] => shape(channels, height, width),
            _ => return None,
        };
        Some(usual).filter(|usual| usual.is_within_limits())
    }
}
