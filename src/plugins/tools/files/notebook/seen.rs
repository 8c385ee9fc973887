//! A cell is replaced or deleted by its number or id alone, so the model must have seen what that names.

use super::Notebook;
use super::change::{CellAction, CellChange};
use super::render::{cell_as_shown, heading_end};
use crate::seams::tools::{Execution, ToolError};

pub fn check_seen(call: &Execution, content: &[u8], change: &CellChange) -> Result<(), ToolError> {
    if change.action == CellAction::Insert || call.is_from_program() {
        return Ok(());
    }
    // What is wrong with the notebook or the number is reported when the change is worked out.
    let Some(notebook) = Notebook::parse(content) else { return Ok(()) };
    let Some(number) = notebook.number_of(&change.cell) else { return Ok(()) };
    let Some(cell) = number.checked_sub(1).and_then(|index| notebook.cells.get(index)) else {
        return Ok(());
    };
    let shown = cell_as_shown(cell, number);
    // Numbers move when a cell is added or deleted, and an id does not.
    let is_by_id = cell.fields.id.as_ref() == Some(&change.cell);
    let wanted =
        if is_by_id { format!("{}{}\n", heading_end(cell), cell.source) } else { shown.clone() };
    let is_seen = call.agent().session().history(|history| {
        let mut results = history.messages().filter_map(|message| message.result());
        results.any(|result| result.text().contains(&wanted))
    });
    if is_seen {
        return Ok(());
    }
    let message = format!(
        "nothing was changed: you have not seen this cell as it is now, and numbers move when cells \
        are added or deleted. It is:\n{shown}If that is the one, repeat the call"
    );
    Err(ToolError::new("FS_NOT_OBSERVED", message))
}
