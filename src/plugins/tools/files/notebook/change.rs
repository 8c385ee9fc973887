//! Changes cells, and keeps every other byte of the notebook as its own program wrote it.

use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::ser::PrettyFormatter;
use serde_json::value::RawValue;
use serde_json::{Serializer, Value, json};

use super::{Cell, Notebook};
use crate::seams::tools::ToolError;

/// Stands between sources while they are edited as one text. No model types it, so no edit spans it.
const CELL_BREAK: &str = "\n\u{1e}\n";

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum CellAction {
    #[default]
    Replace,
    Insert,
    Delete,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum CellKind {
    Code,
    Markdown,
    Raw,
}

impl CellKind {
    fn name(self) -> &'static str {
        match self {
            Self::Code => "code",
            Self::Markdown => "markdown",
            Self::Raw => "raw",
        }
    }
}

pub struct CellChange {
    /// Its number from 1, or its id.
    pub cell: String,
    pub action: CellAction,
    pub kind: Option<CellKind>,
    pub source: String,
}

/// Gives `edit` the sources of all cells as one text, and puts back those that it changed.
pub fn change_sources(
    content: &[u8],
    edit: impl FnOnce(&str) -> Result<String, ToolError>,
) -> Result<Vec<u8>, ToolError> {
    let notebook = parse(content)?;
    let sources: Vec<&str> = notebook.cells.iter().map(|cell| cell.source.as_str()).collect();
    let edited = edit(&sources.join(CELL_BREAK))?;
    let edited: Vec<&str> = edited.split(CELL_BREAK).collect();
    if edited.len() != sources.len() {
        let message = "nothing was changed: the text to replace must lie within one cell, which \
            has no newline before its first line or after its last";
        return Err(ToolError::new("FS_EDIT_NOT_FOUND", message));
    }
    let mut text = notebook.text.to_owned();
    // From the end, so that the places of the earlier ones stay right.
    for (cell, source) in notebook.cells.iter().zip(edited).rev() {
        if cell.source != source {
            let (span, json) = notebook.new_source(cell, source);
            text.replace_range(span, &json);
        }
    }
    Ok(text.into_bytes())
}

pub fn change_cell(content: &[u8], change: &CellChange) -> Result<Vec<u8>, ToolError> {
    let notebook = parse(content)?;
    let cells = &notebook.cells;
    let number = notebook.number_of(&change.cell);
    let least = if change.action == CellAction::Insert { 0 } else { 1 };
    let Some(number) = number.filter(|number| (least..=cells.len()).contains(number)) else {
        let message = format!(
            "there is no cell `{}`; give a number from {least} to {}",
            change.cell,
            cells.len()
        );
        return Err(ToolError::invalid_args(message));
    };
    let (span, json) = match change.action {
        CellAction::Insert => notebook.insertion(number, change),
        CellAction::Delete => (notebook.span_to_delete(number - 1), String::new()),
        CellAction::Replace => notebook.replacement(&cells[number - 1], change),
    };
    let mut text = notebook.text.to_owned();
    text.replace_range(span, &json);
    Ok(text.into_bytes())
}

fn parse(content: &[u8]) -> Result<Notebook<'_>, ToolError> {
    let message = "this file is not a valid notebook, so it has no cells; edit it as text";
    Notebook::parse(content).ok_or_else(|| ToolError::invalid_args(message))
}

