//! A base URL, as people type it.

use std::fmt;

use reqwest::Url;

use crate::session::{Failure, FailureCode};

/// Shown without its user, password and query, any of which may be a secret.
#[derive(Clone)]
pub struct BaseUrl(Url);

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
        Ok(Self(url).without("/chat/completions").without("/models"))
    }

    /// Drops `suffix` from the path, if it is there, and any trailing slashes.
    pub fn without(mut self, suffix: &str) -> Self {
        let path = self.path();
        let path = path.strip_suffix(suffix).unwrap_or(path).to_owned();
        self.0.set_path(&path);
        self
    }

    pub fn host(&self) -> &str {
        self.0.host_str().unwrap_or_default()
    }

    pub fn join(&self, path: &str) -> Url {
        let mut url = self.0.clone();
        url.set_path(&format!("{}/{path}", self.path()));
        url
    }

    /// What to try when no API answers here.
    pub fn advice(&self) -> String {
        if self.path().contains("/v1") {
            "check the base URL and the model's id".to_owned()
        } else {
            format!("the base URL may be missing /v1, as in {self}/v1")
        }
    }

    fn path(&self) -> &str {
        self.0.path().trim_end_matches('/')
    }
}

impl fmt::Display for BaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.0.origin().ascii_serialization(), self.path())
    }
}
