//! The network switch, which is apart from the sandbox's mode.

use std::sync::Arc;

use anyhow::anyhow;
use ratatui::text::Line;

use crate::apps::tui::state::command::Command;
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::state::ui::{Ui, WidgetSlot};
use crate::apps::tui::transcript::Tone;
use crate::apps::tui::widgets::dialog::{Item, Picker};
use crate::kernel::{Context, NoConfig, Plugin};
use crate::seams::sandbox::{Network, NetworkSet, SandboxMode, SandboxPolicy};

#[derive(Clone)]
pub struct NetworkSelector(Arc<dyn SandboxPolicy>);

impl Plugin for NetworkSelector {
    const NAME: &str = "tui-network";
    const ABOUT: &str = "Switches the sandbox's network";
    type Inject = (Arc<Ui>, Arc<dyn SandboxPolicy>);
    type Config = NoConfig;

    async fn apply(ctx: &Context, (ui, policy): Self::Inject, _: NoConfig) -> anyhow::Result<()> {
        let this = Self(policy.clone());
        let select = Command::flow("choose.network", "Choose the network", this, Self::select);
        ui.add(ctx, [select.slash("network", "[hosts]")])?;
        // Only what the mode's name does not already say.
        ui.show(ctx, "network", WidgetSlot::StatusLeft(21), move |state, canvas| {
            match (policy.mode(&state.agent), policy.network(&state.agent).network) {
                (SandboxMode::DangerFullAccess, _)
                | (SandboxMode::ReadOnly, Network::Off)
                | (SandboxMode::WorkspaceWrite, Network::On) => None,
                (_, network) => {
                    let name = describe(network).0.to_lowercase();
                    Some(canvas.styled("ui.status", format!("network {name}")))
                }
            }
        })
    }
}

fn describe(network: Network) -> (&'static str, &'static str) {
    match network {
        Network::Off => ("Off", "no host can be reached"),
        Network::Ask => ("Ask", "allowed domains, and asks about others"),
        Network::On => ("On", "any host can be reached"),
    }
}

fn allowed(set: &NetworkSet) -> String {
    let names: Vec<_> = set.domains.iter().map(ToString::to_string).collect();
    if names.is_empty() { "none".to_owned() } else { names.join(", ") }
}

impl NetworkSelector {
    async fn select(self, screen: Screen, typed: String) -> anyhow::Result<()> {
        let chosen = match typed.as_str() {
            "" => self.ask(&screen).await,
            typed => Some(typed.parse().map_err(|why: String| anyhow!(why))?),
        };
        let Some(chosen) = chosen else { return Ok(()) };
        screen.with_agent(move |agent| agent.session().append(&chosen)).await?;
        let now = self.0.network(&screen.agent());
        let mut told = format!("Network: {}", describe(now.network).0);
        if now.network == Network::Ask {
            told += &format!(". Allowed: {}", allowed(&now));
        }
        if now.network != Network::On
            && self.0.mode(&screen.agent()) == SandboxMode::DangerFullAccess
        {
            told += ". With no sandbox, this does not limit commands";
        }
        screen.tell(Tone::Info, told);
        Ok(())
    }

    async fn ask(&self, screen: &Screen) -> Option<NetworkSet> {
        let agent = screen.agent();
        let now = self.0.network(&agent);
        let items = [Network::Off, Network::Ask, Network::On].map(|network| {
            let (name, detail) = describe(network);
            Item::new(network, name).detail(detail).current(network == now.network)
        });
        let list = format!("Allowed domains: {}. /network a.com,*.b.org sets them.", allowed(&now));
        let picker = Picker::new("Network", items).note("applies to new commands");
        let picker =
            picker.preview(move |_, canvas| canvas.paragraph(Line::default(), "muted", &list));
        let network = screen.ask(picker).await?.value;
        // Not those from the settings, which would then outlive their removal.
        let domains = agent.session().latest::<NetworkSet>().map(|set| set.domains);
        Some(NetworkSet { network, domains: domains.unwrap_or_default() })
    }
}
