//! The Responses API as a ChatGPT plan takes it: with the sign-in's token, and with fewer fields.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Map, Value, json};

use super::grant::GrantStore;
use crate::log::{Failure, FailureCode, RequestHeader};
use crate::plugins::llm::protocol::{
    EndpointKind, ModelSettings, Outgoing, Protocol, RouteAccess, Shipped, to_body,
};
use crate::plugins::llm::responses::{OpenAi, Responses};
use crate::plugins::llm::transport::{BaseUrl, Decoder, Endpoint};
use crate::seams::launch::Launch;

/// Of the fields that a plan refuses, these are the ones that dsh would send by itself.
const REFUSED: [&str; 3] = ["max_output_tokens", "prompt_cache_options", "prompt_cache_retention"];
/// A plan takes function tools only in a group.
const NAMESPACE: &str = "dsh";

pub struct PlanResponses {
    responses: Responses<OpenAi>,
    store: Arc<GrantStore>,
}

impl PlanResponses {
    pub fn new(launch: &Arc<Launch>, store: Arc<GrantStore>) -> Self {
        Self { responses: Responses::new(launch), store }
    }
}

#[async_trait]
impl Protocol for PlanResponses {
    fn base(&self, typed: Option<&str>) -> Result<BaseUrl, Failure> {
        self.responses.base(typed)
    }

    fn wire(&self, plan: &ModelSettings<'_>) -> Value {
        self.responses.wire(plan)
    }

    fn encode(&self, outgoing: &Outgoing<'_>) -> Result<Vec<u8>, Failure> {
        let body = serde_json::from_slice(&self.responses.encode(outgoing)?);
        let unreadable = |error| Failure::new(FailureCode::UnsupportedContent, format!("{error}"));
        Ok(to_body(&for_a_plan(body.map_err(unreadable)?)))
    }

    fn decoder(&self, header: &RequestHeader) -> Result<Box<dyn Decoder>, Failure> {
        self.responses.decoder(header)
    }

    fn ambient(&self) -> Option<Result<(), Failure>> {
        Some(self.store.session().map(drop))
    }

    async fn endpoint(
        &self,
        access: RouteAccess<'_>,
        target: EndpointKind<'_>,
    ) -> Result<Endpoint, Failure> {
        let token = self.store.access_token(&access.base.to_string()).await?;
        self.responses.endpoint(RouteAccess { key: Some(&token), ..access }, target).await
    }
}

fn for_a_plan(mut body: Map<String, Value>) -> Map<String, Value> {
    body.retain(|field, _| !REFUSED.contains(&field.as_str()));
    if let Some(tools) = body.get_mut("tools") {
        *tools = json!([{
            "type": "namespace",
            "name": NAMESPACE,
            "description": "The tools of this session.",
            "tools": tools.take(),
        }]);
    }
    let input = body.get_mut("input").and_then(Value::as_array_mut);
    for item in input.into_iter().flatten() {
        if item["type"] == "function_call" {
            item["namespace"] = NAMESPACE.into();
        }
    }
    body
}
