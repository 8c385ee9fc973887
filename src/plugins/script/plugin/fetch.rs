//! `fetch`, to the hosts that the plugin was granted. Each hop of a redirect is checked.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use parking_lot::Mutex;
use reqwest::header::{HeaderMap, HeaderName, LOCATION};
use reqwest::{Client, Method, Response, StatusCode, Url};
use serde::Deserialize;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::agents::interrupted;
use super::bridge::{CallResult, PluginBridge};
use super::call_frame::CallContext;
use super::consent::Need;
use crate::seams::proxy::Proxies;
use crate::seams::scripts::Thrown;

const MOST_REDIRECTS: usize = 20;
const MOST_OPEN: usize = 256;
/// For a connection, and then for each read from it.
const SILENCE: Duration = Duration::from_secs(300);

pub struct Downloads {
    proxies: Proxies,
    /// By scheme and proxy. Plain HTTP has its own, since loading root certificates is slow and may
    /// fail.
    clients: Mutex<HashMap<(String, Option<Url>), Client>>,
    open: Mutex<HashMap<u32, Arc<Download>>>,
}

#[derive(Default)]
struct Download {
    response: tokio::sync::Mutex<Option<Response>>,
    ended: CancellationToken,
}

impl Download {
    async fn unless_ended(
        &self,
        call_context: &CallContext,
        work: impl Future<Output = CallResult>,
    ) -> CallResult {
        let work = call_context.cancel.run_until_cancelled(self.ended.run_until_cancelled(work));
        work.await.flatten().ok_or_else(interrupted)?
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Fetch {
    id: u32,
    url: String,
    method: String,
    headers: Vec<(String, String)>,
    /// In base64.
    body: Option<String>,
    follows_redirects: bool,
}

impl Downloads {
    pub fn new(proxies: Proxies) -> Self {
        Self { proxies, clients: Mutex::default(), open: Mutex::default() }
    }

    pub async fn start(
        &self,
        bridge: &PluginBridge,
        call_context: &CallContext,
        fetch: Fetch,
    ) -> CallResult {
        if self.open.lock().len() >= MOST_OPEN {
            return Err(anyhow!("{MOST_OPEN} responses are open already; read them first").into());
        }
        let download = self.open.lock().entry(fetch.id).or_default().clone();
        let sending = async {
            let response = self.send(bridge, call_context, fetch).await?;
            let headers = response.headers().iter();
            let headers: Vec<_> = headers
                .map(|(name, value)| {
                    json!([name.as_str(), String::from_utf8_lossy(value.as_ref())])
                })
                .collect();
            let (status, url) = (response.status(), response.url().to_string());
            *download.response.lock().await = Some(response);
            let (status, reason) = (status.as_u16(), status.canonical_reason().unwrap_or_default());
            Ok(json!({ "status": status, "statusText": reason, "url": url, "headers": headers }))
        };
        download.unless_ended(call_context, sending).await
    }

    async fn send(
        &self,
        bridge: &PluginBridge,
        call_context: &CallContext,
        fetch: Fetch,
    ) -> Result<Response, Thrown> {
        let mut url = Url::parse(&fetch.url).with_context(|| format!("bad URL `{}`", fetch.url))?;
        let (mut method, mut headers) = (fetch.method.parse::<Method>()?, HeaderMap::new());
        for (name, value) in fetch.headers {
            let bad = || format!("bad header `{name}`");
            let (key, value) = (name.parse::<HeaderName>().with_context(bad)?, value.parse());
            headers.append(key, value.with_context(bad)?);
        }
        // It would reach another site behind the same address.
        headers.remove("host");
        let mut body = fetch.body.map(|body| BASE64_STANDARD.decode(body)).transpose()?;
        for _ in 0..=MOST_REDIRECTS {
            bridge.require(call_context, Need::Host(&url)).await?;
            let request = self.client(&url)?.request(method.clone(), url.clone());
            let request = body.clone().into_iter().fold(request, |it, body| it.body(body));
            let response = request.headers(headers.clone()).send().await?;
            let target = response.headers().get(LOCATION).and_then(|it| it.to_str().ok());
            let is_followed = fetch.follows_redirects && response.status().is_redirection();
            let Some(target) = target.filter(|_| is_followed) else {
                return Ok(response);
            };
            let target = url.join(target)?;
            // Any header may be a key.
            if target.origin() != url.origin() {
                headers.clear();
            }
            if response.status() < StatusCode::TEMPORARY_REDIRECT {
                (method, body) = (Method::GET, None);
            }
            url = target;
        }
        Err(anyhow!("{} redirects too often", fetch.url).into())
    }

    fn client(&self, url: &Url) -> anyhow::Result<Client> {
        let client_key = (url.scheme().to_owned(), self.proxies.choose(url)?);
        if let Some(client) = self.clients.lock().get(&client_key) {
            return Ok(client.clone());
        }
        let builder = self.proxies.client_for(url)?.user_agent("dsh-plugin");
        let client = builder.connect_timeout(SILENCE).read_timeout(SILENCE).build()?;
        self.clients.lock().insert(client_key, client.clone());
        Ok(client)
    }

    /// The next bytes in base64, or `null` at the end.
    pub async fn read(&self, call_context: &CallContext, id: u32) -> CallResult {
        let download = self.open.lock().get(&id).cloned().context("the body has been read")?;
        let reading = async {
            let mut response = download.response.lock().await;
            let response = response.as_mut().context("there is no response")?;
            Ok(response.chunk().await?.map(|chunk| BASE64_STANDARD.encode(chunk)).into())
        };
        download.unless_ended(call_context, reading).await
    }

    pub fn end(&self, id: u32) {
        self.open.lock().remove(&id).inspect(|download| download.ended.cancel());
    }
}
