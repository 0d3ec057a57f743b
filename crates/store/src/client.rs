//! One request over HTTP, with its redirects and retries.

use std::{
    str::FromStr,
    sync::Arc,
    time::{Duration, SystemTime},
};

use iri_string::types::{UriAbsoluteStr, UriReferenceStr};
use percent_encoding::{AsciiSet, CONTROLS, percent_encode};
use ureq::{
    Agent, Body,
    http::{HeaderMap, Response, Uri},
    tls::{RootCerts, TlsConfig},
};

use crate::{Environment, StoreError, proxy};

const PATIENCE: Duration = Duration::from_secs(30);
/// A stalled connection is given up after this. One that moves is continued by a new request.
const LONGEST_REQUEST: Duration = Duration::from_secs(120);
const LONGEST_HEAD: Duration = Duration::from_secs(10);
const MOST_REDIRECTS: usize = 10;
/// These are the seconds to wait before each retry for which the server names no time.
const PAUSES: [u64; 4] = [1, 2, 4, 8];
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// Servers send these in a `Location`, though no address may hold them.
const UNESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'{').add(b'|').add(b'}');

pub(crate) enum Failure {
    /// No answer came.
    Unreachable(String),
    /// An answer began, and what came of it can be continued.
    Interrupted(String),
    Status(u16),
    /// The server asks for a longer pause than a command should make.
    Busy(Duration),
    /// What the server sends cannot be the file.
    Unsound(String),
    /// The text includes its own advice.
    Refused(String),
    Disk(StoreError),
}

impl Failure {
    pub(crate) fn explain(self, source_name: &str, way_out: &str) -> StoreError {
        let problem = match self {
            Self::Unreachable(cause) | Self::Interrupted(cause) => {
                format!("the download failed ({cause}). {way_out}")
            }
            Self::Status(status) => format!("the server answers with status {status}. {way_out}"),
            Self::Busy(pause) => format!("the server is busy. Try again in {} seconds", pause.as_secs()),
            Self::Unsound(cause) => format!("{cause}. {way_out}"),
            Self::Refused(problem) => problem,
            Self::Disk(error) => return error,
        };
        StoreError::Download { source_name: source_name.to_owned(), problem }
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        Self::Disk(error)
    }
}

pub(crate) struct Reply {
    pub(crate) response: Response<Body>,
    /// The headers of each redirect that led here. Hugging Face describes a large file in those.
    redirects: Vec<HeaderMap>,
}

impl Reply {
    pub(crate) fn status(&self) -> u16 {
        self.response.status().as_u16()
    }

    /// A header of the last answer.
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.response.headers().get(name)?.to_str().ok()
    }

    /// A header of the first answer that has it.
    pub(crate) fn stated<T: FromStr>(&self, name: &str) -> Option<T> {
        let mut answers = self.redirects.iter().chain([self.response.headers()]);
        answers.find_map(|headers| headers.get(name))?.to_str().ok()?.parse().ok()
    }

    /// Returns the tag that tells this version of the file from others.
    pub(crate) fn etag(&self) -> Option<String> {
        let etag = self.stated("x-linked-etag").or_else(|| self.header("etag").map(String::from))?;
        Some(etag.trim_start_matches("W/").trim_matches('"').to_owned())
    }

    fn retry_after(&self) -> Option<Duration> {
        let when = self.header("retry-after")?;
        let until = |date: SystemTime| date.duration_since(SystemTime::now()).unwrap_or_default();
        when.parse().map(Duration::from_secs).or_else(|_| httpdate::parse_http_date(when).map(until)).ok()
    }
}

#[derive(Clone, Copy)]
enum Ask {
    Head,
    /// Asks for the bytes from this offset on.
    From(u64),
}

pub(crate) struct Client {
    agent: Agent,
    environment: Environment,
    token: Option<String>,
}

impl Client {
    pub(crate) fn new(environment: &Environment, token: Option<String>) -> Self {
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
            // Each step of a redirect has its own proxy, and its own right to the token.
            .max_redirects(0)
            // A kept connection that the server has closed would look like a network that is down.
            .max_idle_connections(0)
            .user_agent(concat!("clipscope/", env!("CARGO_PKG_VERSION")))
            .timeout_connect(Some(PATIENCE))
            .timeout_recv_body(Some(LONGEST_REQUEST))
            .timeout_recv_response(Some(LONGEST_REQUEST));
        Self { agent: config.build().into(), environment: environment.clone(), token }
    }

    pub(crate) fn has_token(&self) -> bool {
        self.token.is_some()
    }

