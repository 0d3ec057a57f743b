use clipscope_experiment::{Epoch, Group, Status, StudyReport, Tested, TrainReport, words::*};

use super::{device_line, notes, scale::sent, table};

pub(crate) fn run(report: &TrainReport) -> String {
    let (model, data) = (&report.model, &report.data);
    let input = model.input.map(|input| format!("{input}, ")).unwrap_or_default();
    let mut text = format!("model   {}: {input}{} parameters\n", model.name, count(report.parameters));
    text += &format!("data    {}: {}\n", data.name, samples(report));
    text += &format!("recipe  {}, seed {}\n", recipe(report), report.seed);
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
            let accuracies =
                [epoch.test_f1.unwrap_or(epoch.train_accuracy), epoch.test_accuracy].map(percent);
            [
                vec![nth.to_string(), number(epoch.train_loss)],
                accuracies.into(),
                vec![epoch.seconds.map_or("–".into(), duration)],
            ]
            .concat()
        };
        let names = if report.is_of_questions() {
            ["F1", "exact match"]
        } else {
            ["train accuracy", "test accuracy"]
        };
        text += &table(&["epoch", "loss", names[0], names[1], "time"], (1..).zip(&report.epochs).map(row));
    }
    if let Some(Tested { f1: Some(f1), accuracy, seconds, .. }) = report.without_training {
        text += &table(
            &["F1", "exact match", "time"],
            [vec![percent(f1), percent(accuracy), seconds.map_or("–".into(), duration)]],
        );
    }
    match (report.status, report.figure().zip(report.integer_accuracy)) {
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
            format!("{}: {}", group.subject, group.label()),
            group.seeds(),
            spread(group.figure()),
            spread(group.second_figure()),
        ]
    };
    let mut groups = Group::all(&study.runs);
    groups.sort_by_key(|group| (group.subject.clone(), group.rank()));
    let (of_questions, of_images): (Vec<_>, _) =
        groups.into_iter().partition(|group| group.first().is_of_questions());
    let tables = [of_images, of_questions].map(|groups| {
        let [first, second] =
            groups.first()?.figure_names().map(|name| name.to_lowercase().replace("f1", "F1"));
        Some(table(&["", "seeds", &first, &second], groups.into_iter().map(row)))
    });
    format!("study   {}: {} of {} runs\n", study.name, study.runs.len(), study.planned_runs)
        + &tables.into_iter().flatten().collect::<String>()
}
