//! The sandbox selector. It says what this machine really enforces.

use std::sync::Arc;

use anyhow::anyhow;
use clap::ValueEnum;
use ratatui::text::Line;

use crate::apps::tui::command::Command;
use crate::apps::tui::dialog::{Item, Picker};
use crate::apps::tui::screen::Screen;
use crate::apps::tui::transcript::Tone;
use crate::apps::tui::ui::{Slot, Ui};
use crate::kernel::{Context, NoConfig, Plugin};
use crate::seams::sandbox::{Enforcement, Sandbox, SandboxMode, SandboxPolicy};

#[derive(Clone)]
pub struct SandboxSelector {
    policy: Arc<dyn SandboxPolicy>,
    sandbox: Arc<dyn Sandbox>,
}

impl Plugin for SandboxSelector {
    const NAME: &str = "tui-sandbox";
    const ABOUT: &str = "Switches the sandbox";
    type Inject = (Arc<Ui>, Arc<dyn SandboxPolicy>, Arc<dyn Sandbox>);
    type Config = NoConfig;

    async fn apply(
        ctx: &Context,
        (ui, policy, sandbox): Self::Inject,
        _: NoConfig,
    ) -> anyhow::Result<()> {
        let this = Self { policy: policy.clone(), sandbox };
        let select = Command::flow("choose.sandbox", "Choose the sandbox", this, Self::select);
        ui.add(ctx, [select.keys(&["f3", "ctrl+x s"]).slash("sandbox", "[mode]")])?;
        ui.show(ctx, "sandbox", Slot::StatusLeft(20), move |state, canvas| {
            let mode = policy.mode(&state.agent);
            let scope = if mode == SandboxMode::DangerFullAccess { "warning" } else { "ui.status" };
            Some(canvas.styled(scope, describe(mode).0))
        })
    }
}

fn describe(mode: SandboxMode) -> (&'static str, &'static str) {
    match mode {
        SandboxMode::ReadOnly => ("Read Only", "asks before any write"),
        SandboxMode::WorkspaceWrite => ("Workspace Write", "writes here and in temp folders"),
        SandboxMode::DangerFullAccess => ("Full access", "no sandbox, and never asks"),
    }
}

impl SandboxSelector {
    async fn select(self, screen: Screen, typed: String) -> anyhow::Result<()> {
        let current = self.policy.mode(&screen.agent());
        let mode = match typed.as_str() {
            "" => self.ask(&screen, current).await,
            typed => Some(SandboxMode::from_str(typed, true).map_err(|_| {
                anyhow!("the modes are read-only, workspace-write and danger-full-access")
            })?),
        };
        let Some(mode) = mode.filter(|mode| *mode != current) else { return Ok(()) };
        if mode == SandboxMode::DangerFullAccess && !confirm_full_access(&screen).await {
            return Ok(());
        }
        screen.act(move |agent| self.policy.switch(agent, mode)).await?;
        screen.tell(Tone::Info, format!("Sandbox: {}", describe(mode).0));
        Ok(())
    }

    async fn ask(&self, screen: &Screen, current: SandboxMode) -> Option<SandboxMode> {
        let enforcement = screen.wait("Trying the sandbox", self.sandbox.probe()).await?;
        let (aside, scope, facts) = match enforcement {
            Enforcement::Enforced { backend, gaps } => {
                let open = if gaps.is_empty() {
                    String::new()
                } else {
                    format!(" However: {}.", gaps.join("; "))
                };
                ("", "muted", format!("{backend} confines writes.{open}"))
            }
            Enforcement::Unavailable { reason } => {
                ("unavailable", "error", format!("Nothing can run in this mode: {reason}"))
            }
        };
        let items = SandboxMode::value_variants().iter().map(|&mode| {
            let (name, detail) = describe(mode);
            let aside = if mode == SandboxMode::DangerFullAccess { "" } else { aside };
            Item::new(mode, name).detail(detail).aside(aside).current(mode == current)
        });
        let picker = Picker::new("Sandbox", items).note("applies from the next call");
        let picker = picker.preview(move |mode, canvas| match mode {
            SandboxMode::DangerFullAccess => {
                canvas.paragraph(Line::default(), "muted", "Nothing is enforced.")
            }
            _ => canvas.paragraph(Line::default(), scope, &facts),
        });
        Some(screen.ask(picker).await?.value)
    }
}

async fn confirm_full_access(screen: &Screen) -> bool {
    const WARNING: &str = "The model will run commands and change files as you, anywhere on this \
        machine, without asking.";
    let items =
        [Item::new(false, "No, keep the sandbox"), Item::new(true, "Yes, give full access")];
    let picker = Picker::new("Turn the sandbox off?", items)
        .intro(|canvas| canvas.paragraph(Line::default(), "ui.item", WARNING));
    screen.ask(picker).await.is_some_and(|picked| picked.value)
}
