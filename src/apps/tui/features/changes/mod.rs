//! The Changes pane: what has changed, the diff of the chosen file, and the keys that review it.

mod actions;
mod commit;
mod findings;
mod git;
mod layout;
mod listing;
mod notes;
mod pane;
mod staging;
mod view;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};

use self::notes::Notebook;
use self::pane::ChangesPane;
use super::commands::show_keys_of;
use crate::apps::tui::state::command::Command;
use crate::apps::tui::state::contents::State;
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::state::ui::Ui;
use crate::apps::tui::transcript::Tone;
use crate::apps::tui::widgets::pane::Side;
use crate::core::agent::Agent;
use crate::core::session::Logged;
use crate::kernel::{Context, NoConfig, Plugin};
use crate::log::{TurnEnd, TurnStart};
use crate::seams::changes::{ChangeReportUpdated, ChangeScope, Changes};
use crate::support::words::counted;

const PANE: &str = "changes";

pub struct Review {
    ui: Arc<Ui>,
    changes: Arc<dyn Changes>,
    /// Counts the times that the files may have changed.
    edition: AtomicU64,
    /// By workspace. They outlast the pane, and a rewind or a new session too.
    notebooks: Mutex<HashMap<PathBuf, Notebook>>,
    /// Keeps reverts and changes to git's index in the order of their keys.
    acting: tokio::sync::Mutex<()>,
}

impl Plugin for Review {
    const NAME: &str = "tui-changes";
    const ABOUT: &str = "Shows what has changed in a pane, to comment on, revert, stage and commit";
    type Inject = (Arc<Ui>, Arc<dyn Changes>);
    type Config = NoConfig;

    async fn apply(ctx: &Context, (ui, changes): Self::Inject, _: NoConfig) -> anyhow::Result<()> {
        let this = Arc::new(Self {
            ui: ui.clone(),
            changes,
            edition: AtomicU64::default(),
            notebooks: Mutex::default(),
            acting: tokio::sync::Mutex::default(),
        });
        let listener = this.clone();
        ctx.on(move |_: &ChangeReportUpdated| listener.look_again());
        let listener = this.clone();
        ctx.on(move |logged: &Logged| listener.follow_turns(logged));
        ctx.on_parallel(this.clone(), Self::keep_comments);
        ui.own_panes(ctx, PANE);
        let open =
            Command::flow("pane.changes", "Review what has changed", this.clone(), Self::open);
        ui.add(ctx, [open.keys(&["ctrl+x g"]).slash("diff", "[scope]")])?;
        ui.add(ctx, this.commands().into_iter().map(|command| command.in_pane(PANE)))
    }
}

