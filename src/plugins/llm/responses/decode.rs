//! The events of a Responses stream. An item is whole in its `done` event, deltas or no deltas.

use serde_json::Value;

use crate::log::{Failure, FailureCode, Usage};
use crate::plugins::llm::protocol::loose::{self, count, items, text};
use crate::plugins::llm::protocol::{Dialect, Draft, Kind, Piece};

pub struct Events;

impl Dialect for Events {
    fn read(&mut self, name: &str, event: &Value, draft: &mut Draft) -> Result<(), Failure> {
        let (item, delta) = (&event["item"], text(&event["delta"]));
        // Some servers give no index, and some make up a new id for each event.
        let names = [&event["output_index"], &event["item_id"], &item["id"], &item["call_id"]];
        let key = names.into_iter().find(|it| !it.is_null()).map(Value::to_string);
        let key = &key.unwrap_or_default();
        match event["type"].as_str().unwrap_or(name).trim_start_matches("response.") {
            "output_text.delta" | "refusal.delta" => draft.say(key, delta),
            "reasoning_text.delta" | "reasoning_summary_text.delta" => draft.think(key, delta),
            "reasoning_summary_part.added" if count(&event["summary_index"]) > Some(0) => {
                draft.think(key, "\n\n");
            }
            "function_call_arguments.delta" => draft.add_arguments(key, delta),
            "output_item.added" if item["type"] == "function_call" => {
                draft.call(key, text(&item["call_id"]), text(&item["name"]));
            }
            "output_item.added" if item["type"] == "reasoning" => {
                draft.piece(Kind::Thought, key);
            }
            "output_item.done" => complete(key, item, draft),
            "completed" | "incomplete" | "failed" | "done" => end(&event["response"], draft)?,
            // An answer that was not streamed.
            _ if event["object"] == "response" => end(event, draft)?,
            _ => {}
        }
        Ok(())
    }
}

fn complete(key: &str, item: &Value, draft: &mut Draft) {
    let words = |list: &str, between: &str| {
        let parts = items(&item[list]).iter();
        let parts = parts.filter_map(|part| part["text"].as_str().or(part["refusal"].as_str()));
        parts.collect::<Vec<_>>().join(between)
    };
    let seal = |names: &[&str]| {
        let given = names.iter().filter(|name| !item[name].is_null());
        Value::Object(given.map(|&name| (name.to_owned(), item[name].clone())).collect())
    };
    match text(&item["type"]) {
        "message" => {
            if draft.piece(Kind::Text, key).bytes == 0 {
                draft.say(key, &words("content", ""));
            }
            draft.piece(Kind::Text, key).seal = seal(&["id", "status", "phase"]);
        }
        "reasoning" => {
            let content = words("content", "");
            if draft.piece(Kind::Thought, key).bytes == 0 {
                draft.think(key, &(words("summary", "\n\n") + &content));
            }
            // An id alone names something that the server was told not to keep.
            if !content.is_empty() || !text(&item["encrypted_content"]).is_empty() {
                let names = ["id", "summary", "content", "encrypted_content"];
                draft.piece(Kind::Thought, key).seal = seal(&names);
            }
        }
        "function_call" => {
            let id = text(&item["call_id"]);
            let found = draft.find_call(key, id);
            let call = found.unwrap_or_else(|| draft.call(key, id, text(&item["name"])));
            if draft.pieces[call].bytes == 0 {
                draft.add_arguments_at(call, &loose::arguments(&item["arguments"]));
            }
            draft.pieces[call].seal = seal(&["id"]);
        }
        _ => {}
    }
}

fn end(response: &Value, draft: &mut Draft) -> Result<(), Failure> {
    loose::no_error(response)?;
    if matches!(text(&response["status"]), "failed" | "cancelled") {
        return Err(Failure::new(FailureCode::Server, "the server gave up on the reply"));
    }
    if draft.pieces.is_empty() {
        for (index, item) in items(&response["output"]).iter().enumerate() {
            complete(&index.to_string(), item, draft);
        }
    }
    // An item with an id is refused without the reasoning that led to it.
    if draft.pieces.iter().any(|it| it.kind == Kind::Thought && it.seal.is_null()) {
        for Piece { seal, .. } in draft.pieces.iter_mut().filter(|it| it.kind != Kind::Thought) {
            seal.as_object_mut().map(|seal| seal.shift_remove("id"));
        }
    }
    draft.usage = usage(&response["usage"]);
    let unexplained = if response["status"] == "incomplete" { "length" } else { "stop" };
    draft.stop(response["incomplete_details"]["reason"].as_str().unwrap_or(unexplained))?;
    draft.close();
    Ok(())
}

fn usage(counts: &Value) -> Option<Usage> {
    let details = &counts["input_tokens_details"];
    let (read, written) = (count(&details["cached_tokens"]), count(&details["cache_write_tokens"]));
    let cached = [read, written].into_iter().flatten();
    Some(Usage {
        input_tokens: cached.fold(count(&counts["input_tokens"])?, u64::saturating_sub),
        output_tokens: count(&counts["output_tokens"]).unwrap_or(0),
        cache_read_tokens: read,
        cache_write_tokens: written,
        reasoning_tokens: count(&counts["output_tokens_details"]["reasoning_tokens"]),
        estimated: false,
    })
}
