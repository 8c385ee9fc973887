//! `dsh session import`

mod convert;
mod source;

use std::path::{Path, PathBuf};

use anyhow::{Context as _, ensure};

use self::convert::Converted;
use super::in_store;
use crate::cli::commands::Invocation;
use crate::core::session::SessionStore;
use crate::seams::launch::{Exit, Notices};
use crate::support::text::visible;
use crate::support::words::counted;

/// Copy in DeepSeek Harness's logs, or exported ones. Ids are kept, and the originals left alone
#[derive(clap::Args)]
pub struct Import {
    /// A log, or a folder to look through. The default is $DSH_HOME/sessions
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
}

impl Import {
    pub async fn run(mut self, with: &Invocation) -> anyhow::Result<Exit> {
        let notices = with.need::<Notices>()?;
        if self.paths.is_empty() {
            let usual = with.launch.home.join("sessions");
            if source::logs_under(&usual).is_empty() {
                notices.post(format!("{} has no logs to import", usual.display()));
                return Ok(Exit::Success);
            }
            self.paths.push(usual);
        }
        let mut logs = Vec::new();
        for path in &self.paths {
            let found = source::logs_under(path);
            ensure!(!found.is_empty(), "there is no log at {}", path.display());
            logs.extend(found);
        }
        let mut exit = Exit::Success;
        for log in logs {
            let here = with.launch.cwd.clone();
            match in_store(with, move |store| import(store, &log, &here)).await {
                Ok(told) => with.print(format!("{}\n", visible(&told))).await?,
                Err(error) => {
                    notices.post(format!("{error:#}"));
                    exit = Exit::Failure;
                }
            }
        }
        Ok(exit)
    }
}

/// A session with no workspace of its own gets `here`.
fn import(store: &dyn SessionStore, path: &Path, here: &Path) -> anyhow::Result<String> {
    let (shown, mut lines) = (path.display(), source::LineReader::open(path)?);
    let mut log = (lines.next_value().and_then(|first| first.context("the file is empty")))
        .and_then(|header| Converted::start(header, here))
        .with_context(|| format!("{shown} is not imported"))?;
    let id = log.header.id.clone();
    if store.has(&id) {
        return Ok(format!("skipped {id}: it is here already"));
    }
    let read = (|| {
        while let Some(line) = lines.next_value()? {
            log.add(line)?;
        }
        anyhow::Ok(())
    })();
    let narrowed = log.withdraw_grants()?;
    store.adopt(&log.header, &log.events).with_context(|| format!("{shown} is not imported"))?;
    read.with_context(|| {
        format!("{shown}:{}: {id} is imported only up to this line, which is damaged", lines.number)
    })?;
    let note = if narrowed { "; its wider sandbox is not kept" } else { "" };
    Ok(format!("imported {id}: {}{note}", counted(log.events.len(), ["event", "events"])))
}
