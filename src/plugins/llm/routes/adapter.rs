//! One route as an adapter: it joins settings, a protocol and the transport.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use futures::{FutureExt, TryFutureExt};
use parking_lot::Mutex;

use super::RouteServices;
use super::catalog::{self, Known};
use super::config::{ModelConfig, RouteConfig};
use super::levels::Offer;
use super::window::ServedWindows;
use crate::core::llm::{
    Adapter, Chunks, DiscoveredModel, Llm, Loading, ModelInfo, RetryPolicy, Route, RouteSetup,
};
use crate::kernel::Context;
use crate::log::{CallConfig, Effort, Failure, FailureCode, ModelChoice, Request, WindowSource};
use crate::plugins::llm::mend::LearnedFixes;
use crate::plugins::llm::protocol::{
    Common, Compat, EndpointKind, ModelSettings, Protocol, Protocols, RouteAccess, Switches,
    ThinkingFormat, logged,
};
use crate::plugins::llm::transport::{BaseUrl, Endpoint};
use crate::plugins::llm::{completions, discovery, markup};
use crate::seams::cost::Price;
use crate::seams::credentials::Credentials;
use crate::seams::launch::Launch;

/// Whatever is wrong with a route fails its requests, and never the other routes.
pub struct RouteAdapter {
    pub(super) id: String,
    pub(super) config: RouteConfig,
    known: OnceLock<Option<Known>>,
    /// By model.
    pub(super) learned: Mutex<HashMap<String, LearnedFixes>>,
    pub(super) served: ServedWindows,
    pub(super) protocols: Arc<Protocols>,
    pub(super) credentials: Arc<dyn Credentials>,
    pub(super) launch: Arc<Launch>,
}

impl RouteAdapter {
    pub fn new(
        id: &str,
        config: RouteConfig,
        (_, protocols, credentials, launch): RouteServices,
    ) -> Self {
        let (known, learned) = (OnceLock::new(), Mutex::default());
        let served = ServedWindows::default();
        Self { id: id.to_owned(), config, known, learned, served, protocols, credentials, launch }
    }

    pub fn register(self, ctx: &Context, llm: &Llm) -> anyhow::Result<()> {
        Ok(llm.adapters.add(ctx, &self.id.clone(), self.start(ctx))?)
    }

    pub fn start(self, ctx: &Context) -> Arc<Self> {
        let provider = Arc::new(self);
        provider.mend_in(ctx);
        provider
    }

    pub(super) fn known(&self) -> Option<&Known> {
        self.known.get_or_init(|| catalog::find(&self.id)).as_ref()
    }

    pub(super) fn failure(&self, code: FailureCode, problem: &str) -> Failure {
        let name = self.config.display_name.as_ref().unwrap_or(&self.id);
        Failure::new(code, format!("{name}: {problem}"))
    }

    pub(super) fn api(&self) -> &str {
        let api = self.config.api.as_ref().or_else(|| Some(&self.known()?.api));
        api.map_or(completions::API, |api| api.trim())
    }

    fn named(&self, failure: Failure) -> Failure {
        self.failure(failure.code, &failure.message)
    }

    /// The route's protocol, and where it is spoken.
    pub(super) fn site(&self) -> Result<(Arc<dyn Protocol>, BaseUrl), Failure> {
        let protocol = self.protocols.get(self.api()).map_err(|it| self.named(it))?;
        let typed = self.config.base_url.as_ref().or_else(|| self.known()?.base_url.as_ref());
        let base = protocol.base(typed.map(String::as_str)).map_err(|it| self.named(it))?;
        // DeepSeek serves Anthropic's protocol under this path, and chat completions beside it.
        let is_beside = self.id.starts_with("deepseek") && self.api() == completions::API;
        Ok((protocol, if is_beside { base.without("/anthropic") } else { base }))
    }

    /// With the route's key and headers.
    pub(super) async fn endpoint(&self, target: EndpointKind<'_>) -> Result<Endpoint, Failure> {
        let (protocol, base) = self.site()?;
        let (key, name) = self.key().await?.unzip();
        let access = RouteAccess { http: &self.protocols.http, base: &base, key: key.as_ref() };
        let endpoint = protocol.endpoint(access, target).await.map_err(|failure| match name {
            Some(name) => self.failure(failure.code, &format!("{name}: {}", failure.message)),
            None => self.named(failure),
        })?;
        endpoint.headers(&self.config.headers).map_err(|it| self.named(it))
    }

    fn detect(&self, model: &str) -> Option<Compat> {
        let (protocol, base) = self.site().ok()?;
        protocol
            .usual(&self.id, base.host(), model)
            .or_else(|| self.known().map(|_| Compat::default()))
    }

    fn named_format(&self, model: &ModelConfig) -> Option<ThinkingFormat> {
        model.compat.thinking_format.0.or(self.config.compat.thinking_format.0)
    }

    /// A well-known provider is taken to offer the usual levels, and refuses them itself if not.
    fn offer(&self, model: &ModelConfig, detected: Option<&Compat>) -> Offer {
        let listed = model.reasoning_efforts.as_ref().or(self.config.offer.as_ref());
        let detected = detected.map(|compat| compat.thinking_format.0.unwrap_or_default());
        let usual = || self.named_format(model).or(detected).map(Offer::usual);
        listed.cloned().or_else(usual).unwrap_or_default()
    }

