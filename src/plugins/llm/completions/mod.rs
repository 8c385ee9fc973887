//! OpenAI's chat completions, as it and its many imitators speak it.

mod calls;
mod decode;
mod detect;
mod encode;
mod signatures;
#[cfg(test)]
mod tests;
mod thinking;
mod wire;

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Value, json};

use self::decode::ReplyDecoder;
use self::encode::encode;
use self::wire::CompletionsWire;
use super::protocol::{
    Compat, EndpointKind, ImageSupport, ModelSettings, Outgoing, Protocol, RouteAccess, Shipped,
    wire_of,
};
use super::transport::{Decoder, Endpoint};
use crate::log::{Failure, RequestHeader};
use crate::seams::launch::Launch;

pub const API: &str = "openai-completions";

pub struct Completions;

impl Shipped for Completions {
    const API: &str = API;
    const ROW: &str = "llm-openai-completions";
    const ABOUT: &str = "The protocol of OpenAI's chat completions, which most servers speak";

    fn new(_: &Arc<Launch>) -> Self {
        Self
    }
}

#[async_trait]
impl Protocol for Completions {
    fn usual(&self, route: &str, host: &str, model: &str) -> Option<Compat> {
        detect::detect(route, host, model)
    }

    /// Many of these servers drop an image in silence, and the model would answer as if it saw it.
    fn sight(&self) -> ImageSupport {
        ImageSupport { assumed: false, ..ImageSupport::USUAL }
    }

    fn wire(&self, plan: &ModelSettings<'_>) -> Value {
        json!(CompletionsWire::new(plan))
    }

    fn encode(&self, outgoing: &Outgoing<'_>) -> Result<Vec<u8>, Failure> {
        Ok(encode(outgoing, &wire_of(&outgoing.request.header)?))
    }

    fn decoder(&self, header: &RequestHeader) -> Result<Box<dyn Decoder>, Failure> {
        Ok(Box::new(ReplyDecoder::new(&wire_of(header)?)))
    }

    async fn endpoint(
        &self,
        access: RouteAccess<'_>,
        target: EndpointKind<'_>,
    ) -> Result<Endpoint, Failure> {
        let path = match target {
            EndpointKind::Reply { .. } => "chat/completions",
            EndpointKind::Models => "models",
        };
        access.at(path).bearer(access.key)
    }
}
