//! Jupyter notebooks, read and changed as cells.

mod change;
mod render;
mod seen;

use serde::Deserialize;
use serde_json::value::RawValue;

pub use self::change::{CellAction, CellChange, CellKind, change_cell, change_sources};
pub use self::render::render;
pub use self::seen::check_seen;
use crate::support::file::without_bom;

pub fn is_notebook_name(path: &str) -> bool {
    path.ends_with(".ipynb")
}

pub fn is_notebook(content: &[u8]) -> bool {
    Notebook::parse(content).is_some()
}

/// Each raw part borrows from the file, so that a change can leave every other byte alone.
struct Notebook<'a> {
    text: &'a str,
    /// The list as a whole.
    list: &'a RawValue,
    cells: Vec<Cell<'a>>,
    /// From format 4.5 on, each cell must have an id, and before it none may.
    has_ids: bool,
}

struct Cell<'a> {
    raw: &'a RawValue,
    fields: CellFields<'a>,
    source: String,
}

#[derive(Deserialize)]
struct CellFields<'a> {
    cell_type: String,
    id: Option<String>,
    #[serde(borrow)]
    source: &'a RawValue,
    #[serde(default, borrow)]
    outputs: Vec<&'a RawValue>,
}

/// The format allows either for any text.
#[derive(Deserialize)]
#[serde(untagged)]
enum MultilineText {
    Whole(String),
    Lines(Vec<String>),
}

impl MultilineText {
    fn into_string(self) -> String {
        match self {
            Self::Whole(text) => text,
            Self::Lines(lines) => lines.concat(),
        }
    }
}

impl<'a> Notebook<'a> {
    /// From 1. `name` is an id, a number, or Claude Code's `cell-N`, which counts from 0.
    fn number_of(&self, name: &str) -> Option<usize> {
        let by_id = self.cells.iter().position(|cell| cell.fields.id.as_deref() == Some(name));
        let index = by_id.or_else(|| name.strip_prefix("cell-")?.parse().ok());
        index.map(|index| index.saturating_add(1)).or_else(|| name.parse().ok())
    }

    /// `None` if it is not a notebook of format 4, as with conflict markers in it.
    fn parse(content: &'a [u8]) -> Option<Self> {
        #[derive(Deserialize)]
        struct Top<'a> {
            #[serde(borrow)]
            cells: &'a RawValue,
            #[serde(default)]
            nbformat_minor: u64,
        }

        let text = str::from_utf8(content).ok()?;
        let top: Top = serde_json::from_str(without_bom(text)).ok()?;
        let mut cells = Vec::new();
        for raw in serde_json::from_str::<Vec<&RawValue>>(top.cells.get()).ok()? {
            let fields: CellFields = serde_json::from_str(raw.get()).ok()?;
            let source = serde_json::from_str::<MultilineText>(fields.source.get()).ok()?;
            cells.push(Cell { raw, fields, source: source.into_string() });
        }
        Some(Self { text, list: top.cells, cells, has_ids: top.nbformat_minor >= 5 })
    }
}
