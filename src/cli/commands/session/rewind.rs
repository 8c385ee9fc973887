//! `dsh session rewind`

use std::collections::BTreeSet;
use std::fmt::Write as _;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context as _, ensure};
use serde_json::json;

use super::in_store;
use crate::cli::commands::Invocation;
use crate::core::agent::Agent;
use crate::core::session::{Flow, Reopened, Session, SessionStore, Unstored};
use crate::log::{EndReason, Seq, TurnStart, UserMessage};
use crate::seams::changes::ChangeKind;
use crate::seams::checkpoints::{
    Cause, Checkpoints, Goal, Move, Moved, RestoreOutcome, RestorePlan,
};
use crate::seams::launch::Exit;
use crate::seams::task_worktrees::WorktreeEntered;
use crate::seams::worktrees::Worktrees;
use crate::support::path::tidy;
use crate::support::text::visible;

/// Put the files back to before a turn. Your own edits stay, and so does the chat
#[derive(clap::Args)]
pub struct Rewind {
    /// An id, or the start of one
    id: String,
    /// The turn to go back to before, from 1. By default the last
    #[arg(long, value_name = "N")]
    turn: Option<u32>,
    /// Go back to before the last rewind instead
    #[arg(long, conflicts_with = "turn")]
    undo: bool,
    /// Only say what would change
    #[arg(long)]
    dry_run: bool,
    /// Make the files just as they were, at the cost of your own edits
    #[arg(long)]
    exactly: bool,
    /// Leave this file or folder as it is, named from the workspace. May be repeated
    #[arg(long, value_name = "PATH")]
    skip: Vec<String>,
    /// Whether git's refs, HEAD, index and stash go back too. By default they do, unless that would only drop commits
    #[arg(long, value_name = "yes|no", value_parser = clap::builder::BoolishValueParser::new(), hide_possible_values = true)]
    git: Option<bool>,
}

/// The moment to go back to.
struct Point {
    seq: Seq,
    /// It reads on from "to".
    place: String,
}

impl Rewind {
    pub async fn run(self, with: &Invocation) -> anyhow::Result<Exit> {
        let checkpoints = with.need::<dyn Checkpoints>()?;
        let this = Arc::new(self);
        let opener = this.clone();
        let (reopened, point) = in_store(with, move |store| opener.open(store)).await?;
        // No plugin hears of this agent, so no hook or schedule runs.
        let ctx = with.ctx.child();
        let agent = Arc::new(Agent::new(ctx.clone(), Session::new(&ctx, reopened)));
        if let Some(WorktreeEntered { id, folder, .. }) = WorktreeEntered::of(agent.session()) {
            // This fails if the worktree has gone, and the original's files are not the session's.
            let is_there = with.need::<dyn Worktrees>()?.task_holds_work(&id).await;
            is_there.context("cannot rewind this session")?;
            agent.set_worktree(folder);
        }

        let timeline = checkpoints.timeline(&agent).await?;
        let named = |path: &String| {
            let whole = tidy(&agent.cwd().join(path));
            whole.strip_prefix(agent.cwd()).unwrap_or(&whole).display().to_string()
        };
        let skip: BTreeSet<_> = this.skip.iter().map(named).collect();
        let goal =
            Goal { skip: skip.clone(), history: this.git, ..timeline.undoing_from(point.seq) };
        let mut plan = checkpoints.plan(&agent, goal).await?;
        plan.caveats.splice(..0, timeline.caveats_from(point.seq));
        if let Some(thorough) = plan.thorough.take_if(|_| this.exactly) {
            plan.careful = thorough;
            plan.repositories = std::mem::take(&mut plan.thorough_repositories);
            plan.kept.retain(|_, why| why.is_final());
        }
        for name in skip {
            if !plan.kept.keys().any(|kept| Path::new(kept).starts_with(&name)) {
                plan.caveats.push(format!("`--skip {name}` names nothing that would change."));
            }
        }
        let outcome = &plan.careful;
        if !this.dry_run && !outcome.change.is_empty() {
            let change = outcome.change.clone();
            let session = agent.session();
            session.end_turn(EndReason::Interrupted);
            // It is logged first, so that it can be undone wherever a kill strikes.
            session.append(&Moved { change: change.clone(), cause: Cause::Rewind });
            session.sync().await?;
            if let Err(error) = checkpoints.restore(&agent, change.clone()).await {
                let change = Move::new(change.to, change.from);
                session.append(&Moved { change, cause: Cause::RolledBack });
                return Err(error);
            }
            session.append(&UserMessage(outcome.news_for_model("session-rewind")));
            session.sync().await?;
        }
        let text =
            if with.launch.flags.json { this.as_json(&plan) } else { this.as_text(&plan, &point) };
        with.print(text).await?;
        Ok(Exit::Success)
    }

