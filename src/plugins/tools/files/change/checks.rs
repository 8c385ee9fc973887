//! What no change may do to a file, whatever the model has seen of it.

use std::collections::HashMap;

use crate::seams::tools::ToolError;
use crate::support::marks;

pub fn no_new_marks(before: &[u8], after: &[u8]) -> Result<(), ToolError> {
    let Some(mark) = marks::added(before, after) else { return Ok(()) };
    let message = format!(
        "nothing was changed: your text has `{mark}`, which marks where a result was cut short, \
        and is not part of what it quotes. Get the real text, or edit around it. \
        If you do mean those words, write them with bash"
    );
    Err(ToolError::new("FS_TRUNCATED_TEXT", message))
}

/// Returns what to tell the model if the file's encoding has changed as a whole.
pub fn one_encoding(before: &[u8], after: &[u8]) -> Result<&'static str, ToolError> {
    if str::from_utf8(before).is_ok() {
        return Ok("");
    }
    let had = non_ascii_counts(before);
    let mut gained = non_ascii_counts(after);
    gained.retain(|character, count| had.get(character).is_none_or(|had| *count > *had));
    if gained.contains_key(&char::REPLACEMENT_CHARACTER) {
        let message = "nothing was changed: this file is not UTF-8, and the change would write \
            \u{fffd} in place of a real character. Change only the text around it, or use bash";
        return Err(ToolError::new("FS_NOT_TEXT", message));
    }
    if str::from_utf8(after).is_ok() {
        return Ok(" The file was not UTF-8, and now is.");
    }
    let Some(character) = gained.into_keys().min() else { return Ok("") };
    let message = format!(
        "nothing was changed: this file is not UTF-8, and `{character}` would go in as UTF-8, \
        leaving it in two encodings. Use ASCII or an escape, or make the change in bash through `iconv`"
    );
    Err(ToolError::new("FS_MIXED_ENCODING", message))
}

fn non_ascii_counts(bytes: &[u8]) -> HashMap<char, usize> {
    let mut counts = HashMap::new();
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars().filter(|character| !character.is_ascii()) {
            *counts.entry(character).or_default() += 1;
        }
    }
    counts
}
