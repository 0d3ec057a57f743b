//! Fetching a model.

use std::hash::{DefaultHasher, Hash, Hasher};

use clipscope_store::Hub;

use crate::{
    server::{Answer, Server},
    *,
};

const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";
const FOLDER: &str = ".cache/huggingface/hub/models--some--net";
const WEIGHTS: &str = "model.safetensors";
const OFFLINE: &[(&str, &str)] = &[("HF_HUB_OFFLINE", "1")];

fn hub(scratch: &Scratch, server: &Server, variables: &[(&str, &str)]) -> Hub {
    Hub::new(
        &scratch.environment(&[&[("HF_ENDPOINT", &*server.url)], variables].concat()),
        &scratch.path("own"),
    )
}

pub(crate) fn fetch(
    scratch: &Scratch,
    server: &Server,
    name: &str,
    variables: &[(&str, &str)],
) -> Result<PathBuf, String> {
    hub(scratch, server, variables).fetch(name, |_| ()).map_err(|error| error.to_string())
}

/// Each file holds its own name.
fn as_the_hub(path: &str, files: &[&str], commit: &str) -> Answer {
    let (file, mut hasher) = (path.splitn(6, '/').last().unwrap(), DefaultHasher::new());
    file.hash(&mut hasher);
    let answer = match files.contains(&file) {
        true => Answer::new(200, file).with("ETag", format!("\"{:040x}\"", hasher.finish())),
        false => Answer::new(404, "").with("X-Error-Code", "EntryNotFound"),
    };
    answer.with("X-Repo-Commit", commit)
}

fn holding(files: &'static [&str]) -> Server {
    Server::new(|request| as_the_hub(&request.path, files, COMMIT))
}

/// Starts a server that has no configuration, and gives these answers for the weights.
fn for_weights(answers: &[Answer]) -> Server {
    Server::in_turn(&[&[Answer::new(404, ""), Answer::new(404, "")], answers].concat())
}

/// The reader takes a file only from the model's folder, or from the one where the model really is.
fn beside(model: &Path, name: &str) -> Option<String> {
    let real = model.with_file_name(name).canonicalize().ok()?;
    let is_near = real.starts_with(model.parent()?.canonicalize().ok()?)
        || real.parent() == model.canonicalize().ok()?.parent();
    is_near.then(|| text(real))
}

#[test]
fn a_model_comes_once_after_its_configuration_and_into_the_standard_layout() {
    let (scratch, server) = (Scratch::new(), holding(&["config.json", WEIGHTS]));
    let path = fetch(&scratch, &server, "some/net", &[]).unwrap();
    let asked = ["config.json", "preprocessor_config.json", WEIGHTS];
    assert_eq!(server.paths(), asked.map(|file| format!("/some/net/resolve/main/{file}")));
    assert_eq!(path, scratch.path(&format!("{FOLDER}/snapshots/{COMMIT}/{WEIGHTS}")));
    assert_eq!((&*text(&path), beside(&path, "config.json").as_deref()), (WEIGHTS, Some("config.json")));
    #[cfg(unix)]
    assert!(fs::read_link(&path).unwrap().starts_with("../../blobs"));
    assert_eq!(text(scratch.path(FOLDER).join("refs/main")), COMMIT);
    assert_eq!(scratch.names(&format!("{FOLDER}/.no_exist/{COMMIT}")), ["preprocessor_config.json"]);
    for name in ["some/net", &format!("some/net@{COMMIT}")] {
        assert_eq!(fetch(&scratch, &server, name, &[]).as_ref(), Ok(&path));
    }
    assert!(server.paths().is_empty());
}

#[test]
fn the_variables_choose_the_cache() {
    let server = holding(&[WEIGHTS]);
    let variables =
        [("CLIPSCOPE_CACHE", "set"), ("HF_HUB_CACHE", "~/a"), ("HF_HOME", "~/b"), ("XDG_CACHE_HOME", "~/c")];
    for (first, cache) in ["own", "a", "b/hub", "c/huggingface/hub"].into_iter().enumerate() {
        let scratch = Scratch::new();
        let path = fetch(&scratch, &server, "some/net", &variables[first..]).unwrap();
        assert!(
            path.starts_with(scratch.path(cache).join("models--some--net")) && scratch.names("").len() == 1
        );
    }
}

