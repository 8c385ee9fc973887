//! Works out a file's next content.

use super::{BOM, Change, Changed, Replacement, checks, edit};
use crate::plugins::tools::files::notebook::{self, is_notebook, is_notebook_name};
use crate::seams::fs::Opened;
use crate::seams::tools::ToolError;
use crate::support::content::why_not_text;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Author {
    /// It is shown no line endings and no BOM, so the file's own are kept.
    Model,
    /// It reads byte for byte, and so writes byte for byte.
    Program,
}

impl Change {
    pub(super) fn apply_to_file(
        &self,
        file: &Opened,
        author: Author,
    ) -> Result<Changed, ToolError> {
        let before = &file.content[..];
        let mut changed = match self {
            Self::Whole(new) if author == Author::Program => plain(new.as_bytes().into()),
            Self::Whole(_) => self.apply(before)?,
            _ if !file.exists() => self.create(&file.path)?,
            Self::Replace(replacements) if is_notebook_name(&file.path) && is_notebook(before) => {
                replace_in_notebook(before, replacements, author)?
            }
            _ => {
                if let Some(problem) = why_not_text(before, before.len() as u64) {
                    let message = format!("{} was not changed. It {problem}", file.path);
                    return Err(ToolError::new("FS_NOT_TEXT", message));
                }
                self.apply(before)?
            }
        };
        checks::no_new_marks(before, &changed.content)?;
        changed.remark += checks::one_encoding(before, &changed.content)?;
        Ok(changed)
    }

    /// Other harnesses create a file by replacing nothing with its content.
    fn create(&self, path: &str) -> Result<Changed, ToolError> {
        if let Self::Replace(replacements) = self
            && let [first, rest @ ..] = &replacements[..]
            && first.old.is_empty()
        {
            return replace_each(first.new.as_bytes(), rest);
        }
        let message = format!("{path} does not exist; grep for the text to find its file");
        Err(ToolError::new("FS_NOT_FOUND", message))
    }

    pub(super) fn apply(&self, before: &[u8]) -> Result<Changed, ToolError> {
        match self {
            Self::Whole(new) => rewrite(before, new),
            Self::Replace(replacements) => replace_each(before, replacements),
            Self::Insert { after, text } => {
                let file = Split::of(before);
                Ok(file.rejoin(edit::insert(file.body, *after, file.typed(text))?))
            }
            Self::Cell(change) => notebook::change_cell(before, change).map(plain),
        }
    }
}

fn plain(content: Vec<u8>) -> Changed {
    Changed { content, remark: String::new() }
}

/// A file with its BOM, if any, set aside.
struct Split<'a> {
    bom: &'a [u8],
    body: &'a [u8],
}

impl<'a> Split<'a> {
    fn of(file: &'a [u8]) -> Self {
        let length = if file.starts_with(BOM.as_bytes()) { BOM.len() } else { 0 };
        let (bom, body) = file.split_at(length);
        Self { bom, body }
    }

    /// The model never sees a file's BOM, so one that it sends is the same one.
    fn typed<'t>(&self, text: &'t str) -> &'t str {
        if self.bom.is_empty() { text } else { text.trim_start_matches(BOM) }
    }

    fn rejoin(&self, mut changed: Changed) -> Changed {
        changed.content.splice(..0, self.bom.iter().copied());
        changed
    }
}

fn rewrite(before: &[u8], new: &str) -> Result<Changed, ToolError> {
    let file = Split::of(before);
    let changed = file.rejoin(edit::rewrite(file.body, file.typed(new))?);
    // The file's conventions are kept, unless changing them is all that was asked for.
    if changed.content == before && str::from_utf8(before).is_ok_and(|before| before != new) {
        return Ok(Changed::converted(new.as_bytes().into()));
    }
    Ok(changed)
}

fn replace_each(before: &[u8], replacements: &[Replacement]) -> Result<Changed, ToolError> {
    let mut all = plain(before.to_vec());
    for (replacement, number) in replacements.iter().zip(1..) {
        let changed = replace(&all.content, replacement).map_err(|mut error| {
            if replacements.len() > 1 {
                error.message = format!(
                    "edit {number} of {} failed, so send them all again: {}",
                    replacements.len(),
                    error.message
                );
            }
            error
        })?;
        all.content = changed.content;
        all.remark += &changed.remark;
    }
    Ok(all)
}

fn replace(
    before: &[u8],
    Replacement { old, new, which }: &Replacement,
) -> Result<Changed, ToolError> {
    let file = Split::of(before);
    let removes_the_bom = !file.bom.is_empty()
        && old.strip_prefix(BOM) == Some(new)
        && file.body.starts_with(new.as_bytes());
    if removes_the_bom {
        return Ok(Changed::converted(file.body.into()));
    }
    if old.is_empty() && file.body.is_empty() {
        return Ok(file.rejoin(plain(new.as_bytes().into())));
    }
    Ok(file.rejoin(edit::replace(file.body, file.typed(old), file.typed(new), *which)?))
}

/// The text may be a cell's source, as `read` shows it, or JSON, as `grep` and a program see it.
fn replace_in_notebook(
    before: &[u8],
    replacements: &[Replacement],
    author: Author,
) -> Result<Changed, ToolError> {
    let in_json = || replace_each(before, replacements).ok().filter(|it| is_notebook(&it.content));
    if author == Author::Program
        && let Some(changed) = in_json()
    {
        return Ok(changed);
    }
    let in_cells = notebook::change_sources(before, |sources| {
        let changed = replace_each(sources.as_bytes(), replacements)?;
        Ok(String::from_utf8_lossy(&changed.content).into_owned())
    });
    match in_cells {
        Ok(content) => Ok(Changed { content, remark: " Outputs are as they were.".to_owned() }),
        Err(error) if error.code == "FS_EDIT_NOT_FOUND" => in_json().ok_or(error),
        Err(error) => Err(error),
    }
}
