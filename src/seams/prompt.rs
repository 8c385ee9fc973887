//! The system prompt, assembled from sections. It must hold nothing that changes by itself:
//! such facts are [`Fact`]s, and reach the model as logged messages.

use std::sync::Arc;

use serde::Serialize;

use crate::core::agent::{Agent, Step};
use crate::kernel::{Context, Event, Registry, Service, Waterfall};
use crate::log::ToolSchema;

/// Starts the line that tells the model the date. A replay finds the line by it.
pub const DATE_LABEL: &str = "Date:";
/// The line that tells the model that it works alone. A replay says it where the recording did.
pub const UNATTENDED: &str = "Nobody can be asked: decide, and finish the task.";
/// The source of the messages about the state of the workspace. A replay runs in a copy, so it does
/// not compare them.
pub const FIRST_LOOK: &str = "first-look";
/// The source of the messages about the state of a task's worktree, which a replay has none of.
pub const WORKTREE_SETUP: &str = "worktree-setup";

#[derive(Default)]
pub struct SystemPrompt {
    pub sections: Registry<Section>,
    /// Each fills `{{name}}` in the sections.
    pub variables: Registry<Fact>,
    pub facts: Registry<Fact>,
}

impl Service for SystemPrompt {
    const NAME: &str = "systemPrompt";
}

pub type Fact = Arc<dyn Fn(&Agent) -> String + Send + Sync>;

#[derive(Clone)]
pub struct Section {
    /// Ascending: identity -1000, persona 0, tools 1000 to 2900, suffix 10200.
    pub order: i32,
    pub text: Arc<dyn Fn() -> String + Send + Sync>,
    /// It is the whole prompt; other sections are left out.
    pub complete: bool,
}

impl Section {
    pub fn new(order: i32, text: impl Into<String>) -> Self {
        let text = text.into();
        Self { order, text: Arc::new(move || text.clone()), complete: false }
    }
}

impl SystemPrompt {
    /// The sections seen from `ctx`, joined, with their variables not yet filled.
    pub fn template(&self, ctx: &Context) -> String {
        let mut sections: Vec<_> = self.sections.all(ctx).into_iter().collect();
        if sections.iter().any(|(_, section)| section.complete) {
            sections.retain(|(_, section)| section.complete);
        }
        // Names break ties, since the order in which rows load must not change the prompt.
        sections.sort_by(|(left_name, left), (right_name, right)| {
            (left.order, left_name).cmp(&(right.order, right_name))
        });
        let texts = sections.iter().map(|(_, section)| (section.text)().trim().to_owned());
        texts.filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n\n")
    }

    pub fn render(&self, agent: &Agent) -> anyhow::Result<String> {
        let template = self.template(agent.ctx());
        let mut text = String::new();
        let mut rest = template.as_str();
        while let Some((before, after)) = rest.split_once("{{")
            && let Some((name, after)) = after.split_once("}}")
        {
            let Some(variable) = self.variables.get(agent.ctx(), name.trim()) else {
                let known = self.variables.all(agent.ctx()).into_keys().collect::<Vec<_>>();
                let known = known.join(", ");
                anyhow::bail!(
                    "the system prompt uses {{{{{name}}}}}, which is not one of: {known}"
                );
            };
            text.push_str(before);
            text.push_str(&variable(agent));
            rest = after;
        }
        Ok(text + rest)
    }
}

/// The last word on a step's prompt and tools, before they are logged.
#[derive(Serialize)]
pub struct Assemble {
    #[serde(flatten)]
    pub step: Step,
    pub assembly: Assembly,
}

#[derive(Serialize)]
pub struct Assembly {
    pub system: String,
    pub tools: Vec<Arc<ToolSchema>>,
}

impl Event for Assemble {
    const NAME: &str = "system-prompt/assemble";
}

impl Waterfall for Assemble {
    type Output = Assembly;
}
