//! A script as a provider of web searches.

use std::sync::Arc;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::json;

use super::call_frame::{CallContext, Callback};
use crate::kernel::Context;
use crate::seams::sandbox::{Network, SandboxPolicy};
use crate::seams::tools::{Execution, ToolError};
use crate::seams::web::{Searcher, Source, Web};

#[derive(Deserialize)]
struct Found {
    /// An answer in the provider's own words.
    content: Option<String>,
    sources: Vec<FoundSource>,
}

#[derive(Deserialize)]
struct FoundSource {
    url: String,
    title: Option<String>,
    snippet: Option<String>,
}

pub fn provide(ctx: &Context, callback: Callback, name: &str) -> anyhow::Result<()> {
    Ok(callback.bridge.need::<Web>()?.searchers.add(ctx, name, Arc::new(callback))?)
}

#[async_trait]
impl Searcher for Callback {
    /// The user installed it in order to search with it.
    fn is_preferred(&self) -> bool {
        true
    }

    async fn search(&self, call: &Execution, query: &str) -> Result<Vec<Source>, ToolError> {
        // Only the script knows its hosts, and its grant judges those.
        let policy = call.agent().ctx().get::<dyn SandboxPolicy>();
        if policy.is_some_and(|it| it.network(call.agent()).network == Network::Off) {
            let message = "the network is off for this session, so nothing can be searched";
            return Err(ToolError::new("NETWORK_DENIED", message));
        }
        let searching = self.call::<Found>(CallContext::running(call), "search", json!([query]));
        let Found { content, sources } = searching.await.map_err(|error| {
            ToolError::new("WEB_PROVIDER_ERROR", self.blame("the search", &error))
        })?;
        let summary = content.filter(|text| !text.is_empty()).map(|snippet| Source {
            url: String::new(),
            title: format!("Summary for: {query}"),
            snippet,
        });
        let sources = sources.into_iter().map(|found| Source {
            url: found.url,
            title: found.title.unwrap_or_default(),
            snippet: found.snippet.unwrap_or_default(),
        });
        Ok(summary.into_iter().chain(sources).collect())
    }
}
