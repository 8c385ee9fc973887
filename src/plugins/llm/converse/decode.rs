//! The events of a ConverseStream.

use serde_json::{Value, json};

use super::frames::Frames;
use crate::log::{Failure, Usage};
use crate::plugins::llm::protocol::loose::{count, text};
use crate::plugins::llm::protocol::{Dialect, Draft, Kind};
use crate::plugins::llm::transport::{Framing, refusal};

pub struct Events;

impl Dialect for Events {
    fn framing(&self) -> Box<dyn Framing> {
        Box::new(Frames::default())
    }

    fn read(&mut self, name: &str, event: &Value, draft: &mut Draft) -> Result<(), Failure> {
        let key = &event["contentBlockIndex"].to_string();
        let failed = |status| Err(refusal(Some(status), &event.to_string()));
        match name {
            "contentBlockStart" => {
                if let call @ Value::Object(_) = &event["start"]["toolUse"] {
                    draft.call(key, text(&call["toolUseId"]), text(&call["name"]));
                }
            }
            "contentBlockDelta" => {
                let (delta, thought) = (&event["delta"], &event["delta"]["reasoningContent"]);
                draft.say(key, text(&delta["text"]));
                draft.add_arguments(key, text(&delta["toolUse"]["input"]));
                draft.think(key, text(&thought["text"]));
                draft.sign(key, text(&thought["signature"]));
                if let Some(data) = thought["redactedContent"].as_str() {
                    draft.piece(Kind::Thought, key).seal = json!({"redacted": data});
                }
            }
            "messageStop" => draft.stop(event["stopReason"].as_str().unwrap_or("stop"))?,
            "metadata" => {
                draft.usage = usage(&event["usage"]);
                if draft.is_whole() {
                    draft.close();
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
