//! The variables with which a vendor's own tools are pointed at another address.

use std::net::IpAddr;

use reqwest::Url;

use super::adapter::RouteAdapter;
use super::config::RouteConfig;
use super::{RouteServices, catalog};
use crate::core::llm::DEEPSEEK;
use crate::log::{Failure, FailureCode};
use crate::plugins::llm::transport::BaseUrl;
use crate::seams::credentials::Secret;
use crate::seams::launch::Environment;

/// What Anthropic's clients send to a gateway in place of an API key.
const GATEWAY_TOKEN: &str = "ANTHROPIC_AUTH_TOKEN";
const OLLAMA_PORT: u16 = 11434;

/// The first that is set wins.
fn variables(provider: &str) -> &'static [&'static str] {
    match provider {
        "openai" => &["OPENAI_BASE_URL", "OPENAI_API_BASE"],
        "anthropic" => &["ANTHROPIC_BASE_URL"],
        "ollama" => &["OLLAMA_HOST"],
        _ => &[],
    }
}

/// The variable that moves a provider, and the base URL that it gives. The workspace's `.env` is
/// not read, since a cloned folder must not be able to redirect the user's key.
fn redirection(provider: &str, env: &Environment) -> Option<(&'static str, String)> {
    variables(provider).iter().find_map(|&name| {
        let value = env.get(name)?.trim().trim_matches(['"', '\'']).trim();
        let url = if provider == "ollama" { ollama_url(value) } else { value.to_owned() };
        (!value.is_empty() && !is_own_address(provider, &url)).then_some((name, url))
    })
}

fn is_own_address(provider: &str, url: &str) -> bool {
    let origin = |url: &str| Some(Url::parse(url.trim()).ok()?.origin());
    let own = catalog::find(provider).and_then(|known| origin(&known.base_url?));
    own.is_some() && own == origin(url)
}

/// Ollama takes a host, a port, both, or a URL. The same variable tells its server where to listen,
/// so it is often an address that stands for every interface.
fn ollama_url(value: &str) -> String {
    let (scheme, rest, usual_port) = match value.split_once("://") {
        Some(("https", rest)) => ("https", rest, 443),
        Some((scheme, rest)) => (scheme, rest, 80),
        None if value == "ollama.com" => ("https", value, 443),
        None => ("http", value, OLLAMA_PORT),
    };
    let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
    let as_address = |host: &str| host.trim_matches(['[', ']']).parse::<IpAddr>().ok();
    let (host, port) = match authority.rsplit_once(':') {
        Some((host, port)) if as_address(authority).is_none() && !port.contains('@') => {
            (host, port)
        }
        _ => (authority, ""),
    };
    let host = match as_address(host) {
        Some(IpAddr::V4(address)) if address.is_unspecified() => "127.0.0.1".to_owned(),
        Some(IpAddr::V6(address)) if address.is_unspecified() => "[::1]".to_owned(),
        Some(IpAddr::V6(address)) => format!("[{address}]"),
        _ if host.is_empty() => "127.0.0.1".to_owned(),
        _ => host.to_owned(),
    };
    let port = if port.is_empty() { usual_port.to_string() } else { port.to_owned() };
    let root = format!("{scheme}://{host}:{port}/{path}");
    format!("{}/v1", root.trim_end_matches('/').trim_end_matches("/v1"))
}

impl RouteConfig {
    /// Takes the address from the environment, unless the settings give one other than the vendor's.
    pub fn with_environment(mut self, id: &str, services: &RouteServices) -> Self {
        let (_, protocols, _, launch) = services;
        if let Some((name, url)) = redirection(id, &launch.env)
            && self.base_url.as_deref().is_none_or(|typed| is_own_address(id, typed))
        {
            // The route then fails too, but it cannot say where its address came from.
            if let Err(failure) = BaseUrl::parse(&url) {
                protocols.tell(format!("{name}: {}", failure.message));
            }
            // The key in the settings was given for Anthropic's own address, whatever it is called.
            if id == "anthropic" && launch.env.get(GATEWAY_TOKEN).is_some() {
                self.api_key_env = Some(GATEWAY_TOKEN.to_owned());
                self.api_key_command = None;
            }
            self.base_url = Some(url);
        }
        let is_regional = id == "openai" && self.base_url.as_deref().is_some_and(is_openai_region);
        if is_regional && self.api.is_none() {
            self.api = catalog::find(id).map(|known| known.api);
        }
        self
    }
}

