use clipscope_experiment::{Epoch, Group, Status, StudyReport, TrainReport, words::*};

use super::{device_line, notes, scale::sent, table};

pub(crate) fn run(report: &TrainReport) -> String {
    let (model, data) = (&report.model, &report.data);
    let mut text =
        format!("model   {}: {}, {} parameters\n", model.name, model.input, count(report.parameters));
    text += &format!(
        "data    {}: {} to train, {} to test\n",
        data.name,
        count(data.train_images),
        count(data.test_images)
    );
    text += &format!("recipe  {}, seed {}\n", recipe(&report.recipe), report.seed);
    text += &format!("bits    {}\n", Group::all([report])[0].label());
    text += &match &report.parallel {
        None => device_line(&report.device),
        Some(parallel) => format!(
            "devices {}\n{}",
            parallel.cluster,
            sent(parallel.gradient_bytes, Some(parallel.buffer_bytes))
        ),
    };
    if !report.epochs.is_empty() {
        let row = |(nth, epoch): (usize, &Epoch)| {
            let accuracies = [epoch.train_accuracy, epoch.test_accuracy].map(percent);
            [
                vec![nth.to_string(), number(epoch.train_loss)],
                accuracies.into(),
                vec![duration(epoch.seconds)],
            ]
            .concat()
        };
        text += &table(
            &["epoch", "loss", "train accuracy", "test accuracy", "time"],
            (1..).zip(&report.epochs).map(row),
        );
    }
    match (report.status, report.accuracy().zip(report.integer_accuracy)) {
        (Status::Finished, None) => {}
        (_, Some((trained, integer))) => {
            text += &format!("\nin integers: {} ({} points)\n", percent(integer), points(integer - trained));
        }
        (status, _) => {
            text += &format!(
                "\n{status} after {} of {} steps\n",
                count(report.steps),
                count(report.planned_steps())
            )
        }
    }
    text + &notes(&report.notes)
}

pub(crate) fn study(study: &StudyReport) -> String {
    let row = |group: Group| {
        vec![
            format!("{}: {}", group.model(), group.label()),
            group.seeds(),
            spread(group.accuracy()),
            spread(group.integer_accuracy()),
        ]
    };
    let mut groups = Group::all(&study.runs);
    groups.sort_by_key(|group| (group.model(), group.rank()));
    let rows = groups.into_iter().map(row);
    format!("study   {}: {} of {} runs\n", study.name, study.runs.len(), study.planned_runs)
        + &table(&["", "seeds", "accuracy", "in integers"], rows)
}
