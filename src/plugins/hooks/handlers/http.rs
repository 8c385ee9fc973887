//! A hook that posts its input to an address.

use std::sync::LazyLock;

use anyhow::{Context as _, ensure};
use regex::{Captures, Regex};
use reqwest::Url;
use serde_json::Value;

use super::super::hook::{BoundHook, HttpAction};
use super::super::output::{HookOutput, OrdinaryFailure};
use crate::seams::launch::Launch;
use crate::seams::proxy::Proxies;
use crate::support::wildcard;

const MOST_BYTES: usize = 1 << 20;

pub async fn run(
    bound: &BoundHook,
    action: &HttpAction,
    payload: &Value,
) -> anyhow::Result<HookOutput> {
    let is_listed = |patterns: &Vec<Value>| {
        patterns.iter().filter_map(Value::as_str).any(|it| wildcard::matches(it, &action.url))
    };
    ensure!(
        bound.settings.allowed_urls.as_ref().is_none_or(is_listed),
        "its address is not among the `allowedHttpHookUrls`"
    );
    let url = Url::parse(&action.url).context("its `url` is not an address")?;
    let launch = bound.agent.ctx().get::<Launch>().context("dsh is shutting down")?;
    let client = Proxies::new(&launch.env).client_for(&url)?.build()?;
    let mut request = client.post(url).json(payload);
    for (name, value) in &action.headers {
        request =
            request.header(name, filled(value, |name| variable(name, bound, action, &launch)));
    }
    let mut response = request.send().await.map_err(reqwest::Error::without_url)?;
    let status = response.status();
    ensure!(status.is_success(), OrdinaryFailure(format!("it answered {status}")));
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend(chunk);
        ensure!(body.len() <= MOST_BYTES, "its answer is over 1 MiB");
    }
    let body = String::from_utf8_lossy(&body);
    if body.trim().is_empty() {
        return Ok(HookOutput::default());
    }
    let not_json = || OrdinaryFailure("its answer is not a JSON object".to_owned());
    Ok(HookOutput::from_json(&body).ok_or_else(not_json)?)
}

/// Only a variable that the hook lists, and that the settings let it, has a value.
fn variable(name: &str, bound: &BoundHook, action: &HttpAction, launch: &Launch) -> Option<String> {
    let settings_allow = |listed: &Vec<Value>| listed.iter().any(|it| it == name);
    let is_allowed = action.allowed_env_vars.iter().any(|it| it == name)
        && bound.settings.allowed_variables.as_ref().is_none_or(settings_allow);
    let of_settings = bound.settings.env.get(name).map(String::as_str);
    of_settings.or(launch.env.in_process(name)).filter(|_| is_allowed).map(str::to_owned)
}

fn filled(header: &str, value_of: impl Fn(&str) -> Option<String>) -> String {
    static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\$([A-Za-z0-9_]+)|\$\{([A-Za-z0-9_]+)\}").expect("it is valid")
    });
    let fill = |found: &Captures| value_of(found.extract::<1>().1[0]).unwrap_or_default();
    VARIABLE.replace_all(header, fill).into_owned()
}
