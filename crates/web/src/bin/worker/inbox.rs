//! The worker's end of the message channel.

use std::{
    cell::RefCell,
    collections::VecDeque,
    future::poll_fn,
    rc::Rc,
    task::{Poll, Waker},
};

use clipscope_web::{
    inputs::{Inputs, Kind},
    protocol::{FromWorker, ToWorker},
    worker::{Picked, TestImages},
};
use js_sys::{Array, Promise};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::{DedicatedWorkerGlobalScope, File, MessageChannel, MessageEvent};

use crate::blob::BrowserBlob;

/// The test images of this many pairs are kept, since the result in view may be a few jobs old.
const MOST_PAIRS: usize = 3;

type Letter = (ToWorker, Vec<Picked<BrowserBlob>>);

pub(crate) fn scope() -> DedicatedWorkerGlobalScope {
    js_sys::global().unchecked_into()
}

/// Returns the length of its JSON.
pub(crate) fn send(message: &FromWorker) -> usize {
    let json = serde_json::to_string(message).expect("messages are plain data");
    scope().post_message(&json.as_str().into()).expect("a string can be posted");
    json.len()
}

pub(crate) struct Inbox {
    queue: RefCell<VecDeque<Letter>>,
    waiting: RefCell<Option<Waker>>,
    /// Pictures are answered from here at once, even in the middle of a job.
    test_images: RefCell<Vec<(Inputs, TestImages)>>,
    loopback: MessageChannel,
}

impl Inbox {
    pub(crate) fn open() -> Rc<Self> {
        let loopback = MessageChannel::new().expect("workers have message channels");
        let inbox = Rc::new(Self {
            queue: RefCell::default(),
            waiting: RefCell::default(),
            test_images: RefCell::default(),
            loopback,
        });
        let receiver = inbox.clone();
        let listener = Closure::<dyn Fn(MessageEvent)>::new(move |event: MessageEvent| {
            receiver.receive(&event.data().unchecked_into())
        });
        scope().set_onmessage(Some(listener.into_js_value().unchecked_ref()));
        inbox
    }

    /// A message is its JSON, then a path and a file for each of the user's files.
    fn receive(&self, parts: &Array) {
        let json = parts.get(0).as_string().unwrap_or_default();
        match serde_json::from_str(&json).expect("the page and the worker are built together") {
            ToWorker::Pictures(inputs, indices) => {
                if let Some((_, images)) = self.test_images.borrow().iter().find(|shown| shown.0 == *inputs) {
                    let pictures = indices.into_iter().filter_map(|index| images.picture(index)).collect();
                    send(&FromWorker::Pictures(inputs, pictures));
                }
            }
            message => {
                let mut queue = self.queue.borrow_mut();
                queue.retain(|waiting| !matches!(waiting.0, ToWorker::Run { .. }));
                let picked = |nth: u32| {
                    let (path, file) = (
                        parts.get(nth).as_string().unwrap_or_default(),
                        parts.get(nth + 1).unchecked_into::<File>(),
                    );
                    Picked { path, modified: file.last_modified() as u64, blob: BrowserBlob(file.into()) }
                };
                queue.push_back((message, (1..parts.length()).step_by(2).map(picked).collect()));
                self.waiting.take().into_iter().for_each(Waker::wake);
            }
        }
    }

    pub(crate) fn show(&self, inputs: &Inputs, images: TestImages) {
        let mut test_images = self.test_images.borrow_mut();
        test_images.retain(|shown| shown.0 != *inputs);
        test_images.insert(0, (inputs.clone(), images));
        test_images.truncate(MOST_PAIRS);
    }

    pub(crate) fn forget_own_pictures(&self, kind: Option<Kind>) {
        self.test_images.borrow_mut().retain(|shown| kind.is_some() || !shown.0.has_own_files());
    }

    pub(crate) async fn next(&self) -> Letter {
        poll_fn(|context| {
            self.waiting.replace(Some(context.waker().clone()));
            self.queue.borrow_mut().pop_front().map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }

    /// Lets waiting messages in, and tells whether there are any. A timer would add 4 ms each time.
    pub(crate) async fn has_news(&self) -> bool {
        let echo = Promise::new(&mut |resolve, _| self.loopback.port1().set_onmessage(Some(&resolve)));
        if self.loopback.port2().post_message(&JsValue::NULL).is_ok() {
            let _ = JsFuture::from(echo).await;
        }
        !self.queue.borrow().is_empty()
    }
}
