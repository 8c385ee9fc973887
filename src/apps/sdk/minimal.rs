//! What makes `sdk-minimal`: one shell, and a prompt and a window from the environment.

use std::sync::Arc;

use anyhow::Context as _;

use crate::core::agent::Routed;
use crate::kernel::{Context, Next, NoConfig, Plugin};
use crate::seams::launch::Launch;
use crate::seams::prompt::Assemble;
use crate::seams::tools::Tools;

pub struct ShellOnly;

impl Plugin for ShellOnly {
    const NAME: &str = "sdk-shell-only";
    const ABOUT: &str = "Leaves only the shell, and reads DSH_SYSTEM_PROMPT and DSH_CONTEXT_WINDOW";
    type Inject = (Arc<dyn Tools>, Arc<Launch>);
    type Config = NoConfig;

    async fn apply(
        ctx: &Context,
        (tools, launch): Self::Inject,
        _: NoConfig,
    ) -> anyhow::Result<()> {
        if let Some(prompt) = launch.env.in_process("DSH_SYSTEM_PROMPT") {
            ctx.intercept(
                prompt.to_owned(),
                |prompt, mut event: Assemble, next: Next<Assemble>| async move {
                    event.assembly.system = prompt;
                    next.run(event).await
                },
            );
        }
        if let Some(typed) = launch.env.in_process("DSH_CONTEXT_WINDOW") {
            let window = typed.trim().parse().ok().filter(|window| *window > 0);
            let window: u64 = window.with_context(|| {
                format!("DSH_CONTEXT_WINDOW is `{typed}`; give a number of tokens")
            })?;
            ctx.intercept(window, |window, mut event: Routed, next: Next<Routed>| async move {
                event.route.context_window = window;
                let mut route = next.run(event).await;
                route.context_window = window;
                route
            });
        }
        tools.restrict(ctx, Arc::new(|name| name != "str_replace_editor"))
    }
}
