//! How any feature adds an action to the Trajectory pane.

use super::Command;
use crate::apps::tui::state::screen::Screen;
use crate::log::Seq;

/// The pane's id.
pub const TRAJECTORY: &str = "trajectory";

impl Command {
    /// A command on the event that is selected in the Trajectory pane, an event of
    /// `screen.agent()`'s log. Give it keys and a hint, and add it like any other:
    /// `Command::on_event("trajectory.fork", "Fork here", state, fork).keys(&["f"]).hint(5, "fork")`
    pub fn on_event<S, F>(id: &str, about: &str, state: S, run: fn(S, Screen, Seq) -> F) -> Self
    where
        S: Clone + Send + Sync + 'static,
        F: Future<Output = anyhow::Result<()>> + Send + 'static,
    {
        let command = Self::flow(id, about, (state, run), |(state, run), screen, _| async move {
            let selected = screen.lock().panes.selected();
            match selected {
                Some(seq) => run(state, screen, seq).await,
                None => Ok(()),
            }
        });
        command.in_pane(TRAJECTORY).when(|state| state.panes.selected().is_some())
    }
}
