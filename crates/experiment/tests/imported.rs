//! Times from elsewhere, against cases worked out on paper.

use clipscope_experiment::{Document, Report, ScaleReport};
use clipscope_model::Note;

fn with_global_batch_of_100() -> ScaleReport {
    let times =
        [(4, 25, Some(3.0)), (1, 100, Some(8.0)), (2, 50, Some(5.0)), (2, 7, Some(9.0)), (1, 7, None)];
    ScaleReport::imported("t.csv".into(), times, vec![Note::info("a remark")])
}

fn notes(report: &ScaleReport) -> Vec<String> {
    report.notes.iter().map(Note::to_string).collect()
}

#[test]
fn a_fixed_global_batch_gives_communication_and_bandwidth() {
    let report = with_global_batch_of_100().with_sizes(Some(1000), Some(1_000_000_000));
    let figures = |name: &str| {
        let row = report.rows.iter().find(|row| row.name() == name).unwrap();
        [row.speedup, row.strong_speedup, row.communication_seconds, row.bus_gb_per_second]
    };
    // Ten steps each send 1 GB among two workers, and 1.5 GB among four.
    assert_eq!(figures("2 × 50"), [None, Some(1.6), Some(1.0), Some(10.0)]);
    assert_eq!(figures("4 × 25"), [None, Some(8.0 / 3.0), Some(1.0), Some(15.0)]);
    assert_eq!(figures("2 × 7"), [None; 4]);
    let [remark, strong, neither] = &notes(&report)[..] else { panic!("{:?}", report.notes) };
    assert_eq!(remark, "a remark");
    assert!(strong.contains("in 4 × 25, 2 × 50, so the speedup and the communication there are against"));
    assert!(neither.ends_with("in 2 × 7, so there is no speedup there"));
}

#[test]
fn sizes_may_come_one_at_a_time_and_more_than_once() {
    let bare = with_global_batch_of_100();
    assert!(notes(&bare)[3].ends_with("(--samples --gradient-bytes)"));
    let half = bare.clone().with_sizes(Some(1000), None);
    assert_eq!(notes(&half)[3..], ["the bus bandwidth needs the size of the gradients (--gradient-bytes)"]);
    let whole = bare.with_sizes(Some(1000), Some(4));
    assert_eq!(half.with_sizes(None, Some(4)), whole);
    assert_eq!(whole.clone().with_sizes(None, None), whole);
}

#[test]
fn a_measured_report_keeps_its_own_sizes() {
    let document = Document::from_json(include_str!("../../../tests/stored/v1/experiments/scale.json"));
    let Report::Scale(measured) = document.unwrap().report else { panic!("it is of another kind") };
    assert_eq!(measured.clone().with_sizes(Some(1), Some(1)), *measured);
}
