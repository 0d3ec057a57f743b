//! Serves files from memory. It never touches the disk, so no request can reach outside the site.

use std::{
    io::ErrorKind,
    net::{IpAddr, TcpListener},
};

use anyhow::{Result, anyhow, bail};
use tiny_http::{Header, Method, Request, Response, Server};

use crate::Files;

const USUAL_PORT: u16 = 8080;
const THREADS: usize = 4;

/// Prints the address and serves until the process ends. With no port given, it takes 8080 or else any free one.
pub fn serve(files: &Files, host: IpAddr, port: Option<u16>) -> Result<()> {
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
    let server = Server::from_listener(listener, None).map_err(|error| anyhow!(error))?;
    std::thread::scope(|scope| {
        for _ in 0..THREADS {
            scope.spawn(|| server.incoming_requests().for_each(|request| respond(files, request)));
        }
    });
    Ok(())
}

fn respond(files: &Files, request: Request) {
    let path = request.url().split('?').next().unwrap_or_default().trim_start_matches('/');
    let path = if path.is_empty() { "index.html" } else { path };
    let (status, kind, body): (u16, _, &[u8]) = match (request.method(), files.get(path)) {
        (Method::Get | Method::Head, Some(bytes)) => (200, content_type(path), bytes),
        (Method::Get | Method::Head, None) => (404, "text/plain", b"Not found\n"),
        _ => (405, "text/plain", b"Only GET and HEAD are served\n"),
    };
    let headers =
        [("Content-Type", kind), ("Cache-Control", "no-cache"), ("X-Content-Type-Options", "nosniff")];
    let headers = headers.iter().filter_map(|(name, value)| Header::from_bytes(*name, *value).ok()).collect();
    // A browser that hangs up early is no fault of the server's.
    let _ = request.respond(Response::new(status.into(), headers, body, Some(body.len()), None));
}

fn content_type(path: &str) -> &'static str {
    match path.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("txt") => "text/plain; charset=utf-8",
        Some("svg") => "image/svg+xml",
        Some("wasm") => "application/wasm",
        Some("woff2") => "font/woff2",
        _ => "application/octet-stream",
    }
}
