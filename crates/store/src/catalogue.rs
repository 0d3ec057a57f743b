//! The data sets that can be fetched.

use std::{
    fs,
    io::{self, BufRead},
    path::{Path, PathBuf},
};

use md5::{Digest, Md5};

use crate::{
    Environment, StoreError, Transfer,
    client::{Client, Failure},
    download::Download,
    failed, hex,
};

#[derive(Clone, Copy, Debug)]
pub struct RemoteFile<'a> {
    pub name: &'a str,
    /// This is the sum that the data set's makers publish. It guards against damage, not against an attacker.
    pub md5: &'a str,
    /// No more than this many bytes are taken from a server.
    pub size: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct DataSource<'a> {
    pub name: &'a str,
    /// The data set has this name once it is fetched.
    pub local_name: &'a str,
    /// The address of the folder that holds its files.
    pub url: &'a str,
    pub files: &'a [RemoteFile<'a>],
}

const fn idx_files(facts: [(&'static str, u64); 4]) -> [RemoteFile<'static>; 4] {
    [
        RemoteFile { name: "train-images-idx3-ubyte.gz", md5: facts[0].0, size: facts[0].1 },
        RemoteFile { name: "train-labels-idx1-ubyte.gz", md5: facts[1].0, size: facts[1].1 },
        RemoteFile { name: "t10k-images-idx3-ubyte.gz", md5: facts[2].0, size: facts[2].1 },
        RemoteFile { name: "t10k-labels-idx1-ubyte.gz", md5: facts[3].0, size: facts[3].1 },
    ]
}

impl DataSource<'static> {
    pub const KNOWN: &'static [Self] = &[
        Self {
            name: "cifar10",
            local_name: "cifar10",
            url: "https://www.cs.toronto.edu/~kriz",
            files: &[RemoteFile {
                name: "cifar-10-binary.tar.gz",
                md5: "c32a1d4ab5d03f1284b67883e8d87530",
                size: 170_052_171,
            }],
        },
        Self {
            name: "fashion-mnist",
            // The built-in set has the plain name, and only a part of the training images.
            local_name: "fashion-mnist-full",
            url: "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com",
            files: &idx_files([
                ("8d4fb7e6c68d591d4c3dfef9ec88bf0d", 26_421_880),
                ("25c81989df183df01b3e8a0aad5dffbe", 29_515),
                ("bef4ecab320f06d8554ea6380940ec79", 4_422_102),
                ("bb300cfdad3c16e7a12a480ee83cd310", 5_148),
            ]),
        },
        Self {
            name: "mnist",
            local_name: "mnist",
            url: "https://ossci-datasets.s3.amazonaws.com/mnist",
            files: &idx_files([
                ("f68b3c2dcbeaaa9fbdd348bbdeb94873", 9_912_422),
                ("d53e105ee54ea40749a09fcbcd1e9432", 28_881),
                ("9fb629c4189551a2d022fa330f9573f3", 1_648_877),
                ("ec29112dd5afa0611ce80d1b7f02629c", 4_542),
            ]),
        },
    ];
}

impl DataSource<'_> {
    /// Downloads whatever is missing or damaged, and returns the set's folder in `parent`. That folder
    /// appears only when all its files are right; until then they are in one beside it, for the next call.
    pub fn fetch(&self, parent: &Path, progress: impl FnMut(Transfer)) -> Result<PathBuf, StoreError> {
        self.fetch_in(&Environment::of_process(), parent, progress)
    }

    /// Does what [`Self::fetch`] does, with the proxies that `environment` names.
    pub fn fetch_in(
        &self,
        environment: &Environment,
        parent: &Path,
        mut progress: impl FnMut(Transfer),
    ) -> Result<PathBuf, StoreError> {
        let (folder, partial) =
            (parent.join(self.local_name), parent.join(format!("{}.partial", self.local_name)));
        let missing: Vec<&RemoteFile> =
            self.files.iter().filter(|file| !file.is_at(&folder.join(file.name))).collect();
        if missing.is_empty() {
            return Ok(folder);
        }
        fs::create_dir_all(&partial).map_err(failed("create", &partial))?;
        let client = Client::new(environment, None);
        for file in &missing {
            file.fetch(&client, self.url, &partial.join(file.name), &mut progress)?;
        }
        if folder.exists() {
            for file in missing {
                fs::rename(partial.join(file.name), folder.join(file.name))
                    .map_err(failed("write", &folder))?;
            }
            // This removes the folder only if it is empty.
            let _ = fs::remove_dir(&partial);
        } else {
            fs::rename(&partial, &folder).map_err(failed("write", &folder))?;
        }
        Ok(folder)
    }
}

impl RemoteFile<'_> {
    fn fetch(
        &self,
        client: &Client,
        folder_url: &str,
        path: &Path,
        progress: &mut dyn FnMut(Transfer),
    ) -> Result<(), StoreError> {
        let url = format!("{}/{}", folder_url.trim_end_matches('/'), self.name);
        while !self.is_at(path) {
            // What an earlier try left may be the damaged part, so a continued download gets a second chance.
            let was_continued = fs::metadata(path).is_ok_and(|found| found.len() > 0);
            let file = fs::File::options().create(true).write(true).truncate(false).open(path);
            let file = file.map_err(failed("write", path))?;
            let outcome =
                Download { client, url: &url, file: &file, path, most: self.size }.run(None, progress);
            drop(file);
            let cause = match outcome {
                Ok(()) if self.is_at(path) => break,
                Ok(()) => format!("its MD5 checksum is not {}, so it was thrown away", self.md5),
                Err(Failure::Unsound(cause)) => format!("{cause}, so it was thrown away"),
                Err(failure) => {
                    return Err(failure.explain(&url, "Run the command again to continue"));
                }
            };
            fs::remove_file(path).map_err(failed("remove", path))?;
            if !was_continued {
                return Err(Failure::Unsound(cause).explain(&url, "Try again"));
            }
        }
        Ok(())
    }

    fn is_at(&self, path: &Path) -> bool {
        let checksum = || {
            let (mut file, mut hasher) = (io::BufReader::new(fs::File::open(path)?), Md5::new());
            while let chunk @ [_, ..] = file.fill_buf()? {
                let len = chunk.len();
                hasher.update(chunk);
                file.consume(len);
            }
            io::Result::Ok(hex(&hasher.finalize()))
        };
        checksum().is_ok_and(|checksum| checksum == self.md5)
    }
}
