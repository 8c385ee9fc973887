//! A notebook as text: each cell's source, and the gist of its outputs.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::{Cell, MultilineText, Notebook};
use crate::support::text::printable;

/// Of one output: half from its start, and half from its end.
const OUTPUT_BYTES: usize = 2000;

const HOW_TO_EDIT: &str = "(A notebook. An edit changes text within a cell. With `cell`, a number or an id, in place \
    of the old text it replaces that cell; add cell_action: \"delete\", or \"insert\" to add one \
    after it (0 is the top), and cell_type: \"code\" or \"markdown\".)\n";

#[derive(Deserialize)]
struct CellOutput {
    text: Option<MultilineText>,
    #[serde(default)]
    data: BTreeMap<String, Value>,
    #[serde(default)]
    traceback: Vec<String>,
    ename: Option<String>,
    evalue: Option<String>,
}

pub fn render(content: &[u8]) -> Option<String> {
    let notebook = Notebook::parse(content)?;
    let mut text = HOW_TO_EDIT.to_owned();
    for (cell, number) in notebook.cells.iter().zip(1..) {
        text += &cell_as_shown(cell, number);
        for output in &cell.fields.outputs {
            let gist = serde_json::from_str(output.get()).map(gist).unwrap_or_default();
            text += &format!("[output]\n{}\n", both_ends(printable(&gist).trim_end()));
        }
    }
    Some(text)
}

pub(super) fn cell_as_shown(cell: &Cell, number: usize) -> String {
    format!("[cell {number}: {}{}\n", heading_end(cell), cell.source)
}

/// What follows the number in a cell's heading.
pub(super) fn heading_end(cell: &Cell) -> String {
    let id = cell.fields.id.as_ref().map(|id| format!(", id {id}")).unwrap_or_default();
    format!("{}{id}]\n", cell.fields.cell_type)
}

fn gist(mut output: CellOutput) -> String {
    if let Some(text) = output.text {
        return text.into_string();
    }
    if !output.traceback.is_empty() {
        return output.traceback.join("\n");
    }
    if let Some(name) = output.ename {
        return format!("{name}: {}", output.evalue.unwrap_or_default());
    }
    let plain = output.data.remove("text/plain").and_then(|it| MultilineText::deserialize(it).ok());
    let mut parts = Vec::from_iter(plain.map(MultilineText::into_string));
    // Rich text only repeats the plain one, but a picture does not.
    let is_worth_naming = |kind: &&String| parts.is_empty() || kind.starts_with("image/");
    let named: Vec<_> = output.data.keys().filter(is_worth_naming).cloned().collect();
    parts.extend(named.iter().map(|kind| format!("[{kind}]")));
    parts.join("\n")
}

fn both_ends(text: &str) -> String {
    if text.len() <= OUTPUT_BYTES {
        return text.to_owned();
    }
    let head_end = text.floor_char_boundary(OUTPUT_BYTES / 2);
    let tail_start = text.ceil_char_boundary(text.len() - OUTPUT_BYTES / 2);
    let omitted = tail_start - head_end;
    format!("{}\n[{omitted} bytes omitted]\n{}", &text[..head_end], &text[tail_start..])
}
