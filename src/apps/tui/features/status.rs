//! `/status`: the session and all that has been chosen for it, in one place.

use std::sync::Arc;

use crate::apps::tui::state::command::Command;
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::state::ui::Ui;
use crate::apps::tui::transcript::Tone;
use crate::apps::tui::widgets::canvas::quantity;
use crate::core::agent::Agent;
use crate::core::llm::DefaultModel;
use crate::kernel::{Context, NoConfig, Plugin};
use crate::log::{RequestContext, Usage, WindowSource};
use crate::seams::cost::Total;
use crate::seams::goal::Goal;
use crate::seams::host::Busy;
use crate::seams::plan::PlanMode;
use crate::seams::presets::Presets;
use crate::seams::sandbox::SandboxPolicy;

pub struct StatusCommand;

impl Plugin for StatusCommand {
    const NAME: &str = "tui-status";
    const ABOUT: &str = "The /status command";
    type Inject = Arc<Ui>;
    type Config = NoConfig;

    async fn apply(ctx: &Context, ui: Arc<Ui>, _: NoConfig) -> anyhow::Result<()> {
        let command =
            Command::flow("chat.status", "Show the session, its model and its sandbox", (), show);
        ui.add(ctx, [command.slash("status", "")])
    }
}

async fn show((): (), screen: Screen, _: String) -> anyhow::Result<()> {
    let usage = screen.with(|state| state.transcript.usage());
    let facts = screen.with_agent(move |agent| facts(agent, usage)).await?;
    screen.tell(
        Tone::Info,
        Vec::from_iter(facts.iter().map(|(name, value)| format!("{name:<9}{value}"))).join("\n"),
    );
    Ok(())
}

fn facts(agent: &Agent, usage: Option<Usage>) -> Vec<(&'static str, String)> {
    let (ctx, session) = (agent.ctx(), agent.session());
    let planning = if PlanMode::holds_for(agent) { ", planning" } else { "" };
    let model = ctx.get::<dyn DefaultModel>().map(|models| models.choice_of(agent)).map(|it| {
        format!(
            "{}/{} {}",
            it.provider,
            it.model,
            it.reasoning_effort.map(|effort| effort.to_string()).unwrap_or_default()
        )
    });
    let sandbox = ctx.get::<dyn SandboxPolicy>().map(|policy| {
        format!("{}, network {}", policy.mode(agent).title(), policy.network(agent).network)
    });
    let filled = usage.zip(session.latest::<RequestContext>());
    let more = [
        ("Machine", agent.machine().map(str::to_owned)),
        (
            "Mode",
            ctx.get::<dyn Presets>()
                .and_then(|it| it.chosen(agent))
                .map(|it| format!("{}{planning}", it.name)),
        ),
        ("Model", model),
        ("Sandbox", sandbox),
        (
            "Context",
            filled.map(|(used, of)| {
                let guess = match of.window_source {
                    WindowSource::Guessed => " (a guess; set the model's `contextWindow`)",
                    _ => "",
                };
                format!(
                    "{} of {} tokens{guess}",
                    quantity(used.context_tokens()),
                    quantity(of.context_window)
                )
            }),
        ),
        ("Cost", session.history(Total::of).map(|total| total.to_string())),
        ("Goal", session.latest::<Goal>().filter(Goal::is_open).map(|goal| goal.to_string())),
        ("Running", Some(Busy::ask(ctx).join(", ")).filter(|work| !work.is_empty())),
        ("Version", Some(env!("CARGO_PKG_VERSION").to_owned())),
    ];
    session
        .header()
        .facts()
        .into_iter()
        .chain(more.into_iter().filter_map(|(name, value)| Some((name, value?))))
        .collect()
}
