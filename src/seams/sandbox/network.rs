//! Which hosts an agent may reach.

use std::fmt;
use std::str::FromStr;

use async_trait::async_trait;
use reqwest::Url;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::kernel::Service;
use crate::log::{Record, SessionId};
use crate::seams::tools::{Execution, ToolError};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Network {
    Off,
    /// The allowed domains, and any other that the user agrees to.
    Ask,
    On,
}

impl fmt::Display for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// The user's choice for a session. It holds in place of the mode's default.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NetworkSet {
    pub network: Network,
    /// Allowed besides those in the settings.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub domains: Vec<Domain>,
}

impl Record for NetworkSet {
    const TYPE: &str = "sandbox/network";
}

impl NetworkSet {
    /// As `--network` takes it.
    pub fn as_typed(&self) -> String {
        if self.network != Network::Ask || self.domains.is_empty() {
            return self.network.to_string();
        }
        // The last comma marks a lone name with no dot as a host.
        self.domains.iter().map(|domain| format!("{domain},")).collect()
    }
}

/// `on`, `off`, `ask`, or domains with commas or spaces between them.
impl FromStr for NetworkSet {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let without_domains = |network| Ok(Self { network, domains: Vec::new() });
        let typed = typed.trim().to_ascii_lowercase();
        match typed.as_str() {
            "on" => without_domains(Network::On),
            "off" => without_domains(Network::Off),
            "ask" => without_domains(Network::Ask),
            list => Ok(Self { network: Network::Ask, domains: parse_domains(list)? }),
        }
    }
}

fn parse_domains(list: &str) -> Result<Vec<Domain>, String> {
    // A word such as `no` or `of` is far more likely a slip than a host.
    let looks_like_hosts = list.contains(['.', ',', ':']) || list == "localhost";
    if !looks_like_hosts {
        return Err("give on, off, ask, or domains such as crates.io,*.github.com".to_owned());
    }
    let names = list.split([',', ' ']).filter(|name| !name.is_empty());
    if let Some(word) = names.clone().find(|name| ["on", "off", "ask"].contains(name)) {
        return Err(format!("give `{word}` or domains, not both; domains mean ask"));
    }
    names.map(|name| Domain::try_from(name.to_owned())).collect()
}

/// A host, or with `*.` before it every host below it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline)]
pub struct Domain(String);

impl TryFrom<String> for Domain {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        let written = written.trim();
        let (star, name) = match written.strip_prefix("*.") {
            Some(name) => ("*.", name),
            None => ("", written),
        };
        let host = host_name(name).ok_or_else(|| {
            format!("`{written}` is not a domain; write example.com or *.example.com, with no port")
        })?;
        Ok(Self(format!("{star}{host}")))
    }
}

impl Domain {
    /// `host` comes from [`host_name`].
    pub fn covers(&self, host: &str) -> bool {
        match self.0.strip_prefix('*') {
            // The suffix keeps its dot, so `*.github.com` does not cover `notgithub.com`.
            Some(dotted_suffix) => host.ends_with(dotted_suffix),
            None => self.0 == host,
        }
    }
}

impl fmt::Display for Domain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The one spelling of a host: lower case, Punycode, and addresses in their usual form.
pub fn host_name(written: &str) -> Option<String> {
    let has_url_syntax = written.contains(['/', '\\', '@', '?', '#']);
    let has_wildcard = written.contains('*');
    // The colons of an IPv6 address are inside brackets. Any other colon starts a port.
    let is_bracketed = written.starts_with('[') && written.ends_with(']');
    let has_port = written.contains(':') && !is_bracketed;
    if has_url_syntax || has_wildcard || has_port {
        return None;
    }
    let url = Url::parse(&format!("http://{written}")).ok()?;
    let host = url.host_str()?.trim_end_matches('.');
    let lacks_first_label = host.is_empty() || host.starts_with('.');
    if lacks_first_label {
        return None;
    }
    Some(host.to_owned())
}

/// Decides each connection, and asks the user where the network is [`Network::Ask`]. An `Err` says
/// why not, in words for the model.
#[async_trait]
pub trait Egress: Send + Sync {
    /// Decides for a tool that connects from `dsh` itself. The tool must ask again for the host of
    /// each redirect.
    async fn admit(&self, call: &Execution, host: &str) -> Result<(), ToolError>;

    /// Decides for a confined process. The user can be asked only while a call of that session runs.
    async fn admit_process(&self, session: &SessionId, host: &str) -> Result<(), ToolError>;
}

impl Service for dyn Egress {
    const NAME: &str = "egress";
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_domain_covers_its_other_spellings_and_no_lookalike() {
        let set: NetworkSet = " Crates.IO., *.github.com bücher.example,127.0.0.2".parse().unwrap();
        let covered = |host| {
            host_name(host).is_some_and(|host| set.domains.iter().any(|it| it.covers(&host)))
        };
        for host in ["crates.io", "CRATES.io.", "a.b.github.com", "xn--bcher-kva.example", "127.2"]
        {
            assert!(covered(host), "{host}");
        }
        for host in
            ["a.crates.io", "github.com", "notgithub.com", "crates.io@b.test", "b/crates.io"]
        {
            assert!(!covered(host), "{host}");
        }
    }

    #[test]
    fn a_slip_is_never_taken_for_a_list() {
        for typed in [
            "",
            "no",
            "of",
            "https://crates.io",
            "crates.io:443",
            "a.*.com",
            "*.",
            ".io",
            "off,a.io",
        ] {
            assert!(typed.parse::<NetworkSet>().is_err(), "{typed}");
        }
        assert_eq!("OFF ".parse::<NetworkSet>().unwrap().network, Network::Off);
    }
}
