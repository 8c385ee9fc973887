//! The mode selector and its hotkeys. A switch is logged, and holds from the next step on.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use crate::apps::tui::state::command::Command;
use crate::apps::tui::state::events::Submitted;
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::state::ui::{Ui, WidgetSlot};
use crate::apps::tui::transcript::Tone;
use crate::apps::tui::widgets::canvas::quantity;
use crate::apps::tui::widgets::dialog::{Item, Picker};
use crate::core::agent::Agent;
use crate::kernel::{Context, NoConfig, Plugin, Tree};
use crate::log::estimate_tokens;
use crate::seams::commands::Commands;
use crate::seams::plan::PlanMode;
use crate::seams::presets::{Preset, PresetSelected, Presets};
use crate::seams::prompt::SystemPrompt;
use crate::seams::tools::Tools;
use crate::support::text::one_line;
use crate::support::words::counted;

/// How long cycling must stay on a mode for that to be the choice.
const REST: Duration = Duration::from_millis(700);

pub struct ModesPlugin {
    ctx: Context,
    presets: Arc<dyn Presets>,
    tools: Arc<dyn Tools>,
    prompt: Arc<SystemPrompt>,
    cycling: Mutex<Cycling>,
}

#[derive(Default)]
struct Cycling {
    /// The stops of this run of presses, with the one that it has got to first.
    stops: VecDeque<Stop>,
    /// How many presses there have been in all.
    presses: u64,
}

#[derive(Clone)]
struct Stop {
    preset: Arc<Preset>,
    is_planning: bool,
}

impl Plugin for ModesPlugin {
    const NAME: &str = "tui-modes";
    const ABOUT: &str = "Switches between modes";
    type Inject = (Arc<Ui>, Arc<dyn Presets>, Arc<dyn Tools>, Arc<SystemPrompt>);
    type Config = NoConfig;

    async fn apply(
        ctx: &Context,
        (ui, presets, tools, prompt): Self::Inject,
        _: NoConfig,
    ) -> anyhow::Result<()> {
        let this =
            Arc::new(Self { ctx: ctx.clone(), presets, tools, prompt, cycling: Mutex::default() });
        ui.add(
            ctx,
            [
                Command::flow("choose.mode", "Choose the mode", this.clone(), Self::select)
                    .keys(&["f2", "ctrl+x m"])
                    .slash("mode", "[id]"),
                Command::flow(
                    "choose.next-mode",
                    "Plan first, or go to the next mode",
                    this.clone(),
                    Self::cycle,
                )
                .keys(&["shift+tab"])
                .hint(50, "mode"),
            ],
        )?;
        let numbered = (1..=9).map(|number: usize| {
            let (id, about) = (format!("choose.mode-{number}"), format!("Go to mode {number}"));
            let presets = this.presets.clone();
            Command::flow(id, about, (this.clone(), number - 1), Self::jump)
                .keys(&[&format!("alt+{number}"), &format!("ctrl+x {number}")])
                .when(move |_| presets.list().len() >= number)
        });
        ui.add(ctx, numbered)?;
        ctx.on_serial(this.clone(), |this: Arc<Self>, submitted: Arc<Submitted>| async move {
            this.come_to_rest(&submitted.screen).await.ok()?;
            None
        });
        ui.show(ctx, "mode", WidgetSlot::StatusLeft(10), move |state, canvas| {
            let Some(stop) = this.shown(&state.agent) else { return Vec::new() };
            let mut items = vec![canvas.styled("ui.status", one_line(&stop.preset.name))];
            items.extend(stop.is_planning.then(|| canvas.styled("accent", "Plan")));
            items
        })
    }
}

impl ModesPlugin {
    fn shown(&self, agent: &Agent) -> Option<Stop> {
        let reached = self.cycling.lock().stops.front().cloned();
        reached.or_else(|| {
            Some(Stop {
                preset: self.presets.chosen(agent)?,
                is_planning: PlanMode::holds_for(agent),
            })
        })
    }

