//! Gradients are sent a bucket at a time, in the order in which the backward pass gives them.

use clipscope_experiment::BucketSizes;

/// As in PyTorch, an item is never split, and a bucket closes with the one that fills it.
#[derive(Debug)]
pub struct Buckets<T> {
    open: Vec<T>,
    room: usize,
    later_size: usize,
}

impl<T> Buckets<T> {
    pub fn new(sizes: BucketSizes) -> Self {
        Self { open: Vec::new(), room: sizes.first_bucket_bytes, later_size: sizes.bucket_bytes }
    }

    /// Returns the bucket if it is now full.
    pub fn push(&mut self, item: T, bytes: usize) -> Option<Vec<T>> {
        self.open.push(item);
        self.room = self.room.saturating_sub(bytes);
        if self.room == 0 { self.close() } else { None }
    }

    /// Returns the open bucket, unless it is empty.
    pub fn close(&mut self) -> Option<Vec<T>> {
        self.room = self.later_size;
        Some(std::mem::take(&mut self.open)).filter(|bucket| !bucket.is_empty())
    }
}
