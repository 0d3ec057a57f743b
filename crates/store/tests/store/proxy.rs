//! Which way a request goes.

use crate::{
    catalogue::{LETTERS, fetch},
    server::{Answer, Server},
    *,
};

fn server() -> Server {
    Server::new(|_| Answer::new(200, LETTERS))
}

#[test]
fn a_setting_that_cannot_be_honoured_is_never_a_direct_connection() {
    let (scratch, origin, proxy) = (Scratch::new(), server(), server());
    let place = proxy.url.trim_start_matches("http://");
    for name in ["http_proxy", "HTTP_PROXY", "https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"] {
        for value in [
            format!("socks5://me:hunter2@{place}"),
            format!("ftp://me:hunter2@{place}"),
            format!("http://me:hunter2@{place}x"),
            format!("http://me:hunter2@{place}99999"),
            format!("http://{place}/hunter2@{place}/x"),
            "hunter2 is no address".into(),
            "http://".into(),
        ] {
            let variables = [(name, &*value)];
            assert!(!assert_refused(fetch(&scratch, &origin.url, &variables), name).contains("hunter2"));
            assert_refused(hub::fetch(&scratch, &origin, "some/net", &variables), name);
        }
    }
    assert!(origin.paths().is_empty() && proxy.paths().is_empty());
}

#[test]
fn the_proxy_of_the_scheme_is_used_unless_the_host_is_exempt() {
    let (origin, proxy) = (server(), server());
    let (http, socks) = (&*proxy.url, &*proxy.url.replace("http", "socks5"));
    for (variables, is_proxied) in [
        (&[("HTTP_PROXY", http)][..], true),
        (&[("all_proxy", http.trim_start_matches("http://"))], true),
        (&[("http_proxy", http), ("HTTPS_PROXY", socks), ("ALL_PROXY", socks)], true),
        (&[("http_proxy", ""), ("HTTP_PROXY", http), ("NO_PROXY", "other.test")], true),
        (&[("HTTPS_PROXY", http)], false),
        (&[("HTTP_PROXY", http), ("no_proxy", "other.test, 127.0.0.1")], false),
        (&[("ALL_PROXY", socks), ("NO_PROXY", "*")], false),
    ] {
        fetch(&Scratch::new(), &origin.url, variables).unwrap();
        assert_eq!(
            (proxy.paths().len(), origin.paths().len()),
            if is_proxied { (1, 0) } else { (0, 1) },
            "{variables:?}"
        );
    }
    let secure = origin.url.replace("http", "https");
    assert_refused(
        fetch(&Scratch::new(), &secure, &[("HTTP_PROXY", http), ("HTTPS_PROXY", socks)]),
        "HTTPS_PROXY",
    );
}

#[test]
fn a_password_goes_to_the_proxy_and_into_no_message() {
    let (origin, proxy) = (server(), Server::in_turn(&[]));
    let setting = proxy.url.replace("//", "//me:hunter2@");
    let outcome = fetch(&Scratch::new(), &origin.url, &[("http_proxy", &setting)]);
    assert!(!assert_refused(outcome, "through the proxy in http_proxy").contains("hunter2"));
    assert_eq!(proxy.headers("proxy-authorization"), ["Basic bWU6aHVudGVyMg=="]);
    assert!(origin.paths().is_empty());
}
