//! The mode selector and its hotkeys. A switch is logged, and holds from the next step on.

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
    /// Where cycling has got to, and how many presses it has taken in all.
    cycling: Mutex<(Option<Arc<Preset>>, u64)>,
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
                Command::flow("choose.next-mode", "Go to the next mode", this.clone(), Self::cycle)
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
            this.shown(&state.agent)
                .map(|preset| canvas.styled("ui.status", one_line(&preset.name)))
        })
    }
}

impl ModesPlugin {
    fn shown(&self, agent: &Agent) -> Option<Arc<Preset>> {
        self.cycling.lock().0.clone().or_else(|| self.presets.chosen(agent))
    }

    async fn select(self: Arc<Self>, screen: Screen, id: String) -> anyhow::Result<()> {
        if !id.is_empty() {
            return self.switch(&screen, self.presets.find(&id)?).await;
        }
        let (current, mut items) = (self.shown(&screen.agent()), Vec::new());
        for preset in self.presets.list() {
            let item = Item::new(preset.clone(), &preset.name).detail(&preset.description);
            let item = item.current(current.as_ref().is_some_and(|it| it.id == preset.id));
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
        let (all, shown) = (self.presets.list(), self.shown(&screen.agent()));
        let after =
            all.iter().skip_while(|it| shown.as_ref().is_some_and(|shown| shown.id != it.id));
        let next = after.skip(1).chain(&all).next().cloned();
        let press = {
            let mut cycling = self.cycling.lock();
            *cycling = (next, cycling.1 + 1);
            cycling.1
        };
        tokio::time::sleep(REST).await;
        if self.cycling.lock().1 == press { self.come_to_rest(&screen).await } else { Ok(()) }
    }

    async fn come_to_rest(&self, screen: &Screen) -> anyhow::Result<()> {
        let resting = self.cycling.lock().0.clone();
        match resting {
            Some(preset) => self.switch(screen, preset).await,
            None => Ok(()),
        }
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
        self.cycling.lock().0 = None;
        Ok(())
    }
}
