//! What a script can look up about models, skills and the sandbox. None of it is a secret.

use anyhow::Context as _;
use serde::Deserialize;
use serde_json::{Value, json};

use super::bridge::{CallResult, PluginBridge};
use super::call_frame::CallContext;
use super::{agents, skills};
use crate::core::llm::{DefaultModel, Llm};
use crate::log::ModelChoice;
use crate::seams::sandbox::SandboxPolicy;
use crate::seams::subagents::{SubagentProvider, Subagents};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Query {
    Providers,
    Models(String),
    Route(ModelChoice),
    DefaultModel,
    Skills,
    /// Of that agent, or else of the current one.
    Sandbox(Option<String>),
    SubagentProviders,
}

pub fn answer(bridge: &PluginBridge, call_context: &CallContext, query: Query) -> CallResult {
    let ctx = &bridge.ctx;
    let adapter = |provider: &str| anyhow::Ok(bridge.need::<Llm>()?.adapter(ctx, provider)?);
    Ok(match query {
        Query::Providers => bridge.need::<Llm>()?.adapters.all(ctx).into_keys().collect(),
        Query::Models(provider) => {
            let models = adapter(&provider)?.models().into_iter();
            models.map(|it| json!({ "provider": provider, "id": it.id, "name": it.name })).collect()
        }
        Query::Route(choice) => {
            let route = adapter(&choice.provider)?.resolve(&choice)?;
            json!({ "config": route.config, "contextWindow": route.context_window })
        }
        Query::DefaultModel => json!(bridge.need::<dyn DefaultModel>()?.choice()),
        Query::Skills => match agents::current(bridge, call_context) {
            Ok(agent) => skills::of(&agent),
            Err(_) => json!([]),
        },
        Query::Sandbox(id) => {
            let agent = match id {
                Some(id) => Some(agents::named(bridge, call_context, &id)?),
                None => agents::current(bridge, call_context).ok(),
            };
            let Some(agent) = agent else { return Ok(Value::Null) };
            let policy = agent.ctx().get::<dyn SandboxPolicy>().context("there is no sandbox")?;
            let root = policy.workspace(&agent);
            json!({ "mode": policy.mode(&agent), "workspaceRoot": root.to_string_lossy() })
        }
        Query::SubagentProviders => {
            let mut providers = bridge.need::<Subagents>()?.providers.all(ctx);
            providers.retain(|_, provider| !matches!(provider, SubagentProvider::Outside(_)));
            providers.into_keys().collect()
        }
    })
}