    /// Asks for the bytes from `start` on, and again while the server is busy or failing.
    pub(crate) fn get(&self, url: &str, start: u64) -> Result<Reply, Failure> {
        for usual in PAUSES.map(Duration::from_secs) {
            let reply = self.follow(Ask::From(start), url)?;
            if !matches!(reply.status(), 429 | 500..=599) {
                return Ok(reply);
            }
            match reply.retry_after().unwrap_or(usual) {
                pause if pause > LONGEST_PAUSE => return Err(Failure::Busy(pause)),
                pause => (self.environment.pause)(pause),
            }
        }
        self.follow(Ask::From(start), url)
    }

    /// Asks once for the headers alone.
    pub(crate) fn head(&self, url: &str) -> Option<Reply> {
        self.follow(Ask::Head, url).ok().filter(|reply| reply.status() == 200)
    }

    fn follow(&self, ask: Ask, url: &str) -> Result<Reply, Failure> {
        let mut uri = web_address(url).ok_or_else(|| {
            Failure::Refused("the server's address is not valid. Write it as https://HOST/PATH".into())
        })?;
        let (mut token, mut redirects) = (self.token.as_deref(), Vec::new());
        while redirects.len() <= MOST_REDIRECTS {
            let response = self.send(ask, &uri, token).map_err(|failure| match failure {
                Failure::Unreachable(cause) if !redirects.is_empty() => Failure::Interrupted(cause),
                failure => failure,
            })?;
            if !matches!(response.status().as_u16(), 301..=303 | 307 | 308) {
                return Ok(Reply { response, redirects });
            }
            let next =
                response.headers().get("location").and_then(|location| resolve(&uri, location.as_bytes()));
            let next =
                next.ok_or_else(|| Failure::Unsound("the server redirects to no valid address".into()))?;
            token = token.filter(|_| origin(&next) == origin(&uri));
            redirects.push(response.into_parts().0.headers);
            uri = next;
        }
        Err(Failure::Unsound("the server redirects without end".into()))
    }

    fn send(&self, ask: Ask, uri: &Uri, token: Option<&str>) -> Result<Response<Body>, Failure> {
        let (variable, proxy) = proxy::choose(&self.environment, uri).map_err(Failure::Refused)?.unzip();
        let request = match ask {
            Ask::Head => self.agent.head(uri).config().timeout_global(Some(LONGEST_HEAD)),
            Ask::From(0) => self.agent.get(uri).config(),
            Ask::From(start) => self.agent.get(uri).header("Range", format!("bytes={start}-")).config(),
        };
        // Sizes and ranges count the file's own bytes only if it is not compressed on the way.
        let mut request = request.proxy(proxy).build().header("Accept-Encoding", "identity");
        if let Some(token) = token {
            request = request.header("Authorization", format!("Bearer {token}"));
        }
        request.call().map_err(|error| match error {
            // The token is the only header that a user writes.
            ureq::Error::Http(_) if token.is_some() => Failure::Refused(
                "the token holds a character that none can. Check HF_TOKEN, or log in again".into(),
            ),
            error => {
                let route = variable.map(|name| format!(" through the proxy in {name}")).unwrap_or_default();
                Failure::Unreachable(format!("{}{route}: {error}", uri.host().unwrap_or_default()))
            }
        })
    }
}

fn web_address(url: &str) -> Option<Uri> {
    url.parse().ok().filter(|uri: &Uri| matches!(uri.scheme_str(), Some("http" | "https")))
}

fn resolve(base: &Uri, location: &[u8]) -> Option<Uri> {
    let (base, location) = (base.to_string(), percent_encode(location, UNESCAPED).to_string());
    web_address(
        &UriReferenceStr::new(&location).ok()?.resolve_against(UriAbsoluteStr::new(&base).ok()?).to_string(),
    )
}

/// Returns whether the address is HTTPS, its host and its port.
fn origin(uri: &Uri) -> (bool, Option<String>, u16) {
    let is_secure = uri.scheme_str() == Some("https");
    (
        is_secure,
        uri.host().map(str::to_ascii_lowercase),
        uri.port_u16().unwrap_or(if is_secure { 443 } else { 80 }),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_origin_is_a_scheme_a_host_and_a_port() {
        let base = web_address("https://hub.test/a/b").unwrap();
        let is_same = |location: &str| origin(&resolve(&base, location.as_bytes()).unwrap()) == origin(&base);
        assert!(["/c?etag=\"d\"", "../c", "//hub.test/c", "https://HUB.test:443/c"].into_iter().all(is_same));
        let others =
            ["http://hub.test/c", "http://hub.test:443/c", "//hub.test:444/c", "//hub.test@cdn.hub.test/c"];
        assert!(!others.into_iter().any(is_same));
    }
}
