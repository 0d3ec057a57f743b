//! Saved reports as rows of text, each table under its header.

use clipscope_experiment::{ClipReport, Group, Spread, words::*};

use crate::{
    prose::method_name,
    rows::{Rows, under},
};

/// The groups have one task, and there is at least one.
pub(super) fn results(groups: &[Group]) -> Rows {
    let models: Vec<String> = groups.iter().map(|group| group.subject.clone()).collect();
    let mut rows: Vec<_> = models.iter().zip(groups).collect();
    rows.sort_by_cached_key(|&(model, group)| (models.iter().position(|first| first == model), group.rank()));
    let row = |(model, group): (&String, &Group)| {
        let method = [group.method(), group.variant.clone()].into_iter().filter(|part| !part.is_empty());
        let seconds = Spread::of(group.finished().filter_map(|run| run.seconds()));
        vec![
            model.clone(),
            group.bits(),
            method.collect::<Vec<_>>().join(", "),
            group.seeds(),
            spread(group.figure()),
            spread(group.second_figure()),
            seconds.map_or("–".into(), |seconds| duration(seconds.mean)),
        ]
    };
    let [first, second] = groups[0].figure_names();
    let header = ["Model", "Bits", "Method", "Seeds", first, second, "Time a run"];
    let is_timed = groups.iter().flat_map(Group::finished).any(|run| run.seconds().is_some());
    let columns = header.len() - usize::from(!is_timed);
    under(&header[..columns], rows.into_iter().map(|group| row(group)[..columns].to_vec()))
}

pub(super) fn clipped(reports: &[ClipReport]) -> Rows {
    let row = |report: &ClipReport| {
        let settings = &report.settings;
        vec![
            report.data.name.clone(),
            grid(settings.grid),
            method_name(settings.method),
            range(&report.clips),
            number(report.mse),
        ]
    };
    under(&["File", "Grid", "Method", "Clips", "Squared error"], reports.iter().map(row))
}
