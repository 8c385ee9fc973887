//! The route to DeepSeek's own API.

use std::num::NonZeroU64;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Services;
use super::adapter::Provider;
use super::config::{ModelConfig, RouteConfig};
use super::levels::Offer;
use crate::kernel::{Context, Plugin};
use crate::plugins::llm::completions::ThinkingFormat;
use crate::seams::launch::Environment;
use crate::seams::llm::RetryPolicy;
use crate::session::Effort;

const ROUTE: &str = "deepseek-official";
const BASE_URL: &str = "https://api.deepseek.com";
const MODELS: [(&str, &str); 4] = [
    ("deepseek-flash", "DeepSeek V4.1 Flash"),
    ("deepseek-v4-flash", "DeepSeek V4 Flash"),
    ("deepseek-v4-pro", "DeepSeek V4 Pro"),
    ("deepseek-v4-flash-vision-exp", "DeepSeek V4 Flash Vision"),
];

pub struct DeepSeekPlugin;

impl Plugin for DeepSeekPlugin {
    const NAME: &str = "llm-deepseek";
    const ABOUT: &str = "The route to DeepSeek's API";
    type Inject = Services;
    type Config = Config;

    async fn apply(ctx: &Context, services: Services, config: Config) -> anyhow::Result<()> {
        let (.., launch) = &services;
        Provider::register(ctx, &services, ROUTE, config.into_route(&launch.env))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Config {
    /// The name of the variable or stored key to send.
    api_key_env: String,
    /// Where the API is. Unset: `$DEEPSEEK_BASE_URL`, then `https://api.deepseek.com`.
    #[serde(rename = "baseURL", alias = "baseUrl")]
    base_url: Option<String>,
    /// `disabled` leaves `off` as the only effort.
    thinking: ThinkingMode,
    /// The effort when none is chosen: `off`, `low`, `high` or `max`.
    reasoning_effort: Effort,
    /// The output cap of a model that gives none, in tokens.
    max_tokens: u64,
    /// The context window of a model that gives none, in tokens.
    default_context_window: u64,
    /// How long a reply may take to begin, in milliseconds (20 minutes).
    first_token_timeout_ms: Option<NonZeroU64>,
    /// How long a reply may stall once begun, in milliseconds (5 minutes).
    stream_idle_timeout_ms: Option<NonZeroU64>,
    /// Which failures are retried, and how often.
    retry_policy: RetryPolicy,
    /// Replaces the list of models. Any other id is sent too.
    models: Option<Vec<Model>>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            api_key_env: "DEEPSEEK_API_KEY".to_owned(),
            base_url: None,
            thinking: ThinkingMode::Enabled,
            reasoning_effort: Effort::High,
            max_tokens: 256_000,
            default_context_window: 1_000_000,
            first_token_timeout_ms: None,
            stream_idle_timeout_ms: None,
            retry_policy: RetryPolicy::default(),
            models: None,
        }
    }
}

#[derive(PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum ThinkingMode {
    Enabled,
    Disabled,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
struct Model {
    /// The id that the server knows.
    id: String,
    /// What the model list shows.
    name: Option<String>,
    /// The context window, in tokens.
    context_window: Option<NonZeroU64>,
    /// The output cap, in tokens.
    max_tokens: Option<NonZeroU64>,

    #[schemars(skip)]
    _description: Value,
    #[schemars(skip)]
    _input_modalities: Value,
    #[schemars(skip)]
    _system_prompt_update: Value,
}

impl Config {
    fn into_route(self, env: &Environment) -> RouteConfig {
        let builtin = MODELS.map(|(id, name)| Model {
            id: id.to_owned(),
            name: Some(name.to_owned()),
            ..Model::default()
        });
        let models = self.models.unwrap_or_else(|| builtin.into()).into_iter().map(|model| {
            let Model { id, name, context_window, max_tokens, .. } = model;
            ModelConfig { id, name, context_window, max_tokens, ..ModelConfig::default() }
        });
        // Never from a `.env` file: a cloned folder must not be able to redirect the key.
        let fallback = env.in_process("DEEPSEEK_BASE_URL").unwrap_or(BASE_URL);
        let mut route = RouteConfig {
            base_url: self.base_url.or_else(|| Some(fallback.to_owned())),
            api_key_env: Some(self.api_key_env),
            display_name: Some("DeepSeek".to_owned()),
            models: models.collect(),
            default_context_window: NonZeroU64::new(self.default_context_window),
            default_max_tokens: NonZeroU64::new(self.max_tokens),
            reasoning: Some(self.reasoning_effort),
            offer: (self.thinking == ThinkingMode::Disabled).then(|| Offer::of([Effort::Off])),
            first_token_timeout_ms: self.first_token_timeout_ms,
            stream_idle_timeout_ms: self.stream_idle_timeout_ms,
            retry_policy: self.retry_policy,
            ..RouteConfig::default()
        };
        route.compat.thinking_format = ThinkingFormat::Deepseek.into();
        route
    }
}
