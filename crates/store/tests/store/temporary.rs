//! What an interrupted write leaves.

use clipscope_store::{Hub, is_temporary, write};

use crate::{
    server::{Answer, Server},
    *,
};

const STALE: &str = ".clipscope-0123456789ab.tmp";

#[test]
fn a_write_removes_stale_files_of_ours_and_no_others() {
    let scratch = Scratch::new();
    let others = [".clipscope-notes.tmp", ".tmpAb3dEf", "clipscope-0123456789ab.tmp"];
    for name in others.into_iter().chain([STALE]) {
        assert_eq!(is_temporary(name.as_ref()), name == STALE);
        scratch.write(name, "text");
    }
    write(&scratch.path("out"), b"new").unwrap();
    assert_eq!(scratch.names(""), [&others[..], &["out"]].concat());
}

#[test]
fn a_download_removes_a_stale_file_and_keeps_its_own_through_another_write() {
    let (scratch, server) = (Scratch::new(), Server::new(|_| Answer::new(200, "weights")));
    let (blobs, mut seen) = ("own/models--some--net/blobs", Vec::new());
    scratch.write(&format!("{blobs}/{STALE}"), "half");
    let environment = scratch.environment(&[("HF_ENDPOINT", &server.url), ("CLIPSCOPE_CACHE", "set")]);
    let path = Hub::new(&environment, &scratch.path("own")).fetch_any("some/net", &["model.bin"], |_| {
        write(&scratch.path(blobs).join("other"), b"").unwrap();
        seen = scratch.names(blobs);
    });
    assert_eq!(text(path.unwrap()), "weights");
    assert!(seen.len() == 2 && is_temporary(seen[0].as_ref()) && seen[0] != STALE);
    assert!(!scratch.names(blobs).iter().any(|name| is_temporary(name.as_ref())));
}
