//! The inspected tensor, and the clip that the user is putting on it.

use clipscope_experiment::{CurvePoint, Explanation, Inspection, Operand, Target};
use clipscope_model::{LayerSettings, Rounding};
use clipscope_quant::Granularity;
use clipscope_web::{
    chart::{Chart, Ink},
    figures::error,
    inputs::Inputs,
};
use leptos::prelude::*;

use crate::{
    app::{App, Latest, app},
    figure::Drag,
    memo::memo,
};

/// These three decide which values a clip is for.
type Tensor = (Inputs, Target, Granularity);

/// Where the user points, in terms that hold on whichever chart comes to lie there.
#[derive(Clone, Copy)]
pub(super) enum Place {
    /// A share of this chart's x axis. A histogram shows both ends, and the side of zero decides.
    Along(Memo<Option<Chart>>, f64, Option<End>),
    /// A slider's step.
    Point(usize, End),
}

/// Only a range with a zero point has a lower end of its own.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum End {
    Lower,
    Upper,
}

#[derive(Clone)]
struct Gesture {
    /// The controls showed this tensor when the gesture was made. Its chart may have come only later.
    tensor: Tensor,
    place: Place,
    has_ended: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Inspector {
    app: App,
    pub(super) inspection: Latest<Inspection>,
    pub(super) ink: Memo<Ink>,
    /// The tensor that the controls name, and whether the charts show it yet.
    chosen: Memo<Tensor>,
    is_in_view: Memo<bool>,
    gesture: RwSignal<Option<Gesture>>,
    /// The inspected tensor's lower end, if it has one, explained as a clip.
    pub(super) lower: Memo<Option<Explanation>>,
    /// The end that the present gesture has taken hold of.
    held: StoredValue<Option<End>>,
    /// An end and its magnitude, from when that is picked until the model has run with it.
    draft: RwSignal<Option<(End, f32)>>,
}

impl Inspector {
    pub(super) fn new() -> Self {
        let app = app();
        let chosen =
            app.select(|state| (state.inputs.clone(), state.target.clone(), state.settings.granularity));
        let shown = memo(move || {
            let outcome = app.outcome.get()?;
            let (inputs, request) = outcome.asked()?;
            Some((inputs.clone(), request.inspection.clone()?, request.settings.granularity))
        });
        let inspection = app.latest(|report| report.analyses.inspection.clone());
        let inspector = Self {
            app,
            inspection,
            lower: memo(move || inspection.value.with(|it| error::of_lower_end(&it.as_ref()?.explanation))),
            held: StoredValue::new(None),
            ink: memo(move || app.report().map_or(Ink::Text, |report| Ink::Method(report.run.method))),
            chosen,
            is_in_view: memo(move || shown.get() == Some(chosen.get())),
            gesture: RwSignal::new(None),
            draft: RwSignal::new(None),
        };
        let is_coming = memo(move || app.status.with(|status| !status.is_current && status.is_coming));
        Effect::new(move || {
            inspector.inspection.value.with(|_| ());
            let (is_in_view, is_coming) = (inspector.is_in_view.get(), is_coming.get());
            match inspector.gesture.get().filter(|gesture| gesture.tensor == chosen.get()) {
                Some(gesture) if is_in_view => untrack(|| inspector.follow(gesture, is_coming)),
                Some(_) => {}
                None => {
                    inspector.held.set_value(None);
                    inspector.gesture.update_untracked(|gesture| *gesture = None);
                    if !is_coming || !is_in_view {
                        inspector.draft.set(None);
                    }
                }
            }
        });
        inspector
    }

    fn follow(self, gesture: Gesture, is_coming: bool) {
        let Some(inspection) = self.inspection.value.get() else { return };
        let along = |chart: Memo<Option<Chart>>, share| {
            chart.with(|it| it.as_ref().map_or(0.0, |it| it.x.value(share)))
        };
        let end = match gesture.place {
            Place::Point(_, end) | Place::Along(_, _, Some(end)) => end,
            Place::Along(chart, share, None) => self
                .held
                .get_value()
                .unwrap_or(if along(chart, share) < 0.0 { End::Lower } else { End::Upper }),
        };
        let lower = self.lower.get().filter(|_| end == End::Lower);
        let (end, explanation) =
            lower.as_ref().map_or((End::Upper, &inspection.explanation), |it| (End::Lower, it));
        let point = match gesture.place {
            Place::Point(point, _) => point.min(explanation.curve.len() - 1),
            Place::Along(chart, share, which) => {
                // An end stops at zero, unless one clip stands for both sides.
                let clip = match (which.is_none() && inspection.low.is_some(), end) {
                    (true, End::Lower) => -along(chart, share),
                    (true, End::Upper) => along(chart, share),
                    (false, _) => along(chart, share).abs(),
                };
                error::nearest_point(explanation, clip)
            }
        };
        self.draft.set(Some((end, explanation.curve[point].clip)));
        self.held.set_value(Some(end).filter(|_| !gesture.has_ended));
        if gesture.has_ended {
            let picked = self.with(|_, point| (point.low, point.clip));
            // While a job runs, the clip in view may no longer be the one in use.
            if inspection.clip.is_some_and(|clip| picked != Some((inspection.low, clip)) || is_coming) {
                self.set_clip(picked);
            }
            self.gesture.set(None);
        }
    }

