//! One route as an adapter: it joins settings, a protocol and the transport.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use futures::{FutureExt, TryFutureExt};
use parking_lot::Mutex;
use serde_json::json;

use super::Services;
use super::catalog::{self, Known};
use super::config::{ModelConfig, RouteConfig};
use super::levels::Offer;
use crate::kernel::{Context, Next};
use crate::plugins::llm::completions::{
    self, Compat, ReplyDecoder, Switches, ThinkingFormat, Wire,
};
use crate::plugins::llm::transport::{BaseUrl, Endpoint, Http};
use crate::seams::agent::{Recovery, RequestFailed};
use crate::seams::cost::Price;
use crate::seams::credentials::{Credentials, Secret};
use crate::seams::launch::{Launch, Notices};
use crate::seams::llm::{Adapter, Chunks, Llm, ModelInfo, RetryPolicy, Route};
use crate::session::{
    CallConfig, Effort, Failure, FailureCode, ModelChoice, Request, RequestHeader,
};

/// Whatever is wrong with a route fails its requests, and never the other routes.
pub struct Provider {
    id: String,
    config: RouteConfig,
    known: OnceLock<Option<Known>>,
    /// By model: what the server's refusals have shown it to need.
    conceded: Mutex<HashMap<String, Compat>>,
    http: Arc<Http>,
    credentials: Arc<dyn Credentials>,
    launch: Arc<Launch>,
}

impl Provider {
    pub fn new(id: &str, config: RouteConfig, (_, http, credentials, launch): Services) -> Self {
        let (known, conceded) = (OnceLock::new(), Mutex::default());
        Self { id: id.to_owned(), config, known, conceded, http, credentials, launch }
    }

    pub fn register(self, ctx: &Context, llm: &Llm) -> anyhow::Result<()> {
        let provider = Arc::new(self);
        llm.adapters.add(ctx, &provider.id, provider.clone())?;
        ctx.intercept(provider, Self::recover);
        Ok(())
    }

    /// The next attempt is resolved and logged afresh, so what is sent still follows from the log.
    async fn recover(self: Arc<Self>, event: RequestFailed, next: Next<RequestFailed>) -> Recovery {
        let agent = &event.step.agent;
        if event.provider == self.id
            && event.failure.code == FailureCode::InvalidRequest
            && let Some(sent) = agent.session().history(|history| history.header().cloned())
            && let Some(switch) = self.concede(&sent, &event.failure.message)
        {
            if let Some(notices) = agent.ctx().get::<Notices>() {
                notices.post(format!(
                    "{}: the server refused the request, so it is sent again with `{switch}`; \
                    put that under the route's `compat` to skip the first try",
                    self.id
                ));
            }
            return Recovery::Retry;
        }
        next.run(event).await
    }

