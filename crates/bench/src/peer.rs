//! A peer's process, which takes a turn for each line that it is sent.

use std::{
    cell::RefCell,
    io::{BufRead, BufReader, Write},
    process::{Child, ChildStdout, Command, Stdio},
};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::race::{Side, Turn};

pub(crate) struct Peer(RefCell<(Child, BufReader<ChildStdout>)>);

impl Peer {
    pub(crate) fn start(command: &mut Command) -> Result<Self> {
        let started = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child =
            started.with_context(|| format!("cannot start {}", command.get_program().display()))?;
        let replies = BufReader::new(child.stdout.take().expect("it is piped"));
        Ok(Self(RefCell::new((child, replies))))
    }

    pub(crate) fn ask(&self, request: &Value) -> Result<Turn> {
        let (child, replies) = &mut *self.0.borrow_mut();
        writeln!(child.stdin.as_ref().expect("it is piped"), "{request}")?;
        let mut reply = String::new();
        replies.read_line(&mut reply)?;
        serde_json::from_str(&reply)
            .with_context(|| format!("a peer failed at {request}. Its message is above"))
    }

    pub(crate) fn side(&self, request: Value) -> Side<'_> {
        Box::new(move || self.ask(&request))
    }
}

/// Waiting closes its input, which ends it.
impl Drop for Peer {
    fn drop(&mut self) {
        let _ = self.0.get_mut().0.wait();
    }
}
