//! The worker's loop.

use clipscope_web::{
    inputs::Kind,
    protocol::{FromWorker, ToWorker},
    worker::{self, Worker},
};

use crate::{
    browser::Browser,
    helpers::Workers,
    inbox::{Inbox, send},
    rest::rest,
    storage::Storage,
};

pub(crate) async fn serve() {
    std::panic::set_hook(Box::new(|panic| _ = send(&FromWorker::Crashed(panic.to_string()))));
    let browser = Browser { inbox: Inbox::open(), storage: Storage::default() };
    let (mut worker, inbox) = (Worker::new(browser.clone()).with_helpers(Workers), browser.inbox.clone());
    send(&FromWorker::Ready);
    // The first screen does not wait for this.
    wasm_bindgen_futures::spawn_local(async move {
        let mut recalled = worker::recall(&browser).await;
        if recalled.records.iter().any(|record| record.kind == Kind::Document) {
            recalled.documents = (rest().stored_documents)(&browser, &recalled.records).await;
        }
        send(&FromWorker::Recalled(recalled.into()));
    });
    loop {
        match inbox.next().await {
            (ToWorker::Run { id, order, needs_a_way_out }, _) => {
                worker.answer(id, *order, needs_a_way_out).await
            }
            (ToWorker::Stop, _) => {}
            (message, files) => (rest().handle)(&mut worker, message, files).await,
        }
    }
}
