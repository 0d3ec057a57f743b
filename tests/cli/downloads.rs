//! Fetching data sets and models, from a server on loopback.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    sync::mpsc,
};

use clipscope_testkit::files::repository;

use crate::*;

/// Gives these replies in turn, and then 404. Returns its address, and the requests that it gets, in lower case.
fn server(replies: Vec<Vec<u8>>) -> (String, mpsc::Receiver<String>) {
    let (listener, (requests, received)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for (stream, reply) in
            listener.incoming().zip(replies.into_iter().chain(std::iter::repeat(reply(404, b""))))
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

fn reply(status: u16, body: &[u8]) -> Vec<u8> {
    [
        format!("HTTP/1.1 {status} X\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", body.len())
            .as_bytes(),
        body,
    ]
    .concat()
}

#[test]
fn the_command_throws_away_a_file_with_the_wrong_checksum() {
    let (scratch, (url, requests)) = (Scratch::new(), server(vec![reply(200, b"not CIFAR-10")]));
    let output = scratch
        .command(&format!("data fetch cifar10 --mirror {url}/files"))
        .env("no_proxy", "127.0.0.1")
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
    // It has no configuration, has its weights in the second of the usual files, and refuses HEAD.
    let (url, requests) = server(
        [vec![reply(404, b""); 3], vec![reply(200, &weights), reply(501, b""), reply(401, b"")]].concat(),
    );
    let command = |name: &str| {
        let mut command = scratch.command(&format!("quantize hf:{name} --limit 200"));
        command.envs([("HF_ENDPOINT", url.as_str()), ("HF_TOKEN", "secret"), ("no_proxy", "127.0.0.1")]);
        command.env_remove("HF_HUB_OFFLINE").env_remove("HF_HUB_DISABLE_IMPLICIT_TOKEN");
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
        asked.len() == 5
            && asked[2].starts_with("get /some/lenet/resolve/main/model.safetensors ")
            && asked[3].contains("bearer secret")
    );
    assert!(scratch.path("cache/models/models--some--lenet/refs/main").is_file());
    assert!(
        String::from_utf8(command("some/other").output().unwrap().stderr)
            .unwrap()
            .contains("no such model, or it is private")
    );
}
