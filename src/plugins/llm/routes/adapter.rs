//! One route as an adapter: it joins settings, a protocol and the transport.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use futures::{FutureExt, TryFutureExt};
use parking_lot::Mutex;

use super::RouteServices;
use super::catalog::{self, Known};
use super::config::{ModelConfig, RouteConfig};
use super::plan::ModelPlan;
use super::window::ServedWindows;
use crate::core::llm::{
    Adapter, Chunks, DiscoveredModel, Llm, Loading, ModelInfo, RetryPolicy, Route, RouteSetup,
};
use crate::kernel::Context;
use crate::log::{
    CallConfig, Effort, Failure, FailureCode, ModelChoice, Request, RequestHeader, WindowSource,
};
use crate::plugins::llm::mend::LearnedFixes;
use crate::plugins::llm::protocol::{
    EndpointKind, Protocol, Protocols, RouteAccess, claude, logged,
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
    /// The models that have been asked for, by id.
    pub(super) described: Mutex<HashMap<String, Arc<ModelConfig>>>,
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
        Self {
            id: id.to_owned(),
            config,
            known: OnceLock::new(),
            learned: Mutex::default(),
            described: Mutex::default(),
            served: ServedWindows::default(),
            protocols,
            credentials,
            launch,
        }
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

    /// Those that this request needs besides the route's own, which win. Betas add up.
    pub(super) fn request_headers(
        &self,
        request: &Request,
    ) -> Result<Vec<(String, String)>, Failure> {
        let mut headers = Vec::new();
        for (name, value) in self.protocols.headers(request)? {
            let own =
                self.config.headers.iter().find(|(it, _)| it.trim().eq_ignore_ascii_case(&name));
            match own {
                None => headers.push((name, value)),
                Some((_, own)) if name == claude::BETA_HEADER => {
                    headers.push((name, format!("{},{value}", own.trim())));
                }
                Some(_) => {}
            }
        }
        Ok(headers)
    }

    pub(super) fn resolve_with(
        &self,
        choice: &ModelChoice,
        fixes: &LearnedFixes,
    ) -> Result<Route, Failure> {
        let id = choice.model.as_str();
        let plan = ModelPlan::new(self, id, fixes)?;
        if id.is_empty() {
            let problem = "no model is chosen; set `agent-default-model.model` or pass --model";
            return Err(self.failure(FailureCode::UnknownModel, problem));
        }
        let level = match choice.reasoning_effort.or_else(|| plan.default_level()) {
            Some(level) if plan.offer.has(level) => Some(plan.sent_as(level)),
            // A model that does not reason is off already.
            Some(Effort::Off) if plan.offer.levels().is_empty() => None,
            Some(level) => return Err(self.unoffered(id, level, &plan.efforts())),
            None => None,
        };
        let mut common = plan.common(level);
        common.is_effort_assumed = level.is_some()
            && choice.reasoning_effort.is_none()
            && !plan.is_default_from_settings();
        Ok(Route {
            config: CallConfig {
                provider: self.id.clone(),
                model: id.to_owned(),
                max_tokens: plan.max_tokens,
                reasoning_effort: level,
            },
            wire: logged(self.api(), plan.wire(level), &common),
            context_window: self.window(id, &plan.model).0,
        })
    }

    /// Says what was chosen and cannot be sent as it is. A notice is shown once.
    fn tell_what_differs(&self, choice: &ModelChoice, fixes: &LearnedFixes, sent: Option<Effort>) {
        let model = &choice.model;
        let Ok(plan) = ModelPlan::new(self, model, fixes) else { return };
        let tell = |words: &str| self.protocols.tell(format!("{}/{model} {words}", self.id));
        match choice.reasoning_effort.zip(sent) {
            Some((chosen, _)) if plan.drops_every_effort() => {
                let is_gpt_by_chat = self.api() == completions::API && model.contains("gpt-");
                let advice = if is_gpt_by_chat { "; try `api: openai-responses`" } else { "" };
                tell(&format!("takes no effort on this route, so `{chosen}` is not sent{advice}"));
            }
            Some((chosen, sent)) if chosen != sent => {
                tell(&format!("has no effort `{chosen}` of its own, so it gets `{sent}`"));
            }
            _ => {}
        }
        if self.config.temperature_of(&plan.model).is_some() && !plan.takes_temperature(sent) {
            tell("takes no `temperature` at this effort, so none is sent");
        }
    }

    fn unoffered(&self, model: &str, level: Effort, offered: &[Effort]) -> Failure {
        let levels: Vec<_> = offered.iter().map(Effort::to_string).collect();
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
        self.listed_models()
    }

    fn efforts(&self, id: &str) -> Vec<Effort> {
        ModelPlan::new(self, id, &self.fixes(id)).map(|plan| plan.efforts()).unwrap_or_default()
    }

    fn least_effort(&self, id: &str) -> Option<Effort> {
        let fixes = self.fixes(id);
        let plan = ModelPlan::new(self, id, &fixes).ok()?;
        plan.least_effort().map(|level| plan.sent_as(level))
    }

    fn resolve(&self, choice: &ModelChoice) -> Result<Route, Failure> {
        let fixes = self.fixes(&choice.model);
        let route = self.resolve_with(choice, &fixes)?;
        self.tell_what_differs(choice, &fixes, route.config.reasoning_effort);
        Ok(route)
    }

    fn resume(&self, last: &RequestHeader) {
        self.recall_refused(last);
    }

    fn terms(&self) -> Option<String> {
        self.known()?.terms.clone()
    }

    async fn ask_window(&self, model: &str, loading: Loading) {
        self.refresh_window(model, loading).await;
    }

    fn window_source(&self, id: &str) -> WindowSource {
        self.window(id, &self.model(id)).1
    }

    async fn check_credentials(&self) -> Result<(), Failure> {
        let (protocol, _) = self.site()?;
        match (self.key().await?, protocol.ambient()) {
            (None, Some(found)) => found.map_err(|it| self.named(it)),
            _ => self.endpoint(EndpointKind::Reply { model: "" }).await.map(drop),
        }
    }

    fn price(&self, model: &str) -> Option<Price> {
        self.model(model).cost.clone().filter(|_| !self.is_chatgpt_plan())
    }

    async fn setup(&self) -> RouteSetup {
        let base_url = self.site().ok().map(|(_, base)| base.to_string());
        RouteSetup { api: self.api().to_owned(), base_url, key: self.describe_key().await }
    }

    fn settings_list(&self, model: &str) -> bool {
        self.config.listed().any(|(id, _)| id == model)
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
        let mut endpoint = self.endpoint(EndpointKind::Reply { model }).await?;
        for (name, value) in self.request_headers(request)? {
            endpoint = endpoint.header(&name, &value);
        }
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