    /// The switch that was changed, if the next request will differ for it.
    fn concede(&self, sent: &RequestHeader, error: &str) -> Option<&'static str> {
        let CallConfig { provider, model, reasoning_effort, .. } = sent.config.clone();
        let switch =
            completions::concede(self.conceded.lock().entry(model.clone()).or_default(), error)?;
        let next = self.resolve(&ModelChoice { provider, model, reasoning_effort }).ok()?;
        (next.wire != sent.wire).then_some(switch)
    }

    fn known(&self) -> Option<&Known> {
        self.known.get_or_init(|| catalog::find(&self.id)).as_ref()
    }

    fn failure(&self, code: FailureCode, problem: &str) -> Failure {
        let name = self.config.display_name.as_ref().unwrap_or(&self.id);
        Failure::new(code, format!("{name}: {problem}"))
    }

    fn base(&self) -> Result<BaseUrl, Failure> {
        let invalid = |problem: &str| self.failure(FailureCode::InvalidConfig, problem);
        let api = self.config.api.as_ref().or_else(|| Some(&self.known()?.api));
        if let Some(api) = api.filter(|api| api.trim() != completions::API) {
            return Err(invalid(&format!(
                "this version does not speak `{api}`; if the provider has a chat completions \
                endpoint, set `api: {}` and its `baseURL`",
                completions::API
            )));
        }
        let typed = self.config.base_url.as_ref().or_else(|| self.known()?.base_url.as_ref());
        let typed = typed.ok_or_else(|| {
            invalid("the route needs a `baseURL`, such as http://localhost:8080/v1")
        })?;
        let base = BaseUrl::parse(typed).map_err(|failure| invalid(&failure.message))?;
        // DeepSeek serves Anthropic's protocol under this path, and this one beside it.
        Ok(if self.id.starts_with("deepseek") { base.without("/anthropic") } else { base })
    }

    /// The key, and what to call it.
    async fn key(&self) -> Result<Option<(Secret, &str)>, Failure> {
        let named = self.config.api_key_env.as_deref().map(str::trim).filter(|it| !it.is_empty());
        if named.is_none()
            && let Some(key) = self.credentials.signed_in(&self.id).await
        {
            return Ok(Some((key, "the stored sign-in")));
        }
        let Some(name) = named.or_else(|| Some(&self.known()?.key)) else { return Ok(None) };
        if let Some(key) = self.credentials.resolve(name).await.filter(|it| !it.expose().is_empty())
        {
            return Ok(Some((key, name)));
        }
        // A server of the user's own may share a provider's name and need no key.
        if named.is_none() && self.config.base_url.is_some() {
            return Ok(None);
        }
        let env_file = self.launch.home.join(".env");
        let problem = if is_variable_name(name) {
            format!("no API key; export {name}, or put {name}=... in {}", env_file.display())
        } else {
            "no API key; `apiKeyEnv` takes the name of a variable that holds the key, such as \
            MY_API_KEY, and not the key itself"
                .to_owned()
        };
        Err(self.failure(FailureCode::MissingCredential, &problem))
    }

    /// A key in the environment hides a saved one, so a refused key's source is worth telling.
    async fn name_key(&self, mut failure: Failure) -> Failure {
        if failure.code == FailureCode::Auth
            && let Ok(Some((key, name))) = self.key().await
        {
            let is_it = |value: Option<&str>| value.is_some_and(|value| Secret::new(value) == key);
            let source = match &self.launch.env {
                env if is_it(env.in_process(name)) => "the environment",
                env if is_it(env.in_files(name)) => "a .env file",
                _ => ".credentials.yaml",
            };
            failure.message += &format!("; the key sent was {name}, from {source}");
        }
        failure
    }

    async fn endpoint(&self) -> Result<Endpoint, Failure> {
        let endpoint = Endpoint::new(self.http.clone(), &self.base()?, completions::PATH);
        let (key, name) = self.key().await?.unzip();
        let endpoint = endpoint.bearer(key.as_ref()).map_err(|failure| {
            self.failure(
                failure.code,
                &format!("{}: {}", name.unwrap_or_default(), failure.message),
            )
        })?;
        endpoint.headers(&self.config.headers).map_err(|it| self.failure(it.code, &it.message))
    }

    fn detect(&self, model: &str) -> Option<Compat> {
        let detected = completions::detect(&self.id, self.base().ok()?.host(), model);
        detected.or_else(|| self.known().map(|_| Compat::default()))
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
impl Adapter for Provider {
    fn models(&self) -> Vec<ModelInfo> {
        let models = self.config.listed().map(|(id, model)| ModelInfo {
            id: id.to_owned(),
            name: model.name.as_deref().unwrap_or(id).to_owned(),
            context_window: self.config.context_window(model),
        });
        models.collect()
    }

    fn efforts(&self, id: &str) -> Vec<Effort> {
        let unlisted = ModelConfig::default();
        self.offer(self.config.model(id).unwrap_or(&unlisted), self.detect(id).as_ref()).levels()
    }

    fn resolve(&self, choice: &ModelChoice) -> Result<Route, Failure> {
        self.base()?;
        let (route, id, unlisted) = (&self.config, choice.model.as_str(), ModelConfig::default());
        if id.is_empty() {
            let problem = "no model is chosen; set `agent-default-model.model` or pass --model";
            return Err(self.failure(FailureCode::UnknownModel, problem));
        }
        let model = route.model(id).unwrap_or(&unlisted);
        let max_tokens = model.max_tokens.or(route.default_max_tokens).map(u64::from);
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
        let conceded = self.conceded.lock().get(id).cloned().unwrap_or_default();
        let layers = [&model.compat, &route.compat, &conceded, &detected.unwrap_or_default()];
        let wire =
            Wire::new(Switches(&layers), thinking.transpose()?.as_ref(), route.cache_retention);
        Ok(Route {
            config: CallConfig {
                provider: self.id.clone(),
                model: id.to_owned(),
                max_tokens,
                reasoning_effort: level,
            },
            wire: json!(wire),
            context_window: route.context_window(model),
        })
    }

    async fn check_credentials(&self) -> Result<(), Failure> {
        self.endpoint().await.map(drop)
    }

    fn price(&self, model: &str) -> Option<Price> {
        self.config.model(model)?.cost.clone()
    }

    fn retry_policy(&self) -> RetryPolicy {
        self.config.retry_policy.clone()
    }

    async fn stream(&self, request: &Request) -> Result<Chunks, Failure> {
        let wire = Wire::of(&request.header)?;
        let endpoint = self.endpoint().await?;
        let body = completions::encode(request, &wire);
        let chunks = endpoint.stream(body, ReplyDecoder::new(&wire), self.config.limits());
        chunks.or_else(|failure| self.name_key(failure).map(Err)).await
    }
}

/// Anything else is probably a key pasted in the wrong place, and must not be shown.
fn is_variable_name(name: &str) -> bool {
    let mixed_case = name.contains(char::is_lowercase) && name.contains(char::is_uppercase);
    name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
        && (name.len() < 24 || (!mixed_case && name.contains(char::is_uppercase)))
}