    /// The first press turns planning on or off, and keeps the mode. The last stop is where it began.
    fn stops(&self, agent: &Agent) -> VecDeque<Stop> {
        let mut presets = self.presets.list();
        let here = self.shown(agent);
        if let Some(at) =
            presets.iter().position(|it| here.as_ref().is_some_and(|here| here.preset.id == it.id))
        {
            presets.rotate_left(at);
            presets.remove(0);
        }
        let mut stops: VecDeque<_> =
            presets.into_iter().map(|preset| Stop { preset, is_planning: false }).collect();
        if let Some(here) = here {
            let commands = agent.ctx().get::<Commands>();
            if commands.is_some_and(|it| it.all(agent.ctx()).any(|command| command.name == "plan"))
            {
                stops.push_front(Stop { is_planning: !here.is_planning, ..here.clone() });
            }
            stops.push_back(here);
        }
        stops
    }

    async fn select(self: Arc<Self>, screen: Screen, id: String) -> anyhow::Result<()> {
        if !id.is_empty() {
            return self.switch(&screen, self.presets.find(&id)?).await;
        }
        let (current, mut items) = (self.shown(&screen.agent()), Vec::new());
        for preset in self.presets.list() {
            let item = Item::new(preset.clone(), &preset.name).detail(&preset.description);
            let item = item.current(current.as_ref().is_some_and(|it| it.preset.id == preset.id));
            items.push(item.aside(&screen.run_to_completion("Mode", self.weigh(&preset)).await));
        }
        match screen.ask(Picker::new("Mode", items).note("applies from the next step")).await {
            Some(picked) => self.switch(&screen, picked.value).await,
            None => Ok(()),
        }
    }

    /// What a mode costs in each request, found by mounting it in a scope that no agent has.
    async fn weigh(&self, preset: &Preset) -> String {
        let scope = self.ctx.child();
        Tree::new(&scope).sync(&preset.rows).await;
        let (tools, prompt) = (self.tools.schemas(&scope), self.prompt.template(&scope));
        scope.close().await;
        let bytes = serde_json::to_vec(&tools).map_or(0, |json| json.len()) + prompt.len();
        let tools = counted(tools.len(), ["tool", "tools"]);
        format!("{tools}, ~{} tok", quantity(estimate_tokens(bytes)))
    }

    async fn jump(
        (this, index): (Arc<Self>, usize),
        screen: Screen,
        _: String,
    ) -> anyhow::Result<()> {
        match this.presets.list().get(index) {
            Some(preset) => this.switch(&screen, preset.clone()).await,
            None => Ok(()),
        }
    }

    async fn cycle(self: Arc<Self>, screen: Screen, _: String) -> anyhow::Result<()> {
        let stops = self.stops(&screen.agent());
        let press = {
            let mut cycling = self.cycling.lock();
            if cycling.stops.is_empty() {
                cycling.stops = stops;
            } else {
                cycling.stops.rotate_left(1);
            }
            cycling.presses += 1;
            cycling.presses
        };
        tokio::time::sleep(REST).await;
        let is_last = self.cycling.lock().presses == press;
        if is_last { self.come_to_rest(&screen).await } else { Ok(()) }
    }

    async fn come_to_rest(&self, screen: &Screen) -> anyhow::Result<()> {
        let resting = self.cycling.lock().stops.front().cloned();
        let Some(Stop { preset, is_planning }) = resting else { return Ok(()) };
        if is_planning != PlanMode::holds_for(&screen.agent()) {
            screen
                .with_agent(move |agent| agent.session().append(&PlanMode { active: is_planning }))
                .await?;
            screen.tell(Tone::Info, PlanMode { active: is_planning }.announcement());
        }
        self.switch(screen, preset).await
    }

    async fn switch(&self, screen: &Screen, preset: Arc<Preset>) -> anyhow::Result<()> {
        let (presets, chosen) = (self.presets.clone(), preset.clone());
        let switching = screen.with_agent(move |agent| {
            let changed = presets.chosen(agent).is_none_or(|current| current.id != chosen.id);
            if changed {
                agent.session().append(&PresetSelected { agent_preset: chosen.id.clone() });
            }
            changed
        });
        if switching.await? {
            screen.tell(Tone::Info, format!("Mode: {}", preset.name));
        }
        self.cycling.lock().stops.clear();
        Ok(())
    }
}
