//! The events of a `generateContent` stream: each is a response that holds the next few parts.

use serde_json::{Value, json};

use crate::log::{Failure, FailureCode, Usage};
use crate::plugins::llm::protocol::ending::explanation;
use crate::plugins::llm::protocol::lenient_json::{self, count, items, text};
use crate::plugins::llm::protocol::{EventReader, PartialReply, PieceKind};

/// Parts have no index. Neighbours of one kind make one block, but a signed part stands alone.
#[derive(Default)]
pub struct GeminiEvents {
    block: u64,
    /// The kind of part that would go on with the block.
    open: Option<PieceKind>,
}

impl EventReader for GeminiEvents {
    fn read(&mut self, _: &str, event: &Value, partial: &mut PartialReply) -> Result<(), Failure> {
        let feedback = &event["promptFeedback"];
        if let Some(reason) = feedback["blockReason"].as_str() {
            let why = explanation(feedback);
            let message =
                format!("the provider's content filter blocked the prompt (`{reason}`){why}");
            return Err(Failure::new(FailureCode::content_filter(), message));
        }
        let candidate = &event["candidates"][0];
        for part in items(&candidate["content"]["parts"]) {
            self.part(part, partial);
        }
        partial.usage = usage(&event["usageMetadata"]).or(partial.usage);
        partial.stop(text(&candidate["finishReason"]), candidate)
    }
}

impl GeminiEvents {
    fn part(&mut self, part: &Value, partial: &mut PartialReply) {
        let (call, signature) = (&part["functionCall"], text(&part["thoughtSignature"]));
        let kind = if call.is_object() {
            PieceKind::Call
        } else if part["thought"] == true {
            PieceKind::Thought
        } else {
            PieceKind::Text
        };
        let runs_on = (kind != PieceKind::Call && signature.is_empty()).then_some(kind);
        self.block += u64::from(runs_on.is_none() || runs_on != self.open);
        self.open = runs_on;
        let key = &self.block.to_string();
        match kind {
            PieceKind::Thought => partial.think(key, text(&part["text"])),
            PieceKind::Text => partial.say(key, text(&part["text"])),
            PieceKind::Call => {
                let place = partial.call(key, text(&call["id"]), text(&call["name"]));
                partial.add_arguments_at(place, &lenient_json::arguments(&call["args"]));
            }
        }
        for (name, value) in [("signature", signature), ("id", text(&call["id"]))] {
            if !value.is_empty() {
                partial.piece(kind, key).signature[name] = json!(value);
            }
        }
    }
}

/// The cache is implicit: reads are counted, and writes are neither counted nor charged.
fn usage(counts: &Value) -> Option<Usage> {
    let read = count(&counts["cachedContentTokenCount"]);
    let thoughts = count(&counts["thoughtsTokenCount"]);
    let answer = count(&counts["candidatesTokenCount"]).unwrap_or(0);
    Some(Usage {
        input_tokens: count(&counts["promptTokenCount"])?.saturating_sub(read.unwrap_or(0)),
        output_tokens: answer.saturating_add(thoughts.unwrap_or(0)),
        cache_read_tokens: read,
        reasoning_tokens: thoughts,
        ..Usage::default()
    })
}
