//! The events of a Responses stream. An item is whole in its `done` event, deltas or no deltas.

use serde_json::Value;

use crate::log::{Failure, FailureCode, Usage};
use crate::plugins::llm::protocol::lenient_json::{self, count, items, text};
use crate::plugins::llm::protocol::{EventReader, PartialReply, Piece, PieceKind};

pub struct ResponsesEvents;

impl EventReader for ResponsesEvents {
    fn read(
        &mut self,
        name: &str,
        event: &Value,
        partial: &mut PartialReply,
    ) -> Result<(), Failure> {
        let (item, delta) = (&event["item"], text(&event["delta"]));
        // Some servers give no index, and some make up a new id for each event.
        let names = [&event["output_index"], &event["item_id"], &item["id"], &item["call_id"]];
        let key = names.into_iter().find(|it| !it.is_null()).map(Value::to_string);
        let key = &key.unwrap_or_default();
        let kind = event["type"].as_str().unwrap_or(name).trim_start_matches("response.");
        match kind {
            "output_text.delta" | "refusal.delta" => partial.say(key, delta),
            "reasoning_text.delta" | "reasoning_summary_text.delta" => partial.think(key, delta),
            "reasoning_summary_part.added" if count(&event["summary_index"]) > Some(0) => {
                partial.think(key, "\n\n");
            }
            "function_call_arguments.delta" => partial.add_arguments(key, delta),
            "output_item.added" if item["type"] == "function_call" => {
                partial.call(key, text(&item["call_id"]), text(&item["name"]));
            }
            "output_item.added" if item["type"] == "reasoning" => {
                partial.piece(PieceKind::Thought, key);
            }
            "output_item.done" => complete(key, item, partial),
            "completed" | "incomplete" | "failed" | "done" => {
                end(&event["response"], kind, partial)?
            }
            // An answer that was not streamed.
            _ if event["object"] == "response" => end(event, "completed", partial)?,
            _ => {}
        }
        Ok(())
    }
}

fn complete(key: &str, item: &Value, partial: &mut PartialReply) {
    let words = |list: &str, between: &str| {
        let parts = items(&item[list]).iter();
        let parts = parts.filter_map(|part| part["text"].as_str().or(part["refusal"].as_str()));
        parts.collect::<Vec<_>>().join(between)
    };
    let signature = |names: &[&str]| {
        let given = names.iter().filter(|name| !item[name].is_null());
        Value::Object(given.map(|&name| (name.to_owned(), item[name].clone())).collect())
    };
    match text(&item["type"]) {
        "message" => {
            if partial.piece(PieceKind::Text, key).bytes == 0 {
                partial.say(key, &words("content", ""));
            }
            partial.piece(PieceKind::Text, key).signature = signature(&["id", "status", "phase"]);
        }
        "reasoning" => {
            let content = words("content", "");
            if partial.piece(PieceKind::Thought, key).bytes == 0 {
                partial.think(key, &(words("summary", "\n\n") + &content));
            }
            // An id alone names something that the server was told not to keep.
            if !content.is_empty() || !text(&item["encrypted_content"]).is_empty() {
                let names = ["id", "summary", "content", "encrypted_content"];
                partial.piece(PieceKind::Thought, key).signature = signature(&names);
            }
        }
        "function_call" => {
            let id = text(&item["call_id"]);
            let found = partial.find_call(key, id);
            let call = found.unwrap_or_else(|| partial.call(key, id, text(&item["name"])));
            if partial.pieces[call].bytes == 0 {
                partial.add_arguments_at(call, &lenient_json::arguments(&item["arguments"]));
            }
            partial.pieces[call].signature = signature(&["id"]);
        }
        _ => {}
    }
}

/// `event` is the name of the event that ended the reply, for a server that gives no status.
fn end(response: &Value, event: &str, partial: &mut PartialReply) -> Result<(), Failure> {
    lenient_json::no_error(response)?;
    let status = response["status"].as_str().unwrap_or(event);
    if matches!(status, "failed" | "cancelled") {
        return Err(Failure::new(FailureCode::Server, "the server gave up on the reply"));
    }
    if partial.pieces.is_empty() {
        for (index, item) in items(&response["output"]).iter().enumerate() {
            complete(&index.to_string(), item, partial);
        }
    }
    // Azure gives the encrypted reasoning only here, in the whole response. So may a gateway
    // give its calls, or their arguments.
    let has_no_call = partial.pieces.iter().all(|it| it.kind != PieceKind::Call);
    for (index, item) in items(&response["output"]).iter().enumerate() {
        let key = index.to_string();
        let is_unsigned =
            |it: &Piece| it.kind == PieceKind::Thought && it.key == key && it.signature.is_null();
        let is_incomplete = match text(&item["type"]) {
            "reasoning" => partial.pieces.iter().any(is_unsigned),
            "function_call" => match partial.find_call(&key, text(&item["call_id"])) {
                Some(call) => partial.pieces[call].bytes == 0,
                None => has_no_call,
            },
            _ => false,
        };
        if is_incomplete {
            complete(&key, item, partial);
        }
    }
    // An item with an id is refused without the reasoning that led to it.
    if partial.pieces.iter().any(|it| it.kind == PieceKind::Thought && it.signature.is_null()) {
        for Piece { signature, .. } in
            partial.pieces.iter_mut().filter(|it| it.kind != PieceKind::Thought)
        {
            signature.as_object_mut().map(|signature| signature.shift_remove("id"));
        }
    }
    partial.usage = usage(&response["usage"]);
    let unexplained = match status {
        "incomplete" => "length",
        "done" | "" => "stop",
        other => other,
    };
    let details = &response["incomplete_details"];
    let reason = details["reason"].as_str().filter(|reason| !reason.is_empty());
    partial.stop(reason.unwrap_or(unexplained), details)?;
    partial.close();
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
