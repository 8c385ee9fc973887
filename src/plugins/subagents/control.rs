//! The tools for subagents that have been started.

use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::apply::Apply;
use super::manager::SubagentManager;
use super::running::RunningSubagent;
use crate::kernel::{Context, NoConfig, Plugin};
use crate::log::Message;
use crate::seams::tools::{Access, Execution, Exposure, Outcome, Output, Tool, ToolError, Tools};
use crate::support::words::counted;

pub struct Control;

impl Plugin for Control {
    const NAME: &str = "tool-subagent-control";
    const ABOUT: &str = "The send_message, interrupt_agent and apply_agent tools";
    type Inject = (Arc<dyn Tools>, Arc<SubagentManager>);
    type Config = NoConfig;

    async fn apply(
        ctx: &Context,
        (tools, manager): Self::Inject,
        _: NoConfig,
    ) -> anyhow::Result<()> {
        tools.add(ctx, Arc::new(SendMessage(manager.clone())))?;
        tools.add(ctx, Arc::new(Interrupt(manager.clone())))?;
        tools.add(ctx, Arc::new(Apply(manager)))
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct Which {
    pub agent_id: String,
}

pub fn find(
    manager: &SubagentManager,
    call: &Execution,
    id: &str,
) -> Result<Arc<RunningSubagent>, ToolError> {
    let is_it = |it: &Arc<RunningSubagent>| {
        [&it.child.id, &it.child.agent.session().id().0].contains(&&id.trim().to_owned())
    };
    let unknown = || {
        ToolError::new(
            "SUBAGENT_NOT_FOUND",
            format!("you have no subagent `{id}`; see list_agents"),
        )
    };
    manager.members(call.agent()).into_iter().find(is_it).ok_or_else(unknown)
}

struct SendMessage(Arc<SubagentManager>);

#[derive(Deserialize, JsonSchema)]
struct Letter {
    /// One of your subagents, or `parent`
    agent_id: String,
    message: String,
}

#[async_trait]
impl Tool for SendMessage {
    const NAME: &str = "send_message";
    const DESCRIPTION: &str = "Steer a subagent, or give one that has finished more to do. Its report comes as a message.";
    const ACCESS: Access = Access::Session;
    const EXPOSURE: Exposure = Exposure::Listed;
    type Args = Letter;

    fn title(letter: &Letter) -> String {
        format!("{}: {}", letter.agent_id, letter.message)
    }

    async fn run(&self, Letter { agent_id, message }: Letter, call: &Execution) -> Outcome {
        if let Some(parent) = call
            .agent()
            .parent()
            .filter(|it| ["parent", &it.session().id().0].contains(&agent_id.trim()))
        {
            let from = call.agent().label().unwrap_or_default();
            parent.wake(Message::context(
                <SubagentManager as Plugin>::NAME,
                format!("{from} says:\n{message}"),
            ));
            return Ok(Output::new("Sent.", "sent"));
        }
        let member = find(&self.0, call, &agent_id)?;
        if member.is_outside {
            return Err(ToolError::invalid_args(format!(
                "{agent_id} is another program, which takes one task; start a new one"
            )));
        }
        if !member.is_working() {
            self.0.admit()?;
        }
        if member.tell(&message) {
            member.report_later();
        }
        Ok(Output::new("Sent. Its report will come as a message.", "sent"))
    }
}

struct Interrupt(Arc<SubagentManager>);

#[async_trait]
impl Tool for Interrupt {
    const NAME: &str = "interrupt_agent";
    const DESCRIPTION: &str = "Stop what a subagent is doing.";
    const ACCESS: Access = Access::Session;
    const EXPOSURE: Exposure = Exposure::Listed;
    type Args = Which;

    fn title(which: &Which) -> String {
        which.agent_id.clone()
    }

    async fn run(&self, Which { agent_id }: Which, call: &Execution) -> Outcome {
        let agent = find(&self.0, call, &agent_id)?.child.agent.clone();
        agent.cancel();
        agent.settled().await;
        Ok(Output::new(format!("{agent_id} has stopped."), "stopped"))
    }
}

pub struct ListAgents(Arc<SubagentManager>);

impl Plugin for ListAgents {
    const NAME: &str = "tool-subagent-control/list-agents";
    const ABOUT: &str = "The list_agents tool";
    type Inject = (Arc<dyn Tools>, Arc<SubagentManager>);
    type Config = NoConfig;

    async fn apply(
        ctx: &Context,
        (tools, manager): Self::Inject,
        _: NoConfig,
    ) -> anyhow::Result<()> {
        tools.add(ctx, Arc::new(Self(manager)))
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct Listing {
    scope: Option<Scope>,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Scope {
    Children,
    Descendants,
}

#[async_trait]
impl Tool for ListAgents {
    const NAME: &str = "list_agents";
    const DESCRIPTION: &str = "List your subagents, and how each is doing.";
    const ACCESS: Access = Access::Session;
    const EXPOSURE: Exposure = Exposure::Listed;
    type Args = Listing;

    fn title(_: &Listing) -> String {
        String::new()
    }

    async fn run(&self, Listing { scope }: Listing, call: &Execution) -> Outcome {
        let mut all = self.0.subagents.below(call.agent().ctx());
        all.retain(|(depth, _)| *depth == 0 || scope == Some(Scope::Descendants));
        let lines = all
            .iter()
            .map(|(_, it)| format!("{} ({}): {}", it.id, it.title, it.progress.lock().state()));
        let text = if all.is_empty() {
            "You have no subagents.".to_owned()
        } else {
            Vec::from_iter(lines).join("\n")
        };
        Ok(Output::new(text, counted(all.len(), ["agent", "agents"])))
    }
}
