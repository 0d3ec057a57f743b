//! What differs between a native device and a browser's.

use crate::GpuError;

#[cfg(not(target_arch = "wasm32"))]
pub(crate) async fn find_adapter(
    instance: &wgpu::Instance,
    numbers: &[usize],
) -> Result<wgpu::Adapter, GpuError> {
    let adapters = crate::Adapters::of(instance).await;
    let first = adapters.choose(numbers)?[0].number;
    Ok(adapters.get(first))
}

#[cfg(target_arch = "wasm32")]
pub(crate) async fn find_adapter(instance: &wgpu::Instance, _: &[usize]) -> Result<wgpu::Adapter, GpuError> {
    let options = wgpu::RequestAdapterOptions {
        power_preference: wgpu::PowerPreference::HighPerformance,
        ..Default::default()
    };
    instance.request_adapter(&options).await.map_err(|_| GpuError::NoAdapter)
}

#[cfg(not(target_arch = "wasm32"))]
pub(crate) fn adapter_name(info: &wgpu::AdapterInfo, _: &wgpu::Device) -> String {
    info.name.clone()
}

/// Browsers withhold the product's name, which is all that wgpu reads, but tell vendor and architecture.
#[cfg(target_arch = "wasm32")]
pub(crate) fn adapter_name(info: &wgpu::AdapterInfo, device: &wgpu::Device) -> String {
    let field = |name: &str| {
        let details = js_sys::Reflect::get(device.as_webgpu()?, &"adapterInfo".into()).ok()?;
        js_sys::Reflect::get(&details, &name.into()).ok()?.as_string()
    };
    let family = ["vendor", "architecture"].into_iter().filter_map(field).collect::<Vec<_>>().join(" ");
    [info.name.as_str(), family.trim()]
        .into_iter()
        .find(|name| !name.is_empty())
        .unwrap_or("unnamed GPU")
        .to_owned()
}

#[cfg(not(target_arch = "wasm32"))]
pub(crate) fn on_uncaptured_error(device: &wgpu::Device, handler: impl Fn(String) + Send + Sync + 'static) {
    device.on_uncaptured_error(std::sync::Arc::new(move |error: wgpu::Error| handler(error.to_string())));
}

/// wgpu's own listener panics on a `GPUInternalError`, which is how a driver refuses a valid shader.
#[cfg(target_arch = "wasm32")]
pub(crate) fn on_uncaptured_error(device: &wgpu::Device, handler: impl Fn(String) + 'static) {
    use js_sys::Reflect;
    use wasm_bindgen::prelude::*;

    let listener = Closure::<dyn Fn(JsValue)>::new(move |event: JsValue| {
        let message =
            Reflect::get(&event, &"error".into()).and_then(|error| Reflect::get(&error, &"message".into()));
        handler(message.ok().and_then(|message| message.as_string()).unwrap_or_default());
    });
    if let Some(device) = device.as_webgpu() {
        device.set_onuncapturederror(Some(listener.into_js_value().unchecked_ref()));
    }
}

/// Keeps a read-back moving for as long as it lives. A native device needs none of this, since it is polled.
pub(crate) struct Prompting {
    #[cfg(target_arch = "wasm32")]
    _timer: gloo_timers::callback::Interval,
}

impl Prompting {
    /// Firefox looks for finished work every 100 ms, and otherwise only when something is submitted.
    pub(crate) fn start(_queue: &wgpu::Queue) -> Self {
        Self {
            #[cfg(target_arch = "wasm32")]
            _timer: {
                let queue = _queue.clone();
                gloo_timers::callback::Interval::new(1, move || _ = queue.submit([]))
            },
        }
    }
}

/// Gives the caller a turn before a wait, which natively would block it.
pub(crate) async fn let_caller_work() {
    let mut has_had_turn = cfg!(target_arch = "wasm32");
    std::future::poll_fn(|context| {
        if std::mem::replace(&mut has_had_turn, true) {
            return std::task::Poll::Ready(());
        }
        context.waker().wake_by_ref();
        std::task::Poll::Pending
    })
    .await;
}
