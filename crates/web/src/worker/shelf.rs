//! Finds the files that the page names: the site's, those of this visit, and those in the browser's storage.

use std::collections::HashMap;

use clipscope_engine::Error;
use clipscope_formats::{File, read_class_names};

use super::{
    Blob, Host,
    data::Data,
    picked::{self, Group},
    served,
};
use crate::inputs::{FileRef, Kind, Record};

/// This is enough for the data set in use, one that waits and one that is new.
const MOST_READ: usize = 3;

pub(super) struct Shelf<H: Host> {
    pub(super) host: H,
    /// These cost no memory, as the browser holds their bytes.
    held: HashMap<FileRef, Group<H::Blob>>,
    /// Reading a data set again would take long. The latest is first.
    read: Vec<(FileRef, Data)>,
    built_in: HashMap<String, File>,
}

impl<H: Host> Shelf<H> {
    pub(super) fn new(host: H) -> Self {
        Self { host, held: HashMap::new(), read: Vec::new(), built_in: HashMap::new() }
    }

    /// Keeps the files for this visit.
    pub(super) fn hold(&mut self, group: Group<H::Blob>) -> Record {
        let record = group.record.clone();
        self.held.insert(record.file.clone(), group);
        record
    }

    /// Keeps the files for later visits too.
    pub(super) fn store(&self, record: &Record) {
        if let Some(group) = self.held.get(&record.file) {
            self.host.store(record.clone(), group.files.clone());
        }
    }

    pub(super) fn forget(&mut self, kind: Option<Kind>) {
        self.held.retain(|_, held| kind.is_some_and(|kind| kind != held.record.kind));
        self.read.retain(|read| kind.is_some() || read.0.id.is_none());
        self.host.forget(kind);
    }

    /// The stored copy comes first, since a retrained model may have replaced the original on the disk.
    async fn files(&mut self, kind: Kind, file: &FileRef) -> Result<Vec<File>, Error> {
        if file.id.is_none() {
            return served::files(&self.host, kind, &file.name).await?.ok_or_else(|| not_open(file));
        }
        let Some(files) = self.host.recall(file).await else {
            return self
                .held
                .get(file)
                .map(|group| picked::files(&group.files))
                .ok_or_else(|| not_open(file));
        };
        // Newer files may push it out of the storage while it is in use.
        let record = Record { kind, file: file.clone(), bytes: files.iter().map(|it| it.blob.size()).sum() };
        self.held.entry(file.clone()).or_insert_with(|| Group { record, files: files.clone() });
        Ok(picked::files(&files))
    }

    /// A model's file is read again for each use, which keeps one copy of its weights in memory and not two.
    pub(super) async fn file(&mut self, kind: Kind, file: &FileRef) -> Result<File, Error> {
        if let Some(known) = self.built_in.get(&file.name).filter(|_| file.is_built_in()) {
            return Ok(known.clone());
        }
        let found = self.files(kind, file).await?.into_iter().find(|found| found.name == file.name);
        let found = found.ok_or_else(|| not_open(file))?;
        self.built_in.extend(file.is_built_in().then(|| (file.name.clone(), found.clone())));
        Ok(found)
    }

    pub(super) async fn data(&mut self, file: &FileRef) -> Result<Data, Error> {
        let data = match self.read.iter().find(|read| read.0 == *file) {
            Some(read) => read.1.clone(),
            None => Data::read(&file.name, &self.files(Kind::Data, file).await?)?,
        };
        self.remember(file, data.clone());
        Ok(data)
    }

    pub(super) fn remember(&mut self, file: &FileRef, data: Data) {
        self.read.retain(|read| read.0 != *file);
        self.read.insert(0, (file.clone(), data));
        self.read.truncate(MOST_READ);
    }

    /// Returns the name that messages give the list, and its classes.
    pub(super) async fn classes(&mut self, list: &FileRef) -> Result<(String, Vec<String>), Error> {
        let file = match list.is_typed_list() {
            true => File::new("the list", list.name.as_bytes()),
            false => self.file(Kind::Classes, list).await?,
        };
        Ok((file.name.clone(), read_class_names(&file)?))
    }
}

fn not_open(file: &FileRef) -> Error {
    Error::Input(format!("{}: it is no longer open. Drop it on the page again", file.name))
}
