//! A base URL, as people type it.

use std::fmt;

use reqwest::Url;

use crate::log::{Failure, FailureCode};

/// Shown without its user, password and query, any of which may be a secret.
#[derive(Clone)]
pub struct BaseUrl {
    url: Url,
    /// Its protocol has no `/v1` to leave out.
    unversioned: bool,
}

impl BaseUrl {
    pub fn parse(typed: &str) -> Result<Self, Failure> {
        let invalid = |reason: String| {
            let example = "write it like https://host/v1 or http://localhost:8080/v1";
            Failure::new(FailureCode::InvalidConfig, format!("the base URL {reason}; {example}"))
        };
        let typed = typed.trim();
        let scheme = typed.split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase());
        if !matches!(scheme.as_deref(), Some("http" | "https")) {
            return Err(invalid("must start with http:// or https://".to_owned()));
        }
        let url = Url::parse(typed).map_err(|error| invalid(format!("is not valid ({error})")))?;
        Ok(Self { url, unversioned: false }.without("/chat/completions").without("/models"))
    }

    /// Drops `suffix` from the path, if it is there, and any trailing slashes.
    pub fn without(mut self, suffix: &str) -> Self {
        let path = self.path();
        let path = path.strip_suffix(suffix).unwrap_or(path).to_owned();
        self.url.set_path(&path);
        self
    }

    /// Adds `suffix` to the path.
    pub fn with(mut self, suffix: &str) -> Self {
        self.url.set_path(&format!("{}{suffix}", self.path()));
        self
    }

    pub fn unversioned(self) -> Self {
        Self { unversioned: true, ..self }
    }

    pub fn has_query(&self, name: &str) -> bool {
        self.url.query_pairs().any(|(its, _)| its == name)
    }

    pub fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default()
    }

    pub fn join(&self, path: &str) -> Url {
        let mut url = self.url.clone();
        url.set_path(&format!("{}/{path}", self.path()));
        url
    }

    /// What to try when no API answers here.
    pub fn advice(&self) -> String {
        if self.unversioned || self.path().contains("/v1") {
            "check the base URL and the model's id".to_owned()
        } else {
            format!("the base URL may be missing /v1, as in {self}/v1")
        }
    }

    pub fn path(&self) -> &str {
        self.url.path().trim_end_matches('/')
    }
}

impl fmt::Display for BaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.url.origin().ascii_serialization(), self.path())
    }
}

/// Text as one segment of a path, whatever it holds.
pub fn segment(text: &str) -> String {
    let spell = |byte: u8| match byte {
        b'-' | b'_' | b'.' | b'~' => char::from(byte).to_string(),
        _ if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    text.bytes().map(spell).collect()
}
