//! `clipscope serve`, over loopback.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    process::{Child, Stdio},
    time::Duration,
};

use crate::Scratch;

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

#[test]
fn the_binary_serves_its_page_and_nothing_else() {
    let scratch = Scratch::new();
    scratch.write("private.txt", "not part of the site");
    scratch.write("cache/data/mnist/a.gz", "fetched").write("cache/data/cifar10.partial/b.gz", "");
    let mut server = Server(scratch.command("serve --port 0").stdout(Stdio::piped()).spawn().unwrap());
    let line = BufReader::new(server.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let port = line.strip_prefix("Clipscope is at http://127.0.0.1:").unwrap().trim_end_matches('/');

    // A browser opens several connections at once and keeps them open. Each must be answered.
    let connections = [(); 16].map(|()| TcpStream::connect(format!("127.0.0.1:{port}")).unwrap());
    for mut stream in connections.iter().rev() {
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        stream.write_all(b"HEAD / HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
        assert_eq!(BufReader::new(stream).lines().next().unwrap().unwrap(), "HTTP/1.1 200 OK");
    }

    let get = |path: &str| {
        let (mut stream, mut reply) = (TcpStream::connect(format!("127.0.0.1:{port}")).unwrap(), Vec::new());
        write!(stream, "GET {path} HTTP/1.0\r\n\r\n").and_then(|()| stream.read_to_end(&mut reply)).unwrap();
        String::from_utf8_lossy(&reply).into_owned()
    };
    assert!(get("/?bits=3").contains("<title>Clipscope"));
    assert!(get("/wasm/worker_bg.wasm").contains("content-type: application/wasm"));
    assert!(
        get("/data/fetched.json").ends_with(r#"{"mnist":["a.gz"]}"#)
            && get("/data/fetched/mnist/a.gz").ends_with("fetched")
    );
    for outside in [
        "/private.txt",
        "/../private.txt",
        "/models/",
        "/data/fetched/mnist/../../../private.txt",
        "/data/fetched/cifar10.partial/b.gz",
    ] {
        assert!(get(outside).starts_with("HTTP/1.0 404"), "{outside}");
    }
    assert!(scratch.refusal(&format!("serve --port {port}")).contains("Choose another port"));
}
