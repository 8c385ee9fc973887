//! Messages as one plain text, which any model takes and none answers with a call.

use super::history_split::Placed;
use super::pruner::ends;
use crate::log::{Role, Source};

/// Reasoning is left out, and no one message may crowd out the others.
pub fn transcript(messages: &[Placed], most_bytes: usize) -> String {
    let clipped = |text: &str| ends(text, most_bytes / 16, most_bytes / 64);
    let mut parts = Vec::new();
    for (_, message) in messages {
        let (speaker, text) = match (message.result(), &message.source) {
            (Some(result), _) if result.is_error => ("tool error", result.text()),
            (Some(result), _) => ("tool result", result.text()),
            (None, Source::User) => ("user", message.text()),
            (None, _) if message.role == Role::Assistant => ("agent", message.text()),
            (None, _) => ("context", message.text()),
        };
        parts.extend((!text.is_empty()).then(|| format!("[{speaker}]\n{}", clipped(&text))));
        let calls = message.calls();
        parts.extend(
            calls.map(|it| format!("[agent calls {}]\n{}", it.name, clipped(&it.arguments))),
        );
    }
    ends(&parts.join("\n\n"), most_bytes / 4, most_bytes / 4 * 3)
}
