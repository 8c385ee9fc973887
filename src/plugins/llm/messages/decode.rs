//! The events of a Messages stream. Blocks may overlap, so each event is matched by its index.

use serde_json::{Value, json};

use crate::log::{Failure, Usage};
use crate::plugins::llm::protocol::loose::{self, count, items, text};
use crate::plugins::llm::protocol::{Dialect, Draft, Kind};

#[derive(Default)]
pub struct Events {
    /// The input is counted at the start and the output at the end.
    usage: Usage,
}

impl Dialect for Events {
    fn read(&mut self, name: &str, event: &Value, draft: &mut Draft) -> Result<(), Failure> {
        let (key, delta) = (event["index"].to_string(), &event["delta"]);
        match event["type"].as_str().unwrap_or(name) {
            "message_start" => self.count(&event["message"]["usage"]),
            "content_block_start" => open(&key, &event["content_block"], draft),
            "content_block_delta" => {
                add(&key, delta, draft);
                draft.add_arguments(&key, text(&delta["partial_json"]));
            }
            "message_delta" => {
                self.count(&event["usage"]);
                draft.usage = Some(self.usage);
                draft.stop(text(&delta["stop_reason"]))?;
            }
            "message_stop" => draft.close(),
            // An answer that was not streamed.
            "message" => {
                for (index, block) in items(&event["content"]).iter().enumerate() {
                    open(&index.to_string(), block, draft);
                }
                self.count(&event["usage"]);
                draft.usage = Some(self.usage);
                draft.stop(text(&event["stop_reason"]))?;
            }
            _ => {}
        }
        Ok(())
    }
}

impl Events {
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

fn open(key: &str, block: &Value, draft: &mut Draft) {
    match text(&block["type"]) {
        "tool_use" => {
            let call = draft.call(key, text(&block["id"]), text(&block["name"]));
            // Arguments that are about to be streamed begin as an empty object.
            if block["input"] != json!({}) {
                draft.add_arguments_at(call, &loose::arguments(&block["input"]));
            }
        }
        "redacted_thinking" => {
            draft.piece(Kind::Thought, key).seal = json!({"redacted": block["data"]});
        }
        _ => add(key, block, draft),
    }
}

fn add(key: &str, part: &Value, draft: &mut Draft) {
    draft.say(key, text(&part["text"]));
    draft.think(key, text(&part["thinking"]));
    draft.sign(key, text(&part["signature"]));
}
