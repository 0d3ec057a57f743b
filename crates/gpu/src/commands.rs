//! Buffers, launches and read-back.

use std::{ops::Range, pin::Pin, rc::Rc};

use bytemuck::Pod;
use futures_channel::oneshot;
use wgpu::BufferUsages;

use crate::{Gpu, GpuError, platform, shader::Shader};

/// This must equal `WORKGROUP` in `shaders/shared/grid.wgsl`.
const WORKGROUP: usize = 64;
/// The most workgroups along one dimension of a launch.
pub(crate) const MOST_WORKGROUPS: usize = 65_535;

/// A buffer that is freed when dropped, where a browser would wait for its garbage collector. It must outlive the
/// submission of the commands that use it.
pub(crate) struct Buffer(wgpu::Buffer);

impl Buffer {
    /// A handle that tells this buffer from all others, and does not keep its memory.
    pub(crate) fn identity(&self) -> &wgpu::Buffer {
        &self.0
    }
}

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
            launches: Vec::new(),
        }
    }

    /// Binding 0 is `params`, and `buffers` follow from 1. Call it while [`Gpu::commands`] are open, which catch its errors.
    pub(crate) fn bind(
        &self,
        shader: &Shader,
        params: &impl Pod,
        buffers: &[&Buffer],
        workgroups: [usize; 2],
    ) -> Launch {
        let (pipeline, uniform) =
            (self.pipeline(shader), self.buffer(size_of_val(params) as u64, BufferUsages::UNIFORM));
        self.write(&uniform, bytemuck::bytes_of(params));
        let entries: Vec<_> = (0..)
            .zip([&uniform].iter().chain(buffers))
            .map(|(binding, buffer)| wgpu::BindGroupEntry { binding, resource: buffer.0.as_entire_binding() })
            .collect();
        let bindings = self.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: Some(shader.name),
            layout: &pipeline.get_bind_group_layout(0),
            entries: &entries,
        });
        Launch { name: shader.name, pipeline, bindings, _params: uniform.into(), workgroups }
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

    /// Blocks natively until a submission is done; a browser makes progress by itself.
    fn wait(&self, submission: wgpu::SubmissionIndex) -> Result<(), GpuError> {
        // wgpu panics here, rather than return an error, if the driver drops the device meanwhile.
        // After a fault there may be no such submission, and a native device tells of its loss only when polled.
        let until =
            wgpu::PollType::Wait { submission_index: self.check().ok().map(|()| submission), timeout: None };
        let poll = std::panic::AssertUnwindSafe(|| self.device.poll(until));
        match std::panic::catch_unwind(poll) {
            Ok(Ok(_)) => self.check(),
            _ => Err(self.lose("the driver stopped answering")),
        }
    }
}

/// A shader with all that it is bound to, which can be launched any number of times.
#[derive(Clone)]
pub(crate) struct Launch {
    name: &'static str,
    pipeline: wgpu::ComputePipeline,
    bindings: wgpu::BindGroup,
    _params: Rc<Buffer>,
    workgroups: [usize; 2],
}

/// Launches that are submitted together, and run in order in one pass.
pub(crate) struct Commands<'gpu> {
    gpu: &'gpu Gpu,
    /// A browser may tell of an uncaptured error only after the read-back, which then holds zeros.
    errors: wgpu::ErrorScopeGuard,
    launches: Vec<Launch>,
}

