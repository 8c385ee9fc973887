//! The folder and the branch, in the status line.

use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use ratatui::text::Line;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::time::Instant;

use crate::apps::tui::render::text;
use crate::apps::tui::render::theme::GlyphSet;
use crate::apps::tui::state::contents::State;
use crate::apps::tui::state::ui::{Ui, WidgetSlot};
use crate::apps::tui::widgets::canvas::Canvas;
use crate::core::agent::Agent;
use crate::kernel::{Context, Plugin};
use crate::log::{History, TurnStart};
use crate::seams::changes::Changes;
use crate::support::repository::checked_out;
use crate::support::task;
use crate::support::text::one_line;

/// The least time between two looks at the branch. Only a frame asks for one, so an idle screen costs nothing.
const PAUSE: Duration = Duration::from_secs(1);
/// A name that is cut shorter than this says nothing.
const LEAST_COLUMNS: usize = 8;

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Config {
    /// Show the folder and its branch in the status line.
    show: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self { show: true }
    }
}

pub struct FolderAndBranch {
    ui: Arc<Ui>,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    folder: PathBuf,
    branch: Option<String>,
    looked_at: Option<Instant>,
    is_looking: bool,
}

impl Plugin for FolderAndBranch {
    const NAME: &str = "tui-folder";
    const ABOUT: &str = "Shows the folder and its branch";
    type Inject = Arc<Ui>;
    type Config = Config;

    async fn apply(ctx: &Context, ui: Arc<Ui>, config: Config) -> anyhow::Result<()> {
        if !config.show {
            return Ok(());
        }
        let this = Arc::new(Self { ui: ui.clone(), known: Mutex::default() });
        ui.show(ctx, "folder", WidgetSlot::StatusSpare(10), move |state, canvas| {
            this.view(state, canvas)
        })
    }
}

impl FolderAndBranch {
    fn view(self: &Arc<Self>, state: &State, canvas: &Canvas) -> Option<Line<'static>> {
        let cwd = state.agent.cwd();
        let mut known = self.known.lock();
        if !std::mem::replace(&mut known.is_looking, true) {
            task::spawn(self.clone().look(Arc::downgrade(&state.agent), known.looked_at));
        }
        let folder = one_line(&cwd.file_name().unwrap_or(cwd.as_os_str()).to_string_lossy());
        let branch = known.branch.as_deref().filter(|_| known.folder == cwd).map(one_line);
        let sign = if state.look.glyphs == GlyphSet::Unicode { "⎇" } else { "on" };
        let forms = match branch {
            Some(branch) => vec![format!("{folder} {sign} {branch}"), format!("{sign} {branch}")],
            None => vec![folder],
        };
        match forms.iter().find(|form| canvas.plain || text::width(form) <= canvas.width) {
            Some(form) => Some(canvas.styled("muted", form)),
            None if canvas.width < LEAST_COLUMNS => None,
            None => Some(canvas.clip(canvas.styled("muted", forms.last()?))),
        }
    }

    /// A session that has left the screen meanwhile is not kept alive for this.
    async fn look(self: Arc<Self>, agent: Weak<Agent>, last: Option<Instant>) {
        if let Some(last) = last {
            tokio::time::sleep_until(last + PAUSE).await;
        }
        let mut now = Known::default();
        if let Some(agent) = agent.upgrade() {
            now.folder = agent.cwd().to_owned();
            now.branch = branch_of(&agent).await;
        }
        now.looked_at = Some(Instant::now());
        let mut known = self.known.lock();
        let has_changed =
            known.branch != now.branch || (now.branch.is_some() && known.folder != now.folder);
        *known = now;
        if let Some(screen) = self.ui.screen().filter(|_| has_changed) {
            screen.repaint();
        }
    }
}

async fn branch_of(agent: &Arc<Agent>) -> Option<String> {
    if agent.machine().is_none() {
        let folder = agent.cwd().to_owned();
        return task::spawn_blocking(move || checked_out(&folder)).await.ok()?;
    }
    // The other machine is not called up for this alone.
    if agent.session().history(History::count::<TurnStart>) == 0 {
        return None;
    }
    agent.ctx().get::<dyn Changes>()?.branch(agent).await.ok()?
}
