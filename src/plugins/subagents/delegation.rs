//! Subagents that another family asks for.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::manager::{FORK, Order, SPAWN, SubagentManager};
use super::roles;
use super::running::RunningSubagent;
use super::tool::choose_model;
use crate::core::agent::Agent;
use crate::log::SessionId;
use crate::seams::subagents::{Assignment, Delegation};
use crate::seams::tools::ToolError;

impl SubagentManager {
    fn in_process(
        &self,
        parent: &Agent,
        child: &SessionId,
    ) -> Result<Arc<RunningSubagent>, ToolError> {
        let mut members = self.members(parent).into_iter().filter(|it| !it.is_outside);
        members.find(|it| it.child.agent.session().id() == child).ok_or_else(|| {
            let message = format!("subagent {child} is not open; none outlives its parent's run");
            ToolError::new("NOT_RESUMABLE", message)
        })
    }
}

#[async_trait]
impl Delegation for SubagentManager {
    async fn assign(&self, parent: &Arc<Agent>, task: Assignment) -> Result<SessionId, ToolError> {
        if ![SPAWN, FORK].contains(&task.provider.as_str()) {
            let message =
                format!("a plugin cannot use `{}`; use `{SPAWN}` or `{FORK}`", task.provider);
            return Err(ToolError::new("NO_PROVIDER", message));
        }
        let order = Order {
            provider: task.provider,
            title: task.title,
            prompt: task.prompt,
            model: choose_model(self, parent, task.model)?,
            persona: task.persona,
            filters: vec![roles::filter(task.allow, task.deny)],
            schema: task.schema,
            max_depth: task.max_depth,
            ..Order::default()
        };
        let member = self.start(parent, order).await?;
        if task.in_background {
            member.report_later();
        }
        Ok(member.child.agent.session().id().clone())
    }

    async fn report(
        &self,
        parent: &Agent,
        child: &SessionId,
        cancel: &CancellationToken,
    ) -> Result<Value, ToolError> {
        self.in_process(parent, child)?.report(cancel).await
    }

    fn follow_up(&self, parent: &Agent, child: &SessionId, text: &str) -> Result<(), ToolError> {
        let member = self.in_process(parent, child)?;
        if !member.is_working() {
            self.admit()?;
        }
        if member.tell(text) {
            member.report_later();
        }
        Ok(())
    }
}
