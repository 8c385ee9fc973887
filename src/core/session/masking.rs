//! Masks an event as it is logged. A request is a fold over the log, so this covers the model too.

use serde_json::Value;

use crate::log::{AssistantAttempt, AssistantMessage, Event, HeaderChanged, ToolCalled};
use crate::support::secrets::{Redactor, each_string};

/// The fields that hold free text. The rest are ids, names and paths, which must stay as they are.
const TEXT_FIELDS: [&str; 16] = [
    "additionalContext",
    "answer",
    "block",
    "command",
    "content",
    "error",
    "message",
    "note",
    "objective",
    "output",
    "question",
    "reason",
    "summary",
    "text",
    "title",
    "unified",
];

pub fn mask(redactor: &Redactor, event: &mut Event) -> serde_json::Result<()> {
    // The model knows no secret, and a provider may refuse its own words if they come back changed.
    let is_models_own = event.is::<AssistantMessage>()
        || event.is::<AssistantAttempt>()
        || event.is::<ToolCalled>()
        || event.is::<HeaderChanged>();
    if is_models_own {
        return Ok(());
    }
    let mut data: Value = serde_json::from_str(event.data.get())?;
    let mut has_changed = false;
    each_string("", &mut data, &mut |name, text| {
        if TEXT_FIELDS.contains(&name) {
            has_changed |= redactor.mask_in_place(text);
        }
    });
    if has_changed {
        event.data = serde_json::value::to_raw_value(&data)?;
    }
    Ok(())
}
