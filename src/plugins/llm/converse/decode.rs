//! The events of a ConverseStream.

use serde_json::{Value, json};

use super::frames::Frames;
use crate::log::{Failure, Usage};
use crate::plugins::llm::protocol::lenient_json::{count, text};
use crate::plugins::llm::protocol::{EventReader, PartialReply, PieceKind};
use crate::plugins::llm::transport::{Framing, refusal};

pub struct ConverseEvents;

impl EventReader for ConverseEvents {
    fn framing(&self) -> Box<dyn Framing> {
        Box::new(Frames::default())
    }

    fn read(
        &mut self,
        name: &str,
        event: &Value,
        partial: &mut PartialReply,
    ) -> Result<(), Failure> {
        let key = &event["contentBlockIndex"].to_string();
        let failed = |status| Err(refusal(Some(status), &event.to_string()));
        match name {
            "contentBlockStart" => {
                if let call @ Value::Object(_) = &event["start"]["toolUse"] {
                    partial.call(key, text(&call["toolUseId"]), text(&call["name"]));
                }
            }
            "contentBlockDelta" => {
                let (delta, thought) = (&event["delta"], &event["delta"]["reasoningContent"]);
                partial.say(key, text(&delta["text"]));
                partial.add_arguments(key, text(&delta["toolUse"]["input"]));
                partial.think(key, text(&thought["text"]));
                partial.sign(key, text(&thought["signature"]));
                if let Some(data) = thought["redactedContent"].as_str() {
                    partial.piece(PieceKind::Thought, key).signature = json!({"redacted": data});
                }
            }
            "messageStop" => partial.stop(event["stopReason"].as_str().unwrap_or("stop"), event)?,
            "metadata" => {
                partial.usage = usage(&event["usage"]);
                if partial.is_whole() {
                    partial.close();
                }
            }
            "validationException" => return failed(400),
            "throttlingException" => return failed(429),
            _ if name.ends_with("Exception") => return failed(500),
            _ => {}
        }
        Ok(())
    }
}

fn usage(counts: &Value) -> Option<Usage> {
    Some(Usage {
        input_tokens: count(&counts["inputTokens"])?,
        output_tokens: count(&counts["outputTokens"]).unwrap_or(0),
        cache_read_tokens: count(&counts["cacheReadInputTokens"]),
        cache_write_tokens: count(&counts["cacheWriteInputTokens"]),
        ..Usage::default()
    })
}
