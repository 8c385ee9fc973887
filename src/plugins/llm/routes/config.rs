//! A route's settings.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::time::Duration;

use schemars::JsonSchema;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::catalog::CatalogueLink;
use super::key_command::KeyCommand;
use super::levels::Offer;
use crate::core::llm::RetryPolicy;
use crate::log::Effort;
use crate::plugins::llm::protocol::extra_body::ExtraBody;
use crate::plugins::llm::protocol::{CacheRetention, Compat, ImagePolicy, ImageSupport, Switches};
use crate::plugins::llm::transport::StreamTimeouts;
use crate::seams::attachments::ImageLimits;
use crate::seams::cost::Price;

const FIRST_TOKEN: Duration = Duration::from_mins(20);
const IDLE: Duration = Duration::from_mins(5);
const CONTEXT_WINDOW: u64 = 262_144;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct RouteConfig {
    /// Where the API is, such as `http://localhost:8080/v1`.
    #[serde(rename = "baseURL", alias = "baseUrl")]
    pub base_url: Option<String>,
    /// The name of the variable or stored key to send. Leave it out if the server needs none.
    pub api_key_env: Option<String>,
    /// A shell command that prints the key. It wins over `apiKeyEnv`.
    pub api_key_command: Option<KeyCommand>,
    /// The protocol, such as `openai-completions` or `anthropic-messages`.
    pub api: Option<String>,
    /// What messages call this route.
    pub display_name: Option<String>,
    /// Extra HTTP headers for every request.
    pub headers: BTreeMap<String, String>,
    /// The models to offer. Any other id is sent too, with the route's defaults.
    #[serde(deserialize_with = "with_ids")]
    pub models: Vec<ModelConfig>,
    /// Settings for single models, by id, on a route that lists none.
    pub model_overrides: BTreeMap<String, ModelConfig>,
    /// The context window of a model that gives none, in tokens (262144).
    pub default_context_window: Option<NonZeroU64>,
    /// The output cap of a model that gives none. Unset, one is sent only where it is needed.
    pub default_max_tokens: Option<NonZeroU64>,
    /// The effort when none is chosen. A model that lacks it gets the nearest.
    pub reasoning: Option<Effort>,
    /// Thinking tokens for each level, where the server takes a budget.
    pub thinking_budgets: BTreeMap<Effort, u64>,
    /// The sampling temperature. Unset, the server decides.
    pub temperature: Option<f64>,
    /// Fields to merge into every request's body. A null removes one.
    pub extra_body: ExtraBody,
    /// How long the provider is asked to keep the prompt cache.
    pub cache_retention: CacheRetention,
    /// How long a reply may take to begin, in milliseconds (20 minutes).
    pub first_token_timeout_ms: Option<NonZeroU64>,
    /// How long a reply may stall once begun, in milliseconds (5 minutes).
    pub stream_idle_timeout_ms: Option<NonZeroU64>,
    /// Stands in for `firstTokenTimeoutMs` when that is unset.
    pub timeout_ms: Option<NonZeroU64>,
    /// Which failures are retried, and how often.
    pub retry_policy: RetryPolicy,
    /// What a model takes if it does not say: `[text]` or `[text, image]`.
    pub default_input: Vec<Modality>,
    /// A larger image is made smaller, in bytes (1 MiB).
    pub request_image_max_bytes: Option<NonZeroU64>,
    /// An image with more pixels is made smaller (4194304).
    pub request_image_pixel_budget: Option<NonZeroU64>,
    /// Past this many bytes of images in a request, the oldest become notes (20 MiB).
    pub max_request_image_bytes: Option<NonZeroU64>,
    /// Switches that fit requests to this server.
    pub compat: Compat,

    /// The levels of a model that lists none, for a route that is made in code.
    #[serde(skip)]
    pub offer: Option<Offer>,
    /// For a route with the name of a provider in the catalogue.
    #[serde(skip)]
    pub catalogue: Option<CatalogueLink>,

    // Only server-sent events are spoken.
    #[schemars(skip)]
    pub _transport: Value,
    #[schemars(skip)]
    pub _websocket_connect_timeout_ms: Value,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ModelConfig {
    /// The id that the server knows.
    pub id: String,
    /// What the model list shows.
    pub name: Option<String>,
    /// The context window, in tokens.
    pub context_window: Option<NonZeroU64>,
    /// The output cap, in tokens.
    pub max_tokens: Option<NonZeroU64>,
    /// The levels offered, each with the word that the server takes for it; or `false`.
    pub reasoning_efforts: Option<Offer>,
    /// The sampling temperature. It wins over the route's.
    pub temperature: Option<f64>,
    /// Fields to merge into the body, after the route's.
    pub extra_body: ExtraBody,
    /// US dollars for a million tokens.
    pub cost: Option<Price>,
    /// Switches that win over the route's.
    pub compat: Compat,
    /// What it takes: `[text]` or `[text, image]`.
    pub input: Vec<Modality>,

    /// The catalogue's switches. They are not the user's, so a route's or a mended one wins.
    #[serde(skip)]
    pub catalogued: Compat,
    /// The most that the catalogue says it can write.
    #[serde(skip)]
    pub output_limit: Option<NonZeroU64>,
    /// Its window is that of an older version in the catalogue.
    #[serde(skip)]
    pub is_window_guessed: bool,
    /// Its efforts are the user's, and not the catalogue's.
    #[serde(skip)]
    pub has_own_efforts: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Modality {
    Text,
    Image,
    #[serde(other)]
    #[schemars(skip)]
    Other,
}

/// An override's id is its key, so only a list's entries must have one.
fn with_ids<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<ModelConfig>, D::Error> {
    let models = Option::<Vec<ModelConfig>>::deserialize(deserializer)?.unwrap_or_default();
    if models.iter().any(|model| model.id.trim().is_empty()) {
        return Err(D::Error::custom("each model needs an `id`"));
    }
    Ok(models)
}

impl ModelConfig {
    /// Takes from the catalogue what the settings leave out.
    pub fn fill_from(&mut self, entry: Self) {
        self.catalogued = entry.catalogued;
        self.output_limit = entry.output_limit;
        self.is_window_guessed = self.context_window.is_none() && entry.is_window_guessed;
        self.context_window = self.context_window.or(entry.context_window);
        self.cost = self.cost.take().or(entry.cost);
        if self.has_own_efforts {
            // The user knows of levels that the catalogue may not.
            self.catalogued.supports_reasoning_effort = true.into();
        } else {
            self.reasoning_efforts = entry.reasoning_efforts;
        }
        if self.input.is_empty() {
            self.input = entry.input;
        }
    }
}

impl RouteConfig {
    pub fn listed(&self) -> impl Iterator<Item = (&str, &ModelConfig)> {
        let overrides = self.model_overrides.iter().map(|(id, model)| (id.trim(), model));
        let models = self.models.iter().map(|model| (model.id.trim(), model));
        models.chain(overrides)
    }

    pub fn context_window(&self, model: &ModelConfig) -> u64 {
        model.context_window.or(self.default_context_window).map_or(CONTEXT_WINDOW, u64::from)
    }

    pub fn temperature_of(&self, model: &ModelConfig) -> Option<f64> {
        model.temperature.or(self.temperature)
    }

    /// `None` for a model that takes only text.
    pub fn images(
        &self,
        model: &ModelConfig,
        switches: Switches<'_>,
        sight: ImageSupport,
    ) -> Option<ImagePolicy> {
        let listed = [&model.input, &self.default_input].into_iter().find(|it| !it.is_empty());
        let listed = listed.map(|input| input.contains(&Modality::Image));
        let sees =
            listed.or(switches.get(|it| &it.supports_images).copied()).unwrap_or(sight.assumed);
        let or = |set: Option<NonZeroU64>, usual| set.map_or(usual, u64::from);
        sees.then(|| ImagePolicy {
            each: ImageLimits {
                bytes: or(self.request_image_max_bytes, 1 << 20),
                pixels: or(self.request_image_pixel_budget, 1 << 22),
                side: sight.max_side,
            },
            total_bytes: or(self.max_request_image_bytes, 20 << 20),
            count: sight.count,
            batches: true,
        })
    }

    pub fn limits(&self) -> StreamTimeouts {
        let duration = |ms: NonZeroU64| Duration::from_millis(ms.get());
        let idle = self.stream_idle_timeout_ms.map_or(IDLE, duration);
        let first_token = self.first_token_timeout_ms.or(self.timeout_ms);
        StreamTimeouts { first_token: first_token.map_or(FIRST_TOKEN.max(idle), duration), idle }
    }
}
