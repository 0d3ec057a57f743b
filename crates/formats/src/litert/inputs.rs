//! The file's inputs. A network takes one sample, and cuts any arrays out of it by moves, which the file can do without.

use clipscope_model::{Kernel, Network, Plan, Rearrangement, Shape};
use clipscope_quant::Levels;

use super::graph::{Graph, Value, pixels_of};
use crate::{InputArray, Interface};

/// One input, with the place in it of each of its values in the sample.
struct Port {
    name: String,
    shape: Shape,
    sides: Vec<usize>,
    places: Vec<usize>,
}

impl Port {
    fn of_array(array: &InputArray) -> Self {
        let (name, len) = (array.name.clone(), array.len_in_row());
        match array.sides[..] {
            [1, channels, height, width] if height <= 4 || width > 4 => {
                let shape = Shape::new(channels, height, width);
                let places =
                    (0..len).map(|at| at % shape.pixels() * channels + at / shape.pixels()).collect();
                Self { name, shape, sides: pixels_of(shape).to_vec(), places }
            }
            [1, height, width, channels] => {
                Self::as_it_is(name, Shape::new(channels, height, width), &array.sides[1..])
            }
            _ => Self::as_it_is(
                name,
                Shape::new(len, 1, 1),
                array.sides.strip_prefix(&[1]).unwrap_or(&array.sides),
            ),
        }
    }

    fn as_it_is(name: String, shape: Shape, sides: &[usize]) -> Self {
        Self { name, shape, sides: sides.to_vec(), places: (0..shape.size()).collect() }
    }
}

/// For each value of a node, the port and the place in it that it comes from. Padding has none.
type Origins = Vec<Option<(usize, usize)>>;

/// What the inputs come to.
pub(super) struct Inputs {
    pub(super) tensors: Vec<usize>,
    /// By node, whether it only moves the sample's values, and its result if anything but such a node needs that.
    pub(super) moved: Vec<Option<Option<Value>>>,
}

/// `demands` has each node's levels. This gives `None` if a move mixes several arrays.
pub(super) fn write(
    graph: &mut Graph,
    network: &Network,
    interface: &Interface,
    arrays: &[InputArray],
    plan: &Plan,
    demands: &[Option<Levels>],
) -> Option<Inputs> {
    let (nodes, shape, readers) = (network.nodes(), network.input_shape(), network.readers());
    let mut ports = Vec::from_iter(arrays.iter().filter(|array| array.fixed.is_none()).map(Port::of_array));
    if arrays.is_empty() {
        let sides = if shape.size() == shape.width { vec![shape.width] } else { pixels_of(shape).to_vec() };
        ports.push(Port::as_it_is(
            interface.inputs.first().map_or(&nodes[0].name, |port| &port.name).clone(),
            shape,
            &sides,
        ));
    }
    let sample = ports
        .iter()
        .enumerate()
        .flat_map(|(nth, port)| port.places.iter().map(move |&place| Some((nth, place))));
    let mut origins: Vec<Option<Origins>> = vec![Some(sample.collect())];
    for (index, node) in nodes.iter().enumerate().skip(1) {
        let earlier = origins[*node.inputs.first()?]
            .as_ref()
            .filter(|_| node.is_move() && plan.nodes[index].inputs.is_empty());
        origins.push(earlier.and_then(|earlier| {
            let Kernel::Gather(by) = node.op.float(network.shapes(index)) else { return None };
            Some(
                by.sources()
                    .iter()
                    .map(|&at| if at == Rearrangement::ZERO { None } else { earlier[at as usize] })
                    .collect(),
            )
        }));
    }
    let is_needed = |node: usize| {
        plan.nodes[node].output.is_some() || readers[node].iter().any(|&reader| origins[reader].is_none())
    };
    let needed = origins
        .iter()
        .enumerate()
        .filter_map(|(node, origins)| Some((node, origins.as_ref().filter(|_| is_needed(node))?)));
    let with_port = |(node, origins): (usize, &Origins)| {
        let port = origins.iter().flatten().next().map_or(0, |origin| origin.0);
        let places = origins.iter().map(|origin| origin.map(|origin| origin.1));
        origins.iter().flatten().all(|origin| origin.0 == port).then(|| (node, port, Vec::from_iter(places)))
    };
    let needed: Vec<_> = needed.map(with_port).collect::<Option<_>>()?;

    let mut inputs = Inputs {
        tensors: Vec::new(),
        moved: origins.iter().map(|origins| origins.as_ref().map(|_| None)).collect(),
    };
    for (nth, port) in ports.into_iter().enumerate() {
        let own = || needed.iter().filter(|it| it.1 == nth);
        let first = own().next().and_then(|it| demands[it.0]);
        let input = graph.value(&port.sides, first.filter(|_| own().all(|it| demands[it.0] == first)));
        graph.tensors[input.tensor].name = port.name;
        inputs.tensors.push(input.tensor);
        for (node, _, places) in own() {
            graph.scope.clone_from(&nodes[*node].name);
            let value = graph.gathered(input, places.clone(), port.shape, nodes[*node].shape);
            inputs.moved[*node] = Some(Some(graph.rounded(value, demands[*node])));
        }
    }
    Some(inputs)
}
