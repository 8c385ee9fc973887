//! OpenAI's Responses API, used without storing anything on the server, and Azure's endpoint for it.

mod decode;
mod encode;

use std::marker::PhantomData;
use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Value, json};

use self::encode::ResponsesWire;
use super::protocol::{
    self, EndpointKind, ModelSettings, Outgoing, Protocol, RouteAccess, Shipped, wire_of,
};
use super::transport::{BaseUrl, Decoder, Endpoint};
use crate::log::{Failure, FailureCode, RequestHeader};
use crate::seams::credentials::Secret;
use crate::seams::launch::{Environment, Launch};

pub struct Responses<H>(Arc<Launch>, PhantomData<H>);

/// Where the API is served, and how it takes a key.
pub trait ResponsesHost: Send + Sync + 'static {
    const API: &'static str;
    const ROW: &'static str;
    const ABOUT: &'static str;

    fn base(typed: Option<&str>, env: &Environment) -> Result<BaseUrl, Failure>;

    fn authorize(endpoint: Endpoint, key: Option<&Secret>) -> Result<Endpoint, Failure>;
}

pub struct OpenAi;

impl ResponsesHost for OpenAi {
    const API: &str = "openai-responses";
    const ROW: &str = "llm-openai-responses";
    const ABOUT: &str = "The protocol of OpenAI's Responses API";

    fn base(typed: Option<&str>, _: &Environment) -> Result<BaseUrl, Failure> {
        Ok(protocol::required(typed)?.without("/responses"))
    }

    fn authorize(endpoint: Endpoint, key: Option<&Secret>) -> Result<Endpoint, Failure> {
        endpoint.bearer(key)
    }
}

pub struct Azure;

impl ResponsesHost for Azure {
    const API: &str = "azure-openai-responses";
    const ROW: &str = "llm-azure-openai-responses";
    const ABOUT: &str = "The protocol of the Responses API on Azure";

    /// Never from a `.env` file: a cloned folder must not be able to redirect the key.
    fn base(typed: Option<&str>, env: &Environment) -> Result<BaseUrl, Failure> {
        let typed = (typed.or_else(|| env.in_process("AZURE_OPENAI_BASE_URL")))
            .or_else(|| env.in_process("AZURE_OPENAI_ENDPOINT"));
        let base = BaseUrl::parse(typed.ok_or_else(|| {
            let message = "set the route's `baseURL` or export AZURE_OPENAI_ENDPOINT, as in \
                https://NAME.openai.azure.com";
            Failure::new(FailureCode::InvalidConfig, message)
        })?)?
        .without("/responses");
        // The portal shows a resource's bare address, or a dated one with an `api-version`.
        Ok(match base.path() {
            "" | "/openai" if base.has_query("api-version") => {
                base.without("/openai").with("/openai")
            }
            "" | "/openai" => base.without("/openai").with("/openai/v1"),
            _ => base,
        })
    }

    fn authorize(endpoint: Endpoint, key: Option<&Secret>) -> Result<Endpoint, Failure> {
        // An Entra token is a JWT, and a resource's key has no dots.
        match key {
            Some(token) if token.expose().starts_with("eyJ") && token.expose().contains('.') => {
                endpoint.bearer(key)
            }
            _ => endpoint.key("api-key", key),
        }
    }
}

impl<H: ResponsesHost> Shipped for Responses<H> {
    const API: &'static str = H::API;
    const ROW: &'static str = H::ROW;
    const ABOUT: &'static str = H::ABOUT;

    fn new(launch: &Arc<Launch>) -> Self {
        Self(launch.clone(), PhantomData)
    }
}

#[async_trait]
impl<H: ResponsesHost> Protocol for Responses<H> {
    fn base(&self, typed: Option<&str>) -> Result<BaseUrl, Failure> {
        H::base(typed, &self.0.env)
    }

    fn wire(&self, plan: &ModelSettings<'_>) -> Value {
        json!(ResponsesWire::new(plan))
    }

    fn encode(&self, outgoing: &Outgoing<'_>) -> Result<Vec<u8>, Failure> {
        Ok(encode::encode(outgoing, &wire_of(&outgoing.request.header)?))
    }

    fn decoder(&self, header: &RequestHeader) -> Result<Box<dyn Decoder>, Failure> {
        Ok(protocol::decoder(header, decode::ResponsesEvents))
    }

    async fn endpoint(
        &self,
        access: RouteAccess<'_>,
        target: EndpointKind<'_>,
    ) -> Result<Endpoint, Failure> {
        let path = match target {
            EndpointKind::Reply { .. } => "responses",
            EndpointKind::Models => "models",
        };
        H::authorize(access.at(path), access.key)
    }
}
