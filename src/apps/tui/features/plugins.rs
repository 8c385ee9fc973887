//! Lists every row that this agent can see, and enables, disables and reloads them.

use std::sync::Arc;

use anyhow::ensure;
use ratatui::text::Line;

use crate::apps::tui::state::command::Command;
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::state::ui::Ui;
use crate::apps::tui::transcript::Tone;
use crate::apps::tui::widgets::dialog::{Item, Picker};
use crate::kernel::{Context, FiberState, NoConfig, Plugin, RowStatus};
use crate::seams::loader::{Loader, Swapped};
use crate::seams::presets::Presets;

pub struct PluginList;

#[derive(Clone)]
struct ListedPlugin {
    id: String,
    /// `None` for a row that is disabled.
    state: Option<FiberState>,
    about: String,
    problem: Option<String>,
}

#[derive(Clone, Copy)]
enum PluginAction {
    Reload,
    Enable,
    Disable,
}

impl Plugin for PluginList {
    const NAME: &str = "tui-plugins";
    const ABOUT: &str = "Lists the plugins, and enables, disables and reloads them";
    type Inject = (Arc<Ui>, Arc<dyn Loader>);
    type Config = NoConfig;

    async fn apply(ctx: &Context, (ui, loader): Self::Inject, _: NoConfig) -> anyhow::Result<()> {
        let shown = ui.clone();
        ctx.on(move |Swapped { loaded, unloaded }: &Swapped| {
            for (verb, ids) in [("Unloaded", unloaded), ("Loaded", loaded)] {
                if let Some(screen) = shown.screen().filter(|_| !ids.is_empty()) {
                    screen.tell(Tone::Info, format!("{verb}: {}", ids.join(", ")));
                }
            }
        });
        let list = Command::flow("app.plugins", "List the plugins", loader, browse);
        ui.add(ctx, [list.slash("plugins", "")])
    }
}

async fn browse(loader: Arc<dyn Loader>, screen: Screen, _: String) -> anyhow::Result<()> {
    let (mut query, mut last) = (String::new(), String::new());
    loop {
        let picker = list(&*loader, &screen).resumed(&query, |row| row.id == last);
        let Some(picked) = screen.ask(picker).await else { return Ok(()) };
        (query, last) = (picked.query, picked.value.id.clone());
        let items = match picked.value.state {
            None => vec![Item::new(PluginAction::Enable, "Enable")],
            Some(_) => vec![
                Item::new(PluginAction::Reload, "Reload"),
                Item::new(PluginAction::Disable, "Disable").detail("at later starts too"),
            ],
        };
        if let Some(action) = screen.ask(Picker::new(&last, items).closing("back")).await {
            let acting = act(&*loader, &screen, &last, action.value);
            match screen.run_to_completion("Loading", acting).await {
                Ok(done) => screen.tell(Tone::Info, format!("{done}: {last}")),
                Err(error) => screen.tell(Tone::Error, format!("{error:#}")),
            }
        }
    }
}

async fn act(
    loader: &dyn Loader,
    screen: &Screen,
    id: &str,
    action: PluginAction,
) -> anyhow::Result<&'static str> {
    let agent = screen.agent();
    ensure!(!screen.lock().is_busy(), "a turn is running; let it end, or stop it first");
    let done = match action {
        PluginAction::Reload => loader.reload(agent.ctx(), id).await.map(|()| "Reloaded")?,
        PluginAction::Enable => loader.switch(id, true).await.map(|()| "Enabled")?,
        PluginAction::Disable => {
            ensure!(id != PluginList::NAME, "this list could not enable itself again");
            loader.switch(id, false).await.map(|()| "Disabled")?
        }
    };
    if let Some(presets) = agent.ctx().get::<dyn Presets>() {
        presets.catch_up(&agent).await;
    }
    let row = agent.ctx().rows().into_iter().find(|row| row.id == id);
    row.and_then(|row| row.problem).map_or(Ok(done), |problem| Err(anyhow::Error::msg(problem)))
}

/// What needs attention comes first.
fn list(loader: &dyn Loader, screen: &Screen) -> Picker<ListedPlugin> {
    let mounted = |RowStatus { id, plugin, state, problem }| ListedPlugin {
        id,
        state: Some(state),
        about: plugin.about.to_owned(),
        problem,
    };
    let disabled = |id| ListedPlugin { id, state: None, about: String::new(), problem: None };
    let mut rows: Vec<_> = screen.agent().ctx().rows().into_iter().map(mounted).collect();
    let mut off = loader.disabled();
    off.retain(|id| rows.iter().all(|row| row.id != *id));
    rows.extend(off.into_iter().map(disabled));
    rows.sort_by_key(|row| (row.problem.is_none(), row.state == Some(FiberState::Active)));
    let active = rows.iter().filter(|row| row.state == Some(FiberState::Active)).count();
    let note = format!("{active} active, {} not", rows.len() - active);
    let item = |row: ListedPlugin| {
        let state = match (row.state, &row.problem) {
            (None, _) => "disabled".to_owned(),
            (Some(FiberState::Active), Some(_)) => "outdated".to_owned(),
            (Some(state), _) => state.to_string(),
        };
        Item::new(row.clone(), &row.id).detail(&row.about).aside(&state)
    };
    let picker = Picker::new("Plugins", rows.into_iter().map(item)).note(&note);
    picker.preview(|row, canvas| match &row.problem {
        Some(problem) => canvas.paragraph(Line::default(), "error", problem),
        None => canvas.paragraph(Line::default(), "muted", &row.about),
    })
}
