//! Zip, gzip and tar. Nothing is written to a disk, so an entry's path is only a name.

use std::{
    borrow::Cow,
    io::{self, BufReader, ErrorKind, Read},
    ops::Range,
    sync::{Arc, Mutex},
};

use flate2::bufread::MultiGzDecoder;
use zip::{
    CompressionMethod, ZipArchive,
    read::{ArchiveOffset, Config},
};

use crate::{
    Contents, File, FormatError,
    error::cut_off,
    file::Reader,
    limits::{self, ARCHIVE_ENTRIES, UNPACKED_BYTES},
};

/// An uncompressed entry of this size is read in place, piece by piece, and so without its checksum.
const STREAMED_BYTES: u64 = 1 << 26;

pub(crate) fn is_zip(head: &[u8]) -> bool {
    head.starts_with(b"PK\x03\x04") || head.starts_with(b"PK\x05\x06")
}

fn is_gzip(head: &[u8]) -> bool {
    head.starts_with(&[0x1f, 0x8b])
}

fn is_tar(head: &[u8]) -> bool {
    head.get(257..262) == Some(b"ustar")
}

/// Returns the files in a zip or a tar, gzipped or not, named as if it were their folder. Returns `None` for
/// any other file.
pub(crate) fn entries(file: &File) -> Result<Option<Vec<File>>, FormatError> {
    let file = gunzipped(file)?;
    match &file.head()? {
        head if is_zip(head) => zip_entries(&file).map(Some),
        head if is_tar(head) => tar_entries(&file).map(Some),
        _ => Ok(None),
    }
}

/// Unpacks a gzip into a seekable file. The contents decide, since browsers unpack some downloads and keep
/// the name.
pub(crate) fn gunzipped(file: &File) -> Result<File, FormatError> {
    let file = file.seekable()?;
    if !is_gzip(&file.head()?) {
        return Ok(file);
    }
    // The last word is the unpacked size, unless the file is cut off, so only a plausible one is reserved.
    let stated = file
        .read(file.size().saturating_sub(4), 4)?
        .first_chunk()
        .map_or(0, |&word| u32::from_le_bytes(word));
    let expected = u64::from(stated).min(file.size().saturating_mul(4)).min(UNPACKED_BYTES);
    let bytes = unpack(MultiGzDecoder::new(file.reader()), expected, UNPACKED_BYTES)
        .map_err(|error| file.error(damaged("gzip", error)))?;
    Ok(File::new(&file.name, bytes.ok_or_else(|| file.error(too_large()))?))
}

/// Returns `None` if there are more than `most` bytes.
fn unpack(mut source: impl Read, expected: u64, most: u64) -> io::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(expected as usize)?;
    source.by_ref().take(most).read_to_end(&mut bytes)?;
    // Asking for one byte more also reaches the checksum.
    Ok((source.read(&mut [0])? == 0).then_some(bytes))
}

fn too_large() -> String {
    format!(
        "it unpacks to more than the limit of {}. Unpack it yourself, or use a part",
        limits::in_gib(UNPACKED_BYTES)
    )
}

fn too_many(file: &File) -> FormatError {
    file.error(format!("it holds more than the limit of {ARCHIVE_ENTRIES} files. Use a part"))
}

fn damaged(format: &str, error: io::Error) -> String {
    match error.kind() {
        ErrorKind::UnexpectedEof => cut_off("it ends too soon"),
        ErrorKind::OutOfMemory => "there is not enough memory to unpack it. Unpack it yourself".into(),
        _ => format!("its {format} data is damaged ({error}). Download it again"),
    }
}

struct ZipEntry {
    archive: Arc<Mutex<ZipArchive<BufReader<Reader>>>>,
    index: usize,
    size: u64,
    packed_size: u64,
}

impl Contents for ZipEntry {
    fn size(&self) -> u64 {
        self.size
    }

    fn read(&self, range: Range<u64>) -> Result<Cow<'_, [u8]>, String> {
        if self.size > UNPACKED_BYTES {
            return Err(too_large());
        }
        let mut archive = self.archive.lock().map_err(|_| "its archive could not be read. Open it again")?;
        let entry = archive.by_index(self.index).map_err(|error| {
            format!(
                "it cannot be unpacked ({error}). Zip it again, with no password and the usual compression"
            )
        })?;
        let expected = range.end.min(self.packed_size.saturating_mul(4));
        let bytes = if range.end < self.size {
            unpack(entry.take(range.end), expected, range.end)
        } else {
            unpack(entry, expected, range.end)
        };
        let bytes =
            bytes.map_err(|error| damaged("zip", error))?.filter(|bytes| bytes.len() as u64 == range.end);
        let mut bytes = bytes.ok_or("its size is not the one that its archive gives. Download it again")?;
        bytes.drain(..range.start as usize);
        Ok(bytes.into())
    }

    fn seeks(&self) -> bool {
        false
    }
}

fn zip_entries(file: &File) -> Result<Vec<File>, FormatError> {
    let unreadable =
        |error| file.error(format!("the zip is cut off or damaged ({error}). Download or copy it again"));
    // PyTorch's zip64 records can mislead the search for an offset, and the file is known to start with the zip.
    let config = Config { archive_offset: ArchiveOffset::Known(0) };
    let shared = Arc::new(Mutex::new(ZipArchive::with_config(config, file.reader()).map_err(unreadable)?));
    let mut archive = shared.lock().expect("nothing else holds the archive yet");
    if archive.len() > ARCHIVE_ENTRIES {
        return Err(too_many(file));
    }
    let mut files = Vec::new();
    for index in 0..archive.len() {
        let entry = archive.by_index_data(index).map_err(unreadable)?;
        if entry.is_dir() {
            continue;
        }
        let name = format!("{}/{}", file.name, entry.name().map_err(unreadable)?);
        let (size, packed_size) = (entry.size(), entry.compressed_size().min(file.size()));
        let in_place =
            entry.compression() == CompressionMethod::Stored && !entry.encrypted() && size >= STREAMED_BYTES;
        let start =
            if in_place { archive.by_index_raw(index).map_err(unreadable)?.data_start() } else { None };
        files.push(match start {
            Some(start) => file.part(name, start, size)?,
            None => File::lazy(name, ZipEntry { archive: shared.clone(), index, size, packed_size }),
        });
    }
    Ok(files)
}

fn tar_entries(file: &File) -> Result<Vec<File>, FormatError> {
    let unreadable = |error| file.error(damaged("tar", error));
    let (mut archive, mut files) = (tar::Archive::new(file.reader()), Vec::new());
    for entry in archive.entries_with_seek().map_err(unreadable)? {
        let entry = entry.map_err(unreadable)?;
        if files.len() == ARCHIVE_ENTRIES {
            return Err(too_many(file));
        }
        if entry.header().entry_type().is_file() {
            let name = format!("{}/{}", file.name, String::from_utf8_lossy(&entry.path_bytes()));
            files.push(file.part(name, entry.raw_file_position(), entry.size())?);
        }
    }
    Ok(files)
}
