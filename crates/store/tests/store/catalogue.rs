//! Fetching a data set.

use clipscope_store::{DataSource, RemoteFile};

use crate::{
    server::{Answer, Server},
    *,
};

/// RFC 1321 gives the MD5 of this text.
pub(crate) const LETTERS: &str = "abcdefghijklmnopqrstuvwxyz";
const FILE: RemoteFile =
    RemoteFile { name: "letters.bin", md5: "c3fcd3d76192e4007dfb496cca67e13b", size: 26 };

fn source(url: &str) -> DataSource<'_> {
    DataSource { name: "set", local_name: "set", url, files: &[FILE] }
}

pub(crate) fn fetch(scratch: &Scratch, url: &str, variables: &[(&str, &str)]) -> Result<PathBuf, String> {
    source(url)
        .fetch_in(&scratch.environment(variables), &scratch.path(""), |_| ())
        .map_err(|error| error.to_string())
}

fn cut_off() -> Answer {
    Answer::part(200, &LETTERS[..10]).with("Content-Length", 26)
}

#[test]
fn a_download_resumes_and_appears_only_when_its_checksum_is_right() {
    let (scratch, server) = (Scratch::new(), Server::in_turn(&[cut_off()]));
    assert_refused(fetch(&scratch, &server.url, &[]), "Run the command again");
    assert_eq!(server.headers("range"), ["-", "bytes=10-"]);
    assert!(!scratch.path("set").exists());

    let (server, mut progress) = (Server::in_turn(&[Answer::new(206, &LETTERS[10..])]), Vec::new());
    source(&server.url)
        .fetch_in(&scratch.environment(&[]), &scratch.path(""), |transfer| {
            progress.push((transfer.done, transfer.total))
        })
        .unwrap();
    assert_eq!((progress[0], progress[progress.len() - 1]), ((10, Some(26)), (26, Some(26))));
    assert_eq!(text(fetch(&scratch, &server.url, &[]).unwrap().join(FILE.name)), LETTERS);
    assert_eq!(server.headers("range"), ["bytes=10-"]);

    // The server ignores ranges, and the saved part was damaged on disk.
    let whole = Answer::new(200, LETTERS);
    for answers in [vec![whole.clone()], vec![Answer::new(206, &LETTERS[3..]), whole]] {
        scratch.write("set/letters.bin", "damaged").write("set.partial/letters.bin", "xyz");
        assert_eq!(
            text(fetch(&scratch, &Server::in_turn(&answers).url, &[]).unwrap().join(FILE.name)),
            LETTERS
        );
    }
}

#[test]
fn what_cannot_be_the_file_is_thrown_away() {
    let ranged = |range: &str| Answer::new(206, &LETTERS[..6]).with("Content-Range", range);
    for (answers, cause) in [
        (vec![Answer::new(200, "other")], "its MD5 checksum is not c3fcd3d7"),
        (vec![Answer::endless()], "more than the 26 bytes"),
        (vec![Answer::new(200, &LETTERS.repeat(2))], "more than the 26 bytes"),
        (vec![cut_off(), ranged("bytes 20-25/26")], "does not continue it"),
        ([vec![cut_off()], vec![ranged("bytes 0-5/26"); 9]].concat(), "does not continue it"),
        (vec![cut_off(); 9], "does not continue it"),
        (vec![cut_off(), Answer::new(206, LETTERS)], "changed on the server"),
    ] {
        let scratch = Scratch::new();
        assert_refused(fetch(&scratch, &Server::in_turn(&answers).url, &[]), cause);
        assert!(scratch.names("") == ["set.partial"] && scratch.names("set.partial").is_empty());
    }
}

#[test]
fn a_range_is_written_where_the_server_says() {
    let ranged = |first: usize, last: usize| {
        Answer::new(206, &LETTERS[first..=last]).with("Content-Range", format!("bytes {first}-{last}/26"))
    };
    let (scratch, server) = (Scratch::new(), Server::in_turn(&[cut_off(), ranged(4, 19), ranged(20, 25)]));
    assert_eq!(text(fetch(&scratch, &server.url, &[]).unwrap().join(FILE.name)), LETTERS);
}

#[test]
fn retries_are_bounded_and_wait_as_long_as_the_server_asks() {
    let (scratch, busy) = (Scratch::new(), |when: &str| Answer::new(429, "").with("Retry-After", when));
    assert_refused(fetch(&scratch, &Server::new(|_| Answer::new(503, "")).url, &[]), "status 503");
    assert_eq!(scratch.pauses(), [1, 2, 4, 8]);
    assert_refused(fetch(&scratch, &Server::in_turn(&[busy("300")]).url, &[]), "Try again in 300 seconds");
    assert_refused(fetch(&scratch, &Server::in_turn(&[Answer::new(404, "")]).url, &[]), "status 404");
    let answers = [busy("7"), busy("Sun, 06 Nov 1994 08:49:37 GMT"), busy("soon"), Answer::new(200, LETTERS)];
    fetch(&scratch, &Server::in_turn(&answers).url, &[]).unwrap();
    assert_eq!(scratch.pauses(), [7, 0, 4]);
}

#[test]
fn an_address_or_a_redirect_that_leads_nowhere_is_refused() {
    let scratch = Scratch::new();
    assert_refused(fetch(&scratch, "not an address", &[]), "address is not valid");
    for (location, cause) in [("/again", "without end"), ("file:///letters.bin", "no valid address")] {
        let server = Server::new(move |_| Answer::new(302, "").with("Location", location));
        assert_refused(fetch(&scratch, &server.url, &[]), cause);
    }
}
