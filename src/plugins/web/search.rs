//! `web_search`, and which provider it asks.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::future::try_join_all;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::overdue;
use crate::core::agent::Agent;
use crate::core::llm::{DEEPSEEK, DefaultModel, Llm};
use crate::kernel::{Context, Live, Plugin, Service};
use crate::seams::launch::Launch;
use crate::seams::tools::{Access, Execution, Exposure, Outcome, Output, Tool, ToolError};
use crate::seams::web::{Searcher, Source, Web};
use crate::support::text::{one_line, shortened};
use crate::support::words::counted;

const MOST_QUERIES: usize = 4;
const MOST_SOURCES: usize = 8;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Config {
    /// deepseek-official, exa, perplexity or searxng ($DSH_WEB_SEARCH_PROVIDER).
    search_provider: Option<String>,
}

pub struct Searches {
    web: Arc<Web>,
    launch: Arc<Launch>,
    config: Live<Config>,
}

impl Service for Searches {
    const NAME: &str = "webSearch";
}

impl Plugin for Searches {
    const NAME: &str = "web";
    const ABOUT: &str = "Chooses the provider of web searches";
    const PROVIDES: &[&str] = &[Web::NAME, <Self as Service>::NAME];
    type Inject = Arc<Launch>;
    type Config = Config;

    async fn apply(ctx: &Context, launch: Arc<Launch>, config: Config) -> anyhow::Result<()> {
        let web = Arc::new(Web::default());
        ctx.provide(web.clone())?;
        Ok(ctx.provide(Arc::new(Self { web, launch, config: ctx.live(config) }))?)
    }
}

impl Searches {
    fn chosen(&self, agent: &Agent) -> Result<Arc<dyn Searcher>, ToolError> {
        let config = self.config.get();
        let all = self.web.searchers.all(agent.ctx());
        let known = Vec::from_iter(all.keys().map(String::as_str)).join(", ");
        let named = config
            .search_provider
            .as_deref()
            .or(self.launch.env.in_process("DSH_WEB_SEARCH_PROVIDER"));
        let preferred = || all.iter().find(|(_, it)| it.is_preferred()).map(|(name, _)| &**name);
        let own = || talks_to_deepseek(agent).then_some(DEEPSEEK);
        let Some(name) = named.or_else(preferred).or_else(own).map(str::trim) else {
            let message = format!(
                "no search provider is chosen; the user can set `web.searchProvider` to one of: \
                {known}"
            );
            return Err(ToolError::new("WEB_NO_PROVIDER", message));
        };
        all.get(if name == "deepseek" { DEEPSEEK } else { name }).cloned().ok_or_else(|| {
            let message = format!("`web.searchProvider` is `{name}`, which is not one of: {known}");
            ToolError::new("WEB_NO_PROVIDER", message)
        })
    }
}

/// A query is part of the conversation, so unasked it goes only to whoever has that already.
fn talks_to_deepseek(agent: &Agent) -> bool {
    let ctx = agent.ctx();
    let Some((models, llm)) = ctx.get::<dyn DefaultModel>().zip(ctx.get::<Llm>()) else {
        return false;
    };
    let provider = models.choice_of(agent).provider;
    [DEEPSEEK, "deepseek"].contains(&provider.as_str())
        && llm.adapter(ctx, &provider).is_ok_and(|route| route.redirected_to().is_none())
}

pub struct WebSearch(pub Duration);

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    /// One to four
    queries: Vec<String>,
}

#[async_trait]
impl Tool for WebSearch {
    const NAME: &str = "web_search";
    const DESCRIPTION: &str =
        "Search the web. Gives titles, addresses and snippets; web_fetch reads a page.";
    const ACCESS: Access = Access::Read;
    const EXPOSURE: Exposure = Exposure::Listed;
    type Args = Args;

    fn title(args: &Args) -> String {
        args.queries.join("; ")
    }

    async fn run(&self, Args { queries }: Args, call: &Execution) -> Outcome {
        if !(1..=MOST_QUERIES).contains(&queries.len())
            || queries.iter().any(|query| query.trim().is_empty())
        {
            return Err(ToolError::invalid_args("give one to four queries, none of them blank"));
        }
        let ctx = call.agent().ctx();
        let searches = ctx
            .get::<Searches>()
            .ok_or_else(|| ToolError::new("WEB_NO_PROVIDER", ctx.why_missing(Web::NAME)))?;
        let searcher = searches.chosen(call.agent())?;
        let searching = tokio::time::timeout(
            self.0,
            try_join_all(queries.iter().map(|query| searcher.search(call, query))),
        );
        let found = call.step.unless_cancelled(searching).await?;
        let sources = merge(found.map_err(|_| overdue(self.0))??);
        let entry = |it: &Source| {
            let line = |text: &str, most| shortened(&one_line(text), most);
            format!("{}\n{}\n{}", line(&it.title, 200), line(&it.url, 1000), line(&it.snippet, 600))
                .trim()
                .to_owned()
        };
        let text = if sources.is_empty() {
            "Nothing was found.".to_owned()
        } else {
            Vec::from_iter(sources.iter().map(entry)).join("\n\n")
        };
        let value = call.value(|| json!({ "sources": sources }));
        Ok(Output { value, ..Output::new(text, counted(sources.len(), ["source", "sources"])) })
    }
}

/// Each query's best comes before any query's second.
fn merge(lists: Vec<Vec<Source>>) -> Vec<Source> {
    let (mut ranked, mut seen) = (
        Vec::from_iter(lists.into_iter().flat_map(|it| it.into_iter().enumerate())),
        HashSet::new(),
    );
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked
        .into_iter()
        .map(|(_, it)| it)
        .filter(|it| seen.insert(it.url.clone()))
        .take(MOST_SOURCES)
        .collect()
}