#[test]
fn a_plain_mirror_serves_and_no_header_leads_out_of_the_cache() {
    for value in [None, Some("../../../../../out"), Some(".."), Some("a\\b")] {
        let server = Server::new(move |request| match request.path.strip_prefix("/some/net/resolve/main/") {
            Some(file @ ("config.json" | "pytorch_model.bin")) => {
                value.into_iter().fold(Answer::part(200, file), |answer, value| {
                    answer.with("X-Repo-Commit", value).with("ETag", value)
                })
            }
            _ => Answer::new(404, ""),
        });
        let scratch = Scratch::new();
        assert_refused(
            fetch(&scratch, &server, "some/typo", &[]),
            "no such model, or it has no model.safetensors",
        );
        assert!(scratch.names("").is_empty());
        let path = fetch(&scratch, &server, "some/net", &[]).unwrap();
        assert_eq!(
            (text(&path), beside(&path, "config.json")),
            ("pytorch_model.bin".into(), Some("config.json".into()))
        );
        assert!(path.parent().unwrap().parent() == Some(&scratch.path(FOLDER).join("snapshots")));
        assert_eq!(scratch.names(FOLDER), [".not_served", "blobs", "refs", "snapshots"]);
        assert!(scratch.names("") == [".cache"] && scratch.names(&format!("{FOLDER}/blobs")).len() == 2);
        server.paths();
        assert_eq!((fetch(&scratch, &server, "some/net", &[]), server.paths().len()), (Ok(path), 0));
    }
}

#[test]
fn another_clients_download_is_used_without_a_network() {
    let (scratch, server, down) = (Scratch::new(), holding(&["config.json"]), Server::in_turn(&[]));
    assert_refused(fetch(&scratch, &server, "some/net", OFFLINE), "not in the cache");
    assert_refused(fetch(&scratch, &down, "some/net", &[]), "Check the connection");
    let weights = format!("{FOLDER}/snapshots/{COMMIT}/{WEIGHTS}");
    scratch.write(&weights, "theirs").write(&format!("{FOLDER}/refs/main"), COMMIT);
    assert_eq!(fetch(&scratch, &server, "some/net", OFFLINE), Ok(scratch.path(&weights)));
    assert_eq!(fetch(&scratch, &down, "some/net", &[]), Ok(scratch.path(&weights)));
    assert_eq!((server.paths().len(), down.paths().len()), (0, 2));

    // What could not be asked for is not remembered as absent.
    assert_refused(fetch(&scratch, &Server::new(|_| Answer::new(500, "")), "some/net", &[]), "status 500");
    let path = fetch(&scratch, &server, "some/net", &[]).unwrap();
    assert!(text(&path) == "theirs" && path.with_file_name("config.json").is_file());
}

#[test]
fn a_configuration_that_fails_is_not_taken_for_absent() {
    let cut_off = Answer::part(200, "{").with("Content-Length", 9);
    for failure in [Answer::new(500, ""), Answer::new(403, ""), Answer::none(), cut_off] {
        let (scratch, files) = (Scratch::new(), &["preprocessor_config.json", WEIGHTS]);
        let failing = Server::new(move |request| match request.path.ends_with(files[0]) {
            true => failure.clone(),
            false => as_the_hub(&request.path, files, COMMIT),
        });
        assert!(fetch(&scratch, &failing, "some/net", &[]).is_err());
        assert!(hub(&scratch, &failing, &[]).fetch_optional("some/net", files[0], |_| ()).is_err());
        assert!(beside(&fetch(&scratch, &holding(files), "some/net", &[]).unwrap(), files[0]).is_some());
    }
}

