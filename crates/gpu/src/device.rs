//! Opening a device, and noticing when it fails.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError},
};

use crate::{
    GpuError,
    instance::instance,
    pace::Pace,
    platform::{adapter_name, find_adapter, on_uncaptured_error},
    shader::Shader,
    stopwatch::{Lap, Laps, Stopwatch},
};

/// What is behind a [`Gpu`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Adapter {
    pub name: String,
    /// Vulkan, Metal, Direct3D 12 or WebGPU.
    pub api: &'static str,
    /// Whether shaders run on the processor, which is far slower than its own SIMD.
    pub software: bool,
    /// Whether WGSL's dot product of four packed bytes is there. The sums are the same without it.
    pub packed_dot: bool,
}

/// What a device has been asked to do since it was opened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    pub launches: u64,
    pub submissions: u64,
    /// The buffers that were mapped for the host.
    pub read_backs: u64,
}

/// The device's loss and its first error. They are kept apart because a loss causes errors, which may be reported
/// before it.
#[derive(Default)]
struct Faults {
    loss: OnceLock<String>,
    error: OnceLock<String>,
}

/// An open device. Once it has failed, every call fails.
pub struct Gpu {
    pub(crate) device: wgpu::Device,
    pub(crate) queue: wgpu::Queue,
    adapter: Adapter,
    pipelines: Mutex<HashMap<(&'static str, String), wgpu::ComputePipeline>>,
    faults: Arc<Faults>,
    counts: Mutex<Counts>,
    pub(crate) pace: Pace,
    stopwatch: Mutex<Option<Stopwatch>>,
}

impl Gpu {
    /// Opens the most capable adapter that this process has been granted, which may be a software one.
    pub async fn open() -> Result<Self, GpuError> {
        Self::open_among(&[]).await
    }

    /// Opens the first of the adapters with these numbers, if any are given. A browser has no numbers.
    pub async fn open_among(numbers: &[usize]) -> Result<Self, GpuError> {
        let instance = instance();
        let adapter = find_adapter(&instance, numbers).await?;
        let info = adapter.get_info();
        let required_features = adapter.features() & wgpu::Features::TIMESTAMP_QUERY;
        let (device, queue) = adapter
            .request_device(&wgpu::DeviceDescriptor { required_features, ..Default::default() })
            .await
            .map_err(|error| GpuError::Refused { adapter: info.name.clone(), reason: error.to_string() })?;

        let faults = Arc::new(Faults::default());
        let (on_loss, on_error) = (faults.clone(), faults.clone());
        device.set_device_lost_callback(move |reason, message| {
            let why = if message.is_empty() { format!("{reason:?}") } else { message };
            on_loss.loss.get_or_init(|| why.trim_end_matches('.').to_owned());
        });
        on_uncaptured_error(&device, move |message| {
            on_error.error.get_or_init(|| message);
        });

        let name = adapter_name(&info, &device);
        let emulated = ["swiftshader", "llvmpipe"].iter().any(|known| name.to_lowercase().contains(known));
        let adapter = Adapter {
            name,
            api: match info.backend {
                wgpu::Backend::Vulkan => "Vulkan",
                wgpu::Backend::Metal => "Metal",
                wgpu::Backend::Dx12 => "Direct3D 12",
                _ => "WebGPU",
            },
            software: emulated || info.device_type == wgpu::DeviceType::Cpu,
            packed_dot: instance
                .wgsl_language_features()
                .contains(wgpu::WgslLanguageFeatures::Packed4x8IntegerDotProduct),
        };
        Ok(Self {
            device,
            queue,
            adapter,
            pipelines: Mutex::default(),
            faults,
            counts: Mutex::default(),
            pace: Pace::default(),
            stopwatch: Mutex::default(),
        })
    }

    /// Uses the kernels meant for browsers that lack the packed dot product.
    pub fn without_packed_dot(mut self) -> Self {
        self.adapter.packed_dot = false;
        self.pipelines = Mutex::default();
        self
    }

    pub fn adapter(&self) -> &Adapter {
        &self.adapter
    }

