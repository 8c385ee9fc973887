//! `dsh session import`

mod claude;
mod codex;
mod conversation;
mod draft;
mod source;
#[cfg(test)]
mod tests;
mod upstream;
mod writer;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context as _, ensure};
use serde_json::Value;
use tokio::runtime::Handle;

use self::conversation::Conversation;
use self::source::LineReader;
use self::upstream::Converted;
use super::in_store;
use crate::cli::commands::Invocation;
use crate::core::session::{Flow, SessionStore};
use crate::kernel::Context;
use crate::log::SessionId;
use crate::seams::attachments::add_base64;
use crate::seams::launch::{Exit, Launch, Notices};
use crate::seams::retention::Retention;
use crate::seams::secrets::{OwnSecrets, secrets_of_workspace};
use crate::seams::worktrees::Removal;
use crate::support::secrets::{NamedSecret, Redactor};
use crate::support::task;
use crate::support::text::visible;
use crate::support::words::counted;

/// Copy in the sessions of Claude Code, Codex or DeepSeek Harness, or exported ones
#[derive(clap::Args)]
pub struct Import {
    /// A log, or a folder to look through. The default is where each program keeps them
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Take Claude Code's and Codex's sessions of every folder, and not only of this one
    #[arg(long, conflicts_with = "paths")]
    all: bool,
}

impl Import {
    pub async fn run(self, with: &Invocation) -> anyhow::Result<Exit> {
        let notices = with.need::<Notices>()?;
        let only_in = (self.paths.is_empty() && !self.all).then(|| with.launch.cwd.clone());
        let importer = Arc::new(Importer {
            ctx: with.ctx.clone(),
            launch: with.launch.clone(),
            own_secrets: OwnSecrets::gather(&with.ctx, &with.launch.env).secrets,
            only_in,
        });
        let finder = importer.clone();
        let logs = task::spawn_blocking(move || finder.find(&self.paths)).await??;

        let mut exit = Exit::Success;
        let mut has_found_any = false;
        for log in logs {
            let importer = importer.clone();
            match in_store(with, move |store| importer.import(store, &log)).await {
                Ok(None) => continue,
                Ok(Some(told)) => with.print(format!("{}\n", visible(&told))).await?,
                Err(error) => {
                    notices.post(format!("{error:#}"));
                    exit = Exit::Failure;
                }
            }
            has_found_any = true;
        }
        if !has_found_any {
            notices.post(match importer.only_in {
                Some(_) => "this folder has no logs to import; --all takes every folder's",
                None => "no log with a conversation in it was found",
            });
        }
        Ok(exit)
    }
}

/// Each of its methods blocks.
struct Importer {
    ctx: Context,
    launch: Arc<Launch>,
    own_secrets: Vec<NamedSecret>,
    /// Claude Code's and Codex's sessions of other folders are passed over.
    only_in: Option<PathBuf>,
}

impl Importer {
    fn find(&self, paths: &[PathBuf]) -> anyhow::Result<Vec<PathBuf>> {
        let mut logs = Vec::new();
        for path in paths {
            let found = source::logs_under(path);
            ensure!(!found.is_empty(), "there is no log at {}", path.display());
            logs.extend(found);
        }
        if paths.is_empty() {
            let folder = self.only_in.as_deref();
            logs.extend(source::logs_under(&self.launch.home.join("sessions")));
            logs.extend(claude::logs(&self.launch.claude_home(), folder));
            logs.extend(codex::logs(&self.launch.codex_home(), folder));
        }
        Ok(logs)
    }

    /// Says what it did. `None` if the log holds no session that was asked for.
    fn import(&self, store: &dyn SessionStore, path: &Path) -> anyhow::Result<Option<String>> {
        let not_imported = || format!("{} is not imported", path.display());
        let mut lines = LineReader::open(path)?;
        let Some(first) = lines.next_value().with_context(not_imported)? else { return Ok(None) };
        if claude::is_first_line(&first) || codex::is_first_line(&first) {
            return self.of_other_agent(store, path, first, lines).with_context(not_imported);
        }
        let mut converted = Converted::start(first, &self.launch.cwd).with_context(not_imported)?;
        let id = converted.log.header.id.clone();
        if store.has(&id) {
            return Ok(Some(format!("skipped {id}: it is here already")));
        }
        let read = (|| {
            while let Some(line) = lines.next_value()? {
                converted.add(line)?;
            }
            anyhow::Ok(())
        })();
        let narrowed = converted.withdraw_grants()?;
        let log = converted.log;
        store.adopt(&log.header, &log.events).with_context(not_imported)?;
        read.with_context(|| {
            let place = format!("{}:{}", path.display(), lines.number);
            format!("{place}: {id} is imported only up to this line, which is damaged")
        })?;
        let note = if narrowed { "; its wider sandbox is not kept" } else { "" };
        let events = counted(log.events.len(), ["event", "events"]);
        Ok(Some(format!("imported {id}: {events}{note}")))
    }

