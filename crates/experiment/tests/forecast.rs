//! The fitted link and the prediction, against cases worked out on paper.

use clipscope_experiment::{Forecast, Link, ScaleReport, ScaleRow, Scenario};

const LINK: Link = Link { latency_seconds: 1e-5, gb_per_second: 2.0 };

#[track_caller]
fn assert_near(found: f64, expected: f64) {
    assert!((found / expected - 1.0).abs() < 1e-6, "{found} for {expected}");
}

#[test]
fn a_fit_recovers_the_link_that_made_its_times() {
    assert_near(LINK.seconds(4, 2e9), 6e-5 + 1.5);
    let fit = Link::fit(
        [(2, 8), (4, 1000), (8, 1 << 24)]
            .map(|(workers, bytes)| (workers, bytes, LINK.seconds(workers, bytes as f64))),
    )
    .unwrap();
    assert_near(fit.latency_seconds, 1e-5);
    assert_near(fit.gb_per_second, 2.0);
    let of_one_size = Link::fit([(2, 1_000_000, 0.001), (1, 5, 1.0), (2, 9, -1.0)]).unwrap();
    assert_near(of_one_size.gb_per_second + of_one_size.latency_seconds, 1.0);
    assert_eq!(Link::fit([]), None);
}

#[test]
fn imported_times_predict_themselves_and_beyond() {
    // A step computes for 1 ms an image and 10 ms more, and sends 100 MB.
    let step = |workers: usize, batch: usize| 0.01 + 0.001 * batch as f64 + LINK.seconds(workers, 1e8);
    let row = |(workers, batch): (usize, usize)| ScaleRow {
        workers,
        batch_per_worker: batch,
        epoch_seconds: Some(step(workers, batch) * (4000 / workers / batch) as f64),
        ..ScaleRow::default()
    };
    let rows = [(1, 10), (2, 10), (4, 10), (1, 100)].map(row).into();
    let mut report = ScaleReport {
        samples: Some(4000),
        gradient_bytes: Some(100_000_000),
        rows,
        ..ScaleReport::default()
    };
    report.derive();
    let forecast = Forecast::new(&report).unwrap();
    let speedup = |batch, gradient_bits| {
        forecast.speedups(Scenario { link: forecast.link, batch, gradient_bits }, 1000)[0]
    };
    assert_near(speedup(40, 32), 1000.0 * 0.05 / (0.05 + 0.01998 + 0.0999));
    assert_near(speedup(40, 8), 1000.0 * 0.05 / (0.05 + 0.01998 + 0.0999 / 4.0));
}

#[test]
fn sizes_that_a_cache_speeds_up_cost_neither_the_latency_nor_the_bandwidth() {
    let seconds = |bytes: usize| LINK.seconds(2, bytes as f64 / if bytes < 1 << 23 { 3.0 } else { 1.0 });
    let fit = Link::fit((4..=26).step_by(2).map(|power| (2, 1 << power, seconds(1 << power)))).unwrap();
    assert!(
        (fit.latency_seconds / 1e-5 - 1.0).abs() < 0.25 && (fit.gb_per_second / 2.0 - 1.0).abs() < 0.15,
        "{fit:?}"
    );
}
