//! The way into wgpu, for a device and for the list of adapters.

/// A process has one, since NVIDIA's driver hangs when several threads make their own at once.
#[cfg(not(target_arch = "wasm32"))]
pub(crate) fn instance() -> wgpu::Instance {
    static SHARED: std::sync::LazyLock<wgpu::Instance> = std::sync::LazyLock::new(new_instance);
    SHARED.clone()
}

#[cfg(target_arch = "wasm32")]
pub(crate) fn instance() -> wgpu::Instance {
    new_instance()
}

fn new_instance() -> wgpu::Instance {
    let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
    descriptor.flags = wgpu::InstanceFlags::empty();
    // Burn brings in OpenGL, on which these shaders have never run.
    descriptor.backends = wgpu::Backends::PRIMARY;
    wgpu::Instance::new(descriptor.with_env())
}
