//! A graph as a FlatBuffer.

use std::collections::HashMap;

use flatbuffers::{
    FlatBufferBuilder, ForwardsUOffset, TableFinishedWIPOffset, Vector, WIPOffset,
    field_index_to_field_offset as slot,
};

use super::{
    graph::Graph,
    schema::{Builtin, Field, Operator, Tensor, Type},
};

const SCHEMA_VERSION: u32 = 3;
/// Kernels read a constant where it lies in the file, with vector loads.
const ALIGNMENT: usize = 16;

type Table = WIPOffset<TableFinishedWIPOffset>;

/// `inputs` and `outputs` are indices of tensors.
pub(super) fn encode(
    graph: &Graph,
    inputs: &[usize],
    outputs: &[usize],
    metadata: &[(String, String)],
) -> Vec<u8> {
    let mut encoder =
        Encoder { builder: FlatBufferBuilder::new(), buffers: Vec::new(), zero_points: HashMap::new() };
    // The first buffer stands for no data.
    encoder.buffer(&[]);
    let tensors = Vec::from_iter(graph.tensors.iter().map(|tensor| encoder.tensor(tensor)));
    let mut codes: Vec<(Builtin, i32)> = Vec::new();
    let operator = |operator: &Operator| {
        let has_int4 = operator.inputs.iter().any(|&input| graph.tensors[input].kind == Type::Int4);
        let code = (operator.kind, operator.kind.version(has_int4));
        let known = codes.iter().position(|&known| known == code).unwrap_or(codes.len());
        codes.extend((known == codes.len()).then_some(code));
        encoder.operator(operator, known)
    };
    let operators = Vec::from_iter(graph.operators.iter().map(operator));
    let metadata = Vec::from_iter(metadata.iter().map(|(key, value)| {
        let buffer = encoder.buffer(value.as_bytes());
        encoder.named(key, buffer)
    }));
    let ports = [inputs, outputs].map(|ports| {
        let named = Vec::from_iter(ports.iter().map(|&port| encoder.named(&graph.tensors[port].name, port)));
        encoder.builder.create_vector(&named)
    });
    let (inputs, outputs) = (encoder.indices(inputs), encoder.indices(outputs));
    let Encoder { mut builder, buffers, .. } = encoder;

    let (tensors, operators) = (builder.create_vector(&tensors), builder.create_vector(&operators));
    let subgraph = table(&mut builder, |it| {
        it.push_slot_always(slot(0), tensors);
        it.push_slot_always(slot(1), inputs);
        it.push_slot_always(slot(2), outputs);
        it.push_slot_always(slot(3), operators);
    });
    let key = builder.create_string("serving_default");
    let signature = table(&mut builder, |it| {
        it.push_slot_always(slot(0), ports[0]);
        it.push_slot_always(slot(1), ports[1]);
        it.push_slot_always(slot(2), key);
    });
    let codes = Vec::from_iter(codes.into_iter().map(|(kind, version)| {
        table(&mut builder, |it| {
            it.push_slot_always(slot(0), kind as i8);
            it.push_slot_always(slot(2), version);
            it.push_slot_always(slot(3), kind as i32);
        })
    }));
    let lists: [(u16, &[Table]); 5] =
        [(1, &codes), (2, &[subgraph]), (4, &buffers), (6, &metadata), (7, &[signature])];
    let lists: [(u16, WIPOffset<Vector<ForwardsUOffset<_>>>); 5] =
        lists.map(|(nth, list)| (nth, builder.create_vector(list)));
    // A buffer is built from its end, so this comes near the start of the file.
    let description = builder.create_string(concat!("clipscope ", env!("CARGO_PKG_VERSION")));
    let model = table(&mut builder, |it| {
        it.push_slot_always(slot(0), SCHEMA_VERSION);
        it.push_slot_always(slot(3), description);
        lists.into_iter().for_each(|(nth, list)| it.push_slot_always(slot(nth), list));
    });
    // The root's offset and the identifier are still to come.
    align(&mut builder, 8);
    builder.finish(model, Some("TFL3"));
    builder.finished_data().to_vec()
}

