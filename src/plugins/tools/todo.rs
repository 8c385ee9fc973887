//! `todo_write`: the model's plan, kept in the log and shown to the user.

use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::kernel::{Context, Plugin};
use crate::log::{Body, CheckState};
use crate::seams::todos::Todos;
use crate::seams::tools::{Access, Execution, Outcome, Output, Tool, ToolError, Tools};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct TodoWrite {
    /// Whether several tasks may be in progress at once.
    allow_parallel_in_progress: bool,
}

impl Default for TodoWrite {
    fn default() -> Self {
        Self { allow_parallel_in_progress: true }
    }
}

impl Plugin for TodoWrite {
    const NAME: &str = "tool-todo";
    const ABOUT: &str = "The todo_write tool";
    type Inject = Arc<dyn Tools>;
    type Config = Self;

    async fn apply(ctx: &Context, tools: Self::Inject, config: Self) -> anyhow::Result<()> {
        tools.add(ctx, Arc::new(config))
    }
}

#[async_trait]
impl Tool for TodoWrite {
    const NAME: &str = "todo_write";
    const DESCRIPTION: &str = "Replace your task list, which the user sees. For long work only.";
    const ACCESS: Access = Access::Session;
    type Args = Todos;

    fn title(_: &Todos) -> String {
        String::new()
    }

    async fn run(&self, list: Todos, call: &Execution) -> Outcome {
        let mut seen = HashSet::new();
        for content in list.todos.iter().map(|todo| todo.content.trim()) {
            if content.is_empty() {
                return Err(ToolError::invalid_args("a task's `content` is blank"));
            }
            if !seen.insert(content) {
                return Err(ToolError::invalid_args(format!("`{content}` is listed twice")));
            }
        }
        let [pending, active, done] =
            [CheckState::Pending, CheckState::InProgress, CheckState::Completed]
                .map(|it| list.count(it));
        if active > 1 && !self.allow_parallel_in_progress {
            return Err(ToolError::invalid_args("only one task may be in_progress"));
        }
        call.agent().session().append(&list);
        let mut output = Output::new(
            format!("List updated: {pending} pending, {active} in progress, {done} completed."),
            format!("{done} of {} done", list.todos.len()),
        );
        output.card.body = Some(Body::Checklist { items: list.todos });
        Ok(output)
    }
}
