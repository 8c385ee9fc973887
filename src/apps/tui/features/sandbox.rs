//! The sandbox selector. It says what this machine really enforces.

use std::sync::Arc;

use anyhow::anyhow;
use clap::ValueEnum;
use ratatui::text::Line;

use crate::apps::tui::render::text::concat;
use crate::apps::tui::state::command::Command;
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::state::ui::{Ui, WidgetSlot};
use crate::apps::tui::transcript::Tone;
use crate::apps::tui::widgets::canvas::{Canvas, Lines};
use crate::apps::tui::widgets::dialog::{Item, Picker};
use crate::kernel::{Context, NoConfig, Plugin};
use crate::seams::sandbox::{Enforcement, Finding, Level, Sandbox, SandboxMode, SandboxPolicy};
use crate::support::text::one_line;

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
        ui.show(ctx, "sandbox", WidgetSlot::StatusLeft(20), move |state, canvas| {
            let mode = policy.mode(&state.agent);
            let scope = if mode == SandboxMode::DangerFullAccess { "warning" } else { "ui.status" };
            Some(canvas.styled(scope, describe(mode).0))
        })
    }
}

fn describe(mode: SandboxMode) -> (&'static str, &'static str) {
    let about = match mode {
        SandboxMode::ReadOnly => "asks before any write",
        SandboxMode::WorkspaceWrite => "writes here and in temp folders",
        SandboxMode::DangerFullAccess => "no sandbox, and never asks",
    };
    (mode.title(), about)
}

impl SandboxSelector {
    async fn select(self, screen: Screen, typed: String) -> anyhow::Result<()> {
        let current = self.policy.chosen(&screen.agent());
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
        screen.with_agent(move |agent| self.policy.switch(agent, mode)).await?;
        screen.tell(Tone::Info, format!("Sandbox: {}", describe(mode).0));
        Ok(())
    }

    async fn ask(&self, screen: &Screen, current: SandboxMode) -> Option<SandboxMode> {
        let enforcement = screen.wait("Trying the sandbox", self.sandbox.probe()).await?;
        let available = matches!(enforcement, Enforcement::Enforced { .. });
        let aside = if available { "" } else { "unavailable" };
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
            _ => report(&enforcement, canvas),
        });
        Some(screen.ask(picker).await?.value)
    }
}

fn report(enforcement: &Enforcement, canvas: &Canvas) -> Lines {
    let (backend, passed_over, findings) = match enforcement {
        Enforcement::Enforced { backend, passed_over, findings } => {
            (backend, passed_over, findings)
        }
        Enforcement::Unavailable { reason } => {
            let text = format!("Nothing can run in this mode: {reason}");
            return canvas.paragraph(Line::default(), "error", &one_line(&text));
        }
    };
    let since = passed_over.as_ref().map(|why| format!(", since {why}")).unwrap_or_default();
    let heading = canvas.styled("muted", one_line(&format!("Enforced by {backend}{since}")));
    let row = |Finding { property, level, reason }: &Finding| {
        let scope = match level {
            Level::Full => "success",
            Level::Partial => "warning",
            Level::None => "error",
        };
        concat([
            canvas.styled("ui.item", format!("{:<11}", property.name())),
            canvas.styled(scope, format!("{:<9}", level.name())),
            canvas.styled("muted", one_line(reason)),
        ])
    };
    [heading].into_iter().chain(findings.iter().map(row)).map(|line| canvas.clip(line)).collect()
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
