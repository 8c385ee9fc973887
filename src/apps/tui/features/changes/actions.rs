//! What the pane's keys do beyond the pane: revert, edit, and send the comments.

use std::sync::Arc;

use anyhow::{Context as _, bail, ensure};

use super::Review;
use super::git::withheld_from_model;
use super::notes::{Author, Note, Notebook};
use super::pane::{ChangesPane, Focus};
use crate::apps::tui::features::terminals::open_editor;
use crate::apps::tui::render::diff;
use crate::apps::tui::state::events::{Closing, Unsent};
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::transcript::Tone;
use crate::apps::tui::widgets::pane::Side;
use crate::core::agent::Queue;
use crate::seams::changes::{ChangeKind, FileChange, Hunk};
use crate::seams::checkpoints::Move;
use crate::support::text::fenced;
use crate::support::words::counted;

/// What the user was looking at when they pressed the key.
pub struct Target {
    pub file: FileChange,
    /// With none, it is the whole file.
    pub hunk: Option<Hunk>,
}

impl Target {
    pub fn of(screen: &Screen) -> anyhow::Result<Self> {
        let mut state = screen.lock();
        let pane = state.panes.front_as::<ChangesPane>().context("the pane has closed")?;
        let layout = pane.layout().context("no diff is shown yet")?;
        let file = layout.file.clone();
        let has_both_sides = matches!(file.kind, ChangeKind::Modified | ChangeKind::Renamed { .. });
        let has_parts = has_both_sides && !layout.hunks.is_empty();
        if pane.focus == Focus::List || !has_parts {
            return Ok(Self { file, hunk: None });
        }
        let hunk = layout.hunk_in(pane.selected_rows()).context("move to a changed line first")?;
        Ok(Self { file, hunk: Some(hunk) })
    }

    pub fn name(&self) -> String {
        let path = diff::name(&self.file.path);
        match &self.hunk {
            Some(hunk) => format!("the hunk at {path}:{}", hunk.new.start + 1),
            None => path,
        }
    }
}

impl Review {
    pub(super) async fn revert(self: Arc<Self>, screen: Screen, _: String) -> anyhow::Result<()> {
        let reverting = async {
            let target = Target::of(&screen)?;
            let [patch] = &target.file.patches[..] else {
                bail!("some of this file's edits are in no checkpoint");
            };
            let _turn = self.acting.lock().await;
            let agent = screen.agent();
            let done =
                self.changes.apply(&agent, patch.reversal(target.hunk.clone()).await?).await?;
            self.notebook(&agent).reverts.push((done, target.name()));
            let told = format!("Reverted {}", target.name());
            screen.tell(Tone::Info, &told);
            let key = self.ui.keymap().names().key_of("changes.undo").map(ToString::to_string);
            Ok(key.map_or(told.clone(), |key| format!("{told}; {key} undoes that")))
        };
        self.report(&screen, "Not reverted", reverting.await)
    }

    pub(super) async fn undo_revert(
        self: Arc<Self>,
        screen: Screen,
        _: String,
    ) -> anyhow::Result<()> {
        let undoing = async {
            let _turn = self.acting.lock().await;
            let agent = screen.agent();
            ensure!(agent.is_idle(), "a turn is running");
            // One that cannot be undone goes too, or it would bar the way to those before it.
            let last = self.notebook(&agent).reverts.pop();
            let (done, name) = last.context("nothing has been reverted")?;
            for back in Move::undoing(&[done]) {
                let applied = self.changes.apply(&agent, back).await;
                applied.map_err(|error| anyhow::anyhow!("{error:#}. /rewind can still undo it"))?;
            }
            screen.tell(Tone::Info, format!("Brought back {name}"));
            Ok(format!("Brought back {name}"))
        };
        self.report(&screen, "Not undone", undoing.await)
    }

    /// On a narrow screen the chat is out of sight, so the outcome takes the place of the hints.
    pub(super) fn report(
        &self,
        screen: &Screen,
        failure: &str,
        outcome: anyhow::Result<String>,
    ) -> anyhow::Result<()> {
        self.look_again();
        let text = outcome.unwrap_or_else(|error| {
            let text = format!("{failure}: {error:#}");
            screen.tell(Tone::Warning, &text);
            text
        });
        screen.with(|state| state.flash(text));
        Ok(())
    }

    pub(super) async fn edit(self: Arc<Self>, screen: Screen, _: String) -> anyhow::Result<()> {
        let place = screen.with(|state| {
            let pane = state.panes.front_as::<ChangesPane>()?;
            let line = pane.layout().and_then(|layout| layout.line_number_at(pane.cursor));
            Some((pane.file_at(pane.place())?.path.clone(), line.unwrap_or(1)))
        });
        let Some((path, line)) = place else { return Ok(()) };
        if open_editor(&screen, path.as_ref(), line).await? {
            screen.with(|state| self.show(&screen, state));
        }
        self.look_again();
        Ok(())
    }

    pub(super) async fn send_comments(
        self: Arc<Self>,
        screen: Screen,
        _: String,
    ) -> anyhow::Result<()> {
        let _turn = self.acting.lock().await;
        let agent = screen.agent();
        let comments: Vec<Note> = self.notebook(&agent).comments().cloned().collect();
        if comments.is_empty() {
            return Ok(());
        }
        let names_of = |note: &Note| {
            let names = note.renamed_from.iter().chain([&note.path]);
            Vec::from_iter(names.map(|name| agent.cwd().join(name)))
        };
        let paths: Vec<_> = comments.iter().flat_map(names_of).collect();
        let withheld = withheld_from_model(&agent, &paths).await?;
        let message = as_message(&comments, |note| {
            let is_private = names_of(note).iter().any(|name| withheld.contains(name));
            let place = note.place.as_ref().filter(|_| !is_private)?;
            Some(fenced("diff", &agent.session().masked(&place.quote)))
        });
        let was_sent =
            |note: &Note| note.author == Author::User && comments.iter().any(|it| it.id == note.id);
        self.notebook(&agent).remove(was_sent);
        screen.with(|state| state.panes.set_focus(Side::Chat));
        screen.submit(message, Queue::NextTurn).await
    }

    /// They go without their lines, since the rules may no longer be there to say which are private.
    pub(super) async fn keep_comments(
        self: Arc<Self>,
        closing: Arc<Closing>,
    ) -> anyhow::Result<()> {
        let of_folder = |notebook: &Notebook| Vec::from_iter(notebook.comments().cloned());
        let by_folder: Vec<_> = self.notebooks.lock().values().map(of_folder).collect();
        for comments in by_folder.iter().filter(|comments| !comments.is_empty()) {
            let screen = closing.screen.clone();
            let text = as_message(comments, |_| None);
            let name = counted(comments.len(), ["unsent comment", "unsent comments"]);
            closing.screen.ctx().parallel(Unsent { screen, text, name }).await?;
        }
        Ok(())
    }
}

/// `quote` gives the lines that a comment is about, if they are to be shown.
fn as_message(comments: &[Note], quote: impl Fn(&Note) -> Option<String>) -> String {
    let mut in_order = Vec::from_iter(comments);
    in_order.sort_by_key(|note| (&note.path, note.place.as_ref().map(|place| place.last)));
    let mut message = "My comments on the changes:".to_owned();
    for note in in_order {
        message += &format!("\n\n{}\n", note.location());
        if let Some(lines) = quote(note) {
            message += &lines;
            message += "\n";
        }
        message += &note.text;
    }
    message
}
