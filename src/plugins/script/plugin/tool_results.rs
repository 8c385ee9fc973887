//! A call's result as a script's listener sees it.

use serde_json::{Value, json};

use crate::kernel::{Context, Next};
use crate::log::Block;
use crate::seams::fs::is_withheld;
use crate::seams::tools::{Execution, FileChange, Outcome, PreExecute};

/// A file that is any larger could fill the script's memory.
const MOST_FILE_BYTES: usize = 4 << 20;

/// Tools make a value only if somebody is going to read it.
pub fn want_values(ctx: &Context) {
    ctx.intercept((), |(), event: PreExecute, next: Next<PreExecute>| async move {
        event.0.scope.want_value();
        next.run(event).await
    });
}

/// The value is the text if the tool has no other.
pub fn result_of(outcome: &Outcome) -> Value {
    match outcome {
        Ok(output) => json!({
            "isError": false,
            "content": [Block::text(&output.text)],
            "value": output.value.clone().unwrap_or_else(|| output.text.as_str().into()),
        }),
        Err(error) => json!({
            "isError": true,
            "content": [Block::text(format!("Error: {error}"))],
            "error": { "message": error.message, "code": error.code, "info": { "code": error.code } },
        }),
    }
}

/// As [`result_of`], with what a file tool made of its file.
pub async fn whole_result_of(call: &Execution, outcome: &Outcome) -> Value {
    let mut result = result_of(outcome);
    if let Some(change) = call.scope.file_change().filter(|_| outcome.is_ok()) {
        result["value"] = value_of(call, &change).await;
    }
    result
}

/// The texts are exact or absent. A plugin that wrote a masked or a mended one back would spoil the file.
async fn value_of(call: &Execution, FileChange { path, before, after }: &FileChange) -> Value {
    let operation = if before.is_some() { "update" } else { "create" };
    let mut value = json!({ "path": path, "operation": operation });
    if is_withheld(call.agent(), path).await {
        return value;
    }
    let exact = |bytes: &[u8]| {
        let text = str::from_utf8(bytes).ok().filter(|text| text.len() <= MOST_FILE_BYTES)?;
        (call.agent().session().masked(text) == text).then(|| json!(text))
    };
    let before = before.as_deref().map_or(Some(Value::Null), exact);
    if let Some((before, after)) = before.zip(exact(after)) {
        value["before"] = before;
        value["after"] = after;
    }
    value
}
