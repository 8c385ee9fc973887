//! Which proxy, if any, the usual variables choose for a URL.

use std::net::IpAddr;

use hyper_util::client::proxy::matcher::Matcher;
use reqwest::redirect::Policy;
use reqwest::{ClientBuilder, Proxy, Url};

use super::launch::Environment;
use crate::log::{Failure, FailureCode};
use crate::support::http;

pub struct Proxies {
    http: Option<String>,
    https: Option<String>,
    exempt: String,
}

impl Proxies {
    pub fn new(env: &Environment) -> Self {
        let get = |name: &str| {
            let names = [name.to_owned(), name.to_uppercase()];
            let in_process = names.iter().find_map(|name| env.in_process(name));
            let value = in_process.or_else(|| names.iter().find_map(|name| env.in_files(name)));
            value.map(|value| value.trim().to_owned())
        };
        Self {
            http: get("http_proxy").or_else(|| get("all_proxy")),
            https: get("https_proxy").or_else(|| get("all_proxy")),
            exempt: get("no_proxy").unwrap_or_default(),
        }
    }

    /// A proxy that cannot be used is an error, since going around it may be forbidden.
    pub fn choose(&self, url: &Url) -> Result<Option<Url>, Failure> {
        let proxy = if url.scheme() == "https" { &self.https } else { &self.http };
        let Some(proxy) = proxy else { return Ok(None) };
        let connects_directly = is_local(url) || self.exempts(url);
        if connects_directly {
            return Ok(None);
        }
        let Some(proxy) = parse(proxy) else {
            let message = format!(
                "the proxy in {}_proxy or all_proxy is not an http:// or https:// URL (SOCKS \
                is not supported); change it, or add this host to no_proxy",
                url.scheme()
            );
            return Err(Failure::new(FailureCode::InvalidConfig, message));
        };
        Ok(Some(proxy))
    }

    pub fn is_proxy(&self, host: &str) -> bool {
        let mut proxies = self.http.iter().chain(&self.https).filter_map(|proxy| parse(proxy));
        proxies.any(|proxy| proxy.host_str() == Some(host))
    }

    /// A client for that address alone. It follows no redirect, since its headers may hold keys.
    pub fn client_for(&self, url: &Url) -> anyhow::Result<ClientBuilder> {
        let proxy = self.choose(url)?;
        let proxy_uses_tls = proxy.as_ref().is_some_and(|proxy| proxy.scheme() == "https");
        let needs_tls = proxy_uses_tls || url.scheme() == "https";
        let builder = http::builder(needs_tls).redirect(Policy::none());
        Ok(match proxy {
            Some(proxy) => builder.proxy(Proxy::all(proxy)?),
            None => builder.no_proxy(),
        })
    }

    /// Whether `no_proxy` covers the URL. The matcher knows only domains and networks, so the ports,
    /// `*.` and spaces that people also write are taken off first.
    fn exempts(&self, url: &Url) -> bool {
        let port = format!(":{}", url.port_or_known_default().unwrap_or_default());
        let entries = self.exempt.split([',', ' ']).map(|entry| {
            let entry = entry.strip_suffix(&port).unwrap_or(entry);
            entry.strip_prefix("*.").unwrap_or(entry)
        });
        let entries: Vec<_> = entries.filter(|entry| !entry.is_empty()).collect();
        let exempts_every_host = entries.contains(&"*");
        if exempts_every_host {
            return true;
        }
        let matcher = Matcher::builder().all("http://proxy").no(entries.join(",")).build();
        let uri = url.origin().ascii_serialization().parse();
        uri.is_ok_and(|uri| matcher.intercept(&uri).is_none())
    }
}

fn parse(proxy: &str) -> Option<Url> {
    let scheme = if proxy.contains("://") { "" } else { "http://" };
    let proxy = Url::parse(&format!("{scheme}{proxy}")).ok();
    proxy.filter(|proxy| matches!(proxy.scheme(), "http" | "https"))
}

fn is_local(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        // A cloud's own credentials are served at a link-local address.
        Ok(IpAddr::V4(address)) if address.is_link_local() => true,
        Ok(address) => address.to_canonical().is_loopback() || address.is_unspecified(),
        Err(_) => host == "localhost" || host.ends_with(".localhost"),
    }
}
