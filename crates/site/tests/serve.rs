//! The server, in a process of its own.

#![cfg(feature = "serve")]

use std::{
    env,
    io::{self, BufRead, BufReader, Read, Write},
    net::{Ipv4Addr, TcpListener, TcpStream},
    process::{Child, Command, Stdio},
    thread,
    time::Duration,
};

use clipscope_site::{Files, serve};

/// Set in the process that serves.
const IS_SERVER: &str = "CLIPSCOPE_TEST_SERVER";
const READY: &str = "ready to serve";

struct Server {
    process: Child,
    port: u16,
}

impl Server {
    /// Runs the calling test again as the server. With a port, nothing reads what it prints.
    fn start(host: &str, port: Option<u16>) -> Self {
        if env::var_os(IS_SERVER).is_some() {
            println!("{READY}");
            let port = io::read_to_string(io::stdin()).unwrap().parse().unwrap();
            let files = Files::from([("index.html".into(), b"the page"[..].into())]);
            panic!("{:?}", serve(files, host.parse().unwrap(), Some(port)));
        }
        let mut command = Command::new(env::current_exe().unwrap());
        command.args([thread::current().name().unwrap(), "--exact", "--nocapture"]).env(IS_SERVER, "1");
        let process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut server = Self { process, port: port.unwrap_or(0) };
        let mut lines = BufReader::new(server.process.stdout.take().unwrap()).lines().map(Result::unwrap);
        assert!(lines.any(|line| line.ends_with(READY)));
        let lines = port.is_none().then_some(lines);
        write!(server.process.stdin.take().unwrap(), "{}", server.port).unwrap();
        if let Some(line) = lines.and_then(|mut lines| lines.next()) {
            server.port = line.trim_end_matches('/').rsplit(':').next().unwrap().parse().unwrap();
        }
        server
    }

    fn get(&mut self, host: &str) -> String {
        let mut stream = loop {
            assert_eq!(self.process.try_wait().unwrap(), None);
            match TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)) {
                Ok(stream) => break stream,
                Err(_) => thread::sleep(Duration::from_millis(5)),
            }
        };
        let mut reply = String::new();
        write!(stream, "GET / HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n").unwrap();
        stream.read_to_string(&mut reply).unwrap();
        reply
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

#[test]
fn on_loopback_a_foreign_host_is_refused() {
    let mut server = Server::start("127.0.0.1", None);
    for host in [
        "localhost",
        "LOCALHOST:9000",
        "app.localhost:1",
        "localhost.",
        "127.0.0.1:80",
        "127.1.2.3",
        "[::1]:8080",
    ] {
        assert!(server.get(host).ends_with("the page"), "{host}");
    }
    for host in [
        "other.test",
        "localhost.other.test",
        "127.0.0.1.other.test:80",
        "notlocalhost",
        "192.0.2.1",
        "[::2]",
        "é",
        "",
    ] {
        let reply = server.get(host);
        assert!(reply.starts_with("HTTP/1.1 403") && reply.contains("only to localhost"), "{host}");
    }
}

#[test]
fn elsewhere_any_host_is_served() {
    assert!(Server::start("0.0.0.0", None).get("other.test").ends_with("the page"));
}

#[test]
fn a_closed_pipe_does_not_end_the_server() {
    let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap().local_addr().unwrap().port();
    assert!(Server::start("127.0.0.1", Some(port)).get("localhost").ends_with("the page"));
}
