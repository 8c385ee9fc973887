//! Google's `generateContent`, as AI Studio and Vertex AI serve it.

mod decode;
mod encode;
mod vertex;

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Value, json};

use self::encode::GeminiWire;
pub use self::vertex::Vertex;
use super::protocol::{
    self, EndpointKind, ModelSettings, Outgoing, Protocol, RouteAccess, Shipped, wire_of,
};
use super::transport::{BaseUrl, Decoder, Endpoint, segment};
use crate::log::{Failure, RequestHeader};
use crate::seams::launch::Launch;

const KEY_HEADER: &str = "x-goog-api-key";

pub struct Gemini;

impl Shipped for Gemini {
    const API: &str = "google-generative-ai";
    const ROW: &str = "llm-google-generative-ai";
    const ABOUT: &str = "The protocol of Gemini in Google AI Studio";

    fn new(_: &Arc<Launch>) -> Self {
        Self
    }
}

#[async_trait]
impl Protocol for Gemini {
    fn base(&self, typed: Option<&str>) -> Result<BaseUrl, Failure> {
        let base = protocol::required(typed)?;
        Ok(if base.path().is_empty() { base.with("/v1beta") } else { base })
    }

    fn sampling_section(&self) -> Option<&'static str> {
        Some("generationConfig")
    }

    fn wire(&self, plan: &ModelSettings<'_>) -> Value {
        json!(GeminiWire::new(plan))
    }

    fn encode(&self, outgoing: &Outgoing<'_>) -> Result<Vec<u8>, Failure> {
        Ok(encode::encode(outgoing, &wire_of(&outgoing.request.header)?))
    }

    fn decoder(&self, header: &RequestHeader) -> Result<Box<dyn Decoder>, Failure> {
        Ok(protocol::decoder(header, decode::GeminiEvents::default()))
    }

    async fn endpoint(
        &self,
        access: RouteAccess<'_>,
        target: EndpointKind<'_>,
    ) -> Result<Endpoint, Failure> {
        let endpoint = match target {
            EndpointKind::Reply { model } => streaming(access, "", model),
            EndpointKind::Models => access.at("models").query("pageSize", "1000"),
        };
        endpoint.key(KEY_HEADER, access.key)
    }
}

/// `parent` is empty or ends in a slash.
fn streaming(access: RouteAccess<'_>, parent: &str, model: &str) -> Endpoint {
    let model = segment(model.trim_start_matches("models/"));
    access.at(&format!("{parent}models/{model}:streamGenerateContent")).query("alt", "sse")
}
