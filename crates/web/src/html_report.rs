//! A result as one HTML file, which has no script and fetches nothing.

use clipscope_experiment::{Operand, OutputReport, QuantizeReport, tables, words::*};

use crate::{
    chart::Chart,
    describe,
    figures::{
        accuracy, close_up, histogram,
        layers::{self, Noise, Quantity},
        steps,
    },
    map::{Line, Map},
    markup::escape,
    prose,
    rows::Rows,
};

/// Every report starts with this.
pub const SIGNATURE: &str = "<!doctype html>\n<meta name=\"generator\" content=\"Clipscope\">\n";

const STYLES: [&str; 3] = [
    include_str!("../../../www/styles/theme.css"),
    include_str!("../../../www/styles/map.css"),
    include_str!("../../../www/styles/report.css"),
];

/// `command` is one that gives the same result.
pub fn html(report: &QuantizeReport, command: Option<&str>) -> String {
    let (title, headline) = (escape(&report.model.name), escape(&prose::headline(report)));
    let sections: String = [
        section("Result", &result(report)),
        section("Settings", &settings(report, command)),
        section("Charts", &figures(charts(report))),
        section("Map of the network", &Map::of(report).map(|map| drawn(&map)).unwrap_or_default()),
        section("Layers", &table("Each layer's quantizers", describe::layer_rows(report))),
        section("Histograms", &figures(histograms(report))),
    ]
    .concat();
    format!(
        r#"{SIGNATURE}<html lang="en"><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title} · Clipscope</title>
<style>{}</style>
<main><p class="hint">Quantization of {title}</p><h1>{headline}</h1>{sections}</main>
<footer class="hint">Made by Clipscope {}, on {}.</footer>
</html>
"#,
        STYLES.concat(),
        env!("CARGO_PKG_VERSION"),
        escape(&report.device.to_string())
    )
}

fn section(title: &str, body: &str) -> String {
    if body.is_empty() { String::new() } else { format!("<section><h2>{title}</h2>{body}</section>\n") }
}

fn result(report: &QuantizeReport) -> String {
    let sentences = [
        report.missed_goal().map(|miss| capitalized(&miss)),
        report
            .baseline
            .as_ref()
            .map(|it| format!("{} (95% interval {})", prose::verdict(report), interval(it.gain))),
        prose::size(report),
        report.coverage.as_ref().map(|coverage| coverage.words()),
    ];
    let notes = report.notes.iter().map(prose::note);
    let advice = report.advice.iter().map(|it| format!("To try next: {}", it.text));
    let text: String = sentences
        .into_iter()
        .flatten()
        .chain(notes)
        .chain(advice)
        .map(|it| format!("<p>{}.</p>", escape(&it)))
        .collect();
    let tables = [
        (
            "Each output against float",
            report.has_telling_outputs().then(|| OutputReport::table(&report.run.outputs)),
        ),
        ("What stayed in float", report.coverage.as_ref().map(|coverage| coverage.table())),
        ("Step by step", Some(tables::stages(report))),
        ("The models that were tried", report.search_table()),
        ("Speed", report.analyses.benchmark.as_ref().map(|it| it.table())),
    ];
    let others: String = tables.into_iter().filter_map(|(label, rows)| Some(table(label, rows?))).collect();
    table("Scores", scores(report)) + &text + &others
}

fn scores(report: &QuantizeReport) -> Rows {
    let mut rows = tables::scores(report, |run| prose::name_of(report, run));
    rows[0][0] = "Model".into();
    rows[0].iter_mut().for_each(|cell| *cell = capitalized(cell));
    rows.iter_mut().for_each(|row| row[0] = capitalized(&row[0]));
    rows
}

fn settings(report: &QuantizeReport, command: Option<&str>) -> String {
    let fact = |(heading, words): describe::Fact| format!("<dt>{heading}</dt><dd>{}</dd>", escape(&words));
    let facts: String = describe::facts(report).into_iter().map(fact).collect();
    let command = command.map(|line| format!("<p>This command repeats it:</p><code>{}</code>", escape(line)));
    format!("<dl>{facts}</dl>{}", command.unwrap_or_default())
}

/// Every chart that the report has the figures for.
fn charts(report: &QuantizeReport) -> impl Iterator<Item = Chart> {
    let across = |operand, quantity| Some(layers::across_layers(report, operand, quantity));
    [
        ("What each step wins", steps::stages(report, false)),
        ("Size against closeness to float", accuracy::search(report)),
        ("Widths fitted to a size", accuracy::fit_size(report)),
        ("Where the loss comes from", accuracy::ladder(report)),
        ("What each bit buys", accuracy::against_bits(report)),
        ("Only this layer quantized", accuracy::sensitivity(report, false)),
        ("Only this layer spared", accuracy::sensitivity(report, true)),
        (
            "Signal to noise at the outputs, with one layer quantized",
            layers::signal_to_noise(report, Noise::AtTheOutputs),
        ),
        ("Signal to noise after each layer", layers::signal_to_noise(report, Noise::Accumulated)),
        ("One output, in float and in integers", close_up::lines(report, false)),
        ("Answers against classes", accuracy::confusion(report)),
        ("Error of each layer's weights", across(Operand::Weights, Quantity::Error)),
        ("Error of each layer's input", across(Operand::Input, Quantity::Error)),
        ("Clips of each layer's weights, as their median", across(Operand::Weights, Quantity::Clip)),
        ("Clip of each layer's input", across(Operand::Input, Quantity::Clip)),
    ]
    .into_iter()
    .filter_map(|(title, chart)| Some(Chart { title: title.into(), ..chart? }))
}

fn histograms(report: &QuantizeReport) -> impl Iterator<Item = Chart> {
    let both = |layer| {
        [Operand::Weights, Operand::Input].map(|it| histogram::with_both_clips(report, layer, it, false))
    };
    (0..report.run.layers.len()).flat_map(both).flatten()
}

fn figures(charts: impl Iterator<Item = Chart>) -> String {
    let figure = |chart: Chart| {
        let picture = chart.to_svg_file(&|ink| format!("var({})", ink.variable()));
        format!(
            r#"<div class="scrolls" role="img" tabindex="0" aria-label="{}">{picture}</div>"#,
            escape(&chart.title)
        )
    };
    charts.map(figure).collect()
}

fn drawn(map: &Map) -> String {
    let lines = Vec::from_iter((0..map.rows.len()).map(Line::Row));
    format!(
        r#"<p class="hint">{}</p><div class="map"><div class="node head">{}</div><div role="list">{}</div></div>"#,
        prose::MAP_READING,
        Map::HEADER,
        map.to_html(&lines, false)
    )
}

/// A table with no row below its header is left out.
fn table(label: &str, rows: Rows) -> String {
    let [header, body @ ..] = &rows[..] else { return String::new() };
    let row = |tag: &str, cells: &[String]| {
        let cells: String = cells.iter().map(|cell| format!("<{tag}>{}</{tag}>", escape(cell))).collect();
        format!("<tr>{cells}</tr>")
    };
    let body: String = body.iter().map(|cells| row("td", cells)).collect();
    match body.is_empty() {
        true => body,
        false => format!(
            r#"<div class="scrolls" role="group" tabindex="0" aria-label="{label}"><table>{}{body}</table></div>"#,
            row("th", header)
        ),
    }
}
