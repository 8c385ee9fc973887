//! The connections that every route shares, and the proxies they go through.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use reqwest::redirect::{Attempt, Policy};
use reqwest::{Client, Proxy, StatusCode, Url};

use super::refusal::root_cause;
use crate::log::{Failure, FailureCode};
use crate::seams::launch::Environment;
use crate::seams::proxy::Proxies;
use crate::support::http;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_REDIRECTS: usize = 5;

pub struct Http {
    proxies: Arc<Proxies>,
    plain: OnceLock<Result<Client, Failure>>,
    secure: OnceLock<Result<Client, Failure>>,
}

impl Http {
    pub fn new(env: &Environment) -> Self {
        Self {
            proxies: Arc::new(Proxies::new(env)),
            plain: OnceLock::new(),
            secure: OnceLock::new(),
        }
    }

    pub(super) fn proxy_for(&self, url: &Url) -> Result<Option<Url>, Failure> {
        self.proxies.choose(url)
    }

    pub(super) fn client_for(&self, url: &Url) -> Result<Client, Failure> {
        let proxy = self.proxy_for(url)?;
        let secure = proxy.iter().chain([url]).any(|hop| hop.scheme() == "https");
        let slot = if secure { &self.secure } else { &self.plain };
        let build = || {
            let proxies = self.proxies.clone();
            let builder = http::builder(secure)
                .connect_timeout(CONNECT_TIMEOUT)
                .redirect(Policy::custom(redirect))
                .proxy(Proxy::custom(move |url| proxies.choose(url).ok().flatten()));
            builder.build().map_err(|error| {
                let advice = "install the system's CA certificates or set SSL_CERT_FILE";
                let message = format!("cannot set up TLS: {}; {advice}", root_cause(error));
                Failure::new(FailureCode::InvalidConfig, message)
            })
        };
        slot.get_or_init(build).clone()
    }
}

/// Any header may be a key, and the body is private too, so neither leaves the origin. Other
/// statuses would turn a POST into a GET.
fn redirect(attempt: Attempt<'_>) -> reqwest::redirect::Action {
    let previous = attempt.previous();
    let keeps_method =
        matches!(attempt.status(), StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT);
    let stays = previous.iter().all(|url| url.origin() == attempt.url().origin());
    if keeps_method && stays && previous.len() <= MAX_REDIRECTS {
        attempt.follow()
    } else {
        attempt.stop()
    }
}
