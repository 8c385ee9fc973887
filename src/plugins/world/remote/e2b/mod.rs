//! Rents a sandbox from E2B on first use, keeps it alive, and gives it back at the end.

mod envd;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, bail};
use async_trait::async_trait;
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode, Url};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio_util::sync::{CancellationToken, DropGuard};

use self::envd::Envd;
use crate::core::far_shell::link::{Link, Transport};
use crate::kernel::Context;
use crate::seams::credentials::{Credentials, Secret};
use crate::seams::launch::{Launch, Notices};
use crate::seams::proxy::Proxies;
use crate::support::task;

pub const WORKSPACE: &str = "/home/user/workspace";
const REQUEST_LIMIT: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[schemars(rename = "E2b")]
pub struct Config {
    /// What the sandbox is made from.
    template: String,
    /// The name of the API key.
    api_key_env: String,
    /// How long the sandbox lives on once it no longer hears from dsh.
    timeout_ms: u64,
    /// The service's domain.
    domain: String,
    /// The API's address, if it is not api.DOMAIN.
    api_url: Option<String>,
    /// The address of the sandboxes, if it is not PORT-ID.DOMAIN.
    sandbox_url: Option<String>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            template: "base".to_owned(),
            api_key_env: "E2B_API_KEY".to_owned(),
            timeout_ms: 300_000,
            domain: "e2b.app".to_owned(),
            api_url: None,
            sandbox_url: None,
        }
    }
}

pub struct E2b {
    ctx: Context,
    config: Config,
    rented: Mutex<Option<E2bSandbox>>,
}

struct E2bSandbox {
    api: Api,
    envd: Arc<Envd>,
    _renewing: DropGuard,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Created {
    #[serde(rename = "sandboxID")]
    id: String,
    domain: Option<String>,
    envd_access_token: Option<String>,
}

#[async_trait]
impl Transport for E2b {
    async fn open(&self) -> io::Result<Link> {
        let open = async { self.sandbox().await?.shell().await };
        open.await.map_err(|error| io::Error::other(format!("{error:#}")))
    }

    async fn release(&self) {
        if let Some(E2bSandbox { api, envd, .. }) = self.rented.lock().await.take() {
            let deleted = api.request(Method::DELETE, &format!("sandboxes/{}", envd.id)).send();
            // It ends by itself soon enough.
            deleted.await.inspect_err(|error| tracing::warn!(%error, "a sandbox is left")).ok();
        }
    }
}

impl E2b {
    pub fn new(ctx: Context, config: Config) -> Self {
        Self { ctx, config, rented: Mutex::default() }
    }

    async fn sandbox(&self) -> anyhow::Result<Arc<Envd>> {
        let mut rented = self.rented.lock().await;
        if let Some(E2bSandbox { api, envd, .. }) = &*rented {
            if api.renew(&envd.id).await? {
                return Ok(envd.clone());
            }
            *rented = None;
            let gone = "the E2B sandbox has ended, and its files with it. The next call gets an \
                empty one";
            self.ctx.get::<Notices>().inspect(|notices| notices.post(gone));
            bail!(gone);
        }
        Ok(rented.insert(self.rent().await?).envd.clone())
    }

    async fn rent(&self) -> anyhow::Result<E2bSandbox> {
        let (api, config) = (self.api().await?, &self.config);
        let wanted = json!({"templateID": config.template, "timeout": api.lease.as_secs()});
        let response = api.request(Method::POST, "v2/sandboxes").json(&wanted).send().await?;
        let Created { id, domain, envd_access_token } = accepted(response).await?.json().await?;
        let domain = domain.filter(|it| !it.is_empty()).unwrap_or_else(|| config.domain.clone());
        let url = config.sandbox_url.clone();
        let url = url.unwrap_or_else(|| format!("https://{}-{id}.{domain}", envd::PORT));
        let envd =
            Envd { client: self.client_for(&url)?, url, id: id.clone(), token: envd_access_token };

        let (stop, renewer) = (CancellationToken::new(), api.clone());
        task::spawn(stop.clone().run_until_cancelled_owned(async move {
            loop {
                tokio::time::sleep(renewer.lease / 3).await;
                if let Err(error) = renewer.renew(&id).await {
                    tracing::warn!(%error, "a sandbox is not renewed");
                }
            }
        }));
        Ok(E2bSandbox { api, envd: Arc::new(envd), _renewing: stop.drop_guard() })
    }

    fn client_for(&self, url: &str) -> anyhow::Result<Client> {
        let launch = self.ctx.get::<Launch>().context("dsh is shutting down")?;
        let url = Url::parse(url.trim()).with_context(|| format!("`{url}` is not an address"))?;
        Ok(Proxies::new(&launch.env).client_for(&url)?.build()?)
    }

    async fn api(&self) -> anyhow::Result<Api> {
        let Config { api_key_env: name, api_url, domain, timeout_ms, .. } = &self.config;
        let credentials = self.ctx.get::<dyn Credentials>().context("no row provides keys")?;
        let key = credentials.resolve(name).await.with_context(|| {
            format!("there is no API key; set {name}, or add it to .credentials.yaml")
        })?;
        let url = api_url.clone().unwrap_or_else(|| format!("https://api.{domain}"));
        Ok(Api {
            client: self.client_for(&url)?,
            url,
            key,
            lease: Duration::from_secs(timeout_ms.div_ceil(1000).max(1)),
        })
    }
}

#[derive(Clone)]
struct Api {
    client: Client,
    url: String,
    key: Secret,
    lease: Duration,
}

impl Api {
    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let url = format!("{}/{path}", self.url.trim().trim_end_matches('/'));
        self.client
            .request(method, url)
            .header("X-API-Key", self.key.expose())
            .timeout(REQUEST_LIMIT)
    }

    /// Whether the sandbox still exists.
    async fn renew(&self, id: &str) -> anyhow::Result<bool> {
        let request = self.request(Method::POST, &format!("sandboxes/{id}/timeout"));
        let response = request.json(&json!({"timeout": self.lease.as_secs()})).send().await?;
        if response.status() == StatusCode::NOT_FOUND {
            return Ok(false);
        }
        accepted(response).await.map(|_| true)
    }
}

async fn accepted(response: Response) -> anyhow::Result<Response> {
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let body: Value = response.json().await.unwrap_or_default();
    bail!("E2B answered {status}: {}", body["message"].as_str().unwrap_or("no reason was given"))
}
