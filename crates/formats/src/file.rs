//! A named file whose bytes are fetched only when they are needed.

use std::{borrow::Cow, fmt, io, ops::Range, sync::Arc};

use crate::{FormatError, error::cut_off, limits};

/// Where a file's bytes are: in memory, on a disk, in a browser or in an archive.
pub trait Contents: Send + Sync {
    fn size(&self) -> u64;

    /// Reads exactly the bytes of `range`, which lies within the size. An error gives the cause and the way
    /// out.
    fn read(&self, range: Range<u64>) -> Result<Cow<'_, [u8]>, String>;

    /// Tells whether reading a part costs less than reading the whole.
    fn seeks(&self) -> bool {
        true
    }

    /// Returns the file at this path from its folder, for a model's external data or its config. The path
    /// never leads up.
    fn beside(&self, _path: &str) -> Option<File> {
        None
    }

    /// Returns the names of the files that [`Contents::beside`] has given.
    fn companions(&self) -> Vec<String> {
        Vec::new()
    }
}

impl Contents for Vec<u8> {
    fn size(&self) -> u64 {
        self.len() as u64
    }

    fn read(&self, range: Range<u64>) -> Result<Cow<'_, [u8]>, String> {
        Ok(self[range.start as usize..range.end as usize].into())
    }
}

/// A file, and a way of its own to find those beside it.
struct Neighboured<F>(File, F);

impl<F: Fn(&str) -> Option<File> + Send + Sync> Contents for Neighboured<F> {
    fn size(&self) -> u64 {
        self.0.size()
    }

    fn read(&self, range: Range<u64>) -> Result<Cow<'_, [u8]>, String> {
        self.0.read(range.start, range.end - range.start).map_err(|error| error.problem().to_owned())
    }

    fn beside(&self, path: &str) -> Option<File> {
        (self.1)(path)
    }
}

/// A name, and bytes that are fetched when they are needed. Clones share the contents.
#[derive(Clone)]
pub struct File {
    /// Messages call the file by this name. Its folders tell the class of an image.
    pub name: String,
    contents: Arc<dyn Contents>,
    span: Range<u64>,
}

impl fmt::Debug for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({} bytes)", self.name, self.size())
    }
}

impl File {
    /// Makes a file from bytes in memory.
    pub fn new(name: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        Self::lazy(name, bytes.into())
    }

    /// Reads nothing yet.
    pub fn lazy(name: impl Into<String>, contents: impl Contents + 'static) -> Self {
        Self { name: name.into(), span: 0..contents.size(), contents: Arc::new(contents) }
    }

    pub fn size(&self) -> u64 {
        self.span.end - self.span.start
    }

    /// Reads all of it, unless it is over the limit for a file.
    pub fn bytes(&self) -> Result<Cow<'_, [u8]>, FormatError> {
        self.read(0, self.size())
    }

    pub(crate) fn read(&self, start: u64, len: u64) -> Result<Cow<'_, [u8]>, FormatError> {
        let span = self.within(start, len)?;
        if len > limits::FILE_BYTES {
            let limit = limits::in_gib(limits::FILE_BYTES);
            return Err(self.error(format!("it is over the limit of {limit} for a file. Use a smaller one")));
        }
        self.contents.read(span).map_err(|problem| self.error(problem))
    }

    /// Reads enough of the file's start to tell what it is.
    pub fn head(&self) -> Result<Cow<'_, [u8]>, FormatError> {
        self.read(0, self.size().min(512))
    }

    pub(crate) fn part(&self, name: String, start: u64, len: u64) -> Result<Self, FormatError> {
        Ok(Self { name, contents: self.contents.clone(), span: self.within(start, len)? })
    }

    /// Returns the same file, fit to be read piece by piece.
    pub(crate) fn seekable(&self) -> Result<Self, FormatError> {
        if self.contents.seeks() { Ok(self.clone()) } else { Ok(Self::new(&self.name, self.bytes()?)) }
    }

    pub(crate) fn beside(&self, path: &str) -> Option<Self> {
        self.contents.beside(path)
    }

    /// Returns the same file, with `beside` in place of [`Contents::beside`].
    pub(crate) fn with_neighbours(
        &self,
        beside: impl Fn(&str) -> Option<Self> + Send + Sync + 'static,
    ) -> Self {
        Self::lazy(&self.name, Neighboured(self.clone(), beside))
    }

    /// Returns the names of the files that have been read together with it.
    pub fn companions(&self) -> Vec<String> {
        self.contents.companions()
    }

    pub(crate) fn reader(&self) -> io::BufReader<Reader> {
        io::BufReader::with_capacity(1 << 15, Reader { file: self.clone(), position: 0 })
    }

    pub(crate) fn segments(&self) -> impl DoubleEndedIterator<Item = &str> {
        segments(&self.name)
    }

    /// Returns the name without its folders.
    pub fn base_name(&self) -> &str {
        self.segments().next_back().unwrap_or_default()
    }

    pub fn folder(&self) -> &str {
        self.name.rfind(['/', '\\']).map_or("", |end| &self.name[..end])
    }

    pub fn has_extension(&self, extensions: &[&str]) -> bool {
        let found = self.base_name().rsplit_once('.').map_or("", |split| split.1);
        extensions.iter().any(|extension| extension.eq_ignore_ascii_case(found))
    }

    pub(crate) fn error(&self, problem: impl ToString) -> FormatError {
        FormatError::new(&self.name, problem)
    }

    fn within(&self, start: u64, len: u64) -> Result<Range<u64>, FormatError> {
        match start.saturating_add(len) {
            end if end <= self.size() => Ok(self.span.start + start..self.span.start + end),
            end => Err(self.error(cut_off(format_args!("it has {} of {end} bytes", self.size())))),
        }
    }
}

/// Returns the parts of a path, whichever way its slashes lean.
pub(crate) fn segments(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    path.split(['/', '\\']).filter(|segment| !matches!(*segment, "" | "."))
}

pub(crate) fn stem(name: &str) -> &str {
    name.rsplit_once('.').map_or(name, |split| split.0)
}

pub(crate) struct Reader {
    file: File,
    position: u64,
}

impl io::Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.file.size().saturating_sub(self.position).min(buffer.len() as u64);
        if len > 0 {
            let bytes = self
                .file
                .read(self.position, len)
                .map_err(|error| io::Error::other(error.problem().to_owned()))?;
            buffer[..bytes.len()].copy_from_slice(&bytes);
            self.position += len;
        }
        Ok(len as usize)
    }
}

impl io::Seek for Reader {
    fn seek(&mut self, to: io::SeekFrom) -> io::Result<u64> {
        let position = match to {
            io::SeekFrom::Start(position) => Some(position),
            io::SeekFrom::End(offset) => self.file.size().checked_add_signed(offset),
            io::SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
