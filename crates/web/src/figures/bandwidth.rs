//! Bandwidth against the size of a message.

use clipscope_experiment::{AllReduceTiming, Link, LinkSweep, words::*};

use super::nth_ink;
use crate::{
    chart::{Axis, Chart, Ink, Key, Mark, Point, Stroke},
    row,
};

const CURVE_POINTS: usize = 60;

pub(crate) fn against_size(sweeps: &[LinkSweep]) -> Option<Chart> {
    let rows = || sweeps.iter().flat_map(|sweep| &sweep.rows);
    let sizes = || rows().map(|row| row.bytes.max(1) as f64);
    let (least, most) = (sizes().reduce(f64::min)?, sizes().reduce(f64::max)?);
    let x = Axis::log("bytes in a message (log scale)", sizes(), [2.0, 2.0]);
    let y = Axis::from_zero("bus bandwidth, GB/s", rows().map(|row| row.in_place.bus_gb_per_second));
    let mut chart = Chart::new(
        "bandwidth by message size",
        220.0,
        x,
        y,
        &["workers", "bytes", "seconds", "bus GB/s", "in the fit"],
    );
    for (nth, sweep) in sweeps.iter().enumerate() {
        let (ink, workers) = (nth_ink(nth), sweep.workers());
        let fitted =
            sweep.rows.iter().map(|row| (row.bytes, row.in_place.seconds, row.in_place.bus_gb_per_second));
        let held_out = sweep.predictions.iter().map(|test| {
            let timing = AllReduceTiming::new(workers, test.bytes, test.measured_seconds, 0);
            (test.bytes, timing.seconds, timing.bus_gb_per_second)
        });
        for (timings, hollow) in [(fitted.collect::<Vec<_>>(), false), (held_out.collect(), true)] {
            for &(size, seconds, bus) in &timings {
                let text = format!(
                    "{}, {}\n{}: {} GB/s",
                    bytes(size),
                    plural(workers, "worker"),
                    duration(seconds),
                    number(bus)
                );
                chart.tip([size as f64, bus], text);
                chart.table.rows.push(row![workers, size, seconds, bus, if hollow { "no" } else { "yes" }]);
            }
            let points = timings.iter().map(|&(size, _, bus)| [size as f64, bus]).collect();
            chart.marks.push(Mark::Dots { ink, size: 3.8, hollow, points });
        }
        let curve = |fit: Link| -> Vec<Point> {
            let sizes =
                (0..=CURVE_POINTS).map(|nth| least * (most / least).powf(nth as f64 / CURVE_POINTS as f64));
            sizes.map(|size| [size, fit.bus_gb_per_second(workers, size)]).collect()
        };
        chart.marks.extend(sweep.fit.map(|fit| Mark::Line(ink, Stroke::Dashed, curve(fit))));
        chart.legend.push((Key::Dot(ink), plural(workers, "worker")));
    }
    chart.legend.push((Key::Line(Ink::Muted, Stroke::Dashed), "fit".into()));
    if sweeps.iter().any(|sweep| !sweep.predictions.is_empty()) {
        chart.legend.push((Key::Ring(Ink::Muted), "kept out of the fit".into()));
    }
    Some(chart)
}
