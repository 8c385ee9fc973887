//! The versions of files, for `ctx.fs`: what a write expects to find, and what the model has seen.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::seams::fs::{Fs, Opened, Page, SeenFiles, Stamp, Window};
use crate::seams::tools::{Execution, ToolError};
use crate::support::file::without_bom;
use crate::support::secrets::first_mark;

const MOST_OBSERVED_BYTES: usize = 4 << 20;

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum Expected {
    CreateIfAbsent,
    ReplaceIfVersion { version: String },
}

impl Expected {
    pub fn check(&self, file: &Opened) -> Result<(), ToolError> {
        let path = &file.path;
        match self {
            Self::CreateIfAbsent if file.exists() => {
                Err(ToolError::new("FS_NOT_OBSERVED", format!("{path} exists already")))
            }
            Self::ReplaceIfVersion { version }
                if version_of(&file.stamp).as_ref() != Some(version) =>
            {
                Err(ToolError::new("FS_STALE_VERSION", format!("{path} has changed meanwhile")))
            }
            _ => Ok(()),
        }
    }
}

/// As text, since a JavaScript number cannot hold it.
pub fn version_of(stamp: &Stamp) -> Option<String> {
    stamp.version.map(|version| version.0.to_string())
}

/// Mending bytes that are not UTF-8 would spoil the file when the text is written back.
pub fn text_of(file: &Opened) -> Result<&str, ToolError> {
    let path = &file.path;
    if !file.exists() {
        return Err(ToolError::new("FS_NOT_FOUND", format!("{path} does not exist")));
    }
    let not_text = |_| ToolError::new("FS_NOT_TEXT", format!("{path} is not UTF-8 text"));
    str::from_utf8(&file.content).map(without_bom).map_err(not_text)
}

/// The model may hand back what it was shown in place of a secret, and that must not replace the secret.
pub fn refuse_new_mark(file: &Opened, text: &str) -> Result<(), ToolError> {
    let earlier = String::from_utf8_lossy(&file.content);
    let Some(mark) = text.lines().filter_map(first_mark).find(|mark| !earlier.contains(mark))
    else {
        return Ok(());
    };
    let message = format!("{} was not written: {mark} only stands for a secret", file.path);
    Err(ToolError::new("SECRET_MARK", message))
}

pub fn written(before: &Opened, after: &Stamp) -> Value {
    let operation = if before.exists() { "update" } else { "create" };
    json!({ "operation": operation, "version": version_of(after), "before": text_of(before).ok() })
}

/// A plugin's tool has shown the model the file, as one that takes the place of `read` does. Without
/// this, `write` would ask for a reading that the model has no way to make.
pub async fn note_seen(fs: &dyn Fs, call: &Execution, path: &str) -> Result<(), ToolError> {
    let most = MOST_OBSERVED_BYTES;
    let whole = Window { first: 1, lines: most as u64, bytes: most, width: most, verbatim: false };
    if let Page::File(lines) = fs.read(call, path, whole).await?
        && let Some(seen) = call.agent().ctx().get::<dyn SeenFiles>()
    {
        seen.note_read(call, &lines.stamp, &lines.excerpt);
    }
    Ok(())
}
