//! The provider that docs/architecture.md shows. Only tests have it.

use std::sync::Arc;

use async_trait::async_trait;
use futures::{StreamExt, stream};
use serde_json::Value;

use crate::core::llm::{Adapter, Chunk, Chunks, FinishReason, Llm, Route};
use crate::kernel::{Context, NoConfig, Plugin};
use crate::log::{CallConfig, Failure, ModelChoice, Request};

pub struct Echo;

#[async_trait]
impl Adapter for Echo {
    fn resolve(&self, choice: &ModelChoice) -> Result<Route, Failure> {
        let (provider, model) = (choice.provider.clone(), choice.model.clone());
        let config = CallConfig { provider, model, max_tokens: None, reasoning_effort: None };
        Ok(Route { config, wire: Value::Null, context_window: 100_000 })
    }

    async fn stream(&self, request: &Request) -> Result<Chunks, Failure> {
        let text = request.messages.last().map(|last| last.text()).unwrap_or_default();
        let end = Chunk::Finish { reason: FinishReason::Stop, replay_state: None };
        Ok(stream::iter([Ok(Chunk::TextDelta { text }), Ok(end)]).boxed())
    }
}

impl Plugin for Echo {
    const NAME: &str = "example-provider";
    const ABOUT: &str = "A model that repeats what it is told";
    type Inject = Arc<Llm>;
    type Config = NoConfig;

    async fn apply(ctx: &Context, llm: Self::Inject, _: NoConfig) -> anyhow::Result<()> {
        Ok(llm.adapters.add(ctx, "echo", Arc::new(Self))?)
    }
}