impl Commands<'_> {
    /// Binds a shader, for one launch.
    pub(crate) fn launch(
        &mut self,
        shader: Shader,
        params: &impl Pod,
        buffers: &[&Buffer],
        workgroups: [usize; 2],
    ) {
        self.launches.push(self.gpu.bind(&shader, params, buffers, workgroups));
    }

    pub(crate) fn replay<'a>(&mut self, launches: impl IntoIterator<Item = &'a Launch>) {
        self.launches.extend(launches.into_iter().cloned());
    }

    /// Submits, and has some words of each buffer copied for the host.
    pub(crate) fn submit(self, reads: &[(&Buffer, Range<usize>)]) -> Submission {
        let (gpu, mut encoder) = (self.gpu, self.gpu.device.create_command_encoder(&Default::default()));
        let (timestamps, timed) = self.encode(&mut encoder).unzip();
        let timed: Vec<_> = timed.unwrap_or_default();

        // Reads share a copy as long as it stays well below the largest buffer.
        let reads =
            Vec::from_iter(reads.iter().cloned().chain(timestamps.iter().map(|it| (it, 0..4 * timed.len()))));
        let (mut sizes, mut places) = (Vec::<usize>::new(), Vec::new());
        for (_, words) in &reads {
            if sizes.last().is_none_or(|size| 4 * (size + words.len()) as u64 > gpu.binding_limit()) {
                sizes.push(0);
            }
            let copy = sizes.len() - 1;
            places.push((copy, sizes[copy]..sizes[copy] + words.len()));
            sizes[copy] += words.len();
        }
        let copies =
            Vec::from_iter(sizes.iter().map(|&words| gpu.buffer(4 * words as u64, BufferUsages::MAP_READ)));
        for ((source, words), (copy, place)) in reads.iter().zip(&places) {
            let [from, to, len] = [words.start, place.start, words.len()].map(|words| 4 * words as u64);
            encoder.copy_buffer_to_buffer(&source.0, from, &copies[*copy].0, to, len);
        }
        let index = gpu.queue.submit([encoder.finish()]);
        gpu.count(self.launches.len(), copies.len());
        let map = |copy: Buffer| {
            let (sender, mapped) = oneshot::channel();
            copy.0.map_async(wgpu::MapMode::Read, .., |result| drop(sender.send(result)));
            (copy, mapped)
        };
        let copies = copies.into_iter().map(map).collect();
        Submission { index, copies, places, timed, errors: Box::pin(self.errors.pop()) }
    }

    /// While the stopwatch runs, each lap is a pass. Then this returns their timestamps, and the first shader of each.
    fn encode(&self, encoder: &mut wgpu::CommandEncoder) -> Option<(Buffer, Vec<&'static str>)> {
        let (gpu, launches) = (self.gpu, self.launches.len());
        let per_lap =
            gpu.stopwatch().as_ref().filter(|_| launches > 0).map(|it| it.launches_per_lap(launches));
        let passes = self.launches.chunks(per_lap.unwrap_or(usize::MAX));
        let (ty, count) = (wgpu::QueryType::Timestamp, 2 * passes.len() as u32);
        let queries = per_lap
            .map(|_| gpu.device.create_query_set(&wgpu::QuerySetDescriptor { label: None, ty, count }));
        for (nth, launches) in (0..).zip(passes.clone()) {
            let timestamp_writes = queries.as_ref().map(|query_set| wgpu::ComputePassTimestampWrites {
                query_set,
                beginning_of_pass_write_index: Some(2 * nth),
                end_of_pass_write_index: Some(2 * nth + 1),
            });
            let mut pass =
                encoder.begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes });
            for Launch { pipeline, bindings, workgroups, .. } in launches {
                pass.set_pipeline(pipeline);
                pass.set_bind_group(0, bindings, &[]);
                pass.dispatch_workgroups(workgroups[0] as u32, workgroups[1] as u32, 1);
            }
        }
        queries.map(|queries| {
            let resolved =
                gpu.buffer(8 * u64::from(count), BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC);
            encoder.resolve_query_set(&queries, 0..count, &resolved.0, 0);
            (resolved, passes.map(|launches| launches[0].name).collect())
        })
    }

    /// Submits, waits, and returns the first so many words of a buffer.
    pub(crate) async fn read_one(self, buffer: &Buffer, words: usize) -> Result<Vec<u32>, GpuError> {
        let gpu = self.gpu;
        Ok(self.submit(&[(buffer, 0..words)]).finish(gpu).await?.swap_remove(0))
    }
}

type Mapping = oneshot::Receiver<Result<(), wgpu::BufferAsyncError>>;

/// Commands that the device may still be running.
pub(crate) struct Submission {
    index: wgpu::SubmissionIndex,
    copies: Vec<(Buffer, Mapping)>,
    /// The copy of each read, and its words there.
    places: Vec<(usize, Range<usize>)>,
    /// The first shader of each lap. If there is any, the last read has their timestamps.
    timed: Vec<&'static str>,
    errors: Pin<Box<dyn Future<Output = Option<wgpu::Error>>>>,
}

impl Submission {
    /// Waits, and returns what was read.
    pub(crate) async fn finish(self, gpu: &Gpu) -> Result<Vec<Vec<u32>>, GpuError> {
        let _prompting = platform::Prompting::start(&gpu.queue);
        gpu.wait(self.index)?;
        if let Some(error) = self.errors.await {
            return Err(gpu.fail(error.to_string()));
        }
        let mut results: Vec<Vec<u32>> = Vec::new();
        for (nth, (copy, mapped)) in self.copies.into_iter().enumerate() {
            let view = mapped.await.ok().and_then(Result::ok).and_then(|()| copy.0.get_mapped_range(..).ok());
            let view = view.ok_or_else(|| gpu.lose("a result could not be read back"))?;
            for (_, words) in self.places.iter().filter(|place| place.0 == nth) {
                results.push(
                    view.as_chunks().0[words.clone()].iter().map(|&word| u32::from_le_bytes(word)).collect(),
                );
            }
        }
        let timestamps = results.pop_if(|_| !self.timed.is_empty());
        if let (Some(words), Some(stopwatch)) = (timestamps, &mut *gpu.stopwatch()) {
            stopwatch.record(&gpu.queue, &self.timed, &words);
        }
        gpu.check().map(|()| results)
    }
}

/// Enough workgroups for a kernel that numbers its threads with `global_index`.
pub(crate) fn workgroups_for(threads: usize) -> [usize; 2] {
    in_two_dimensions(threads.div_ceil(WORKGROUP))
}

/// At least so many workgroups.
pub(crate) fn in_two_dimensions(workgroups: usize) -> [usize; 2] {
    let rows = workgroups.div_ceil(MOST_WORKGROUPS);
    [workgroups.div_ceil(rows), rows]
}
