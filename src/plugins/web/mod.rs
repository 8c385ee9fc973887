//! `web_fetch` and `web_search`. Both connect from this machine, within the network policy.

mod address;
mod charset;
mod fetch;
mod page;
mod providers;
mod search;

use std::time::Duration;

use futures::TryStreamExt;
use reqwest::{Response, Url};
use schemars::JsonSchema;
use serde::Deserialize;

use self::providers::{DeepSeek, Exa, Perplexity, Provider, SearXng};
use crate::kernel::{Context, Definition, Plugin};
use crate::seams::sandbox::Egress;
use crate::seams::tools::{Execution, ToolError, Tools};
use std::sync::Arc;

pub static PLUGINS: &[Definition] = &[
    Definition::of::<WebTools>(),
    Definition::of::<fetch::Fetcher>(),
    Definition::of::<search::Searches>(),
    Definition::of::<Provider<DeepSeek>>(),
    Definition::of::<Provider<Exa>>(),
    Definition::of::<Provider<Perplexity>>(),
    Definition::of::<Provider<SearXng>>(),
];

const MOST_BYTES: usize = 5 << 20;

#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct WebTools {
    /// Whether the model has `web_search`.
    search: bool,
    /// Whether it has `web_fetch`.
    fetch: bool,
    /// How long a search may take, in milliseconds.
    search_timeout_ms: u64,
}

impl Default for WebTools {
    fn default() -> Self {
        Self { search: true, fetch: true, search_timeout_ms: 60_000 }
    }
}

impl Plugin for WebTools {
    const NAME: &str = "tool-web";
    const ABOUT: &str = "The web_fetch and web_search tools";
    type Inject = Arc<dyn Tools>;
    type Config = Self;

    async fn apply(ctx: &Context, tools: Arc<dyn Tools>, this: Self) -> anyhow::Result<()> {
        if this.search {
            tools.add(
                ctx,
                Arc::new(search::WebSearch(Duration::from_millis(this.search_timeout_ms))),
            )?;
        }
        if this.fetch { tools.add(ctx, Arc::new(fetch::WebFetch)) } else { Ok(()) }
    }
}

/// With nobody to judge a connection, there is none.
async fn admit(call: &Execution, url: &Url) -> Result<(), ToolError> {
    let egress = call.agent().ctx().get::<dyn Egress>();
    let egress = egress.ok_or_else(|| {
        ToolError::new("NETWORK_DENIED", "the row `sandbox-egress` is off, so nothing may connect")
    })?;
    egress.admit(call, url.host_str().unwrap_or_default()).await
}

/// The limit counts what has been decompressed.
async fn body_of(response: Response) -> Result<Vec<u8>, ToolError> {
    let (mut chunks, mut body) = (response.bytes_stream(), Vec::new());
    while let Some(chunk) = chunks.try_next().await.map_err(unreachable)? {
        body.extend(chunk);
        if body.len() > MOST_BYTES {
            return Err(ToolError::new(
                "WEB_TOO_LARGE",
                "the page is over 5 MB; download it with a command if you need it",
            ));
        }
    }
    Ok(body)
}

fn unreachable(error: impl Into<anyhow::Error>) -> ToolError {
    ToolError::new("WEB_UNREACHABLE", format!("the request failed: {}", error.into().root_cause()))
}

fn overdue(limit: Duration) -> ToolError {
    ToolError::new("WEB_TIMEOUT", format!("there was no whole answer within {limit:?}"))
}