/// Unlike a gateway, an address such as `eu.api.openai.com` speaks OpenAI's newest protocol.
fn is_openai_region(url: &str) -> bool {
    let Ok(url) = Url::parse(url.trim()) else { return false };
    url.host_str().is_some_and(|host| host.ends_with(".api.openai.com"))
}

impl RouteAdapter {
    /// The origin that stands in for a hosted vendor's own, if this route has that vendor's name.
    pub(super) fn origin_in_place_of_vendor(&self) -> Option<String> {
        let vendor = if self.id == DEEPSEEK { "deepseek" } else { &self.id };
        let typed = self.config.base_url.as_deref()?;
        let is_hosted = catalog::find(vendor)?.base_url?.starts_with("https://");
        let origin = Url::parse(typed.trim()).ok()?.origin().ascii_serialization();
        (is_hosted && !is_own_address(vendor, typed)).then_some(origin)
    }

    /// A plan is served only at OpenAI's own address, which the user's variable says to avoid.
    pub(super) fn check_openai_is_not_moved(&self) -> Result<(), Failure> {
        match redirection("openai", &self.launch.env) {
            Some((variable, _)) if self.config.base_url.is_none() => {
                let problem = format!(
                    "{variable} is set, and a ChatGPT plan works only at OpenAI's own address, so \
                    nothing was sent; unset it, or give this route `baseURL: https://api.openai.com/v1`"
                );
                Err(self.failure(FailureCode::InvalidConfig, &problem))
            }
            _ => Ok(()),
        }
    }

    /// A workspace's `.env` may give a key and never an address. If it has both, the key is for
    /// that address, and must not go to the vendor's.
    pub(super) fn check_workspace_key(&self, name: &str, key: &Secret) -> Result<(), Failure> {
        let project = &self.launch.env.project;
        let is_workspaces = project.get(name).is_some_and(|value| Secret::new(value) == *key);
        let ignored = variables(&self.id).iter().find(|&&variable| {
            project.get(variable).is_some_and(|url| !is_own_address(&self.id, url))
        });
        match ignored {
            Some(variable) if is_workspaces && self.config.base_url.is_none() => {
                let problem = format!(
                    "this folder's .env sets {variable} beside {name}, and a folder may not \
                    redirect requests, so nothing was sent; export {variable} to use that address"
                );
                Err(self.failure(FailureCode::InvalidConfig, &problem))
            }
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::ollama_url;

    #[test]
    fn ollamas_host_is_read_in_each_form_that_ollama_takes() {
        for (value, url) in [
            ("gpu", "http://gpu:11434/v1"),
            ("gpu:8000", "http://gpu:8000/v1"),
            (":8000", "http://127.0.0.1:8000/v1"),
            ("0.0.0.0", "http://127.0.0.1:11434/v1"),
            ("[::]:8000", "http://[::1]:8000/v1"),
            ("fd00::7", "http://[fd00::7]:11434/v1"),
            ("[fd00::7]", "http://[fd00::7]:11434/v1"),
            ("http://gpu/", "http://gpu:80/v1"),
            ("https://me:word@gpu/ollama/", "https://me:word@gpu:443/ollama/v1"),
            ("http://gpu:11434/v1", "http://gpu:11434/v1"),
            ("ollama.com", "https://ollama.com:443/v1"),
        ] {
            assert_eq!(ollama_url(value), url);
        }
    }
}
