//! Runs one hook, whatever its type, and logs what it says.

mod command;
mod http;
mod mcp_tool;
mod model;

use anyhow::anyhow;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::model::is_verifier;
use super::dialect::Dialect;
use super::hook::{Action, BoundHook};
use super::moment::HookEvent;
use super::output::{HookOutput, OrdinaryFailure};
use crate::log::Record;
use crate::seams::launch::Notices;
use crate::support::text::{one_line, shortened};

#[derive(Serialize, Deserialize)]
struct Invoked {
    point: HookEvent,
    dialect: Dialect,
    command: String,
}

impl Record for Invoked {
    const TYPE: &str = "hook/invoked";
}

#[derive(Serialize, Deserialize)]
struct HookAnswered {
    point: HookEvent,
    #[serde(flatten)]
    said: HookOutput,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

impl Record for HookAnswered {
    const TYPE: &str = "hook/result";
}

/// The user is told of a failure, and of whatever else the hook means for them.
pub async fn attend(bound: &BoundHook, payload: Value, notices: &Notices) -> HookOutput {
    let session = bound.agent.session();
    let point = bound.hook.hook_event;
    let command = bound.hook.line();
    session.append(&Invoked {
        point,
        dialect: bound.hook.origin.dialect,
        command: command.clone(),
    });

    let limit = bound.hook.timeout();
    let overdue = |_| Err(anyhow!("it did not end within {limit:?}, and was killed"));
    let ran = tokio::time::timeout(limit, run(bound, payload)).await.unwrap_or_else(overdue);
    let had_no_say = ran.as_ref().is_err_and(|error| !error.is::<OrdinaryFailure>());
    let error = ran.as_ref().err().map(|error| format!("{error:#}"));
    let answered = HookAnswered { point, said: ran.unwrap_or_default(), error };
    session.append(&answered);

    let HookAnswered { mut said, error, .. } = answered;
    let idle_block =
        said.block.take_if(|_| !point.can_be_blocked() && !bound.hook.handler.async_rewake);
    let name = shortened(&one_line(&command), 80);
    let failure =
        error.or(idle_block).map(|why| format!("the {point} hook `{name}` failed: {why}"));
    if had_no_say && let Some(failure) = &failure {
        said.unheard = Some(format!("{failure} (it is in {})", bound.hook.origin.place()));
    }
    let halt = said.halt.as_ref().map(|reason| format!("a hook ended the turn: {reason}"));
    for notice in [failure, halt, said.system_message.clone()].into_iter().flatten() {
        notices.post(notice);
    }
    said
}

/// Any `Err` but an [`OrdinaryFailure`] means that the hook never had its say. Dropping the future
/// ends whatever it started.
async fn run(bound: &BoundHook, payload: Value) -> anyhow::Result<HookOutput> {
    match &bound.hook.handler.action {
        Action::Command(action) => command::run(bound, action, payload).await,
        Action::Http(action) => http::run(bound, action, &payload).await,
        Action::McpTool(action) => mcp_tool::run(bound, action, &payload).await,
        Action::Prompt(action) => model::ask(bound, action, &payload).await,
        Action::Agent(action) => model::verify(bound, action, &payload).await,
    }
}
