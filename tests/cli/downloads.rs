//! Fetching data sets and models, from a server on loopback.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    sync::mpsc,
};

use clipscope_store::{DataSource, RemoteFile};
use clipscope_testkit::files::repository;

use crate::*;

/// With its MD5 from RFC 1321.
const CONTENTS: &[u8] = b"abcdefghijklmnopqrstuvwxyz";
const FILE: RemoteFile = RemoteFile { name: "letters.bin", md5: "c3fcd3d76192e4007dfb496cca67e13b" };

/// Gives these replies in turn, and then 503. Returns its address, and the requests that it gets, in lower case.
fn server(replies: Vec<Vec<u8>>) -> (String, mpsc::Receiver<String>) {
    let (listener, (requests, received)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for (stream, reply) in
            listener.incoming().zip(replies.into_iter().chain(std::iter::repeat(reply(503, 0, b""))))
        {
            let mut stream = stream.unwrap();
            let lines =
                BufReader::new(&stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
            let _ = requests.send(lines.collect::<Vec<_>>().join("\n").to_lowercase());
            stream.write_all(&reply).unwrap();
        }
    });
    (url, received)
}

/// The connection closes after `body`, however long it was said to be.
fn reply(status: u16, stated_len: usize, body: &[u8]) -> Vec<u8> {
    [
        format!("HTTP/1.1 {status} X\r\nContent-Length: {stated_len}\r\nConnection: close\r\n\r\n")
            .as_bytes(),
        body,
    ]
    .concat()
}

#[test]
fn a_download_resumes_and_appears_only_when_its_checksum_is_right() {
    let (scratch, whole) = (Scratch::new(), reply(200, 26, CONTENTS));
    let fetch = |replies: &[Vec<u8>]| {
        let ((url, requests), mut progress) = (server(replies.to_vec()), Vec::new());
        let source = DataSource { name: "set", local_name: "set", url: &url, files: &[FILE] };
        let outcome =
            source.fetch(&scratch.path(""), |transfer| progress.push((transfer.done, transfer.total)));
        let ranges: Vec<String> = requests
            .try_iter()
            .map(|request| {
                request.lines().find_map(|line| line.strip_prefix("range: ")).unwrap_or("all").to_owned()
            })
            .collect();
        (outcome.map(drop).map_err(|error| error.to_string()), ranges, progress)
    };
    let (outcome, ranges, _) = fetch(&[reply(200, 26, &CONTENTS[..10])]);
    assert!(outcome.unwrap_err().contains("Run the command again") && !scratch.path("set").exists());
    assert_eq!(ranges, ["all", "bytes=10-"]);

    let (outcome, ranges, progress) = fetch(&[reply(206, 16, &CONTENTS[10..])]);
    assert_eq!((outcome, &ranges[..]), (Ok(()), &["bytes=10-".to_owned()][..]));
    assert_eq!((progress[0], progress[progress.len() - 1]), ((10, Some(26)), (26, Some(26))));
    assert_eq!((scratch.read("set/letters.bin"), fetch(&[]).1.len()), (CONTENTS.to_vec(), 0));

    // A server that ignores ranges, and a part that was damaged on disk.
    for replies in [vec![whole.clone()], vec![reply(206, 23, &CONTENTS[3..]), whole]] {
        scratch.write("set/letters.bin", "damaged").write("set.partial/letters.bin", "xyz");
        assert_eq!((fetch(&replies).0, scratch.read("set/letters.bin")), (Ok(()), CONTENTS.to_vec()));
    }
}

#[test]
fn the_command_throws_away_a_file_with_the_wrong_checksum() {
    let (scratch, (url, requests)) = (Scratch::new(), server(vec![reply(200, 26, CONTENTS)]));
    let output = scratch
        .command(&format!("data fetch cifar10 --mirror {url}/files"))
        .env("NO_PROXY", "127.0.0.1")
        .output()
        .unwrap();
    assert!(
        output.status.code() == Some(2)
            && String::from_utf8(output.stderr).unwrap().contains("its MD5 checksum is not c32a1d4a")
    );
    assert!(requests.recv().unwrap().starts_with("get /files/cifar-10-binary.tar.gz "));
    assert_eq!(fs::read_dir(scratch.path("cache/data/cifar10.partial")).unwrap().count(), 0);
    assert!(scratch.refusal("quantize --data cifar10").contains("has not been downloaded"));
}

#[test]
fn a_hub_model_is_downloaded_once() {
    let (scratch, weights) =
        (Scratch::new(), fs::read(repository("www/models/lenet-fashion.safetensors")).unwrap());
    let (url, requests) =
        server(vec![reply(404, 0, b""), reply(200, weights.len(), &weights), reply(401, 0, b"")]);
    let command = |name: &str| {
        let mut command = scratch.command(&format!("quantize hf:{name} --limit 200"));
        command.envs([("HF_ENDPOINT", url.as_str()), ("HF_TOKEN", "secret"), ("NO_PROXY", "127.0.0.1")]);
        command
    };
    for _ in 0..2 {
        assert_eq!(
            json_of(&mut command("some/lenet"))["accuracy"],
            scratch.json("quantize --limit 200")["accuracy"]
        );
    }
    let asked: Vec<String> = requests.try_iter().collect();
    assert!(
        asked.len() == 2
            && asked[0].starts_with("get /some/lenet/resolve/main/model.safetensors ")
            && asked[1].contains("bearer secret")
    );
    assert!(
        String::from_utf8(command("some/other").output().unwrap().stderr)
            .unwrap()
            .contains("no such model, or it is private")
    );
}