    /// Not by the store alone, since the index for searches must forget the log too.
    fn delete(&self, id: &SessionId) -> anyhow::Result<()> {
        let retention = self.ctx.need::<dyn Retention>()?;
        let deleting = retention.delete(vec![id.0.clone()], Removal::IfSpent);
        let (_, outcome) = Handle::current().block_on(deleting);
        outcome
    }

    fn of_other_agent(
        &self,
        store: &dyn SessionStore,
        path: &Path,
        first: Value,
        rest: LineReader,
    ) -> anyhow::Result<Option<String>> {
        let is_of_codex = codex::is_first_line(&first);
        let (mut lines, damaged) = rest.sound_values()?;
        lines.insert(0, first);
        let conversation =
            if is_of_codex { codex::read(path, &lines)? } else { claude::read(&lines) };
        drop(lines);
        let workspace = conversation.workspace.clone().unwrap_or_else(|| self.launch.cwd.clone());
        // Claude Code's name for a project's folder also fits `shop-old` and `shop.bak`.
        let is_elsewhere = self.only_in.as_ref().is_some_and(|it| !workspace.starts_with(it));
        if !conversation.has_prompt() || (is_elsewhere && !is_of_codex) {
            return Ok(None);
        }
        let id = conversation.id.clone();
        ensure!(!id.0.is_empty(), "it has no id");
        let is_here = store.has(&id);
        if is_here && let Some(reason) = reason_to_keep(store, &conversation) {
            return Ok(Some(format!("skipped {id}: {reason}")));
        }
        if is_here {
            self.delete(&id)?;
        }

        // What another program's model was shown must not reach ours, which may be another vendor's.
        let redactor = Redactor::default();
        redactor.learn(self.own_secrets.iter().cloned());
        redactor.learn(secrets_of_workspace(&workspace));
        redactor.learn(conversation.secrets_read());
        let store_image = |data: &str| Handle::current().block_on(add_base64(&self.ctx, data));
        let program = conversation.program;
        let log = writer::write(conversation, workspace, &redactor, &store_image)?;
        store.adopt(&log.header, &log.events)?;

        let title = store.title(&id).unwrap_or_default();
        let folder = self.launch.abbreviate(&log.header.cwd);
        let verb = if is_here { "updated" } else { "imported" };
        let told = format!("{verb} {id}: {program} in {folder}: {title}");
        match damaged.first() {
            None => Ok(Some(told)),
            Some(line) => {
                let count = counted(damaged.len(), ["damaged line", "damaged lines"]);
                Ok(Some(format!("{told}; without {count}, the first at {}:{line}", path.display())))
            }
        }
    }
}

/// Why our copy of the conversation stays. `None` if it is out of date and has nothing of its own.
fn reason_to_keep(store: &dyn SessionStore, conversation: &Conversation) -> Option<String> {
    let mut imported_until = None;
    let mut ends_at_handover = false;
    let read = store.read(&conversation.id, &mut |event| {
        ends_at_handover = writer::is_handover(&event);
        if ends_at_handover {
            imported_until = Some(event.time);
        }
        Flow::Continue(())
    });
    let newer = imported_until.map_or(0, |time| conversation.messages_after(time));
    if newer == 0 {
        return Some("it is here already".to_owned());
    }
    if read.is_ok() && ends_at_handover && !store.is_open(&conversation.id) {
        return None;
    }
    Some(format!(
        "it has {} in {}, and was used here too; to keep both, fork it here, delete it and import again",
        counted(newer, ["newer message", "newer messages"]),
        conversation.program
    ))
}
