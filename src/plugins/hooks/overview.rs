//! `/hooks`: which hooks have been found, where, and what keeps any from running.

use std::sync::Arc;

use async_trait::async_trait;

use super::Sources;
use super::hook::Hook;
use crate::kernel::{Context, NoConfig, Plugin};
use crate::seams::commands::{Commands, Handler, Invocation, PluginCommand};
use crate::support::table::table;
use crate::support::text::shortened;

const LINE_BYTES: usize = 80;

pub(super) struct HooksCommand(Arc<Sources>);

impl Plugin for HooksCommand {
    const NAME: &str = "command-hooks";
    const ABOUT: &str = "The /hooks command";
    type Inject = (Arc<Sources>, Arc<Commands>);
    type Config = NoConfig;

    async fn apply(
        ctx: &Context,
        (sources, commands): Self::Inject,
        _: NoConfig,
    ) -> anyhow::Result<()> {
        commands
            .add(ctx, PluginCommand::new("hooks", "List the hooks", "", Arc::new(Self(sources))))
    }
}

#[async_trait]
impl Handler for HooksCommand {
    async fn run(&self, Invocation { agent, .. }: Invocation) -> anyhow::Result<Option<String>> {
        let Self(sources) = self;
        let found = sources.find(agent.project()).await;
        let of_rows = sources.of_rows.all(agent.ctx());
        let hooks = found.hooks().chain(of_rows.values().flat_map(|found| found.hooks()));
        let row = |hook: &Arc<Hook>| {
            let file = sources.launch.abbreviate(&hook.origin.path);
            [hook.hook_event.to_string(), shortened(&hook.line(), LINE_BYTES), file]
        };
        let mut text = table(["When", "Runs", "File"], hooks.map(row));
        if text.is_empty() {
            text += "No hooks were found. They go under `hooks` in .claude/settings.json, here or in your home.\n";
        }
        for path in &found.held_back {
            text += &format!("{} waits for your /trust\n", sources.launch.abbreviate(path));
        }
        text.extend(found.broken_guards().chain(found.unapplied()).map(|line| line + "\n"));
        Ok(Some(text))
    }
}