struct Encoder<'a> {
    builder: FlatBufferBuilder<'a>,
    buffers: Vec<Table>,
    /// By their number and their value. Tensors share these lists, which take 8 bytes a channel.
    zero_points: HashMap<(usize, i32), WIPOffset<Vector<'a, i64>>>,
}

impl<'a> Encoder<'a> {
    fn buffer(&mut self, bytes: &[u8]) -> usize {
        align(&mut self.builder, bytes.len());
        let data = (!bytes.is_empty()).then(|| self.builder.create_vector(bytes));
        self.buffers.push(table(&mut self.builder, |it| {
            data.into_iter().for_each(|data| it.push_slot_always(slot(0), data))
        }));
        self.buffers.len() - 1
    }

    fn indices(&mut self, values: &[usize]) -> WIPOffset<Vector<'a, i32>> {
        self.builder.create_vector_from_iter(values.iter().map(|&value| value as i32))
    }

    /// `Metadata` and `TensorMap` are both a name and an index.
    fn named(&mut self, name: &str, index: usize) -> Table {
        let name = self.builder.create_string(name);
        table(&mut self.builder, |it| {
            it.push_slot_always(slot(0), name);
            it.push_slot_always(slot(1), index as u32);
        })
    }

    fn tensor(&mut self, Tensor { name, sides, kind, quantization, bytes }: &Tensor) -> Table {
        let (buffer, shape) = (if bytes.is_empty() { 0 } else { self.buffer(bytes) }, self.indices(sides));
        let (builder, count) = (&mut self.builder, quantization.scales.len());
        let any_batch = [-1].into_iter().chain(sides.iter().skip(1).map(|&side| side as i32));
        let signature = bytes.is_empty().then(|| builder.create_vector(&Vec::from_iter(any_batch)));
        let parameters = (count > 0).then(|| {
            let zeros = || builder.create_vector(&vec![i64::from(quantization.zero_point); count]);
            let zeros = *self.zero_points.entry((count, quantization.zero_point)).or_insert_with(zeros);
            let scales = builder.create_vector(&quantization.scales);
            table(builder, |it| {
                it.push_slot_always(slot(2), scales);
                it.push_slot_always(slot(3), zeros);
                it.push_slot(slot(6), quantization.axis as i32, 0);
            })
        });
        let name = builder.create_string(name);
        table(builder, |it| {
            it.push_slot_always(slot(0), shape);
            it.push_slot_always(slot(1), *kind as i8);
            it.push_slot(slot(2), buffer as u32, 0);
            it.push_slot_always(slot(3), name);
            parameters.into_iter().for_each(|parameters| it.push_slot_always(slot(4), parameters));
            signature.into_iter().for_each(|signature| it.push_slot_always(slot(7), signature));
        })
    }

    fn operator(&mut self, operator: &Operator, code: usize) -> Table {
        let (inputs, outputs) = (self.indices(&operator.inputs), self.indices(&[operator.output]));
        let options = (operator.kind.options() > 0).then(|| {
            table(&mut self.builder, |it| {
                for (nth, field) in (0..).zip(&operator.options) {
                    match *field {
                        Field::Byte(value) => it.push_slot_always(slot(nth), value),
                        Field::Int(value) => it.push_slot_always(slot(nth), value as i32),
                        Field::Float(value) => it.push_slot_always(slot(nth), value),
                    }
                }
            })
        });
        table(&mut self.builder, |it| {
            it.push_slot(slot(0), code as u32, 0);
            it.push_slot_always(slot(1), inputs);
            it.push_slot_always(slot(2), outputs);
            it.push_slot(slot(3), operator.kind.options(), 0);
            options.into_iter().for_each(|options| it.push_slot_always(slot(4), options));
        })
    }
}

fn table(builder: &mut FlatBufferBuilder, fill: impl FnOnce(&mut FlatBufferBuilder)) -> Table {
    let start = builder.start_table();
    fill(builder);
    builder.end_table(start)
}

/// Pads so that what comes next, which has this many bytes, starts at a multiple of [`ALIGNMENT`].
fn align(builder: &mut FlatBufferBuilder, bytes: usize) {
    while !(builder.unfinished_data().len() + bytes).is_multiple_of(ALIGNMENT) {
        builder.push(0u8);
    }
}
