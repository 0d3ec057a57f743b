//! The inspected tensor, and the clip that the user is putting on it.

use clipscope_experiment::{Inspection, Operand, Target};
use clipscope_model::LayerSettings;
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
    /// A share of this chart's x axis.
    Along(Memo<Option<Chart>>, f64),
    /// The slider's step.
    Point(usize),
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
    /// A clip, from when it is picked until the model has run with it.
    draft: RwSignal<Option<f32>>,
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
        let inspector = Self {
            app,
            inspection: app.latest(|report| report.analyses.inspection.clone()),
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
        let curve = &inspection.explanation.curve;
        let point = match gesture.place {
            Place::Point(point) => point.min(curve.len() - 1),
            Place::Along(chart, share) => {
                let clip = chart.with(|chart| chart.as_ref().map_or(0.0, |chart| chart.x.value(share).abs()));
                error::nearest_point(&inspection.explanation, clip)
            }
        };
        let picked = curve[point].clip;
        self.draft.set(Some(picked));
        if gesture.has_ended {
            // While a job runs, the clip in view may no longer be the one in use.
            if inspection.clip.is_some_and(|in_use| in_use != picked || is_coming) {
                self.set_clip(Some(picked));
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

    pub(super) fn on_drag(self, chart: Latest<Chart>) -> Callback<Drag> {
        Callback::new(move |drag| match drag {
            Drag::Moved(share) => self.point_at(Place::Along(chart.value, share)),
            Drag::Released => self.let_go(),
            Drag::Cancelled => self.gesture.set(None),
        })
    }

    pub(super) fn set_clip(self, clip: Option<f32>) {
        let Some(inspection) =
            self.inspection.value.get_untracked().filter(|_| self.is_in_view.get_untracked())
        else {
            return;
        };
        self.draft.set(clip);
        self.app.nudge(|state| set_by_hand(state.settings.layer_mut(&inspection.layer), &inspection, clip));
    }

    pub(super) fn has_draft(self) -> bool {
        self.draft.with(Option::is_some)
    }

    /// Reads the inspection, with the point of its curve that is marked.
    pub(super) fn with<T>(self, read: impl FnOnce(&Inspection, usize) -> T) -> Option<T> {
        self.inspection.value.with(|inspection| {
            let inspection = inspection.as_ref()?;
            let clip = self.draft.get().or(inspection.clip).unwrap_or(inspection.explanation.widest_clip());
            Some(read(inspection, error::nearest_point(&inspection.explanation, clip.into())))
        })
    }

    pub(super) fn chart(
        self,
        draw: impl Fn(&Inspection, f32, Ink) -> Chart + Send + Sync + 'static,
    ) -> Latest<Chart> {
        let value = memo(move || {
            self.with(|inspection, point| {
                draw(inspection, inspection.explanation.curve[point].clip, self.ink.get())
            })
        });
        Latest { value, stale: self.inspection.stale }
    }
}

/// Sets or clears the inspected tensor's own clip.
pub(super) fn set_by_hand(layer: &mut LayerSettings, inspection: &Inspection, clip: Option<f32>) {
    match (inspection.operand, inspection.channel, clip) {
        (Operand::Input, ..) => layer.input_clip = clip,
        (_, None, _) => layer.weight_clips = clip.map(|clip| vec![clip]),
        (_, Some(channel), Some(clip)) => layer.set_channel_clip(channel, clip),
        (_, Some(channel), None) => layer.channel_clips.retain(|set| set.0 != channel),
    }
}
