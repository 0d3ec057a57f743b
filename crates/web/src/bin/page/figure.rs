//! A chart in the page: sized to its box, with tooltips by pointer and keyboard, and its two files.

use std::time::Duration;

use clipscope_web::chart::{Chart, Frame, Point};
use js_sys::Array;
use leptos::{html::Div, prelude::*};
use wasm_bindgen::prelude::*;
use web_sys::{KeyboardEvent, PointerEvent, ResizeObserver};

use crate::{
    app::{Latest, Tooltip, app},
    browser,
    memo::memo,
};

/// A finger must move this far, in pixels, before its tap becomes a drag.
const TAP_REACH: f64 = 6.0;

#[derive(Clone, Copy)]
pub(crate) enum Drag {
    /// The pointer moved to this share of the x axis, which still holds if the chart is replaced under it.
    Moved(f64),
    Released,
    Cancelled,
}

#[component]
pub(crate) fn Figure(
    #[prop(into)] title: Signal<String>,
    chart: Latest<Chart>,
    #[prop(optional_no_strip)] on_drag: Option<Callback<Drag>>,
    /// This gets the index of the tip in focus, on a click or on Enter.
    #[prop(optional_no_strip)]
    on_pick: Option<Callback<usize>>,
    /// This is one sentence on how to read the chart.
    #[prop(optional)]
    children: Option<Children>,
) -> impl IntoView {
    let (tooltip, Latest { value: chart, stale }) = (app().tooltip, chart);
    let plot = NodeRef::<Div>::new();
    let width = width_of(plot);
    let frame = memo(move || {
        chart.with(|chart| Some(Frame::new(chart.as_ref()?, Some(width.get()).filter(|&width| width > 0.0)?)))
    });
    let svg =
        move || chart.with(|chart| frame.with(|frame| Some(chart.as_ref()?.to_inline_svg(frame.as_ref()?))));

    let (focus, dragging) = (RwSignal::new(None::<(usize, Point)>), StoredValue::new(false));
    let origin = move || {
        plot.get_untracked()
            .map(|plot| plot.get_bounding_client_rect())
            .map_or([0.0; 2], |at| [at.x(), at.y()])
    };
    let point_at = move |choose: &dyn Fn(&Chart, &Frame) -> Option<usize>| {
        let found = chart.with_untracked(|chart| {
            let (chart, frame) = (chart.as_ref()?, frame.get_untracked()?);
            let index = choose(chart, &frame)?;
            chart.tips.get(index).map(|tip| (index, frame.pixel_within(tip.at), tip.text.clone()))
        });
        let [left, top] = origin();
        focus.set(found.as_ref().map(|found| (found.0, found.1)));
        tooltip.set(found.map(|(_, [x, y], text)| Tooltip { at: [left + x, top + y], text }));
    };
    let pixel_of = move |event: &PointerEvent| {
        [f64::from(event.client_x()) - origin()[0], f64::from(event.client_y()) - origin()[1]]
    };
    // The legend and the axes' labels are no part of the plot.
    let is_in_plot = move |pixel: Point| {
        frame.with_untracked(|frame| frame.as_ref().is_some_and(|frame| frame.holds(pixel)))
    };
    let (pressed_at, can_grab) = (StoredValue::new(None::<f64>), RwSignal::new(false));
    let on_pointer = move |event: PointerEvent| {
        let pixel = pixel_of(&event);
        let reach = if event.pointer_type() == "touch" { TAP_REACH } else { 0.0 };
        if pressed_at.get_value().is_some_and(|start| (pixel[0] - start).abs() >= reach) {
            dragging.set_value(true);
        }
        can_grab.set(on_drag.is_some() && (dragging.get_value() || is_in_plot(pixel)));
        match (on_drag, frame.get_untracked()) {
            (Some(on_drag), Some(frame)) if dragging.get_value() => {
                point_at(&|_, _| None);
                on_drag.run(Drag::Moved(frame.share_at(pixel[0])))
            }
            _ => point_at(&|chart, frame| chart.nearest_tip(frame, pixel)),
        }
    };
    let on_press = move |event: PointerEvent| {
        let pixel = pixel_of(&event);
        if let (Some(_), Some(plot), 0, true) =
            (on_drag, plot.get_untracked(), event.button(), is_in_plot(pixel))
        {
            pressed_at.set_value(plot.set_pointer_capture(event.pointer_id()).is_ok().then_some(pixel[0]));
        }
        on_pointer(event);
    };
    let end_drag = move |how: Drag| {
        pressed_at.set_value(None);
        if let Some(on_drag) = on_drag.filter(|_| dragging.get_value()) {
            dragging.set_value(false);
            on_drag.run(how);
        }
    };
    // A finger leaves as soon as it is lifted, and what it tapped on must stay to be read.
    let on_leave = move |event: PointerEvent| {
        if event.pointer_type() != "touch" {
            point_at(&|_, _| None);
        }
    };
    let pick =
        move || on_pick.zip(focus.get_untracked()).map_or((), |(on_pick, (index, _))| on_pick.run(index));
    let on_key = move |event: KeyboardEvent| {
        let stride = match event.key().as_str() {
            "Enter" => return pick(),
            "ArrowRight" => 1,
            "ArrowLeft" => -1,
            _ => return,
        };
        event.prevent_default();
        let next = focus.get_untracked().map_or(0, |(index, _)| index as isize + stride);
        point_at(&|chart, _| next.checked_rem_euclid(chart.tips.len() as isize).map(|index| index as usize));
    };
    // A tap on another chart shows its value first, and takes the focus from this one afterwards.
    let on_blur = move |_| {
        // A chart also loses the focus as it leaves the page, when its signals are gone.
        let Some(spot) = focus.try_get_untracked() else { return };
        let [left, top] = origin();
        let own = spot.map(|(_, [x, y])| [left + x, top + y]);
        focus.set(None);
        tooltip.update(|shown| drop(shown.take_if(|shown| Some(shown.at) == own)));
    };
    let save = move |extension: &'static str| {
        let Some(chart) = chart.get_untracked() else { return };
        let name = format!("{}.{extension}", chart.file_stem());
        match extension {
            "svg" => browser::save(&name, "image/svg+xml", &chart.to_svg_file(&browser::colour)),
            _ => browser::save(&name, "text/csv", &chart.table.to_csv()),
        }
    };
    let name = move || {
        chart.with(|chart| {
            chart.as_ref().map_or("A chart that is on its way".into(), |chart| chart.title.clone())
        })
    };
    let saver = move |extension: &'static str| {
        let label = move || format!("Save as {}: {}", extension.to_uppercase(), name());
        view! {
            <button type="button" aria-label=label disabled=move || stale.get() || chart.with(Option::is_none) on:click=move |_| save(extension)>
                {extension.to_uppercase()}
            </button>
        }
    };
    view! {
        <figure>
            <figcaption>
                <span class="title">{title}</span>
                <span class="save">{saver("svg")} {saver("csv")}</span>
                {children.map(|children| view! { <span class="reading">{children()}</span> })}
            </figcaption>
            <div
                class="plot"
                class:stale=stale
                class:draggable=on_drag.is_some()
                class:grabs=can_grab
                class:picks=move || on_pick.is_some() && focus.with(Option::is_some)
                on:click=move |_| pick()
                class:waiting=move || chart.with(Option::is_none)
                role="img"
                tabindex="0"
                aria-label=move || format!("{}. The left and right arrows read out its values.", name())
                node_ref=plot
                on:pointermove=on_pointer
                on:pointerdown=on_press
                on:pointerup=move |_| end_drag(Drag::Released)
                on:pointercancel=move |_| end_drag(Drag::Cancelled)
                on:pointerleave=on_leave
                on:blur=on_blur
                on:keydown=on_key
            >
                <div inner_html=move || svg().unwrap_or_default()></div>
                {move || focus.get().map(|(_, [x, y])| view! { <span class="spot" style=format!("left:{x}px;top:{y}px")></span> })}
            </div>
        </figure>
    }
    .into_any()
}

/// Follows an element's width in whole pixels, which is 0 until it is laid out.
fn width_of(element: NodeRef<Div>) -> Memo<f64> {
    let width = RwSignal::new(0.0);
    let callback = Closure::<dyn Fn(Array)>::new(move |_| {
        // Each figure then draws in a task of its own, so that ten at once do not hold up the page.
        let measure = move || {
            if let Some(element) = element.try_get_untracked().flatten() {
                width.set(element.client_width().into());
            }
        };
        set_timeout(measure, Duration::ZERO);
    });
    let Ok(observer) = ResizeObserver::new(callback.as_ref().unchecked_ref()) else {
        return memo(|| 320.0);
    };
    let watch = StoredValue::new_local(Watch { observer, _callback: callback });
    element.on_load(move |element| watch.with_value(|watch| watch.observer.observe(&element)));
    memo(move || width.get())
}

/// Stops observing when its figure leaves the page.
struct Watch {
    observer: ResizeObserver,
    _callback: Closure<dyn Fn(Array)>,
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.observer.disconnect();
    }
}