#[test]
fn a_file_in_a_subfolder_has_its_configuration_and_data_beside_it() {
    let files = &[
        "config.json",
        "preprocessor_config.json",
        "onnx/config.json",
        "onnx/model.onnx",
        "onnx/model.onnx.data",
    ];
    let (scratch, server) = (Scratch::new(), holding(files));
    let path = fetch(&scratch, &server, "some/net", &[]).unwrap();
    let found = ["config.json", "preprocessor_config.json", "model.onnx.data"]
        .map(|name| beside(&path, name).unwrap());
    assert_eq!((&*text(&path), found), (files[3], [files[2], files[1], files[4]].map(String::from)));
    assert_eq!(
        scratch.names(&format!("{FOLDER}/snapshots/{COMMIT}/onnx")),
        ["config.json", "model.onnx", "model.onnx.data"]
    );
    server.paths();
    assert_eq!(
        (fetch(&scratch, &server, "some/net/onnx/model.onnx", &[]), server.paths().len()),
        (Ok(path), 0)
    );
}

#[test]
#[cfg(unix)]
fn weights_among_the_blobs_of_all_repositories_have_their_configuration() {
    let (scratch, server) = (Scratch::new(), holding(&["config.json", WEIGHTS]));
    let blob = fetch(&scratch, &server, "some/net", &[]).unwrap().canonicalize().unwrap();
    scratch.write(".cache/huggingface/hub/blobs/ab/abcd", "shared");
    fs::remove_file(&blob).and_then(|()| std::os::unix::fs::symlink("../../blobs/ab/abcd", &blob)).unwrap();
    let path = fetch(&scratch, &server, "some/net", OFFLINE).unwrap();
    assert!(text(&path) == "shared" && beside(&path, "config.json").is_some());
}

#[test]
fn a_name_may_hold_a_revision() {
    let server = holding(&[WEIGHTS, "a/b.bin"]);
    for (name, asked, reference) in [
        ("some/net@v1.0", "v1.0/model.safetensors", "v1.0"),
        ("some/net@v1/a/b.bin", "v1/a/b.bin", "v1"),
        ("some/net/a/b.bin@v1", "v1/a/b.bin", "v1"),
        ("some/net@refs/pr/3/a/b.bin", "refs%2Fpr%2F3/a/b.bin", "refs/pr/3"),
        ("some/net@my%2Fbranch", "my%2Fbranch/model.safetensors", "my/branch"),
    ] {
        let scratch = Scratch::new();
        assert!(asked.ends_with(&text(fetch(&scratch, &server, name, &[]).unwrap())));
        assert_eq!(server.paths().pop(), Some(format!("/some/net/resolve/{asked}")));
        assert_eq!(text(scratch.path(FOLDER).join("refs").join(reference)), COMMIT);
    }
    for name in [
        "",
        "net",
        "net@v1/a",
        "some/net@",
        "some/net@..",
        "some/net@a%2F..%2F..",
        "some/net/../a",
        "a/b@c@d",
        "a/b/",
    ] {
        assert_refused(fetch(&Scratch::new(), &server, name, &[]), "not a model's name");
    }
    assert!(server.paths().is_empty());
}

#[test]
fn files_stay_with_one_commit_when_the_branch_moves() {
    let (scratch, files) = (Scratch::new(), &["config.json", WEIGHTS]);
    let config = hub(&scratch, &holding(files), &[]).fetch_any("some/net", &files[..1], |_| ()).unwrap();
    let moved = Server::new(|request| match request.path.contains(COMMIT) {
        true => as_the_hub(&request.path, files, COMMIT),
        false => Answer::new(200, "newer").with("X-Repo-Commit", "f".repeat(40)),
    });
    let weights = hub(&scratch, &moved, &[]).fetch_any("some/net", &files[1..], |_| ()).unwrap();
    assert!(weights.parent() == config.parent() && text(weights) == WEIGHTS);
}

#[test]
fn a_mirror_may_tell_the_commit_only_in_answer_to_head() {
    let (scratch, files) = (Scratch::new(), ["config.json", WEIGHTS]);
    let fetch = |file: &str, describe: fn(&str) -> Answer| {
        let server = Server::with_head(describe, |request| Answer::new(200, &request.path));
        hub(&scratch, &server, &[]).fetch_any("some/net", &[file], |_| ()).unwrap()
    };
    let config = fetch(files[0], |path| as_the_hub(path, &["config.json"], COMMIT));
    assert!(
        config.parent().unwrap().ends_with(COMMIT)
            && scratch.names(&format!("{FOLDER}/blobs"))[0].len() == 40
    );
    let weights = fetch(files[1], |path| as_the_hub(path, &[WEIGHTS], &"f".repeat(40)));
    assert!(weights.parent() == config.parent() && text(weights).contains(COMMIT));
}