impl Notebook<'_> {
    fn span(&self, part: &RawValue) -> Range<usize> {
        let start = part.get().as_ptr().addr() - self.text.as_ptr().addr();
        start..start + part.get().len()
    }

    fn new_source(&self, cell: &Cell, source: &str) -> (Range<usize>, String) {
        let is_one_string = cell.fields.source.get().starts_with('"');
        let value = if is_one_string { json!(source) } else { lines_of(source) };
        (self.span(cell.fields.source), self.spelled(&value, 3))
    }

    fn replacement(&self, cell: &Cell, change: &CellChange) -> (Range<usize>, String) {
        match change.kind.filter(|kind| kind.name() != cell.fields.cell_type) {
            None => self.new_source(cell, &change.source),
            Some(kind) => {
                let mut new = self.new_cell(kind, &change.source);
                let old: Value = serde_json::from_str(cell.raw.get()).unwrap_or_default();
                for kept in ["id", "metadata"] {
                    if let Some(value) = old.get(kept) {
                        new[kept] = value.clone();
                    }
                }
                (self.span(cell.raw), self.spelled(&new, 2))
            }
        }
    }

    fn insertion(&self, after: usize, change: &CellChange) -> (Range<usize>, String) {
        let cell = self.new_cell(change.kind.unwrap_or(CellKind::Code), &change.source);
        let Some(first) = self.cells.first() else {
            return (self.span(self.list), self.spelled(&json!([cell]), 1));
        };
        let json = self.spelled(&cell, 2);
        let separator = format!(",{}", self.line_break(2));
        if after == 0 {
            let start = self.span(first.raw).start;
            return (start..start, json + &separator);
        }
        let end = self.span(self.cells[after - 1].raw).end;
        (end..end, separator + &json)
    }

    /// The cell and one of the commas beside it.
    fn span_to_delete(&self, index: usize) -> Range<usize> {
        let own = self.span(self.cells[index].raw);
        if let Some(next) = self.cells.get(index + 1) {
            return own.start..self.span(next.raw).start;
        }
        if index > 0 {
            return self.span(self.cells[index - 1].raw).end..own.end;
        }
        let list = self.span(self.list);
        list.start + 1..list.end - 1
    }

    /// Its keys are in the order in which Jupyter writes them.
    fn new_cell(&self, kind: CellKind, source: &str) -> Value {
        let is_code = matches!(kind, CellKind::Code);
        let mut cell = json!({ "cell_type": kind.name() });
        if is_code {
            cell["execution_count"] = Value::Null;
        }
        if self.has_ids {
            cell["id"] = self.unused_id().into();
        }
        cell["metadata"] = json!({});
        if is_code {
            cell["outputs"] = json!([]);
        }
        cell["source"] = lines_of(source);
        cell
    }

    /// It is not random, so that a preview and a replay show the same change.
    fn unused_id(&self) -> String {
        let is_unused = |id: &String| self.cells.iter().all(|it| it.fields.id.as_ref() != Some(id));
        (1_u64..).map(|number| format!("added-{number}")).find(is_unused).unwrap_or_default()
    }

    /// One level of the file's indentation, unless it is all on one line.
    fn indent(&self) -> Option<&str> {
        let (_, after_brace) = self.text.split_once('{')?;
        let (blanks, _) = after_brace.split_once('"')?;
        Some(blanks.rsplit_once('\n')?.1)
    }

    fn line_break(&self, depth: usize) -> String {
        let ending = if self.text.contains("\r\n") { "\r\n" } else { "\n" };
        self.indent().map(|indent| ending.to_owned() + &indent.repeat(depth)).unwrap_or_default()
    }

    /// As JSON in the file's layout, for a place that is `depth` levels in.
    fn spelled(&self, value: &Value, depth: usize) -> String {
        let Some(indent) = self.indent() else { return value.to_string() };
        let mut json = Vec::new();
        let formatter = PrettyFormatter::with_indent(indent.as_bytes());
        // Writing a value to memory cannot fail.
        let _ = value.serialize(&mut Serializer::with_formatter(&mut json, formatter));
        String::from_utf8_lossy(&json).replace('\n', &self.line_break(depth))
    }
}

fn lines_of(source: &str) -> Value {
    source.split_inclusive('\n').collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plugins::tools::files::notebook::render;
    use crate::support::fuzz::{each_seed, spoilt_json};

    #[test]
    fn fuzz_a_changed_notebook_is_still_one_and_its_other_cells_stay() {
        let outputs =
            json!([{"output_type": "stream", "text": ["1\n"]}, {"data": {"text/plain": "你"}}]);
        let good = json!({"nbformat": 4, "nbformat_minor": 5, "metadata": {}, "cells": [
            {"cell_type": "markdown", "id": "a", "metadata": {}, "source": ["# 你\n", "b"]},
            {"cell_type": "code", "id": "b", "metadata": {}, "source": "x", "outputs": outputs},
        ]});
        let sources = |content: &[u8]| {
            Some(Vec::from_iter(Notebook::parse(content)?.cells.into_iter().map(|it| it.source)))
        };
        let mut changes = 0;
        each_seed(1000, |rng| {
            let text = spoilt_json(rng, &good);
            let Some(mut wanted) = sources(text.as_bytes()) else { return };
            assert!(render(text.as_bytes()).is_some());
            let number = rng.usize(..4);
            let action =
                [CellAction::Replace, CellAction::Insert, CellAction::Delete][rng.usize(..3)];
            let kind = rng.bool().then_some(CellKind::Code);
            let source = "é\"\n".to_owned();
            let change = CellChange { cell: number.to_string(), action, kind, source };
            let Ok(changed) = change_cell(text.as_bytes(), &change) else { return };
            let number = Notebook::parse(text.as_bytes()).unwrap().number_of(&change.cell).unwrap();
            match action {
                CellAction::Replace => wanted[number - 1] = change.source,
                CellAction::Insert => wanted.insert(number, change.source),
                CellAction::Delete => drop(wanted.remove(number - 1)),
            }
            assert_eq!(sources(&changed), Some(wanted), "{text}");
            changes += 1;
        });
        assert!(changes > 50, "{changes}");
    }
}
