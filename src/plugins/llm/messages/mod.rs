//! Anthropic's Messages API, and the gateways and local servers that copy it.

mod decode;
mod encode;

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Value, json};

use self::encode::MessagesWire;
use super::protocol::{
    self, Compat, EndpointKind, ImageSupport, ModelSettings, Outgoing, Protocol, RouteAccess,
    Shipped, claude, wire_of,
};
use super::transport::{BaseUrl, Decoder, Endpoint};
use crate::log::{Failure, RequestHeader};
use crate::seams::launch::Launch;

const HOST: &str = "api.anthropic.com";

pub struct Messages;

impl Shipped for Messages {
    const API: &str = "anthropic-messages";
    const ROW: &str = "llm-anthropic-messages";
    const ABOUT: &str = "The protocol of Anthropic's Messages API";

    fn new(_: &Arc<Launch>) -> Self {
        Self
    }
}

#[async_trait]
impl Protocol for Messages {
    /// Anthropic's own clients take the URL without `/v1`, and most others with it.
    fn base(&self, typed: Option<&str>) -> Result<BaseUrl, Failure> {
        Ok(protocol::required(typed)?.without("/messages").without("/v1").with("/v1"))
    }

    fn usual(&self, _: &str, host: &str, _: &str) -> Option<Compat> {
        let mut compat = Compat::default();
        compat.supports_eager_tool_input_streaming = (host == HOST).into();
        Some(compat)
    }

    fn max_tokens(&self, _: &str) -> Option<u64> {
        Some(claude::MAX_TOKENS)
    }

    fn sight(&self) -> ImageSupport {
        claude::SIGHT
    }

    fn headers(&self, header: &RequestHeader) -> Result<Vec<(String, String)>, Failure> {
        let beta = wire_of::<MessagesWire>(header)?.thinking_options.beta();
        Ok(beta.map(|it| (claude::BETA_HEADER.to_owned(), it.to_owned())).into_iter().collect())
    }

    fn wire(&self, plan: &ModelSettings<'_>) -> Value {
        json!(MessagesWire::new(plan))
    }

    fn encode(&self, outgoing: &Outgoing<'_>) -> Result<Vec<u8>, Failure> {
        Ok(encode::encode(outgoing, &wire_of(&outgoing.request.header)?))
    }

    fn decoder(&self, header: &RequestHeader) -> Result<Box<dyn Decoder>, Failure> {
        Ok(protocol::decoder(header, decode::MessagesEvents::default()))
    }

    async fn endpoint(
        &self,
        access: RouteAccess<'_>,
        target: EndpointKind<'_>,
    ) -> Result<Endpoint, Failure> {
        let endpoint = match target {
            EndpointKind::Reply { .. } => access.at("messages"),
            EndpointKind::Models => access.at("models").query("limit", "1000"),
        };
        // Gateways differ on which of the two they read.
        let bearer = access.key.filter(|_| access.base.host() != HOST);
        let endpoint = endpoint.header("anthropic-version", "2023-06-01");
        endpoint.key("x-api-key", access.key)?.bearer(bearer)
    }
}