#[test]
fn the_token_is_the_variable_or_else_the_saved_one() {
    let server = holding(&[WEIGHTS]);
    let variables = [("HF_TOKEN", "a"), ("HF_TOKEN_PATH", "~/saved"), ("HF_HOME", "~/home")];
    for (first, token) in ["a", "b", "c", "d"].into_iter().enumerate() {
        let scratch = Scratch::new();
        scratch.write("saved", "b\n").write("home/token", "c\r\n").write(".cache/huggingface/token", "d\n");
        fetch(&scratch, &server, "some/net", &variables[first..]).unwrap();
        assert_eq!(server.headers("authorization"), vec![format!("Bearer {token}"); 3]);
    }
    let outcome = fetch(&Scratch::new(), &server, "some/net", &[("HF_TOKEN", "hunter2\nmore")]);
    assert!(!assert_refused(outcome, "Check HF_TOKEN").contains("hunter2"));
}

#[test]
fn the_token_follows_a_renamed_repository_and_stays_with_its_server() {
    let (scratch, storage, etag) =
        (Scratch::new(), Server::in_turn(&[Answer::new(200, "large")]), "a".repeat(64));
    let stored = Answer::new(302, "").with("Location", format!("{}/blob?signed=%22a%22", storage.url));
    let server = for_weights(&[
        Answer::new(307, "").with("Location", "/new/net/resolve/main/model.safetensors"),
        stored
            .with("X-Repo-Commit", COMMIT)
            .with("X-Linked-Etag", format!("\"{etag}\""))
            .with("X-Linked-Size", 5),
    ]);
    let path = fetch(&scratch, &server, "some/net", &[("HF_TOKEN", "secret")]).unwrap();
    assert!(
        path.parent().unwrap().ends_with(COMMIT)
            && text(scratch.path(FOLDER).join("blobs").join(etag)) == "large"
    );
    assert_eq!(server.headers("authorization"), ["Bearer secret"; 4]);
    assert_eq!(storage.headers("authorization"), ["-"]);
}

#[test]
fn each_refusal_is_named() {
    for (status, code, cause) in [
        (401, "GatedRepo", "gated. Ask for access at https://huggingface.co/some/net, and set HF_TOKEN"),
        (403, "GatedRepo", "gated"),
        (401, "RepoNotFound", "no such model, or it is private"),
        (404, "RepoNotFound", "no such model, or it is private"),
        (401, "", "no such model, or it is private"),
        (404, "RevisionNotFound", "the model has no revision v2"),
        (404, "EntryNotFound", "the model has no model.safetensors or"),
    ] {
        let server = Server::new(move |_| Answer::new(status, "").with("X-Error-Code", code));
        assert_refused(fetch(&Scratch::new(), &server, "some/net@v2", &[]), cause);
    }
}

#[test]
fn a_file_is_whole_and_of_one_version_or_it_is_not_kept() {
    let linked = Answer::new(302, "").with("Location", "/blob").with("X-Linked-Size", 6);
    let start = Answer::part(200, "abc").with("Content-Length", 6).with("ETag", "one");
    let rest = |etag: &str| Answer::new(206, "def").with("Content-Range", "bytes 3-5/6").with("ETag", etag);
    let scratch = Scratch::new();
    for (server, cause) in [
        (for_weights(&[linked.clone(), Answer::endless()]), "more than the 6 bytes"),
        (for_weights(&[linked.clone(), Answer::new(200, "abc")]), "the download failed"),
        (for_weights(&[linked, Answer::new(404, "")]), "status 404"),
        (for_weights(&[start.clone(), rest("two")]), "changed on the server"),
        (Server::in_turn(&[Answer::endless()]), "more than the 67108864 bytes"),
    ] {
        assert_refused(fetch(&scratch, &server, "some/net", &[]), cause);
        assert!(scratch.names(FOLDER) == ["blobs"] && scratch.names(&format!("{FOLDER}/blobs")).is_empty());
    }
    assert_eq!(
        text(fetch(&scratch, &for_weights(&[start, rest("one")]), "some/net", &[]).unwrap()),
        "abcdef"
    );
}
