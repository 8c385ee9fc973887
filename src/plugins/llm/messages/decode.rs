//! The events of a Messages stream. Blocks may overlap, so each event is matched by its index.

use serde_json::{Value, json};

use crate::log::{Failure, Usage};
use crate::plugins::llm::protocol::lenient_json::{self, count, items, text};
use crate::plugins::llm::protocol::{EventReader, PartialReply, PieceKind};

#[derive(Default)]
pub struct MessagesEvents {
    /// The input is counted at the start and the output at the end.
    usage: Usage,
}

impl EventReader for MessagesEvents {
    fn read(
        &mut self,
        name: &str,
        event: &Value,
        partial: &mut PartialReply,
    ) -> Result<(), Failure> {
        let (key, delta) = (event["index"].to_string(), &event["delta"]);
        match event["type"].as_str().unwrap_or(name) {
            "message_start" => self.count(&event["message"]["usage"]),
            "content_block_start" => open(&key, &event["content_block"], partial),
            "content_block_delta" => {
                add(&key, delta, partial);
                partial.add_arguments(&key, text(&delta["partial_json"]));
            }
            "message_delta" => {
                self.count(&event["usage"]);
                partial.usage = Some(self.usage);
                partial.stop(text(&delta["stop_reason"]), delta)?;
            }
            "message_stop" => partial.close(),
            // An answer that was not streamed.
            "message" => {
                for (index, block) in items(&event["content"]).iter().enumerate() {
                    open(&index.to_string(), block, partial);
                }
                self.count(&event["usage"]);
                partial.usage = Some(self.usage);
                partial.stop(text(&event["stop_reason"]), event)?;
            }
            _ => {}
        }
        Ok(())
    }
}

impl MessagesEvents {
    /// Counts are running totals. Some gateways put zeros for those that they gave before.
    fn count(&mut self, counts: &Value) {
        let usage = &mut self.usage;
        let newer = |new: &Value, old: Option<u64>| {
            count(new).filter(|&tokens| tokens > 0 || old.is_none()).or(old)
        };
        let total = |new: &Value, old: u64| newer(new, Some(old)).unwrap_or(old);
        *usage = Usage {
            input_tokens: total(&counts["input_tokens"], usage.input_tokens),
            output_tokens: total(&counts["output_tokens"], usage.output_tokens),
            cache_read_tokens: newer(&counts["cache_read_input_tokens"], usage.cache_read_tokens),
            cache_write_tokens: newer(
                &counts["cache_creation_input_tokens"],
                usage.cache_write_tokens,
            ),
            reasoning_tokens: newer(
                &counts["output_tokens_details"]["thinking_tokens"],
                usage.reasoning_tokens,
            ),
            estimated: false,
        };
    }
}

fn open(key: &str, block: &Value, partial: &mut PartialReply) {
    match text(&block["type"]) {
        "tool_use" => {
            let call = partial.call(key, text(&block["id"]), text(&block["name"]));
            // Arguments that are about to be streamed begin as an empty object.
            if block["input"] != json!({}) {
                partial.add_arguments_at(call, &lenient_json::arguments(&block["input"]));
            }
        }
        "redacted_thinking" => {
            partial.piece(PieceKind::Thought, key).signature = json!({"redacted": block["data"]});
        }
        _ => add(key, block, partial),
    }
}

fn add(key: &str, part: &Value, partial: &mut PartialReply) {
    partial.say(key, text(&part["text"]));
    partial.think(key, text(&part["thinking"]));
    partial.sign(key, text(&part["signature"]));
}
