//! The work behind `URL` and `URLSearchParams`, which the `url` crate does by the WHATWG standard.

use serde::Deserialize;
use serde_json::{Value, json};
use url::{Url, quirks};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum UrlCall {
    Parse(String, Option<String>),
    /// A URL, one of its parts, and the new value of that.
    Set(String, String, String),
    ParseQuery(String),
    WriteQuery(Vec<(String, String)>),
    ToAscii(String),
    ToUnicode(String),
}

/// `null` for a URL that is not valid.
pub fn answer(call: UrlCall) -> Value {
    match call {
        UrlCall::Parse(text, None) => parts_of(Url::parse(&text).ok()),
        UrlCall::Parse(text, Some(base)) => {
            parts_of(Url::parse(&base).and_then(|base| base.join(&text)).ok())
        }
        UrlCall::Set(href, part, value) => {
            parts_of(Url::parse(&href).ok().and_then(|url| changed(url, &part, &value)))
        }
        UrlCall::ParseQuery(text) => json!(Vec::from_iter(form_urlencoded::parse(text.as_bytes()))),
        UrlCall::WriteQuery(pairs) => {
            form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish().into()
        }
        UrlCall::ToAscii(domain) => quirks::domain_to_ascii(&domain).into(),
        UrlCall::ToUnicode(domain) => quirks::domain_to_unicode(&domain).into(),
    }
}

fn changed(mut url: Url, part: &str, value: &str) -> Option<Url> {
    match part {
        "protocol" => quirks::set_protocol(&mut url, value).ok()?,
        "username" => quirks::set_username(&mut url, value).ok()?,
        "password" => quirks::set_password(&mut url, value).ok()?,
        "host" => quirks::set_host(&mut url, value).ok()?,
        "hostname" => quirks::set_hostname(&mut url, value).ok()?,
        "port" => quirks::set_port(&mut url, value).ok()?,
        "pathname" => quirks::set_pathname(&mut url, value),
        "search" => quirks::set_search(&mut url, value),
        "hash" => quirks::set_hash(&mut url, value),
        _ => return None,
    }
    Some(url)
}

fn parts_of(url: Option<Url>) -> Value {
    let Some(url) = &url else { return Value::Null };
    json!({
        "href": quirks::href(url),
        "origin": quirks::origin(url),
        "protocol": quirks::protocol(url),
        "username": quirks::username(url),
        "password": quirks::password(url),
        "host": quirks::host(url),
        "hostname": quirks::hostname(url),
        "port": quirks::port(url),
        "pathname": quirks::pathname(url),
        "search": quirks::search(url),
        "hash": quirks::hash(url),
    })
}
