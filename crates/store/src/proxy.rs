//! The proxy for an address. `ureq`'s own choice ignores the scheme, and connects directly past a setting that it
//! cannot use.

use ureq::{Proxy, ProxyProtocol, http::Uri};

use crate::Environment;

const FOR_HTTP: [&str; 2] = ["http_proxy", "HTTP_PROXY"];
const FOR_HTTPS: [&str; 2] = ["https_proxy", "HTTPS_PROXY"];
const FOR_ALL: [&str; 2] = ["all_proxy", "ALL_PROXY"];
const EXEMPTIONS: [&str; 2] = ["no_proxy", "NO_PROXY"];

/// Returns the proxy with the variable that names it. An error never quotes a value, which may hold a
/// password.
pub(crate) fn choose(environment: &Environment, uri: &Uri) -> Result<Option<(&'static str, Proxy)>, String> {
    let setting =
        |names: [&'static str; 2]| names.into_iter().find_map(|name| Some((name, environment.text(name)?)));
    if setting(EXEMPTIONS).is_some_and(|(_, list)| is_exempt(&list, uri)) {
        return Ok(None);
    }
    let read = |(name, value): (&'static str, String)| match parse(&value) {
        Some(proxy) => Ok((name, proxy)),
        None => Err(format!(
            "{name} does not name an HTTP or HTTPS proxy, and no other kind can be used. Set it to \
             http://HOST:PORT, or add {} to NO_PROXY to connect directly",
            uri.host().unwrap_or("the server")
        )),
    };
    let (own, other) =
        if uri.scheme_str() == Some("https") { (FOR_HTTPS, FOR_HTTP) } else { (FOR_HTTP, FOR_HTTPS) };
    match setting(own).or_else(|| setting(FOR_ALL)) {
        Some(found) => read(found).map(Some),
        // A setting that is not understood may have been meant for this address too.
        None => setting(other).map(read).transpose().map(|_| None),
    }
}

fn parse(value: &str) -> Option<Proxy> {
    let proxy = Proxy::new(value).ok()?;
    // A mistyped port would become the default one, and a slash in a password would make the user the host.
    let place = proxy.uri().authority()?.as_str().rsplit('@').next()?;
    let is_whole = !proxy.host().is_empty()
        && (place == proxy.host() || proxy.uri().port_u16().is_some())
        && value.trim_end_matches('/').ends_with(place);
    (is_whole && matches!(proxy.protocol(), ProxyProtocol::Http | ProxyProtocol::Https)).then_some(proxy)
}

fn is_exempt(list: &str, uri: &Uri) -> bool {
    // A name stands for those below it too, and an IPv6 address is listed without its brackets.
    let entries = list.split(',').map(str::trim).filter(|entry| !entry.is_empty());
    let patterns = entries.flat_map(|entry| [entry.to_owned(), format!(".{entry}"), format!("[{entry}]")]);
    let matcher =
        patterns.fold(Proxy::builder(ProxyProtocol::Http), |matcher, pattern| matcher.no_proxy(&pattern));
    matcher.build().is_ok_and(|matcher| matcher.is_no_proxy(uri))
}
