//! Tells the model the facts that can change under it, whenever they have.

use std::sync::Arc;

use crate::core::agent::{Agent, PreStep};
use crate::kernel::{Context, Next, NoConfig, Plugin};
use crate::log::Message;
use crate::seams::prompt::{DATE_LABEL, SystemPrompt, UNATTENDED};
use crate::seams::run::RunStarting;

pub struct RuntimeContext;

impl Plugin for RuntimeContext {
    const NAME: &str = "runtime-context";
    const ABOUT: &str =
        "Tells the model the workspace, the date and the sandbox mode when they change";
    type Inject = Arc<SystemPrompt>;
    type Config = NoConfig;

    async fn apply(ctx: &Context, prompt: Self::Inject, _: NoConfig) -> anyhow::Result<()> {
        let today = |agent: &Agent| {
            let date = jiff::ZonedDateTime::now().date();
            match agent.machine() {
                Some(machine) => {
                    format!("{DATE_LABEL} {date}. Your tools run on a remote: {machine}.")
                }
                None => format!("{DATE_LABEL} {date}. OS: {}.", std::env::consts::OS),
            }
        };
        prompt.facts.add(ctx, "date", Arc::new(today))?;
        // Kept out of the system prompt, so that sessions in any folder share a cached prefix.
        let workspace = |agent: &Agent| match (agent.cwd(), agent.here()) {
            (top, here) if top == here => format!("Workspace: {}", top.display()),
            (top, here) => {
                format!("Workspace: {}\nCurrent folder: {}", top.display(), here.display())
            }
        };
        prompt.facts.add(ctx, "workspace", Arc::new(workspace))?;
        ctx.on_parallel(prompt.clone(), note_unattended);
        ctx.intercept(prompt, state_facts);
        Ok(())
    }
}

async fn note_unattended(prompt: Arc<SystemPrompt>, run: Arc<RunStarting>) -> anyhow::Result<()> {
    let fact = Arc::new(|_: &Agent| UNATTENDED.to_owned());
    Ok(prompt.facts.add(run.agent.ctx(), "unattended", fact)?)
}

async fn state_facts(
    prompt: Arc<SystemPrompt>,
    mut event: PreStep,
    next: Next<PreStep>,
) -> Option<Vec<Message>> {
    let agent = &event.step.agent;
    let mut facts = prompt.facts.all(agent.ctx());
    facts.sort_keys();
    let facts: Vec<_> =
        facts.values().map(|fact| fact(agent)).filter(|fact| !fact.is_empty()).collect();
    event.state(RuntimeContext::NAME, &format!("<context>\n{}\n</context>", facts.join("\n")));
    next.run(event).await
}