    pub(super) fn point_at(self, place: Place) {
        self.gesture.set(Some(Gesture { tensor: self.chosen.get_untracked(), place, has_ended: false }));
    }

    pub(super) fn let_go(self) {
        self.gesture.update(|gesture| gesture.iter_mut().for_each(|gesture| gesture.has_ended = true));
    }

    pub(super) fn on_drag(self, chart: Latest<Chart>, end: Option<End>) -> Callback<Drag> {
        Callback::new(move |drag| match drag {
            Drag::Moved(share) => self.point_at(Place::Along(chart.value, share, end)),
            Drag::Released => self.let_go(),
            Drag::Cancelled => self.gesture.set(None),
        })
    }

    pub(super) fn set_clip(self, ends: Option<(Option<f32>, f32)>) {
        let Some(inspection) =
            self.inspection.value.get_untracked().filter(|_| self.is_in_view.get_untracked())
        else {
            return;
        };
        self.draft.update(|draft| *draft = draft.filter(|_| ends.is_some()));
        self.app.nudge(|state| {
            let is_compensated = state.settings.rounding == Rounding::Compensated;
            let layer = state.settings.layer_mut(&inspection.layer);
            set_by_hand(layer, &inspection, ends);
            layer.keep_codes = is_compensated && layer.has_clips();
        });
    }

    pub(super) fn has_draft(self) -> bool {
        self.draft.with(Option::is_some)
    }

    /// Reads the inspection, with the point of its curves that is marked.
    pub(super) fn with<T>(self, read: impl FnOnce(&Inspection, &CurvePoint) -> T) -> Option<T> {
        let end = self.draft.get().map_or(End::Upper, |draft| draft.0);
        let point = self.marked(end)?;
        self.inspection.value.with(|inspection| {
            let it = inspection.as_ref()?;
            Some(read(
                it,
                if end == End::Lower {
                    it.explanation.low_curve.get(point)?
                } else {
                    &it.explanation.curve[point]
                },
            ))
        })
    }

    /// The marked point on one end's curve.
    pub(super) fn marked(self, end: End) -> Option<usize> {
        let drafted = self.draft.get().filter(|draft| draft.0 == end).map(|draft| draft.1);
        let nearest = |it: &Explanation, in_use: Option<f32>| {
            error::nearest_point(it, drafted.or(in_use).unwrap_or(it.widest_clip()).into())
        };
        self.inspection.value.with(|inspection| match (inspection.as_ref()?, end) {
            (it, End::Upper) => Some(nearest(&it.explanation, it.clip)),
            (it, End::Lower) => self.lower.with(|lower| Some(nearest(lower.as_ref()?, it.low.map(f32::abs)))),
        })
    }

    pub(super) fn chart(
        self,
        draw: impl Fn(&Inspection, &CurvePoint, Ink) -> Option<Chart> + Send + Sync + 'static,
    ) -> Latest<Chart> {
        let value = memo(move || self.with(|inspection, point| draw(inspection, point, self.ink.get()))?);
        Latest { value, stale: self.inspection.stale }
    }
}

/// Sets or clears the inspected tensor's own clip, with any lower end.
pub(super) fn set_by_hand(
    layer: &mut LayerSettings,
    inspection: &Inspection,
    ends: Option<(Option<f32>, f32)>,
) {
    let (low, clip) = ends.unzip();
    match (inspection.operand, inspection.channel, clip) {
        (Operand::Input, ..) => (layer.input_low, layer.input_clip) = (low.flatten(), clip),
        (_, None, _) => layer.weight_clips = clip.map(|clip| vec![clip]),
        (_, Some(channel), Some(clip)) => layer.set_channel_clip(channel, clip),
        (_, Some(channel), None) => layer.channel_clips.retain(|set| set.0 != channel),
    }
}
