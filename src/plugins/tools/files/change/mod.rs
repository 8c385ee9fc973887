//! A change to a file: worked out on its bytes, checked, saved, and shown as a diff.

mod apply;
mod atoms;
mod checks;
mod diff;
mod edit;
mod miss;
mod secrets;
mod splice;
mod surroundings;
#[cfg(test)]
mod tests;

use bytes::Bytes;
use serde_json::json;

use self::apply::Author;
use self::diff::Diff;
use super::admission::admit_as;
use super::notebook::{CellChange, check_seen, is_notebook, is_notebook_name};
use crate::log::{Body, Card};
use crate::seams::fs::{Fs, LineChanges, Opened, Saved, SeenFiles, Stamp};
use crate::seams::tools::{Execution, FileChange, Outcome, Output, ToolError};
use crate::support::content::why_not_text;
use crate::support::secrets::Redactor;
use crate::support::task;

const BOM: &str = "\u{feff}";
const CARD_BYTES: usize = 16_000;
/// Whoever is asked to approve a change should see all of it.
const PREVIEW_BYTES: usize = 1 << 20;

pub enum Change {
    Whole(String),
    /// Each is made on what the one before has left.
    Replace(Vec<Replacement>),
    Insert {
        after: usize,
        text: String,
    },
    Cell(CellChange),
}

pub struct Replacement {
    pub old: String,
    pub new: String,
    pub which: Occurrences,
}

#[derive(Clone, Copy)]
pub enum Occurrences {
    /// `otherwise` ends the advice for when there are several.
    Only {
        otherwise: &'static str,
    },
    All,
}

/// A file's next content, and anything about how it came about that the model should know.
struct Changed {
    content: Vec<u8>,
    remark: String,
}

impl Changed {
    /// A diff shows nothing of such a change.
    fn converted(content: Vec<u8>) -> Self {
        Self { content, remark: " Only the line endings or the BOM changed.".to_owned() }
    }
}

impl Change {
    pub async fn preview(self, fs: &dyn Fs, call: &Execution, path: &str) -> Option<Body> {
        let file = fs.open(call, path).await.ok()?;
        let (_, diff) = self.work_out(call, file.clone(), PREVIEW_BYTES).await.ok()?;
        // Where the write would land, which a link could otherwise hide.
        Some(Body::Diff { path: from_workspace(call, &file), unified: diff.unified })
    }

    pub async fn make(self, fs: &dyn Fs, call: &Execution, path: &str) -> Outcome {
        let file = fs.open(call, path).await?;
        let seen = call.agent().ctx().get::<dyn SeenFiles>();
        let is_whole = matches!(self, Self::Whole(_));
        if file.exists() && !is_whole && seen.as_ref().is_some_and(|it| !it.knows(call, &file, &[]))
        {
            // An edit shows lines of its file, hit or miss, so reading it must be allowed too.
            admit_as(call, "read", json!({ "file_path": path })).await?;
        }
        if let Self::Cell(change) = &self
            && seen.is_some()
        {
            check_seen(call, &file.content, change)?;
        }
        let (changed, diff) = self.work_out(call, file.clone(), CARD_BYTES).await?;
        if file.exists() && file.content == changed.content {
            return Ok(Output::new(format!("{path} already has that content."), "unchanged"));
        }
        let lines = LineChanges { runs: diff.runs, is_whole };
        if let Some(seen) = seen.as_ref().filter(|_| is_whole && file.exists()) {
            seen.check_overwrite(call, &file, &lines).map_err(|error| explained(error, &file))?;
        }
        let after = Bytes::from(changed.content);
        let stamp = fs.save(call, &file, after.clone()).await?;
        call.scope.note_file_change(FileChange {
            path: stamp.path.clone(),
            before: file.exists().then(|| file.content.clone()),
            after: after.clone(),
        });

        let summary = format!("+{} -{}", diff.added, diff.removed);
        let verb = if file.exists() { "Updated" } else { "Created" };
        let mut text = format!("{verb} {path} ({summary}).{}", changed.remark);
        if let Some(seen) = seen {
            text += &note_and_show(&*seen, call, &file, (&stamp, &after), &lines);
        }
        for remark in remarks_of_listeners(call, &file, after).await {
            text += &format!("\n{remark}");
        }
        // Those who read a card take its path from the workspace.
        let path =
            if call.agent().has_moved() { from_workspace(call, &file) } else { path.to_owned() };
        let body = Some(Body::Diff { path, unified: diff.unified });
        Ok(Output { text, card: Card { summary, body, ..Card::default() }, ..Output::default() })
    }

    async fn work_out(
        mut self,
        call: &Execution,
        file: Opened,
        diff_bytes: usize,
    ) -> Result<(Changed, Diff), ToolError> {
        let author = if call.is_from_program() { Author::Program } else { Author::Model };
        let redactor = call.agent().ctx().get::<Redactor>();
        let work = task::spawn_blocking(move || {
            if let Some(redactor) = redactor {
                self.restore_secrets(&redactor, &file.content)?;
            }
            let changed = self.apply_to_file(&file, author)?;
            let diff = Diff::between(&file.content, &changed.content, diff_bytes);
            Ok((changed, diff))
        });
        work.await.map_err(|error| ToolError::new("TOOL_FAILED", error.to_string()))?
    }
}

/// Reading cannot show the lines of some files, so the usual advice would send the model in a circle.
fn explained(error: ToolError, file: &Opened) -> ToolError {
    let path = &file.path;
    let problem = if is_notebook_name(path) && is_notebook(&file.content) {
        "is a notebook, whose outputs and settings a write would lose; edit its cells".to_owned()
    } else if let Some(problem) = why_not_text(&file.content, file.content.len() as u64) {
        problem
    } else {
        return error;
    };
    let message = format!("{path} was not replaced. It {problem}. To discard it, delete it first");
    ToolError { message, ..error }
}

/// Returns the lines round the change, if the model made it without knowing them.
fn note_and_show(
    seen: &dyn SeenFiles,
    call: &Execution,
    before: &Opened,
    (stamp, after): (&Stamp, &[u8]),
    lines: &LineChanges,
) -> String {
    let replaced: Vec<_> = lines.changed().map(|run| run.before.clone()).collect();
    let can_show = before.exists()
        && !lines.is_whole
        && !call.is_from_program()
        && !is_notebook_name(&before.path);
    let must_show = can_show && !seen.knows(call, before, &replaced);
    seen.note_change(call, before, stamp, lines);
    if !must_show {
        return String::new();
    }
    let (text, excerpts) = surroundings::of(after, lines);
    for excerpt in &excerpts {
        seen.note_read(call, stamp, excerpt);
    }
    text
}

fn from_workspace(call: &Execution, file: &Opened) -> String {
    let real = std::path::Path::new(&file.stamp.path);
    real.strip_prefix(call.agent().cwd()).unwrap_or(real).display().to_string()
}

async fn remarks_of_listeners(call: &Execution, file: &Opened, after: Bytes) -> Vec<String> {
    let saved = Saved {
        agent: call.agent().clone(),
        path: file.stamp.path.clone(),
        before: file.content.clone(),
        after,
        remarks: Vec::new(),
    };
    call.agent().ctx().waterfall(saved, async |saved| saved.remarks).await
}
