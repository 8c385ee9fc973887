//! The route to DeepSeek's own API.

use std::num::NonZeroU64;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::RouteServices;
use super::adapter::RouteAdapter;
use super::config::{Modality, ModelConfig, RouteConfig};
use super::levels::Offer;
use crate::core::llm::RetryPolicy;
use crate::kernel::{Context, Plugin};
use crate::log::Effort;
use crate::plugins::llm::protocol::ThinkingFormat;
use crate::plugins::llm::protocol::extra_body::ExtraBody;
use crate::seams::cost::Price;
use crate::seams::launch::Environment;

const ROUTE: &str = "deepseek-official";
const BASE_URL: &str = "https://api.deepseek.com";
const KEY: &str = "DEEPSEEK_API_KEY";
const CONTEXT_WINDOW: u64 = 1_000_000;
const MAX_TOKENS: u64 = 256_000;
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
    type Inject = RouteServices;
    type Config = Config;

    async fn apply(ctx: &Context, services: RouteServices, config: Config) -> anyhow::Result<()> {
        let (llm, .., launch) = &services;
        let route = config.into_route(&launch.env).with_catalogue("deepseek");
        RouteAdapter::new(ROUTE, route, services.clone()).register(ctx, llm)
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Config {
    /// The name of the variable or stored key to send (DEEPSEEK_API_KEY).
    api_key_env: Option<String>,
    /// Where the API is (`$DEEPSEEK_BASE_URL`, else `https://api.deepseek.com`).
    #[serde(rename = "baseURL", alias = "baseUrl")]
    base_url: Option<String>,
    /// `disabled` leaves `off` as the only effort.
    thinking: Option<ThinkingMode>,
    /// The effort when none is chosen: off, low, high or max (high).
    reasoning_effort: Option<Effort>,
    /// The output cap of a model that gives none, in tokens (256000).
    max_tokens: Option<NonZeroU64>,
    /// The context window of a model that gives none, in tokens (1000000).
    default_context_window: Option<NonZeroU64>,
    /// The sampling temperature. Unset, the server decides.
    temperature: Option<f64>,
    /// Fields to merge into every request's body. A null removes one.
    extra_body: ExtraBody,
    /// How long a reply may take to begin, in milliseconds (20 minutes).
    first_token_timeout_ms: Option<NonZeroU64>,
    /// How long a reply may stall once begun, in milliseconds (5 minutes).
    stream_idle_timeout_ms: Option<NonZeroU64>,
    /// Which failures are retried, and how often.
    retry_policy: RetryPolicy,
    /// Replaces the list of models. Any other id is sent too.
    models: Option<Vec<Model>>,

    // These concern the Files API and another protocol.
    #[schemars(skip)]
    _protocol: Value,
    #[schemars(skip)]
    _max_request_files_bytes: Value,
    #[schemars(skip)]
    _max_inline_request_image_bytes: Value,
    #[schemars(skip)]
    _max_images_per_request: Value,
    #[schemars(skip)]
    _image_offload_byte_quantum: Value,
    #[schemars(skip)]
    _inline_image_offload_byte_quantum: Value,
    #[schemars(skip)]
    _image_offload_count_quantum: Value,
    #[schemars(skip)]
    _files_api_timeout_ms: Value,
    #[schemars(skip)]
    _file_expires_after_seconds: Value,
    #[schemars(skip)]
    _file_refresh_margin_seconds: Value,
    #[schemars(skip)]
    _file_quota_cleanup_batch: Value,
}

#[derive(PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum ThinkingMode {
    Enabled,
    Disabled,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Model {
    /// The id that the server knows.
    id: String,
    /// What the model list shows.
    name: Option<String>,
    /// The context window, in tokens.
    context_window: Option<NonZeroU64>,
    /// The output cap, in tokens.
    max_tokens: Option<NonZeroU64>,
    /// The sampling temperature. It wins over the route's.
    temperature: Option<f64>,
    /// Fields to merge into the body, after the route's.
    #[serde(default)]
    extra_body: ExtraBody,
    /// US dollars for a million tokens.
    cost: Option<Price>,
    /// What it takes: `[text]` or `[text, image]`.
    #[serde(default)]
    input_modalities: Vec<Modality>,

    #[schemars(skip)]
    _description: Option<Value>,
    #[schemars(skip)]
    _system_prompt_update: Option<Value>,
    #[schemars(skip)]
    _image_pixel_budget: Option<Value>,
    #[schemars(skip)]
    _image_max_bytes: Option<Value>,
}

impl Config {
    fn into_route(self, env: &Environment) -> RouteConfig {
        let builtin = MODELS.map(|(id, name)| Model {
            id: id.to_owned(),
            name: Some(name.to_owned()),
            ..Model::default()
        });
        let models = self.models.unwrap_or_else(|| builtin.into());
        let models = models.into_iter().map(|model| ModelConfig {
            id: model.id,
            name: model.name,
            context_window: model.context_window,
            max_tokens: model.max_tokens,
            temperature: model.temperature,
            extra_body: model.extra_body,
            cost: model.cost,
            input: model.input_modalities,
            ..ModelConfig::default()
        });
        // Never from a `.env` file: a cloned folder must not be able to redirect the key.
        let fallback = env.in_process("DEEPSEEK_BASE_URL").unwrap_or(BASE_URL);
        let mut route = RouteConfig {
            base_url: self.base_url.or_else(|| Some(fallback.to_owned())),
            api_key_env: self.api_key_env.or_else(|| Some(KEY.to_owned())),
            display_name: Some("DeepSeek".to_owned()),
            models: models.collect(),
            default_context_window: self.default_context_window.or(NonZeroU64::new(CONTEXT_WINDOW)),
            default_max_tokens: self.max_tokens.or(NonZeroU64::new(MAX_TOKENS)),
            reasoning: self.reasoning_effort,
            temperature: self.temperature,
            extra_body: self.extra_body,
            offer: (self.thinking == Some(ThinkingMode::Disabled))
                .then(|| Offer::of([Effort::Off])),
            first_token_timeout_ms: self.first_token_timeout_ms,
            stream_idle_timeout_ms: self.stream_idle_timeout_ms,
            retry_policy: self.retry_policy,
            ..RouteConfig::default()
        };
        route.compat.thinking_format = ThinkingFormat::Deepseek.into();
        route
    }
}
