//! Serves the site from memory, and the fetched data sets. A request only picks from a list, and is never a path.

use std::{
    collections::HashMap,
    io::{self, ErrorKind, Write},
    net::{IpAddr, TcpListener},
    sync::Arc,
};

use anyhow::{Result, bail};
use axum::{
    Router,
    body::Bytes,
    http::{HeaderMap, StatusCode, Uri, header, uri::Authority},
    response::{IntoResponse, Response},
    routing::get,
};

use crate::{Files, fetched};

const USUAL_PORT: u16 = 8080;
const FOREIGN_HOST: &str = "Clipscope answers only to localhost and loopback addresses, so that no other site can read \
                            your data. Open the address that it printed.\n";

/// Prints the address and serves until the process ends. With no port given, it takes 8080 or else any free one.
pub fn serve(files: Files, host: IpAddr, port: Option<u16>) -> Result<()> {
    let listener = match (TcpListener::bind((host, port.unwrap_or(USUAL_PORT))), port) {
        (Err(error), None) if error.kind() == ErrorKind::AddrInUse => TcpListener::bind((host, 0))?,
        (Err(error), _) => {
            let port = port.unwrap_or(USUAL_PORT);
            bail!(
                "cannot listen on {host}, port {port}: {error}. Choose another port, or port 0 for any free one"
            )
        }
        (Ok(listener), _) => listener,
    };
    // The page is of use even if nobody reads this.
    let _ = writeln!(io::stdout(), "Clipscope is at http://{}/", listener.local_addr()?);
    listener.set_nonblocking(true)?;
    let files: Arc<HashMap<_, _>> =
        Arc::new(files.into_iter().map(|(path, bytes)| (path, Bytes::from_owner(bytes))).collect());
    let site = Router::new().fallback(get(async move |uri: Uri, headers: HeaderMap| {
        if is_loopback(host) && !headers.get_all(header::HOST).iter().all(|name| is_local(name.as_bytes())) {
            return (StatusCode::FORBIDDEN, FOREIGN_HOST).into_response();
        }
        respond(&files, uri.path())
    }));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    Ok(runtime.block_on(async { axum::serve(tokio::net::TcpListener::from_std(listener)?, site).await })?)
}

fn is_loopback(address: IpAddr) -> bool {
    address.to_canonical().is_loopback()
}

/// Any site can point its own name at loopback, and only the `Host` shows that. A tunnel may change the port.
fn is_local(host: &[u8]) -> bool {
    Authority::try_from(host).is_ok_and(|authority| {
        let name = authority.host().trim_end_matches('.').to_ascii_lowercase();
        name == "localhost"
            || name.ends_with(".localhost")
            || name.trim_matches(['[', ']']).parse().is_ok_and(is_loopback)
    })
}

fn respond(files: &HashMap<String, Bytes>, path: &str) -> Response {
    let path = if path == "/" { "index.html" } else { path.trim_start_matches('/') };
    let headers = [
        (header::CONTENT_TYPE, content_type(path)),
        (header::CACHE_CONTROL, "no-cache"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    match fetched::respond(path).map(Bytes::from).or_else(|| files.get(path).cloned()) {
        Some(bytes) => (headers, bytes).into_response(),
        None => (StatusCode::NOT_FOUND, "Not found\n").into_response(),
    }
}

fn content_type(path: &str) -> &'static str {
    match path.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("txt") => "text/plain; charset=utf-8",
        Some("json") => "application/json",
        Some("svg") => "image/svg+xml",
        Some("wasm") => "application/wasm",
        Some("woff2") => "font/woff2",
        _ => "application/octet-stream",
    }
}