    /// Blocks. A dry run does not become the log's writer, so it works on a session that is open.
    fn open(&self, store: &dyn SessionStore) -> anyhow::Result<(Reopened, Point)> {
        let header = store.find(&self.id)?.header;
        let mut point = None;
        let mut last_turn = 0;
        let history = store.fold(&header.id, &mut |event, _| {
            if let Some(TurnStart { turn }) = event.read() {
                last_turn = turn;
                if !self.undo && self.turn.is_none_or(|wanted| wanted == turn) {
                    point = Some(Point { seq: event.seq, place: format!("before turn {turn}") });
                }
            } else if self.undo
                && let Some(Moved { cause: Cause::Rewind | Cause::Revert, .. }) = event.read()
            {
                point = Some(Point { seq: event.seq, place: "before the last rewind".to_owned() });
            }
            Flow::Continue(())
        })?;
        let id = &header.id;
        ensure!(point.is_some() || !self.undo, "session {id} has no rewind to undo");
        let point = point
            .with_context(|| format!("session {id} has no such turn: its last is {last_turn}"))?;
        if self.dry_run {
            return Ok((Reopened { header, history, sink: Box::new(Unstored) }, point));
        }
        Ok((store.reopen(id)?, point))
    }

    fn as_text(&self, plan: &RestorePlan, point: &Point) -> String {
        let mut rows = plan.caveats.clone();
        for repository in &plan.repositories {
            let effects = repository.effects.join(", ");
            rows.push(if repository.is_included {
                format!("git     {}: {effects}", repository.path)
            } else {
                format!("keep    {} (with `--git yes`: {effects})", repository.path)
            });
        }
        rows.extend(
            plan.kept.iter().map(|(path, why)| format!("keep    {path} ({})", why.reason())),
        );
        let RestoreOutcome { change, files } = &plan.careful;
        rows.extend(
            files.iter().map(|file| file.action()).map(|(verb, name)| format!("{verb:<8}{name}")),
        );
        let count = plan.careful.summary();
        rows.push(if change.is_empty() {
            format!("There is nothing to change to go back to {}.", point.place)
        } else if self.dry_run {
            format!("It would rewind {count} to {}.", point.place)
        } else {
            format!("Rewound {count} to {}. `--undo` takes that back.", point.place)
        });
        if plan.thorough.is_some() {
            rows.push(
                "`--exactly` would go further, at the cost of what others have changed.".to_owned(),
            );
        }
        let mut text = String::new();
        for row in rows {
            // Writing to a string cannot fail.
            let _ = writeln!(text, "{}", visible(&row));
        }
        text
    }

    fn as_json(&self, plan: &RestorePlan) -> String {
        let files = plan.careful.files.iter().map(|file| {
            let mut entry = json!({"action": file.action().0, "path": file.path});
            if let ChangeKind::Renamed { from } = &file.kind {
                entry["from"] = json!(from);
            }
            entry
        });
        let report = json!({
            "changed": !self.dry_run && !plan.careful.change.is_empty(),
            "files": files.collect::<Vec<_>>(),
            "kept": plan.kept,
            "repositories": plan.repositories,
            "caveats": plan.caveats,
        });
        format!("{report}\n")
    }
}
