//! One reply, as each protocol streams it.

use serde_json::{Value, json};

use super::Api;
use crate::harness::Reply;

#[derive(Clone, Copy)]
pub enum Say<'a> {
    /// With its signature.
    Thought(&'a str, &'a str),
    Text(&'a str),
    /// Its id, name and arguments.
    Call(&'a str, &'a str, &'a str),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum End<'a> {
    /// With 100 new tokens read, 60 from the cache, 40 written to it, and 7 of output.
    Stop,
    Uncounted,
    /// As `Stop`, in the words for a reply with calls.
    Calls,
    Length,
    Filtered,
    Error(&'a str),
    Never,
}

impl Api {
    pub fn reply(self, says: &[Say], end: End) -> Reply {
        let events = match self {
            Self::Completions => completions(says, end),
            Self::Responses | Self::Azure => responses(says, end),
            Self::Messages => messages(says, end),
            Self::Gemini | Self::Vertex => gemini(says, end),
            Self::Converse => converse(says, end),
        };
        let bytes: Vec<u8> = events.iter().flat_map(|event| self.frame(event)).collect();
        // In pieces that end anywhere.
        let pieces = bytes.chunks(61).fold(Reply::stream().raw(self.ping()), Reply::raw);
        let is_over = self == Self::Completions && end != End::Never;
        pieces.raw(if is_over { "data: [DONE]\n\n" } else { "" })
    }

    /// Something that keeps a connection alive and says nothing.
    pub fn ping(self) -> Vec<u8> {
        match self {
            Self::Messages => self.frame(&json!({"type": "ping"})),
            Self::Converse => self.frame(&json!({"contentBlockDelta": {"delta": {"text": ""}}})),
            _ => b": ping\n\n".to_vec(),
        }
    }

    fn frame(self, event: &Value) -> Vec<u8> {
        if self != Self::Converse {
            let name = event["type"].as_str().map(|name| format!("event: {name}\r\n"));
            return format!("{}data:{event}\r\n\r\n", name.unwrap_or_default()).into();
        }
        let (name, payload) = event.as_object().unwrap().iter().next().unwrap();
        let kind = if name.ends_with("Exception") { "exception" } else { "event" };
        let header = |name: &str, value: &str| {
            [&[name.len() as u8], name.as_bytes(), &[7, 0, value.len() as u8], value.as_bytes()]
                .concat()
        };
        let headers =
            [header(":message-type", kind), header(&format!(":{kind}-type"), name)].concat();
        let payload = payload.to_string().into_bytes();
        let lengths = [headers.len() + payload.len() + 16, headers.len()];
        let checked = |bytes: Vec<u8>| {
            let mut crc = flate2::Crc::new();
            crc.update(&bytes);
            [bytes, crc.sum().to_be_bytes().into()].concat()
        };
        let prelude = checked(lengths.map(|it| (it as u32).to_be_bytes()).concat());
        checked([prelude, headers, payload].concat())
    }
}

fn halves(text: &str) -> [&str; 2] {
    text.split_at(text.floor_char_boundary(text.len() / 2)).into()
}

/// The finish reason, from a protocol's words for stop, calls, length and filtered.
fn reason(end: End, [stop, calls, length, filtered]: [&'static str; 4]) -> &'static str {
    match end {
        End::Calls => calls,
        End::Length => length,
        End::Filtered => filtered,
        _ => stop,
    }
}

fn completions(says: &[Say], end: End) -> Vec<Value> {
    let deltas = says.iter().flat_map(|say| match *say {
        Say::Thought(text, signature) => {
            let detail = json!({"type": "reasoning.text", "text": text, "signature": signature});
            vec![json!({"reasoning": text, "reasoning_details": [detail]})]
        }
        Say::Text(text) => halves(text).map(|half| json!({"content": half})).into(),
        Say::Call(id, name, arguments) => {
            let call = json!({"id": id, "function": {"name": name, "arguments": arguments}});
            vec![json!({"tool_calls": [call]})]
        }
    });
    let cache = json!({"cached_tokens": 60, "cache_write_tokens": 40});
    let usage =
        json!({"prompt_tokens": 200, "completion_tokens": 7, "prompt_tokens_details": cache});
    let last = match end {
        End::Never => None,
        End::Error(message) => Some(json!({"error": {"message": message}})),
        _ => Some(json!({
            "choices": [{"finish_reason": reason(end, ["stop", "tool_calls", "length", "content_filter"])}],
            "usage": (end != End::Uncounted).then_some(usage),
        })),
    };
    deltas.map(|delta| json!({"choices": [{"delta": delta}]})).chain(last).collect()
}

fn responses(says: &[Say], end: End) -> Vec<Value> {
    let mut events = vec![json!({"type": "response.created", "response": {"error": null}})];
    for (index, say) in says.iter().enumerate() {
        let (kind, text, item) = match *say {
            Say::Thought(text, signature) => {
                let summary = json!([{"type": "summary_text", "text": text}]);
                let item = json!({"type": "reasoning", "summary": summary, "encrypted_content": signature});
                ("reasoning_summary_text", text, item)
            }
            Say::Text(text) => {
                let content = json!([{"type": "output_text", "text": text}]);
                let item = json!({"type": "message", "role": "assistant", "status": "completed", "phase": "commentary", "content": content});
                ("output_text", text, item)
            }
            Say::Call(id, name, arguments) => {
                let item = json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments});
                ("function_call_arguments", arguments, item)
            }
        };
        let mut item = item;
        item["id"] = json!(format!("item_{index}"));
        let event = |name: &str, field: &str, value: Value| json!({"type": format!("response.{name}"), "output_index": index, field: value});
        let opening = json!({"type": item["type"], "id": item["id"], "call_id": item["call_id"], "name": item["name"], "role": item["role"], "content": []});
        events.push(event("output_item.added", "item", opening));
        events.extend(halves(text).map(|it| event(&format!("{kind}.delta"), "delta", json!(it))));
        events.push(event("output_item.done", "item", item));
    }
    let cache = json!({"cached_tokens": 60, "cache_write_tokens": 40});
    let usage = json!({"input_tokens": 200, "output_tokens": 7, "total_tokens": 207, "input_tokens_details": cache});
    let (status, mut response) = match end {
        End::Never => return events,
        End::Stop | End::Calls => ("completed", json!({"usage": usage})),
        End::Uncounted => ("completed", json!({})),
        End::Error(message) => {
            ("failed", json!({"error": {"code": "server_error", "message": message}}))
        }
        End::Length | End::Filtered => {
            let reason = reason(end, ["", "", "max_output_tokens", "content_filter"]);
            ("incomplete", json!({"incomplete_details": {"reason": reason}}))
        }
    };
    (response["id"], response["status"]) = (json!("response_1"), json!(status));
    events.push(json!({"type": format!("response.{status}"), "response": response}));
    events
}

fn messages(says: &[Say], end: End) -> Vec<Value> {
    let counted = |usage: Value| (end != End::Uncounted).then_some(usage);
    let usage = json!({"input_tokens": 100, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 40, "output_tokens": 1});
    let mut events = vec![json!({"type": "message_start", "message": {"usage": counted(usage)}})];
    for (index, say) in says.iter().enumerate() {
        let pieces =
            |kind: &str, field: &str, text| halves(text).map(|it| json!({"type": kind, field: it}));
        let (block, deltas) = match *say {
            Say::Thought(text, signature) => (
                json!({"type": "thinking", "thinking": "", "signature": ""}),
                [
                    pieces("thinking_delta", "thinking", text),
                    pieces("signature_delta", "signature", signature),
                ]
                .concat(),
            ),
            Say::Text(text) => {
                (json!({"type": "text", "text": ""}), pieces("text_delta", "text", text).into())
            }
            Say::Call(id, name, arguments) => (
                json!({"type": "tool_use", "id": id, "name": name, "input": {}}),
                pieces("input_json_delta", "partial_json", arguments).into(),
            ),
        };
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        events.extend(
            deltas
                .iter()
                .map(|it| json!({"type": "content_block_delta", "index": index, "delta": it})),
        );
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    match end {
        End::Never => {}
        End::Error(message) => {
            events.push(
                json!({"type": "error", "error": {"type": "overloaded_error", "message": message}}),
            );
        }
        _ => {
            let delta = json!({"stop_reason": reason(end, ["end_turn", "tool_use", "max_tokens", "refusal"])});
            let usage = counted(json!({"output_tokens": 7}));
            events.push(json!({"type": "message_delta", "delta": delta, "usage": usage}));
            events.push(json!({"type": "message_stop"}));
        }
    }
    events
}

/// A thought's signature comes on the part that follows it.
fn gemini(says: &[Say], end: End) -> Vec<Value> {
    let (mut events, mut pending) = (Vec::new(), None);
    for say in says {
        let mut part = match *say {
            Say::Thought(text, _) => json!({"text": text, "thought": true}),
            Say::Text(text) => json!({"text": text}),
            Say::Call(_, name, arguments) => {
                let args = serde_json::from_str(arguments).unwrap_or(json!(arguments));
                json!({"functionCall": {"name": name, "args": args}})
            }
        };
        if let Some(signature) = pending.take() {
            part["thoughtSignature"] = json!(signature);
        }
        if let Say::Thought(_, signature) = say {
            pending = Some(signature);
        }
        events.push(json!({"candidates": [{"content": {"role": "model", "parts": [part]}}]}));
    }
    let usage = json!({"promptTokenCount": 160, "cachedContentTokenCount": 60, "candidatesTokenCount": 4, "thoughtsTokenCount": 3});
    events.extend(match end {
        End::Never => None,
        End::Error(message) => Some(json!({"error": {"code": 503, "message": message}})),
        _ => Some(json!({
            "candidates": [{"finishReason": reason(end, ["STOP", "STOP", "MAX_TOKENS", "SAFETY"])}],
            "usageMetadata": (end != End::Uncounted).then_some(usage),
        })),
    });
    events
}

fn converse(says: &[Say], end: End) -> Vec<Value> {
    let mut events = vec![json!({"messageStart": {"role": "assistant"}})];
    for (index, say) in says.iter().enumerate() {
        let deltas = match *say {
            Say::Thought(text, signature) => {
                [json!({"text": text}), json!({"signature": signature})]
                    .map(|it| json!({"reasoningContent": it}))
            }
            Say::Text(text) => halves(text).map(|it| json!({"text": it})),
            Say::Call(id, name, arguments) => {
                let start = json!({"toolUse": {"toolUseId": id, "name": name}});
                events.push(
                    json!({"contentBlockStart": {"contentBlockIndex": index, "start": start}}),
                );
                halves(arguments).map(|it| json!({"toolUse": {"input": it}}))
            }
        };
        events.extend(
            deltas
                .map(|it| json!({"contentBlockDelta": {"contentBlockIndex": index, "delta": it}})),
        );
        events.push(json!({"contentBlockStop": {"contentBlockIndex": index}}));
    }
    match end {
        End::Never => {}
        End::Error(message) => {
            events.push(json!({"serviceUnavailableException": {"message": message}}))
        }
        _ => {
            let reason =
                reason(end, ["end_turn", "tool_use", "max_tokens", "guardrail_intervened"]);
            events.push(json!({"messageStop": {"stopReason": reason}}));
            let usage = json!({"inputTokens": 100, "cacheReadInputTokens": 60, "cacheWriteInputTokens": 40, "outputTokens": 7});
            events.extend((end != End::Uncounted).then(|| json!({"metadata": {"usage": usage}})));
        }
    }
    events
}
