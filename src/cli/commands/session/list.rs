//! `dsh session list`

use std::path::PathBuf;

use serde::Serialize;

use super::in_store;
use crate::cli::commands::Invocation;
use crate::core::session::{SessionStore, Stored};
use crate::log::{Millis, Seq, SessionId};
use crate::seams::launch::{Exit, Notices};
use crate::support::table::table;
use crate::support::words::local_time;

/// List this folder's sessions, the most recently used first
#[derive(clap::Args)]
pub struct ListCommand {
    /// Those of every folder
    #[arg(short, long)]
    all: bool,
    /// Subagents' sessions too. `--json` always has them
    #[arg(long)]
    subagents: bool,
}

/// A session as `--json` prints it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ListedSession {
    pub id: SessionId,
    pub title: Option<String>,
    pub cwd: PathBuf,
    pub created_at: Millis,
    pub used_at: Millis,
    pub size: u64,
    pub parent_session: Option<SessionId>,
    pub seed_length: Option<Seq>,
    pub delegation_depth: u32,
}

impl ListedSession {
    pub fn new(store: &dyn SessionStore, Stored { header, used_at, size }: Stored) -> Self {
        Self {
            title: store.title(&header.id),
            id: header.id,
            cwd: header.cwd,
            created_at: header.created_at,
            used_at,
            size,
            parent_session: header.parent_session,
            seed_length: header.seed_length,
            delegation_depth: header.delegation_depth,
        }
    }

    fn title_and_parent(&self) -> String {
        let title = self.title.as_deref().unwrap_or("(no prompt)");
        let relation = if self.delegation_depth > 0 { "subagent" } else { "fork" };
        match &self.parent_session {
            Some(parent) => format!("{title} ({relation} of {})", parent.short()),
            None => title.to_owned(),
        }
    }
}

impl ListCommand {
    pub async fn run(self, with: &Invocation) -> anyhow::Result<Exit> {
        let cwd = (!self.all).then(|| with.launch.cwd.clone());
        let with_subagents = self.subagents || with.launch.flags.json;
        let sessions: Vec<_> = in_store(with, move |store| {
            Ok(store
                .list(cwd.as_deref())?
                .into_iter()
                .filter(|it| with_subagents || !it.header.is_subagent())
                .map(|it| ListedSession::new(store, it))
                .collect())
        })
        .await?;
        let row =
            |it: &ListedSession| [it.id.to_string(), local_time(it.used_at), it.title_and_parent()];
        let text = if with.launch.flags.json {
            serde_json::to_string(&sessions)? + "\n"
        } else if self.all {
            let with_folder = |it: &ListedSession| {
                let [id, used, title] = row(it);
                [id, used, with.launch.abbreviate(&it.cwd), title]
            };
            table(["ID", "USED", "FOLDER", "TITLE"], sessions.iter().map(with_folder))
        } else {
            table(["ID", "USED", "TITLE"], sessions.iter().map(row))
        };
        if text.is_empty() {
            with.need::<Notices>()?.post(if self.all {
                "there are no sessions"
            } else {
                "this folder has no sessions; `--all` lists those of every folder"
            });
        }
        with.print(text).await?;
        Ok(Exit::Success)
    }
}
