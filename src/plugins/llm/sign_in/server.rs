//! Requests to a vendor's sign-in server.

use std::time::Duration;

use reqwest::{Client, RequestBuilder, StatusCode, Url};
use serde_json::Value;

use crate::seams::launch::Environment;
use crate::seams::proxy::Proxies;
use crate::support::text::{one_line, shortened};

const PATIENCE: Duration = Duration::from_secs(30);
/// The fields that no message may repeat, though a server might.
const SECRET_FIELDS: [&str; 4] = ["code", "code_verifier", "refresh_token", "token"];

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct ServerError {
    /// `None` if there was no answer.
    pub status: Option<StatusCode>,
    /// The server's own name for the error, such as `invalid_grant`.
    pub code: String,
    message: String,
}

impl ServerError {
    pub fn may_pass(&self) -> bool {
        self.status.is_none_or(|it| it.is_server_error() || it == StatusCode::TOO_MANY_REQUESTS)
    }
}

pub async fn get(env: &Environment, url: &str) -> Result<Value, ServerError> {
    send(env, url, &[], &|client, url| client.get(url)).await
}

pub async fn post_form(
    env: &Environment,
    url: &str,
    fields: &[(&str, &str)],
) -> Result<Value, ServerError> {
    send(env, url, fields, &|client, url| client.post(url).form(fields)).await
}

pub async fn post_json(
    env: &Environment,
    url: &str,
    fields: &[(&str, &str)],
) -> Result<Value, ServerError> {
    let body: Value = fields.iter().copied().collect();
    send(env, url, fields, &|client, url| client.post(url).json(&body)).await
}

/// An answer that is not JSON is null.
async fn send(
    env: &Environment,
    url: &str,
    fields: &[(&str, &str)],
    request: &(dyn Fn(&Client, Url) -> RequestBuilder + Sync),
) -> Result<Value, ServerError> {
    let exchange = async {
        let url = Url::parse(url)?;
        let client = Proxies::new(env).client_for(&url)?.timeout(PATIENCE).build()?;
        let response = request(&client, url).header("accept", "application/json").send().await?;
        anyhow::Ok((response.status(), response.bytes().await?))
    };
    let (status, body) = exchange.await.map_err(|error| ServerError {
        status: None,
        code: String::new(),
        message: format!("cannot reach {url}: {}", error.root_cause()),
    })?;
    let body = serde_json::from_slice(&body).unwrap_or(Value::Null);
    if status.is_success() {
        return Ok(body);
    }
    let first = |pointers: &[&str]| pointers.iter().find_map(|at| body.pointer(at)?.as_str());
    let code = first(&["/error", "/error/code", "/code"]).unwrap_or_default();
    let words = first(&["/error_description", "/error/message", "/message", "/detail"]);
    let mut said = format!("{status} {code} {}", words.unwrap_or_default());
    for (name, value) in fields {
        if SECRET_FIELDS.contains(name) && !value.is_empty() {
            said = said.replace(value, "[hidden]");
        }
    }
    let message = format!("{url} answered {}", shortened(&one_line(said.trim()), 300));
    Err(ServerError { status: Some(status), code: code.to_owned(), message })
}
