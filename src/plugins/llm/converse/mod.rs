//! Amazon Bedrock's ConverseStream, with an API key or signed with AWS credentials.

mod decode;
mod encode;
mod frames;

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Value, json};

use self::encode::ConverseWire;
use super::cloud::Aws;
use super::protocol::{
    self, EndpointKind, ImageSupport, ModelSettings, Outgoing, Protocol, RouteAccess, Shipped,
    claude, unlisted, wire_of,
};
use super::transport::{BaseUrl, Decoder, Endpoint, segment};
use crate::log::{Failure, RequestHeader};
use crate::seams::launch::Launch;

pub struct Converse(Aws);

impl Shipped for Converse {
    const API: &str = "bedrock-converse-stream";
    const ROW: &str = "llm-bedrock-converse-stream";
    const ABOUT: &str = "The protocol of Amazon Bedrock's Converse API";

    fn new(launch: &Arc<Launch>) -> Self {
        Self(Aws::new(launch.clone()))
    }
}

#[async_trait]
impl Protocol for Converse {
    fn base(&self, typed: Option<&str>) -> Result<BaseUrl, Failure> {
        typed
            .map_or_else(|| self.0.service("bedrock-runtime"), BaseUrl::parse)
            .map(BaseUrl::unversioned)
    }

    /// Left to Bedrock, Claude's cap may be below its thinking budget.
    fn max_tokens(&self, model: &str) -> Option<u64> {
        model.contains("claude").then_some(claude::MAX_TOKENS)
    }

    fn sight(&self) -> ImageSupport {
        ImageSupport { count: 20, ..claude::SIGHT }
    }

    fn sampling_section(&self) -> Option<&'static str> {
        Some("inferenceConfig")
    }

    fn wire(&self, plan: &ModelSettings<'_>) -> Value {
        json!(ConverseWire::new(plan))
    }

    fn encode(&self, outgoing: &Outgoing<'_>) -> Result<Vec<u8>, Failure> {
        Ok(encode::encode(outgoing, &wire_of(&outgoing.request.header)?))
    }

    fn decoder(&self, header: &RequestHeader) -> Result<Box<dyn Decoder>, Failure> {
        Ok(protocol::decoder(header, decode::ConverseEvents))
    }

    fn ambient(&self) -> Option<Result<(), Failure>> {
        Some(self.0.check())
    }

    async fn endpoint(
        &self,
        access: RouteAccess<'_>,
        target: EndpointKind<'_>,
    ) -> Result<Endpoint, Failure> {
        let EndpointKind::Reply { model } = target else { return Err(unlisted("Bedrock")) };
        let endpoint = access.at(&format!("model/{}/converse-stream", segment(model)));
        if access.key.is_some() {
            return endpoint.bearer(access.key);
        }
        // A signature is for one region, so one that the address names wins.
        let mut labels = access.base.host().split('.');
        let named = labels.position(|it| it.starts_with("bedrock-runtime")).and(labels.next());
        let named = named.filter(|_| access.base.host().contains(".amazonaws."));
        let region = named.map_or_else(|| self.0.region(), |it| Ok(it.to_owned()))?;
        Ok(endpoint.signed(self.0.signer(access.http, "bedrock", region).await?))
    }
}