    pub(super) fn resolve_with(
        &self,
        choice: &ModelChoice,
        fixes: &LearnedFixes,
    ) -> Result<Route, Failure> {
        let (protocol, _) = self.site()?;
        let (route, id, unlisted) = (&self.config, choice.model.as_str(), ModelConfig::default());
        if id.is_empty() {
            let problem = "no model is chosen; set `agent-default-model.model` or pass --model";
            return Err(self.failure(FailureCode::UnknownModel, problem));
        }
        let model = route.model(id).unwrap_or(&unlisted);
        let set_cap = model.max_tokens.or(route.default_max_tokens).map(u64::from);
        let max_tokens = fixes.cap(set_cap.or_else(|| protocol.max_tokens(id)));
        let detected = self.detect(id);
        let offer = self.offer(model, detected.as_ref());
        let level = (choice.reasoning_effort)
            .or_else(|| route.reasoning.filter(|&level| offer.has(level)))
            .or_else(|| self.named_format(model).and_then(|_| offer.middle()))
            // A model that does not reason is off already.
            .filter(|&level| level != Effort::Off || !offer.levels().is_empty());
        let thinking = level.map(|level| {
            let thinking = offer.thinking(level, &route.thinking_budgets, max_tokens);
            thinking.ok_or_else(|| self.unoffered(id, level, &offer))
        });
        let (learned, detected) = (fixes.compat(), detected.unwrap_or_default());
        let layers = [&model.compat, &route.compat, &learned, &model.catalogued, &detected];
        let (switches, cache) = (Switches(&layers), route.cache_retention);
        let plan = ModelSettings { model: id, switches, thinking: thinking.transpose()?, cache };
        let common = Common {
            images: route.images(model, switches, protocol.sight()),
            parallel_tool_calls: switches.get(|it| &it.supports_parallel_tool_calls).copied(),
            refused: fixes.refused.clone(),
        };
        Ok(Route {
            config: CallConfig {
                provider: self.id.clone(),
                model: id.to_owned(),
                max_tokens,
                reasoning_effort: level,
            },
            wire: logged(self.api(), protocol.wire(&plan), &common),
            context_window: self.window(id, model).0,
        })
    }

    fn unoffered(&self, model: &str, level: Effort, offer: &Offer) -> Failure {
        let levels: Vec<_> = offer.levels().iter().map(Effort::to_string).collect();
        let problem = if levels.is_empty() {
            format!(
                "`{model}` is not set up to reason, so it has no effort `{level}`; give it \
                `reasoningEfforts` or `compat.thinkingFormat`"
            )
        } else {
            format!("`{model}` has no effort `{level}`; it offers {}", levels.join(", "))
        };
        self.failure(FailureCode::UnsupportedReasoningEffort, &problem)
    }
}

#[async_trait]
impl Adapter for RouteAdapter {
    fn models(&self) -> Vec<ModelInfo> {
        let models = self.config.listed().map(|(id, model)| ModelInfo {
            id: id.to_owned(),
            name: model.name.as_deref().unwrap_or(id).to_owned(),
            context_window: self.window(id, model).0,
        });
        models.collect()
    }

    fn efforts(&self, id: &str) -> Vec<Effort> {
        let unlisted = ModelConfig::default();
        self.offer(self.config.model(id).unwrap_or(&unlisted), self.detect(id).as_ref()).levels()
    }

    fn resolve(&self, choice: &ModelChoice) -> Result<Route, Failure> {
        self.resolve_with(choice, &self.fixes(&choice.model))
    }

    async fn ask_window(&self, model: &str, loading: Loading) {
        self.refresh_window(model, loading).await;
    }

    fn window_source(&self, id: &str) -> WindowSource {
        self.window(id, self.config.model(id).unwrap_or(&ModelConfig::default())).1
    }

    async fn check_credentials(&self) -> Result<(), Failure> {
        let (protocol, _) = self.site()?;
        match (self.key().await?, protocol.ambient()) {
            (None, Some(found)) => found.map_err(|it| self.named(it)),
            _ => self.endpoint(EndpointKind::Reply { model: "" }).await.map(drop),
        }
    }

    fn price(&self, model: &str) -> Option<Price> {
        self.config.model(model)?.cost.clone().filter(|_| !self.is_chatgpt_plan())
    }

    async fn setup(&self) -> RouteSetup {
        let base_url = self.site().ok().map(|(_, base)| base.to_string());
        RouteSetup { api: self.api().to_owned(), base_url, key: self.describe_key().await }
    }

    fn redirected_to(&self) -> Option<String> {
        self.origin_in_place_of_vendor()
    }

    async fn fetch_models(&self) -> Result<Vec<DiscoveredModel>, Failure> {
        let (endpoint, (_, base)) = (self.endpoint(EndpointKind::Models).await?, self.site()?);
        discovery::fetch(endpoint, &base)
            .or_else(|failure| self.on_refused_key(failure).map(Err))
            .await
    }

    async fn mend(&self, sent: &Request, refusal: &Failure) -> Option<String> {
        Some(self.learn(sent, refusal).await?.to_string())
    }

    fn retry_policy(&self) -> RetryPolicy {
        self.config.retry_policy.clone()
    }

    async fn stream(&self, request: &Request) -> Result<Chunks, Failure> {
        let (header, model) = (&request.header, &request.header.config.model);
        let endpoint = self.endpoint(EndpointKind::Reply { model }).await?;
        if header.wire["images"].is_null() && request.has_images() {
            self.protocols.tell(format!(
                "{}/{model} takes only text, so it gets a note in place of each image; if it can \
                see, set `input: [text, image]` for it",
                self.id
            ));
        }
        let body = self.protocols.encode(request).await?;
        let decoder = self.protocols.of(request)?.decoder(header)?;
        let chunks = endpoint.stream(body, decoder, self.config.limits());
        let chunks = chunks.or_else(|failure| self.on_refused_key(failure).map(Err)).await?;
        self.accepted(model);
        Ok(markup::read_think_tags(chunks, model))
    }
}
