//! A change to a file: worked out on its bytes, shown as a diff, and saved.

mod atoms;
mod diff;
mod edit;
mod miss;
mod splice;
#[cfg(test)]
mod tests;

use bytes::Bytes;

use self::diff::Diff;
use crate::seams::fs::{Fs, Opened, Saved};
use crate::seams::tools::{Execution, Outcome, Output, ToolError};
use crate::session::{Body, Card};

const CARD_BYTES: usize = 16_000;
/// Whoever is asked to approve a change should see all of it.
const PREVIEW_BYTES: usize = 1 << 20;

pub enum Change {
    Whole(String),
    Replace { old: String, new: String, which: Occurrences },
    Insert { after: usize, text: String },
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
        let (_, diff) = self.work_out(file.clone(), PREVIEW_BYTES).await.ok()?;
        // Where the write would land, which a link could otherwise hide.
        let real = std::path::Path::new(&file.stamp.path);
        let path = real.strip_prefix(call.agent().cwd()).unwrap_or(real).display().to_string();
        Some(Body::Diff { path, unified: diff.unified })
    }

    pub async fn make(self, fs: &dyn Fs, call: &Execution, path: &str) -> Outcome {
        let file = fs.open(call, path).await?;
        let (Changed { content, remark }, diff) = self.work_out(file.clone(), CARD_BYTES).await?;
        if file.exists() && file.content == content {
            return Ok(Output::new(format!("{path} already has that content."), "unchanged"));
        }
        let after = Bytes::from(content);
        fs.save(call, &file, after.clone()).await?;
        let (agent, before) = (call.agent().clone(), file.content.clone());
        let saved =
            Saved { agent, path: file.stamp.path.clone(), before, after, remarks: Vec::new() };
        let remarks = call.agent().ctx().waterfall(saved, async |saved| saved.remarks).await;
        let remark = remarks.iter().fold(remark, |all, more| format!("{all}\n{more}"));
        let summary = format!("+{} -{}", diff.added, diff.removed);
        let verb = if file.exists() { "Updated" } else { "Created" };
        let text = format!("{verb} {path} ({summary}).{remark}");
        let body = Some(Body::Diff { path: path.to_owned(), unified: diff.unified });
        Ok(Output { text, card: Card { summary, body, ..Card::default() }, ..Output::default() })
    }

    async fn work_out(self, file: Opened, diff_bytes: usize) -> Result<(Changed, Diff), ToolError> {
        if !file.exists() && !matches!(self, Self::Whole(_)) {
            let message =
                format!("{} does not exist; grep for the text to find its file", file.path);
            return Err(ToolError::new("FS_NOT_FOUND", message));
        }
        let work = tokio::task::spawn_blocking(move || {
            let changed = self.apply(&file.content)?;
            let diff = Diff::between(&file.content, &changed.content, diff_bytes);
            Ok((changed, diff))
        });
        work.await.map_err(|error| ToolError::new("TOOL_FAILED", error.to_string()))?
    }

    fn apply(&self, before: &[u8]) -> Result<Changed, ToolError> {
        let body = before.strip_prefix(BOM.as_bytes()).unwrap_or(before);
        let bom = &before[..before.len() - body.len()];
        // The model never sees a file's BOM, so one that it sends is the same one.
        let text = |text| if bom.is_empty() { text } else { str::trim_start_matches(text, BOM) };
        let mut changed = match self {
            Self::Whole(new) => edit::rewrite(body, text(new))?,
            Self::Replace { old, new, .. }
                if !bom.is_empty()
                    && old.strip_prefix(BOM) == Some(new)
                    && body.starts_with(new.as_bytes()) =>
            {
                return Ok(Changed::converted(body.into()));
            }
            Self::Replace { old, new, which } => edit::replace(body, text(old), text(new), *which)?,
            Self::Insert { after, text: new } => edit::insert(body, *after, text(new))?,
        };
        changed.content.splice(..0, bom.iter().copied());
        Ok(match self {
            // The file's conventions are kept, unless changing them is all that was asked for.
            Self::Whole(new)
                if changed.content == before
                    && str::from_utf8(before).is_ok_and(|before| before != new) =>
            {
                Changed::converted(new.as_bytes().into())
            }
            _ => changed,
        })
    }
}

const BOM: &str = "\u{feff}";
