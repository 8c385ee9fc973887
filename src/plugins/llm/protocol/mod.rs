//! The seam between a route and a wire format. Each protocol is a row, chosen by a route's `api`.

pub mod claude;
mod compat;
mod conversation;
pub mod ending;
pub mod extra_body;
mod host;
pub mod lenient_json;
mod outgoing;
mod partial_reply;
mod registry;
mod thinking;

use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::compat::{BudgetField, CacheRetention, Compat, MaxTokensField, Switches};
pub use self::conversation::{
    AFTER_RESULTS, Conversation, Speaker, SpeakerTurn, TurnPart, content, legal_arguments,
    legal_name, or_note, short_id,
};
pub use self::host::Host;
pub use self::outgoing::{
    Common, ImagePolicy, Outgoing, Refused, is_effort_assumed, session_key, state_for,
};
pub use self::partial_reply::{
    EventReader, ParallelCalls, PartialReply, Piece, PieceKind, decoder,
};
pub use self::registry::{ProtocolPlugin, Protocols, Shipped};
pub use self::thinking::{TemplateValue, Thinking, ThinkingFormat, Var};
use super::transport::{BaseUrl, Decoder, Endpoint, Http};
use crate::log::{Failure, FailureCode, RequestHeader};
use crate::seams::credentials::Secret;

/// A wire format, and how its servers are addressed. It holds nothing of any one route.
#[async_trait]
pub trait Protocol: Send + Sync + 'static {
    /// From the route's `baseURL`.
    fn base(&self, typed: Option<&str>) -> Result<BaseUrl, Failure> {
        required(typed)
    }

    /// The switches that this server and model are known to need. `None` for a stranger, which is
    /// not taken to reason unless its settings say so.
    fn usual(&self, _route: &str, _host: &str, _model: &str) -> Option<Compat> {
        Some(Compat::default())
    }

    /// The output cap when settings give none.
    fn max_tokens(&self, _model: &str) -> Option<u64> {
        None
    }

    fn sight(&self) -> ImageSupport {
        ImageSupport::USUAL
    }

    /// The field of a body that holds `temperature`, if that is not at the top.
    fn sampling_section(&self) -> Option<&'static str> {
        None
    }

    /// The headers that a body with this wire needs.
    fn headers(&self, _header: &RequestHeader) -> Result<Vec<(String, String)>, Failure> {
        Ok(Vec::new())
    }

    /// All that shapes a body besides the request itself, as a map. It is logged, so a new key's
    /// absence must leave old bodies as they were.
    fn wire(&self, plan: &ModelSettings<'_>) -> Value;

    /// A pure function of the request, whose header holds the wire.
    fn encode(&self, outgoing: &Outgoing<'_>) -> Result<Vec<u8>, Failure>;

    fn decoder(&self, header: &RequestHeader) -> Result<Box<dyn Decoder>, Failure>;

    /// For a protocol that can do without a key: whether the machine has credentials to use in its
    /// place. It asks nobody.
    fn ambient(&self) -> Option<Result<(), Failure>> {
        None
    }

    async fn endpoint(
        &self,
        access: RouteAccess<'_>,
        target: EndpointKind<'_>,
    ) -> Result<Endpoint, Failure>;
}

/// What a route has settled for one model.
pub struct ModelSettings<'a> {
    pub model: &'a str,
    pub switches: Switches<'a>,
    /// With none, the server decides.
    pub thinking: Option<Thinking>,
    pub cache: CacheRetention,
}

impl ModelSettings<'_> {
    /// Unless the server refuses to be told.
    pub fn thinking(&self) -> Option<&Thinking> {
        self.thinking.as_ref().filter(|_| !self.switches.is_off(|it| &it.supports_reasoning_effort))
    }

    pub fn caches(&self) -> bool {
        self.cache != CacheRetention::None
            && !self.switches.is_off(|it| &it.supports_prompt_caching)
    }

    pub fn caches_long(&self) -> bool {
        self.caches()
            && self.cache == CacheRetention::Long
            && !self.switches.is_off(|it| &it.supports_long_cache_retention)
    }
}

/// What a protocol's servers take in the way of images.
#[derive(Clone, Copy)]
pub struct ImageSupport {
    /// A model takes them unless its settings, or a refusal, say otherwise.
    pub assumed: bool,
    pub max_side: u32,
    /// In one request.
    pub count: usize,
}

impl ImageSupport {
    pub const USUAL: Self = Self { assumed: true, max_side: 8000, count: 100 };
}

#[derive(Clone, Copy)]
pub struct RouteAccess<'a> {
    pub http: &'a Arc<Http>,
    pub base: &'a BaseUrl,
    pub key: Option<&'a Secret>,
}

impl RouteAccess<'_> {
    pub fn at(&self, path: &str) -> Endpoint {
        Endpoint::new(self.http.clone(), self.base, path)
    }
}

#[derive(Clone, Copy)]
pub enum EndpointKind<'a> {
    Reply { model: &'a str },
    Models,
}

/// A wire as the log holds it, with the name of its protocol.
pub fn logged(api: &str, wire: Value, common: &Common) -> Value {
    let maps = [json!({"api": api}), wire, json!(common)].into_iter();
    let entries = maps.filter_map(|map| match map {
        Value::Object(map) => Some(map),
        _ => None,
    });
    Value::Object(entries.flatten().collect())
}

pub fn wire_of<'a, W: Deserialize<'a>>(header: &'a RequestHeader) -> Result<W, Failure> {
    W::deserialize(&header.wire).map_err(|error| {
        let message = format!("the logged request options cannot be read: {error}");
        Failure::new(FailureCode::InvalidConfig, message)
    })
}

pub fn to_body(body: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(body).expect("every key in a body is a string")
}

pub fn required(typed: Option<&str>) -> Result<BaseUrl, Failure> {
    BaseUrl::parse(typed.ok_or_else(|| {
        let message = "the route needs a `baseURL`, such as http://localhost:8080/v1";
        Failure::new(FailureCode::InvalidConfig, message)
    })?)
}

pub fn unlisted(server: &str) -> Failure {
    let message =
        format!("{server} lists no models at this address; any id that it serves can be sent");
    Failure::new(FailureCode::InvalidConfig, message)
}
