//! The search providers. Each is one request and one shape of answer.

use std::sync::Arc;

use async_trait::async_trait;
use reqwest::{Client, RequestBuilder, Url};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{admit, body_of, unreachable};
use crate::core::agent::Agent;
use crate::core::llm::{DEEPSEEK, Purpose};
use crate::kernel::{Context, Plugin};
use crate::log::{CallConfig, Usage};
use crate::seams::cost::{Billed, Dollars, Used};
use crate::seams::credentials::{Credentials, Secret};
use crate::seams::launch::Launch;
use crate::seams::proxy::Proxies;
use crate::seams::tools::{Execution, ToolError};
use crate::seams::web::{Searcher, Source, Web};
use crate::support::text::shortened;

/// The type is its own part of the row's config.
pub trait Engine: DeserializeOwned + JsonSchema + Send + Sync + 'static {
    const ID: &str;
    const PLUGIN: &str;
    /// The usual address, and the variable that may give another.
    const BASE: (Option<&str>, Option<&str>);
    const PATH: &str;
    const KEY: Option<&str>;

    fn request(&self, client: &Client, url: Url, key: &str, query: &str) -> RequestBuilder;

    fn sources(answer: &Value) -> Vec<Source>;

    /// Announces what the answer cost, so that it counts in the session's total and its limit.
    fn charge(&self, _agent: &Arc<Agent>, _answer: &Value) {}
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Provider<E> {
    /// The service's address, if not the usual one.
    #[serde(rename = "baseURL")]
    base_url: Option<String>,
    /// The name of the key.
    api_key_env: Option<String>,
    /// The key itself. A name is safer.
    #[schemars(skip)]
    api_key: Option<String>,
    #[serde(flatten)]
    engine: E,
}

impl<E: Engine> Plugin for Provider<E> {
    const NAME: &str = E::PLUGIN;
    const ABOUT: &str = "A provider of web searches";
    type Inject = (Arc<Web>, Arc<Launch>);
    type Config = Self;

    async fn apply(
        ctx: &Context,
        (web, launch): Self::Inject,
        mut this: Self,
    ) -> anyhow::Result<()> {
        this.base_url =
            this.base_url.or_else(|| Some(launch.env.in_process(E::BASE.1?)?.to_owned()));
        Ok(web.searchers.add(ctx, E::ID, Arc::new(this))?)
    }
}

#[async_trait]
impl<E: Engine> Searcher for Provider<E> {
    fn is_preferred(&self) -> bool {
        E::BASE.0.is_none() && self.base_url.is_some()
    }

    async fn search(&self, call: &Execution, query: &str) -> Result<Vec<Source>, ToolError> {
        let (ctx, unset) =
            (call.agent().ctx(), |why: String| ToolError::new("WEB_NO_PROVIDER", why));
        let base =
            self.base_url.as_deref().or(E::BASE.0).unwrap_or_default().trim().trim_end_matches('/');
        let url = Url::parse(&format!("{}{}", base.trim_end_matches(E::PATH), E::PATH));
        let url = url.map_err(|_| {
            unset(format!("the user must set `{}.baseURL` to an address", E::PLUGIN))
        })?;
        let key = match (&self.api_key, self.api_key_env.as_deref().or(E::KEY)) {
            (Some(key), _) => Secret::new(key),
            (None, Some(name)) => {
                let found = async { ctx.get::<dyn Credentials>()?.resolve(name).await };
                found.await.ok_or_else(|| unset(format!("there is no key in {name}; the user can set it, or choose another `web.searchProvider`")))?
            }
            (None, None) => Secret::new(""),
        };
        admit(call, &url).await?;
        let launch = ctx.get::<Launch>().ok_or_else(ToolError::aborted)?;
        let client = Proxies::new(&launch.env)
            .client_for(&url)
            .map_err(unreachable)?
            .build()
            .map_err(unreachable)?;
        let response = self
            .engine
            .request(&client, url, key.expose(), query)
            .send()
            .await
            .map_err(unreachable)?;
        let (status, body) = (response.status(), body_of(response).await?);
        let Some(answer) = serde_json::from_slice(&body).ok().filter(|_| status.is_success())
        else {
            let mut words = String::from_utf8_lossy(&body).into_owned();
            if !key.expose().is_empty() {
                words = words.replace(key.expose(), "[key]");
            }
            let words = shortened(words.trim(), 200);
            let message = format!("{} answered {status} with no results: {words}", E::ID);
            return Err(ToolError::new("WEB_SEARCH_FAILED", message));
        };
        self.engine.charge(call.agent(), &answer);
        Ok(E::sources(&answer))
    }
}

