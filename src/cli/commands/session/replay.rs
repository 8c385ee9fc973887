//! `dsh session replay`

use std::fmt::Write;
use std::path::PathBuf;

use regex::Regex;

use super::in_store;
use crate::cli::commands::Invocation;
use crate::core::session::Flow;
use crate::log::StepId;
use crate::seams::launch::{Exit, Notices};
use crate::seams::replay::{Difference, Log, ReplayFinding, ReplayOptions, Replays};
use crate::support::task;
use crate::support::text::visible;
use crate::support::words::counted;

const MOST_DIFF_LINES: usize = 60;

/// Run a session again in a scratch copy, with its recorded replies, and fail if anything differs
#[derive(clap::Args)]
pub struct ReplayCommand {
    /// An id, the start of one, or a log's .jsonl file
    id: String,
    /// Text that may differ, such as a time; may be repeated
    #[arg(long, value_name = "REGEX")]
    ignore: Vec<Regex>,
    /// Copy this folder, not the session's own
    #[arg(long)]
    here: bool,
    /// Run what ran outside the sandbox outside it again
    #[arg(long)]
    full_access: bool,
    /// Keep the replay as a session of its own
    #[arg(long)]
    keep: bool,
}

impl ReplayCommand {
    pub async fn run(self, with: &Invocation) -> anyhow::Result<Exit> {
        let log = load(with, self.id).await?;
        let is_here = self.here || !log.header.cwd.is_dir();
        let folder = if is_here { &with.launch.cwd } else { &log.header.cwd }.clone();
        if is_here && !self.here {
            let gone = log.header.cwd.display();
            with.need::<Notices>()?.post(format!("{gone} is gone, so this folder is copied"));
        }
        let (ignored, full_access, keep) = (self.ignore, self.full_access, self.keep);
        let options = ReplayOptions { folder, ignored, full_access, keep };
        let finding = with.need::<dyn Replays>()?.check(log, options).await?;
        let json = || serde_json::to_string(&finding).map(|text| text + "\n");
        with.print(if with.launch.flags.json { json()? } else { report(&finding)? }).await?;
        Ok(if finding.difference.is_none() { Exit::Success } else { Exit::Failure })
    }
}

async fn load(with: &Invocation, id: String) -> anyhow::Result<Log> {
    if id.contains('/') || id.ends_with(".jsonl") {
        return task::spawn_blocking(move || Log::read(&PathBuf::from(id))).await?;
    }
    let read = in_store(with, move |store| {
        let (header, mut events) = (store.find(&id)?.header, Vec::new());
        store.fold(&header.id, &mut |event, _| {
            events.push(event.clone());
            Flow::Continue(())
        })?;
        Ok(Log { header, events })
    });
    read.await
}

fn report(finding: &ReplayFinding) -> Result<String, std::fmt::Error> {
    let (requests, results) = (
        counted(finding.requests, ["request", "requests"]),
        counted(finding.results, ["result", "results"]),
    );
    let mut text = String::new();
    match &finding.difference {
        None => writeln!(text, "No difference in {requests} and {results}.")?,
        Some(Difference { at: StepId { turn, step }, what, diff }) => {
            writeln!(text, "The first difference is at turn {turn}, step {step}, in {what}:\n")?;
            let mut lines = diff.lines();
            lines.by_ref().take(MOST_DIFF_LINES).try_for_each(|line| writeln!(text, "{line}"))?;
            if let more @ 1.. = lines.count() {
                writeln!(text, "({more} more lines, which --json has)")?;
            }
            writeln!(text, "\nBefore it, {requests} and {results} were the same.")?;
        }
    }
    finding.notes.iter().try_for_each(|note| writeln!(text, "Note: {note}."))?;
    if let Some(id) = &finding.kept {
        writeln!(text, "The replay is session {id}.")?;
    }
    Ok(visible(&text).into_owned())
}
