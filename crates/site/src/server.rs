//! Serves the site from memory, and the fetched data sets. A request only picks from a list, and is never a path.

use std::{
    collections::HashMap,
    io::ErrorKind,
    net::{IpAddr, TcpListener},
    sync::Arc,
};

use anyhow::{Result, bail};
use axum::{
    Router,
    body::Bytes,
    http::{StatusCode, Uri, header},
    response::{IntoResponse, Response},
    routing::get,
};

use crate::{Files, fetched};

const USUAL_PORT: u16 = 8080;

/// Prints the address and serves until the process ends. With no port given, it takes 8080 or else any free one.
pub fn serve(files: Files, host: IpAddr, port: Option<u16>) -> Result<()> {
    let listener = match (TcpListener::bind((host, port.unwrap_or(USUAL_PORT))), port) {
        (Err(error), None) if error.kind() == ErrorKind::AddrInUse => TcpListener::bind((host, 0))?,
        (Err(error), _) => {
            let port = port.unwrap_or(USUAL_PORT);
            bail!(
                "cannot listen on {host}, port {port}: {error}. Choose another with --port, or --port 0 for any free one"
            )
        }
        (Ok(listener), _) => listener,
    };
    println!("Clipscope is at http://{}/", listener.local_addr()?);
    listener.set_nonblocking(true)?;
    let files: Arc<HashMap<_, _>> =
        Arc::new(files.into_iter().map(|(path, bytes)| (path, Bytes::from_owner(bytes))).collect());
    let site = Router::new().fallback(get(async move |uri: Uri| respond(&files, uri.path())));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    Ok(runtime.block_on(async { axum::serve(tokio::net::TcpListener::from_std(listener)?, site).await })?)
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