/// For a service whose answer states its price in US dollars.
fn bill(agent: &Arc<Agent>, price: &Value) {
    if let Some(usd) = price.as_f64().filter(|usd| *usd > 0.0).map(Dollars) {
        agent.ctx().emit(&Billed { agent: agent.clone(), purpose: Purpose::Search, usd });
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn source(item: &Value, snippet: &Value) -> Option<Source> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    Some(Source {
        url: item["url"].as_str()?.to_owned(),
        title: text(&item["title"]),
        snippet: text(snippet),
    })
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DeepSeek {
    /// The model that searches (deepseek-v4-flash).
    model: Option<String>,
    /// The longest answer, in tokens.
    max_tokens: Option<u64>,
    /// How many searches it may make for one query.
    max_uses: Option<u64>,
}

impl DeepSeek {
    fn model(&self) -> &str {
        self.model.as_deref().unwrap_or("deepseek-v4-flash")
    }
}

impl Engine for DeepSeek {
    const ID: &str = "deepseek-official";
    const PLUGIN: &str = "web-search-deepseek";
    const BASE: (Option<&str>, Option<&str>) =
        (Some("https://api.deepseek.com/anthropic/v1"), Some("DEEPSEEK_SEARCH_BASE_URL"));
    const PATH: &str = "/messages";
    const KEY: Option<&str> = Some("DEEPSEEK_API_KEY");

    fn request(&self, client: &Client, url: Url, key: &str, query: &str) -> RequestBuilder {
        client.post(url).header("x-api-key", key).header("anthropic-version", "2023-06-01").json(&json!({
            "model": self.model(),
            "max_tokens": self.max_tokens.unwrap_or(4096),
            "messages": [{"role": "user", "content": format!("Search the web for: {query}")}],
            "tools": [{"type": "web_search_20250305", "name": "web_search", "max_uses": self.max_uses.unwrap_or(5)}],
        }))
    }

    /// A result's own content is encrypted, so its snippet is what the answer cites from it.
    fn sources(answer: &Value) -> Vec<Source> {
        let cited = |url: &Value| {
            let citation = items(&answer["content"])
                .flat_map(|it| items(&it["citations"]))
                .find(|it| it["url"] == *url);
            citation.map_or(Value::Null, |it| it["cited_text"].clone())
        };
        let results =
            items(&answer["content"]).filter(|block| block["type"] == "web_search_tool_result");
        results
            .flat_map(|block| items(&block["content"]))
            .filter_map(|it| source(it, &cited(&it["url"])))
            .collect()
    }

    /// It gives tokens and no price, so they are priced as a reply of that model is.
    fn charge(&self, agent: &Arc<Agent>, answer: &Value) {
        let count = |name: &str| answer["usage"][name].as_u64();
        let Some(input_tokens) = count("input_tokens") else { return };
        let usage = Usage {
            input_tokens,
            output_tokens: count("output_tokens").unwrap_or(0),
            cache_read_tokens: count("cache_read_input_tokens"),
            cache_write_tokens: count("cache_creation_input_tokens"),
            ..Usage::default()
        };
        let config = CallConfig {
            provider: DEEPSEEK.to_owned(),
            model: self.model().to_owned(),
            max_tokens: None,
            reasoning_effort: None,
        };
        let purpose = Some(Purpose::Search);
        agent.ctx().emit(&Used { agent: agent.clone(), at: None, purpose, config, usage });
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Exa {
    /// Passed on as Exa's `type`.
    search_type: Option<String>,
    /// How many results to ask for.
    num_results: Option<u64>,
}

impl Engine for Exa {
    const ID: &str = "exa";
    const PLUGIN: &str = "web-search-exa";
    const BASE: (Option<&str>, Option<&str>) = (Some("https://api.exa.ai"), None);
    const PATH: &str = "/search";
    const KEY: Option<&str> = Some("EXA_API_KEY");

    fn request(&self, client: &Client, url: Url, key: &str, query: &str) -> RequestBuilder {
        client.post(url).header("x-api-key", key).json(&json!({
            "query": query,
            "type": self.search_type.as_deref().unwrap_or("auto"),
            "numResults": self.num_results.unwrap_or(8),
            "contents": {"highlights": true},
        }))
    }

    fn sources(answer: &Value) -> Vec<Source> {
        items(&answer["results"])
            .filter_map(|it| source(it, it["highlights"].get(0).unwrap_or(&it["text"])))
            .collect()
    }

    fn charge(&self, agent: &Arc<Agent>, answer: &Value) {
        bill(agent, &answer["costDollars"]["total"]);
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Perplexity {
    /// The model that searches (sonar).
    model: Option<String>,
    /// day, week, month or year.
    search_recency: Option<String>,
}

impl Engine for Perplexity {
    const ID: &str = "perplexity";
    const PLUGIN: &str = "web-search-perplexity";
    const BASE: (Option<&str>, Option<&str>) = (Some("https://api.perplexity.ai"), None);
    const PATH: &str = "/chat/completions";
    const KEY: Option<&str> = Some("PERPLEXITY_API_KEY");

    fn request(&self, client: &Client, url: Url, key: &str, query: &str) -> RequestBuilder {
        let mut body = json!({"model": self.model.as_deref().unwrap_or("sonar"), "messages": [{"role": "user", "content": query}]});
        self.search_recency
            .as_deref()
            .inspect(|recency| body["search_recency_filter"] = (*recency).into());
        client.post(url).bearer_auth(key).json(&body)
    }

    fn sources(answer: &Value) -> Vec<Source> {
        let results = items(&answer["search_results"]).filter_map(|it| source(it, &it["snippet"]));
        results
            .chain(
                items(&answer["citations"])
                    .filter_map(|url| source(&json!({ "url": url }), &Value::Null)),
            )
            .collect()
    }

    fn charge(&self, agent: &Arc<Agent>, answer: &Value) {
        bill(agent, &answer["usage"]["cost"]["total_cost"]);
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct SearXng {}

impl Engine for SearXng {
    const ID: &str = "searxng";
    const PLUGIN: &str = "web-search-searxng";
    const BASE: (Option<&str>, Option<&str>) = (None, Some("SEARXNG_URL"));
    const PATH: &str = "/search";
    const KEY: Option<&str> = None;

    fn request(&self, client: &Client, url: Url, _: &str, query: &str) -> RequestBuilder {
        client.get(url).query(&[("q", query), ("format", "json")])
    }

    fn sources(answer: &Value) -> Vec<Source> {
        items(&answer["results"]).filter_map(|it| source(it, &it["content"])).collect()
    }
}
