//! One file over HTTP, continued from where an earlier try ended.

use std::{
    fs,
    io::{self, Read, Write},
    path::Path,
    sync::Arc,
    time::Duration,
};

use ureq::{
    Agent,
    tls::{RootCerts, TlsConfig},
};

use crate::{StoreError, failed};

const PATIENCE: Duration = Duration::from_secs(30);
/// A stalled connection is given up after this. One that moves is continued by a new request.
const LONGEST_REQUEST: Duration = Duration::from_secs(120);

/// How far a download is.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Transfer<'a> {
    pub file: &'a str,
    /// Bytes so far, those of an earlier try included.
    pub done: u64,
    /// Bytes in all, if the server tells.
    pub total: Option<u64>,
}

pub(crate) enum Failure {
    Status(u16),
    Network(String),
    Disk(StoreError),
}

impl Failure {
    pub(crate) fn explain(self, url: &str, way_out: &str) -> StoreError {
        let cause = match self {
            Self::Status(status) => format!("the server answers with status {status}"),
            Self::Network(cause) => format!("the download failed ({cause})"),
            Self::Disk(error) => return error,
        };
        StoreError::Download { source_name: url.to_owned(), problem: format!("{cause}. {way_out}") }
    }
}

/// Appends what `path` still lacks, and tries again for as long as each try brings more.
pub(crate) fn download(
    url: &str,
    token: Option<&str>,
    path: &Path,
    progress: &mut dyn FnMut(Transfer),
) -> Result<(), Failure> {
    #[allow(
        deprecated,
        reason = "it lacks only post-quantum key exchange, and the other provider needs a C build of minutes"
    )]
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let config = Agent::config_builder()
        .tls_config(tls.build())
        .http_status_as_error(false)
        .user_agent(concat!("clipscope/", env!("CARGO_PKG_VERSION")));
    let agent = config
        .timeout_connect(Some(PATIENCE))
        .timeout_recv_body(Some(LONGEST_REQUEST))
        .timeout_recv_response(Some(LONGEST_REQUEST))
        .build()
        .into();
    let saved = || fs::metadata(path).map_or(0, |found| found.len());
    loop {
        let before = saved();
        match attempt(&agent, url, token, path, before, progress) {
            Err(Failure::Network(_)) if saved() > before => {}
            outcome => return outcome,
        }
    }
}

fn attempt(
    agent: &Agent,
    url: &str,
    token: Option<&str>,
    path: &Path,
    saved: u64,
    progress: &mut dyn FnMut(Transfer),
) -> Result<(), Failure> {
    let mut request = agent.get(url);
    if saved > 0 {
        request = request.header("Range", format!("bytes={saved}-"));
    }
    if let Some(token) = token {
        request = request.header("Authorization", format!("Bearer {token}"));
    }
    let response = request.call().map_err(|error| Failure::Network(error.to_string()))?;
    let mut done = match response.status().as_u16() {
        200 => 0,
        206 => saved,
        // There is nothing past what is saved.
        416 if saved > 0 => return Ok(()),
        status => return Err(Failure::Status(status)),
    };
    let on_disk = |cause: io::Error| Failure::Disk(failed("write", path)(cause));
    let mut file = fs::File::options().create(true).append(true).open(path).map_err(on_disk)?;
    file.set_len(done).map_err(on_disk)?;
    let (total, name) =
        (response.body().content_length().map(|rest| done + rest), url.rsplit('/').next().unwrap_or(url));
    let (mut body, mut buffer) = (response.into_body().into_reader(), vec![0; 1 << 16]);
    loop {
        progress(Transfer { file: name, done, total });
        match body.read(&mut buffer).map_err(|error| Failure::Network(error.to_string()))? {
            0 => return file.sync_all().map_err(on_disk),
            len => {
                file.write_all(&buffer[..len]).map_err(on_disk)?;
                done += len as u64;
            }
        }
    }
}
