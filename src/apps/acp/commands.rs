//! The slash commands that the terminal has of its own, as far as they mean something in an editor.

use std::sync::Arc;

use anyhow::Context as _;
use async_trait::async_trait;

use super::options::{self, EFFORT, MODE, MODEL, SANDBOX};
use crate::core::agent::Agent;
use crate::kernel::{Context, NoConfig, Plugin};
use crate::seams::commands::{
    Commands, Handler, Invocation, PluginCommand, UnknownCommand, in_command_name,
};
use crate::seams::compaction::{Compact, Compacted};
use crate::seams::cost::Total;
use crate::support::spelling::guess_or;

#[derive(Clone, Copy)]
pub enum EditorCommand {
    Compact,
    Help,
    Status,
    Cost,
    /// Shows or sets the session's option of this id.
    Choose(&'static str),
}

impl Plugin for EditorCommand {
    const NAME: &str = "acp-commands";
    const ABOUT: &str = "/compact, /model and the other commands of an editor's session";
    type Inject = Arc<Commands>;
    type Config = NoConfig;

    async fn apply(ctx: &Context, commands: Arc<Commands>, _: NoConfig) -> anyhow::Result<()> {
        let all = [
            ("compact", "Summarise to make room", "[focus]", Self::Compact),
            ("model", "Show or choose the model", "[provider/id]", Self::Choose(MODEL)),
            ("effort", "Show or choose how hard it thinks", "[level]", Self::Choose(EFFORT)),
            ("mode", "Show or choose the mode", "[id]", Self::Choose(MODE)),
            ("sandbox", "Show or choose the sandbox mode", "[mode]", Self::Choose(SANDBOX)),
            ("status", "Show the session, its model and its sandbox", "", Self::Status),
            ("cost", "Show what the session has cost", "", Self::Cost),
            ("help", "List the commands", "", Self::Help),
        ];
        for (name, about, hint, command) in all {
            commands.add(ctx, PluginCommand::new(name, about, hint, Arc::new(command)))?;
        }
        Ok(())
    }
}

#[async_trait]
impl Handler for EditorCommand {
    async fn run(&self, invocation: Invocation) -> anyhow::Result<Option<String>> {
        let Invocation { agent, input, .. } = invocation;
        let lines = match *self {
            Self::Compact => return compact(agent, input).await,
            Self::Help => {
                let line = |it: Arc<PluginCommand>| format!("- `/{}`: {}", it.name, it.about);
                agent.ctx().need::<Commands>()?.all(agent.ctx()).map(line).collect()
            }
            Self::Status => {
                let mut facts = vec![format!("Session: {}", agent.session().id().0)];
                let chosen = [MODEL, EFFORT, MODE, SANDBOX].map(|id| options::describe(&agent, id));
                facts.extend(chosen.into_iter().flatten());
                facts.push(cost(&agent));
                facts.iter().map(|fact| format!("- {fact}")).collect()
            }
            Self::Cost => vec![cost(&agent)],
            Self::Choose(id) => {
                if !input.is_empty() {
                    options::set(&agent, id, &input)?;
                }
                vec![options::describe(&agent, id).context("this session has no such choice")?]
            }
        };
        Ok(Some(lines.join("\n")))
    }
}

async fn compact(agent: Arc<Agent>, focus: String) -> anyhow::Result<Option<String>> {
    let compacting = agent.ctx().serial(Compact { agent: agent.clone(), focus });
    let told = match compacting.await.context("no row compacts; enable `compaction-basic`")?? {
        // The client hears how it went as the log is followed.
        Compacted::Logged => return Ok(None),
        Compacted::Later => "Compacting before the next request.",
        Compacted::TooShort => "There is too little to compact.",
    };
    Ok(Some(told.to_owned()))
}

fn cost(agent: &Agent) -> String {
    match agent.session().history(Total::of) {
        Some(total) => format!("Cost: {total}"),
        None => "Cost: not reported".to_owned(),
    }
}

/// What to say of a prompt that starts like a command and is none. A model would only guess at it.
pub async fn objection(agent: &Arc<Agent>, prompt: &str) -> Option<String> {
    let name = prompt.split(char::is_whitespace).next()?.strip_prefix('/')?;
    if name.is_empty() || !name.chars().all(in_command_name) {
        return None;
    }
    let table = agent.ctx().get::<Commands>()?;
    let is_known = || table.all(agent.ctx()).any(|command| command.name == name);
    if !is_known() {
        agent.ctx().serial(UnknownCommand { agent: agent.clone(), name: name.to_owned() }).await;
    }
    if is_known() {
        return None;
    }
    let all = Vec::from_iter(table.all(agent.ctx()));
    let otherwise = "/help lists them, and a prompt that starts with a space is sent as it is";
    let advice = guess_or(name, all.iter().map(|command| &*command.name), otherwise);
    Some(format!("There is no command /{name} here; {advice}"))
}
