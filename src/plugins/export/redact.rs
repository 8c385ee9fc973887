//! Masks a whole event for export, the model's own words included.

use serde_json::Value;

use crate::log::Event;
use crate::support::secrets::{Redactor, each_string};

/// The event's line. One with nothing to take out is as it was logged.
pub fn masked_line(redactor: &Redactor, event: &Event) -> serde_json::Result<String> {
    let line = serde_json::to_string(event)?;
    let mut value: Value = serde_json::from_str(&line)?;
    let data = &mut value["data"];
    let mut has_changed = false;
    if let Some(stream) = data.get_mut("stream") {
        // A streamed key is in pieces, of which none looks like one.
        let mut pieces = String::new();
        each_string("", stream, &mut |name, piece| {
            if matches!(name, "texts" | "args" | "text" | "arguments") {
                pieces += piece;
            }
        });
        if redactor.mask_in_place(&mut pieces) {
            *stream = Value::Array(Vec::new());
            has_changed = true;
        }
    }
    each_string("", data, &mut |_, text| has_changed |= redactor.mask_in_place(text));
    Ok(if has_changed { value.to_string() } else { line })
}
