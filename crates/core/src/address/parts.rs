//! Splits an http(s) URL without changing a byte. The `url` crate rewrites dot segments and `'`,
//! which breaks signatures, so it parses only the host here.

use std::borrow::Cow;

use super::Host;
use crate::text::{Part, any_of, run_before, starts_with_ignoring_case};

/// The pieces of an http(s) URL, as spelled.
#[derive(Clone, Copy)]
pub struct Parts<'a> {
    /// Whether the scheme is https.
    pub secure: bool,
    /// What precedes the `@`.
    pub userinfo: Option<&'a str>,
    /// The host.
    pub host: &'a str,
    /// What follows the host's colon; empty if there is none.
    pub port: &'a str,
    /// The path, with its first slash.
    pub path: &'a str,
    /// What follows the `?`.
    pub query: Option<&'a str>,
    /// What follows the `#`.
    pub fragment: Option<&'a str>,
}

impl<'a> Parts<'a> {
    /// Splits `url`, if it starts with `http://` or `https://`.
    pub fn of(url: &'a str) -> Option<Self> {
        let secure = starts_with_ignoring_case(url, "https://");
        if !secure && !starts_with_ignoring_case(url, "http://") {
            return None;
        }
        let rest = url.part(7 + usize::from(secure)..);
        let (mut end, mut at_sign, mut colon) = (0, None, None);
        loop {
            end += run_before(&rest.as_bytes()[end..], any_of(b"/\\?#@:"));
            match rest.as_bytes().get(end) {
                Some(b'@') => (at_sign, colon) = (Some(end), None),
                Some(b':') => colon = Some(end),
                _ => break,
            }
            end += 1;
        }
        let (userinfo, start) = (at_sign.map(|at| rest.part(..at)), at_sign.map_or(0, |at| at + 1));
        let (host, port) = match colon {
            Some(at) if !rest.part(..end).ends_with(']') => (rest.part(start..at), rest.part(at + 1..end)),
            _ => (rest.part(start..end), ""),
        };
        let (mut path, mut query, mut fragment) = (rest.part(end..), None, None);
        if run_before(path.as_bytes(), any_of(b"?#")) < path.len() {
            (path, fragment) = split(path, b'#');
            (path, query) = split(path, b'?');
        }
        Some(Self { secure, userinfo, host, port, path, query, fragment })
    }

    /// The host as a browser would read it.
    pub fn parsed_host(&self) -> Option<Host<'a>> {
        Host::parse(self.host)
    }

    /// The port that a request goes to, if it is a valid one.
    pub fn port_number(&self) -> Option<u16> {
        match self.port {
            "" => Some(self.default_port()),
            port => port.bytes().all(|byte| byte.is_ascii_digit()).then(|| port.parse().ok()).flatten(),
        }
    }

    /// The scheme's own port.
    pub fn default_port(&self) -> u16 {
        if self.secure { 443 } else { 80 }
    }

    /// `http` or `https`.
    pub fn scheme(&self) -> &'static str {
        if self.secure { "https" } else { "http" }
    }

    /// Whether there is a query string with anything in it.
    pub fn has_query(&self) -> bool {
        self.query.is_some_and(|query| !query.is_empty())
    }
}

fn split(text: &str, separator: u8) -> (&str, Option<&str>) {
    match memchr::memchr(separator, text.as_bytes()) {
        Some(at) => (text.part(..at), Some(text.part(at + 1..))),
        None => (text, None),
    }
}

/// `text` with one layer of percent-encoding removed.
pub fn percent_decoded(text: &str) -> Cow<'_, str> {
    if memchr::memchr(b'%', text.as_bytes()).is_none() {
        return Cow::Borrowed(text);
    }
    percent_encoding::percent_decode_str(text).decode_utf8_lossy()
}

/// Makes `link` absolute against `base`. An absolute path and any query keep their exact bytes,
/// since they may be signed.
pub fn resolve(base: &str, link: &str) -> Option<String> {
    let link = link.trim();
    if Parts::of(link).is_some() {
        return Some(link.to_owned());
    }
    let parts = Parts::of(base)?;
    if link.starts_with("//") {
        return Some(format!("{}:{link}", parts.scheme()));
    }
    let colon = if parts.port.is_empty() { "" } else { ":" };
    let origin = format!("{}://{}{colon}{}", parts.scheme(), parts.host, parts.port);
    if link.starts_with('/') {
        return Some(origin + link);
    }
    let (path, rest) = link.split_at(link.find(['?', '#']).unwrap_or(link.len()));
    if path.is_empty() {
        let query = parts.query.filter(|_| !rest.starts_with('?')).map(|query| format!("?{query}"));
        return Some(format!("{origin}{}{}{rest}", parts.path, query.unwrap_or_default()));
    }
    let joined = url::Url::parse(&(origin + parts.path)).ok()?.join(path).ok()?;
    Some(format!("{joined}{rest}"))
}
