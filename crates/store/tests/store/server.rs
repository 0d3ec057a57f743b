//! A server on loopback that answers as it is told.

use std::{
    io::{BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    sync::mpsc,
};

pub(crate) struct Request {
    pub(crate) path: String,
    /// The lines of a `CONNECT` before the request are included.
    lines: Vec<String>,
}

impl Request {
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.lines.iter().filter_map(|line| line.split_once(": "));
        headers.find(|(found, _)| found.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }
}

#[derive(Clone, Default)]
pub(crate) struct Answer {
    head: String,
    body: String,
    is_endless: bool,
}

impl Answer {
    pub(crate) fn new(status: u16, body: &str) -> Self {
        Self::part(status, body).with("Content-Length", body.len())
    }

    /// It states no length, and the connection closes after `body`.
    pub(crate) fn part(status: u16, body: &str) -> Self {
        Self {
            head: format!("HTTP/1.1 {status} X\r\nConnection: close\r\n"),
            body: body.into(),
            is_endless: false,
        }
    }

    pub(crate) fn endless() -> Self {
        Self { is_endless: true, ..Self::part(200, &"x".repeat(1 << 16)) }
    }

    /// The connection closes with no answer, as when the network is down.
    pub(crate) fn none() -> Self {
        Self::default()
    }

    pub(crate) fn with(mut self, name: &str, value: impl std::fmt::Display) -> Self {
        self.head += &format!("{name}: {value}\r\n");
        self
    }
}

pub(crate) struct Server {
    pub(crate) url: String,
    requests: mpsc::Receiver<Request>,
}

impl Server {
    /// As a proxy, it answers the tunnelled request itself. It does not answer HEAD.
    pub(crate) fn new(answer: impl FnMut(&Request) -> Answer + Send + 'static) -> Self {
        Self::with_head(|_| Answer::none(), answer)
    }

    /// HEAD is not counted among its requests.
    pub(crate) fn with_head(
        describe: fn(&str) -> Answer,
        mut answer: impl FnMut(&Request) -> Answer + Send + 'static,
    ) -> Self {
        let (listener, (log, requests)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
        let url = format!("http://{}", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            for mut stream in listener.incoming().map(Result::unwrap) {
                let mut lines = head(&stream);
                if lines[0].starts_with("CONNECT") {
                    stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
                    lines = [head(&stream), lines].concat();
                }
                let path: String = lines[0].split(' ').nth(1).unwrap().into();
                if lines[0].starts_with("HEAD") {
                    let _ = write!(stream, "{}\r\n", describe(&path).head);
                    continue;
                }
                let request = Request { path, lines };
                let Answer { head, body, is_endless } = answer(&request);
                let _ = log.send(request);
                if !head.is_empty() && stream.write_all(format!("{head}\r\n").as_bytes()).is_ok() {
                    while stream.write_all(body.as_bytes()).is_ok() && is_endless {}
                }
            }
        });
        Self { url, requests }
    }

    /// Gives these answers in turn, and then none.
    pub(crate) fn in_turn(answers: &[Answer]) -> Self {
        let mut answers = Vec::from(answers).into_iter();
        Self::new(move |_| answers.next().unwrap_or_else(Answer::none))
    }

    /// Returns the requests since the last call.
    pub(crate) fn requests(&self) -> Vec<Request> {
        self.requests.try_iter().collect()
    }

    pub(crate) fn paths(&self) -> Vec<String> {
        self.requests().into_iter().map(|request| request.path).collect()
    }

    /// Returns one header of each request, or a dash.
    pub(crate) fn headers(&self, name: &str) -> Vec<String> {
        self.requests().iter().map(|request| request.header(name).unwrap_or("-").into()).collect()
    }
}

fn head(stream: &TcpStream) -> Vec<String> {
    BufReader::new(stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect()
}
