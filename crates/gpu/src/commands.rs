//! Buffers, launches and read-back.

use bytemuck::Pod;
use wgpu::BufferUsages;

use crate::{Gpu, GpuError, platform, shader::Shader};

/// This must equal `WORKGROUP` in `shaders/shared/grid.wgsl`.
const WORKGROUP: usize = 64;
/// The most workgroups along one dimension of a launch.
pub(crate) const MOST_WORKGROUPS: usize = 65_535;

/// A buffer that is freed when dropped, where a browser would wait for its garbage collector. It must outlive the
/// submission of the commands that use it.
pub(crate) struct Buffer(wgpu::Buffer);

impl Drop for Buffer {
    fn drop(&mut self) {
        self.0.destroy();
    }
}

impl Gpu {
    /// A storage buffer of zeros.
    pub(crate) fn zeros(&self, words: usize) -> Result<Buffer, GpuError> {
        let (bytes, limit) = (4 * words as u64, self.binding_limit());
        if bytes > limit {
            return Err(GpuError::TooLarge { bytes, limit });
        }
        Ok(self.buffer(bytes, BufferUsages::STORAGE | BufferUsages::COPY_SRC))
    }

    pub(crate) fn upload<T: Pod>(&self, values: &[T]) -> Result<Buffer, GpuError> {
        let buffer = self.zeros(size_of_val(values) / 4)?;
        self.write(&buffer, values);
        Ok(buffer)
    }

    pub(crate) fn write<T: Pod>(&self, buffer: &Buffer, values: &[T]) {
        self.queue.write_buffer(&buffer.0, 0, bytemuck::cast_slice(values));
    }

    pub(crate) fn commands(&self) -> Commands<'_> {
        Commands {
            gpu: self,
            errors: self.device.push_error_scope(wgpu::ErrorFilter::Validation),
            encoder: self.device.create_command_encoder(&Default::default()),
            params: Vec::new(),
            queries: self.stopwatch().as_ref().map(|stopwatch| stopwatch.queries.clone()),
        }
    }

    fn buffer(&self, size: u64, usage: BufferUsages) -> Buffer {
        let usage = usage | BufferUsages::COPY_DST;
        Buffer(self.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size,
            usage,
            mapped_at_creation: false,
        }))
    }

    /// Blocks natively until the queue is idle; a browser makes progress by itself.
    fn wait(&self) -> Result<(), GpuError> {
        // wgpu panics here, rather than return an error, if the driver drops the device meanwhile.
        let poll = std::panic::AssertUnwindSafe(|| self.device.poll(wgpu::PollType::wait_indefinitely()));
        match std::panic::catch_unwind(poll) {
            Ok(Ok(_)) => self.check(),
            _ => Err(self.lose("the driver stopped answering")),
        }
    }
}

/// Launches that are submitted together, and run in order.
pub(crate) struct Commands<'gpu> {
    gpu: &'gpu Gpu,
    /// A browser may tell of an uncaptured error only after the read-back, which then holds zeros.
    errors: wgpu::ErrorScopeGuard,
    encoder: wgpu::CommandEncoder,
    params: Vec<Buffer>,
    queries: Option<wgpu::QuerySet>,
}

impl Commands<'_> {
    /// Binding 0 is `params`, and `buffers` follow from 1.
    pub(crate) fn launch(
        &mut self,
        shader: Shader,
        params: &impl Pod,
        buffers: &[&Buffer],
        workgroups: [usize; 2],
    ) {
        let pipeline = self.gpu.pipeline_for_launch(&shader);
        let uniform = self.gpu.buffer(size_of_val(params) as u64, BufferUsages::UNIFORM);
        self.gpu.write(&uniform, bytemuck::bytes_of(params));
        let entries: Vec<_> = (0..)
            .zip([&uniform].iter().chain(buffers))
            .map(|(binding, buffer)| wgpu::BindGroupEntry { binding, resource: buffer.0.as_entire_binding() })
            .collect();
        let bindings = self.gpu.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: Some(shader.name),
            layout: &pipeline.get_bind_group_layout(0),
            entries: &entries,
        });
        let timestamp_writes = self.queries.as_ref().map(|query_set| wgpu::ComputePassTimestampWrites {
            query_set,
            beginning_of_pass_write_index: self.params.is_empty().then_some(0),
            end_of_pass_write_index: Some(1),
        });
        let mut pass =
            self.encoder.begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes });
        pass.set_pipeline(&pipeline);
        pass.set_bind_group(0, &bindings, &[]);
        pass.dispatch_workgroups(workgroups[0] as u32, workgroups[1] as u32, 1);
        self.params.push(uniform);
    }

    /// Submits, waits, and returns the first so many words of each buffer.
    pub(crate) async fn read(mut self, buffers: &[(&Buffer, usize)]) -> Result<Vec<Vec<u32>>, GpuError> {
        let gpu = self.gpu;
        if gpu.check().is_err() {
            // A native device tells of its loss only when polled.
            gpu.wait()?;
        }
        let timestamps = self.queries.as_ref().filter(|_| !self.params.is_empty()).map(|queries| {
            let resolved = gpu.buffer(16, BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC);
            self.encoder.resolve_query_set(queries, 0..2, &resolved.0, 0);
            resolved
        });
        let copy = |(source, words): (&Buffer, usize)| {
            let staging = gpu.buffer(4 * words as u64, BufferUsages::MAP_READ);
            self.encoder.copy_buffer_to_buffer(&source.0, 0, &staging.0, 0, 4 * words as u64);
            staging
        };
        let copies: Vec<Buffer> =
            buffers.iter().copied().chain(timestamps.iter().map(|it| (it, 4))).map(copy).collect();
        gpu.queue.submit([self.encoder.finish()]);

        let map = |copy: &Buffer| {
            let (sender, mapped) = futures_channel::oneshot::channel();
            copy.0.map_async(wgpu::MapMode::Read, .., |result| drop(sender.send(result)));
            mapped
        };
        let mappings: Vec<_> = copies.iter().map(map).collect();
        let (errors, _prompting) = (self.errors.pop(), platform::Prompting::start(&gpu.queue));
        gpu.wait()?;
        if let Some(error) = errors.await {
            return Err(gpu.fail(error.to_string()));
        }
        let mut results: Vec<Vec<u32>> = Vec::new();
        for (copy, mapped) in copies.iter().zip(mappings) {
            let view = mapped.await.ok().and_then(Result::ok).and_then(|()| copy.0.get_mapped_range(..).ok());
            let view = view.ok_or_else(|| gpu.lose("a result could not be read back"))?;
            results.push(view.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect());
        }
        if let (Some(words), Some(stopwatch)) =
            (results.split_off(buffers.len()).pop(), &mut *gpu.stopwatch())
        {
            let [start, end] = [0, 2].map(|low| u64::from(words[low]) | u64::from(words[low + 1]) << 32);
            stopwatch.ticks += end.saturating_sub(start);
        }
        gpu.check().map(|()| results)
    }

    pub(crate) async fn read_one(self, buffer: &Buffer, words: usize) -> Result<Vec<u32>, GpuError> {
        Ok(self.read(&[(buffer, words)]).await?.swap_remove(0))
    }
}

/// Enough workgroups for a kernel that numbers its threads with `global_index`.
pub(crate) fn workgroups_for(threads: usize) -> [usize; 2] {
    let workgroups = threads.div_ceil(WORKGROUP);
    let rows = workgroups.div_ceil(MOST_WORKGROUPS);
    [workgroups.div_ceil(rows), rows]
}
