//! `edit`: replaces text in a file, in one place or in several.

use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::advice::advised;
use super::change::{Change, Occurrences, Replacement};
use super::notebook::{CellAction, CellChange, CellKind};
use crate::log::Body;
use crate::seams::fs::Fs;
use crate::seams::sandbox::{JUSTIFICATION, PERMISSIONS};
use crate::seams::tools::{Access, Execution, Outcome, Tool, ToolError};

pub struct Edit(pub Arc<dyn Fs>);

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    file_path: String,
    old_string: Option<String>,
    new_string: Option<String>,
    replace_all: Option<bool>,
    /// Several at once: in order, all or none
    edits: Option<Vec<OneEdit>>,
    cell: Option<String>,
    cell_action: Option<CellAction>,
    cell_type: Option<CellKind>,
    insert_line: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
pub struct OneEdit {
    pub old_string: String,
    pub new_string: String,
    pub replace_all: Option<bool>,
}

impl OneEdit {
    pub fn into_replacement(self) -> Replacement {
        let which = match self.replace_all {
            Some(true) => Occurrences::All,
            _ => Occurrences::Only { otherwise: ", or set replace_all" },
        };
        Replacement { old: self.old_string, new: self.new_string, which }
    }
}

impl Args {
    fn into_change(self) -> Result<(Change, String), ToolError> {
        // Some models fill every parameter, with blanks where they mean nothing.
        let is_given = |text: &Option<String>| text.as_ref().is_some_and(|text| !text.is_empty());
        let edits = self.edits.unwrap_or_default();
        let names_a_cell = is_given(&self.cell) || self.cell_action.is_some();
        let change = if !edits.is_empty() {
            if is_given(&self.old_string)
                || is_given(&self.new_string)
                || names_a_cell
                || self.insert_line.is_some()
            {
                let message = "give either `edits`, or one `old_string` and `new_string`";
                return Err(ToolError::invalid_args(message));
            }
            let with_default = |edit: OneEdit| OneEdit {
                replace_all: edit.replace_all.or(self.replace_all),
                ..edit
            };
            Change::Replace(
                edits.into_iter().map(with_default).map(OneEdit::into_replacement).collect(),
            )
        } else if let Some(after) = self.insert_line {
            if is_given(&self.old_string) || names_a_cell {
                return Err(ToolError::invalid_args("give either `insert_line` or `old_string`"));
            }
            Change::Insert { after, text: self.new_string.ok_or_else(|| missing("new_string"))? }
        } else if names_a_cell {
            if is_given(&self.old_string) {
                let message = "give either `cell`, to change all of it, or `old_string`";
                return Err(ToolError::invalid_args(message));
            }
            let action = self.cell_action.unwrap_or_default();
            let source = match self.new_string {
                None if action != CellAction::Delete => return Err(missing("new_string")),
                source => source.unwrap_or_default(),
            };
            let cell = self.cell.unwrap_or_else(|| "0".to_owned());
            Change::Cell(CellChange { cell, action, kind: self.cell_type, source })
        } else {
            let edit = OneEdit {
                old_string: self.old_string.ok_or_else(|| missing("old_string"))?,
                new_string: self.new_string.ok_or_else(|| missing("new_string"))?,
                replace_all: self.replace_all,
            };
            Change::Replace(vec![edit.into_replacement()])
        };
        Ok((change, self.file_path))
    }
}

fn missing(name: &str) -> ToolError {
    ToolError::invalid_args(format!(
        "`{name}` is missing; give `old_string` and `new_string`, or `edits`"
    ))
}

#[async_trait]
impl Tool for Edit {
    const NAME: &str = "edit";
    const DESCRIPTION: &str =
        "Replace exact text in a file, read or not. old_string must be unique, unless replace_all.";
    const ACCESS: Access = Access::Write;
    /// A notebook tells of those for cells when it is read, and a denial of the last two.
    const UNSENT: &[&str] =
        &["cell", "cell_action", "cell_type", "insert_line", PERMISSIONS, JUSTIFICATION];
    type Args = Args;

    fn title(args: &Args) -> String {
        args.file_path.clone()
    }

    async fn preview(&self, args: Args, call: &Execution) -> Option<Body> {
        let (change, path) = args.into_change().ok()?;
        change.preview(&*self.0, call, &path).await
    }

    async fn run(&self, args: Args, call: &Execution) -> Outcome {
        let (change, path) = args.into_change()?;
        match change.make(&*self.0, call, &path).await {
            Err(error) => Err(advised(error, &*self.0, call, &path).await),
            made => made,
        }
    }
}