    pub fn counts(&self) -> Counts {
        *self.counts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Counts a submission.
    pub(crate) fn count(&self, launches: usize, read_backs: usize) {
        let mut counts = self.counts.lock().unwrap_or_else(PoisonError::into_inner);
        counts.launches += launches as u64;
        counts.submissions += 1;
        counts.read_backs += read_backs as u64;
    }

    /// The multiply-adds that have been taking this device some tens of milliseconds.
    pub fn work_per_submission(&self) -> u64 {
        self.pace.work()
    }

    /// Does some work, and gives the seconds of its shaders too, if the adapter has timestamp queries.
    /// Browsers round each timestamp, Chromium to 0.07 ms.
    pub async fn timed<T>(&self, work: impl Future<Output = T>) -> (T, Option<f64>) {
        let (result, laps) = self.profiled(Laps::EachSubmission, work).await;
        (result, laps.map(|laps| laps.iter().map(|lap| lap.seconds).sum()))
    }

    /// As [`Gpu::timed`], with the parts of that time.
    pub async fn profiled<T>(&self, each: Laps, work: impl Future<Output = T>) -> (T, Option<Vec<Lap>>) {
        let has_timestamps = self.device.features().contains(wgpu::Features::TIMESTAMP_QUERY);
        *self.stopwatch() = has_timestamps.then(|| Stopwatch { each, laps: Vec::new() });
        let result = work.await;
        (result, self.stopwatch().take().map(|stopwatch| stopwatch.laps))
    }

    pub(crate) fn stopwatch(&self) -> MutexGuard<'_, Option<Stopwatch>> {
        self.stopwatch.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Releases the device at once. Later work fails as it does on a lost one.
    pub fn close(&self) {
        self.device.destroy();
    }

    pub(crate) fn check(&self) -> Result<(), GpuError> {
        match (self.faults.loss.get(), self.faults.error.get()) {
            (Some(why), _) => Err(GpuError::Lost(why.clone())),
            (_, Some(why)) => Err(GpuError::Failed(why.clone())),
            _ => Ok(()),
        }
    }

    /// Records a loss, unless the device has told of a cause already.
    pub(crate) fn lose(&self, why: &str) -> GpuError {
        self.check()
            .err()
            .unwrap_or_else(|| GpuError::Lost(self.faults.loss.get_or_init(|| why.to_owned()).clone()))
    }

    /// Records an error, unless the device has told of a cause already.
    pub(crate) fn fail(&self, why: String) -> GpuError {
        self.check().err().unwrap_or_else(|| GpuError::Failed(self.faults.error.get_or_init(|| why).clone()))
    }

    /// The most bytes that a shader can bind.
    pub(crate) fn binding_limit(&self) -> u64 {
        wgpu::Limits::default().max_storage_buffer_binding_size
    }

    /// Compiles the shader on first use.
    #[expect(unsafe_code, reason = "a counter in every loop keeps drivers from unrolling them")]
    pub(crate) fn pipeline(&self, shader: &Shader) -> wgpu::ComputePipeline {
        let mut pipelines = self.pipelines.lock().unwrap_or_else(PoisonError::into_inner);
        let compile = || {
            let source = wgpu::ShaderSource::Wgsl(shader.source(self.adapter.packed_dot).into());
            let label = Some(shader.name);
            let checks = wgpu::ShaderRuntimeChecks {
                force_loop_bounding: false,
                ..wgpu::ShaderRuntimeChecks::checked()
            };
            // SAFETY: every loop in `shaders/` counts towards a bound, and accesses stay checked.
            let module = unsafe {
                self.device
                    .create_shader_module_trusted(wgpu::ShaderModuleDescriptor { label, source }, checks)
            };
            self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label,
                layout: None,
                module: &module,
                entry_point: None,
                compilation_options: Default::default(),
                cache: None,
            })
        };
        pipelines.entry((shader.name, shader.generated.clone())).or_insert_with(compile).clone()
    }
}

/// A browser would otherwise keep the device until its next garbage collection.
impl Drop for Gpu {
    fn drop(&mut self) {
        self.close();
    }
}
