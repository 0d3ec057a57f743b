//! One opening: its files are sorted, put on the shelf, and paired.

use clipscope_engine::{Device, Monitor};
use clipscope_model::Tensor;

use super::{
    Host, Picked,
    arrival::Arrival,
    pair::Pair,
    pairing::{Matcher, Newcomers},
    shelf::Shelf,
};
use crate::{
    inputs::{Kind, Record},
    link::View,
    protocol::{Context, Opened, Source},
};

/// Also returns the pair that the opening led to, which the next job is likely to want.
pub(super) async fn open<H: Host>(
    shelf: &mut Shelf<H>,
    device: &mut Device,
    source: Source,
    files: Vec<Picked<H::Blob>>,
    context: &Context,
    monitor: &mut impl Monitor,
) -> (Opened, Option<Pair>) {
    let (mut arrival, mut new) = (Arrival::new(files), Newcomers::default());
    match &source {
        Source::Dropped(view) => {
            let has_own_model = context.waiting.model.is_some() || !context.in_use.model.is_built_in();
            arrival.sort(*view, has_own_model || *view == View::Path)
        }
        Source::Picked(kind) => arrival.sort_as(*kind),
        Source::Chosen(Kind::Model, file) => new.model = Some(file.clone()),
        Source::Chosen(_, file) => new.data = Some(file.clone()),
        Source::Answered(_) => {}
    }
    let Arrival { model, spare_models, data, classes, is_list_a_guess, tensors, documents, messages, .. } =
        arrival;
    let (mut opened, mut partners) = (Opened { messages, ..Opened::default() }, Vec::new());
    for (group, document) in documents {
        opened.documents.push((group.record.file.clone(), document));
        opened.records.push(shelf.hold(group));
    }
    for (file, group, tensors) in tensors {
        opened.tensors.push((file, tensor_names(&tensors)));
        opened.records.extend(group.map(|group| shelf.hold(group)));
    }
    let data = data.map(|(group, data)| {
        shelf.remember(&group.record.file, data);
        group
    });
    new.is_list_a_guess = is_list_a_guess;
    for (group, place) in [(model, &mut new.model), (data, &mut new.data), (classes, &mut new.classes)] {
        if let Some(group) = group {
            *place = Some(group.record.file.clone());
            partners.push(shelf.hold(group));
        }
    }

    if let [only] = &spare_models[..] {
        opened.set_aside.model = Some(only.record.file.clone());
    }
    if !spare_models.is_empty() {
        (opened.set_aside.data, opened.set_aside.classes) = (new.data.take(), new.classes.take());
    }
    opened.records.extend(spare_models.into_iter().map(|group| shelf.hold(group)));

    let mut matcher = Matcher { shelf, device, monitor, context, opened: &mut opened };
    let pair = match source {
        Source::Answered(inputs) => matcher.attempt(*inputs, false).await,
        _ => matcher.pair_up(&mut new).await,
    };
    // What was refused outright is not worth keeping.
    let is_used =
        |record: &Record| opened.pairing.is_some() && (record.kind != Kind::Classes || new.classes.is_some());
    partners.retain(|record| is_used(record) || opened.set_aside.files().any(|file| *file == record.file));
    opened.records.extend(partners);
    opened.records.iter().for_each(|record| shelf.store(record));
    (opened, pair)
}

/// Weights are what people come for, so matrices stand before biases.
pub(super) fn tensor_names(tensors: &[Tensor]) -> Vec<String> {
    let mut ordered: Vec<_> = tensors.iter().collect();
    ordered.sort_by_key(|tensor| tensor.shape().len() < 2);
    ordered.iter().map(|tensor| tensor.name().to_owned()).collect()
}
