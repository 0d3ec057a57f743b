//! The beginnings of the graph that is being read.

use clipscope_model::{Graph, Shape};

use super::{
    Importer,
    value::{Constant, Live, Value, natural_shape},
};
use crate::{InputArray, onnx::Port};

/// What a model's inputs are filled from.
#[derive(Clone, Copy)]
pub(crate) enum Feed<'a> {
    /// Its only input takes images, or rows, of this shape.
    Images(Shape),
    /// A sample is one row with the values of these arrays.
    Arrays(&'a [InputArray]),
}

impl Feed<'_> {
    pub(super) fn shape(self) -> Shape {
        match self {
            Self::Images(shape) => shape,
            Self::Arrays(arrays) => Shape::new(1, 1, arrays.iter().map(InputArray::len_in_row).sum()),
        }
    }

    pub(super) fn picture(self) -> Shape {
        let Self::Arrays(arrays) = self else { return self.shape() };
        let picture = arrays.iter().find_map(|array| match array.sides[..] {
            [1, height @ (5..), width, channels @ (1..=4)] | [1, channels, height, width] => {
                Some(Shape::new(channels, height, width))
            }
            _ => None,
        });
        picture.unwrap_or(self.shape())
    }
}

impl Importer<'_> {
    /// Gives each input its value, and returns the ports of those that an export could write afresh.
    pub(super) fn begin(&mut self, feed: Feed) -> Result<Vec<Port>, String> {
        let (ports, shape) = (self.onnx.inputs(), feed.shape());
        let whole = Live::new(Graph::INPUT, shape, shape.sides().to_vec());
        let Feed::Arrays(arrays) = feed else {
            let declared = self.onnx.declared().ok_or_else(|| self.onnx.needs().words())?;
            let sides = Some(shape)
                .filter(|image| image.is_within_limits())
                .and_then(|image| declared.sides_for(image));
            let sides = sides
                .ok_or_else(|| format!("its input \"{}\" does not take {shape} images", ports[0].name))?;
            let input = if declared.channels_last { whole.transposed(vec![1, 2, 0])? } else { whole };
            let input =
                Live { sides: [&[1], &sides[..]].concat(), is_integer: ports[0].is_integer(), ..input };
            self.values.insert(&ports[0].name, Value::Live(input));
            self.batch = declared.batch;
            return Ok(vec![Port {
                channels_last: declared.channels_last,
                ..Port::new(&ports[0].name, sides, ports[0].elem_type())
            }]);
        };
        let mut start = 0;
        for port in ports {
            let array = arrays
                .iter()
                .find(|array| array.name == port.name)
                .ok_or_else(|| self.onnx.needs().words())?;
            let value = match &array.fixed {
                Some(values) => {
                    self.varying.insert(&port.name);
                    Value::Constant(Constant::new(array.sides.clone(), values.clone(), port.is_integer()))
                }
                None => {
                    start += array.len_in_row();
                    let part = Live {
                        is_integer: port.is_integer(),
                        ..whole.part(start - array.len_in_row()..start, &array.sides)?
                    };
                    let shape = natural_shape(&part.sides);
                    Value::Live(part.held_by(self.settle(&port.name, &part, shape), shape))
                }
            };
            self.values.insert(&port.name, value);
        }
        Ok(Vec::new())
    }
}