impl Review {
    /// Those that change a file or git have capitals, so that prose typed in the wrong place is harmless.
    fn commands(self: &Arc<Self>) -> Vec<Command> {
        let own = || self.clone();
        let in_pane = |id, about, key, change: fn(&mut ChangesPane)| {
            let run = move |state: &mut State| {
                if let Some(pane) = state.panes.front_as() {
                    change(pane);
                }
            };
            Command::instant(id, about, run).keys(&[key])
        };
        let review = own();
        let has_comments =
            move |state: &State| review.notebook(&state.agent).comments().count() > 0;
        let review = own();
        let has_reverted = move |state: &State| !review.notebook(&state.agent).reverts.is_empty();
        let list_keys = |ui, screen, _| show_keys_of(PANE, ui, screen);
        vec![
            in_pane("changes.scope", "Go to the next scope", "s", ChangesPane::next_scope)
                .hint(3, "scope"),
            in_pane("changes.next-hunk", "Go to the next hunk", "]", |it| it.go_to_hunk(1)),
            in_pane("changes.previous-hunk", "Go to the previous hunk", "[", |it| {
                it.go_to_hunk(-1)
            }),
            in_pane(
                "changes.next-note",
                "Go to the next comment or finding",
                ".",
                ChangesPane::next_note,
            ),
            in_pane(
                "changes.more-context",
                "Show more unchanged lines",
                "+",
                ChangesPane::more_context,
            ),
            in_pane(
                "changes.less-context",
                "Show fewer unchanged lines",
                "-",
                ChangesPane::less_context,
            ),
            in_pane(
                "changes.side-by-side",
                "Show two columns, or one",
                "|",
                ChangesPane::toggle_columns,
            ),
            in_pane(
                "changes.select",
                "Start or drop a selection of lines",
                "v",
                ChangesPane::toggle_selection,
            ),
            in_pane(
                "changes.comment",
                "Comment on the lines, or the file",
                "c",
                ChangesPane::begin_comment,
            )
            .hint(4, "comment"),
            in_pane(
                "changes.delete-note",
                "Delete the comment or finding",
                "D",
                ChangesPane::delete_note,
            ),
            Command::flow(
                "changes.send",
                "Send all the comments as one message",
                own(),
                Self::send_comments,
            )
            .keys(&["ctrl+s", ">"])
            .when(has_comments)
            .hint(0, "send comments"),
            in_pane(
                "changes.seen",
                "Mark the file as seen, and go on",
                "m",
                ChangesPane::toggle_seen,
            ),
            Command::flow("changes.edit", "Open $EDITOR at the line", own(), Self::edit)
                .keys(&["e"]),
            Command::flow(
                "changes.revert",
                "Revert the hunk, or in the list the file",
                own(),
                Self::revert,
            )
            .keys(&["R"])
            .hint(5, "revert"),
            Command::flow("changes.undo", "Undo the last revert", own(), Self::undo_revert)
                .keys(&["U"])
                .when(has_reverted)
                .hint(1, "undo"),
            Command::flow(
                "changes.stage",
                "Stage or unstage the hunk, or in the list the file",
                own(),
                Self::stage,
            )
            .keys(&["S"])
            .hint(6, "stage"),
            Command::flow("changes.commit", "Commit, with a drafted message", own(), Self::commit)
                .keys(&["C"])
                .hint(7, "commit"),
            in_pane("changes.refresh", "Look at the files again", "r", |it| it.review.look_again()),
            Command::flow("changes.keys", "List this pane's keys", self.ui.clone(), list_keys)
                .keys(&["?"])
                .hint(2, "more"),
        ]
    }

    async fn open(self: Arc<Self>, screen: Screen, typed: String) -> anyhow::Result<()> {
        let scope = match typed.as_str() {
            "" => None,
            "turn" => Some(ChangeScope::Turn),
            "session" => Some(ChangeScope::Session),
            "uncommitted" => Some(ChangeScope::Uncommitted),
            "branch" => Some(ChangeScope::Branch(None)),
            name => Some(ChangeScope::Branch(Some(name.to_owned()))),
        };
        screen.with(|state| {
            let has_keys = state.panes.front() == Some(PANE) && state.panes.focus() == Side::Pane;
            if has_keys && scope.is_none() {
                return state.panes.close_front();
            }
            self.show(&screen, state);
            if let (Some(pane), Some(scope)) = (state.panes.front_as::<ChangesPane>(), scope) {
                pane.set_scope(scope);
            }
        });
        Ok(())
    }

    fn show(self: &Arc<Self>, screen: &Screen, state: &mut State) {
        state.panes.open(PANE, || ChangesPane::new(self.clone(), screen));
    }

    fn notebook(&self, agent: &Agent) -> MappedMutexGuard<'_, Notebook> {
        MutexGuard::map(self.notebooks.lock(), |all| all.entry(agent.cwd().to_owned()).or_default())
    }

    fn look_again(&self) {
        self.edition.fetch_add(1, Ordering::Relaxed);
        if let Some(screen) = self.ui.screen().filter(|screen| screen.is_pane_in_front(PANE)) {
            screen.repaint();
        }
    }

    fn follow_turns(self: &Arc<Self>, Logged { session, event }: &Logged) {
        if event.is::<TurnStart>() {
            self.look_again();
        }
        let Some(screen) = self.ui.screen().filter(|_| event.is::<TurnEnd>()) else { return };
        let agent = screen.agent();
        if agent.session().id() != session {
            return;
        }
        let count = self.take_findings(&agent);
        if count > 0 {
            let findings = counted(count, ["finding at its line", "findings at their lines"]);
            screen.tell(Tone::Info, format!("/diff shows the {findings}"));
            self.look_again();
        }
    }

    /// Puts the last review's findings in the notebook, unless they have been. Returns how many.
    fn take_findings(&self, agent: &Agent) -> usize {
        let Some(answer) = agent.session().history(findings::last_answer) else { return 0 };
        if self.notebook(agent).review_id.as_ref() == Some(&answer.id) {
            return 0;
        }
        let found = findings::in_text(&answer.text());
        let count = found.len();
        self.notebook(agent).replace_findings(answer.id.clone(), found);
        count
    }
}
