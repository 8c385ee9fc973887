//! Replies as servers really send them, and histories that must stay sendable.

use std::sync::Arc;

use serde_json::{Value, json};

use super::*;
use crate::core::llm::{Chunk, FinishReason};
use crate::log::{Failure, Message, Request, ToolCall, Usage};
use crate::plugins::llm::protocol::{CacheRetention, Switches};
use crate::plugins::llm::transport::{Decoder, ServerEvent};

fn decode(events: impl IntoIterator<Item = Value>) -> Result<Vec<Chunk>, Failure> {
    let mut decoder = ReplyDecoder::default();
    let mut chunks = Vec::new();
    for data in events.into_iter().map(|event| event.to_string()).chain(["[DONE]".to_owned()]) {
        chunks.extend(decoder.event(&ServerEvent { name: String::new(), data })?);
    }
    chunks.extend(decoder.finish().unwrap());
    Ok(chunks)
}

fn delta(delta: Value) -> Value {
    json!({"choices": [{"delta": delta}]})
}

/// Takes `[index, id, name, arguments]` for each delta, and gives `id name arguments` for each call.
fn calls(deltas: Value) -> Vec<String> {
    let events = deltas.as_array().unwrap().iter().map(|it| {
        let function = json!({"name": it[2], "arguments": it[3]});
        delta(json!({"tool_calls": [{"index": it[0], "id": it[1], "function": function}]}))
    });
    let mut calls: Vec<ToolCall> = Vec::new();
    for chunk in decode(events).unwrap() {
        let Chunk::ToolCallDelta { index, call: news } = chunk else { continue };
        assert!(index <= calls.len(), "indexes must be dense");
        calls.resize_with(calls.len().max(index + 1), ToolCall::default);
        let call = &mut calls[index];
        call.id.0 += &news.id.0;
        call.arguments += &news.arguments;
        if !news.name.is_empty() {
            call.name = news.name;
        }
    }
    calls.iter().map(|call| format!("{} {} {}", call.id, call.name, call.arguments)).collect()
}

#[test]
fn two_calls_are_told_apart_whatever_the_server_leaves_out() {
    let (head, tail, whole) = (r#"{"n":"#, "1}", r#"{"n":1}"#);
    #[rustfmt::skip]
    let cases = [
        (["a", "b"], json!([[0, "a", "f", head], [1, "b", "f", head], [0, null, null, tail], [1, "", "", tail]])),
        (["a", "b"], json!([[null, "a", "f", head], [null, null, null, tail], [null, "b", "f", whole]])),
        (["a", "b"], json!([[null, "a", "f", head], [null, "b", "f", whole], [null, "a", null, tail]])),
        (["a", "b"], json!([[0, "a", "f", head], [0, "", "", tail], [0, "b", "f", head], [0, null, null, tail]])),
        (["a", "b"], json!([[0, "a", "f", whole], [0, "b", null, ""], [0, null, "f", whole]])),
        (["a", "b"], json!([[7, "a", "f", {"n": 1}], ["9", "b", "f", {"n": 1}]])),
        (["a", "a"], json!([[0, "a", "f", head], [1, "a", "f", head], [0, "a", "f", tail], [1, "a", "f", tail]])),
        (["", ""], json!([[0, null, "f", whole], [1, null, "f", whole]])),
        (["", ""], json!([[0, null, "f", whole], [0, null, "f", whole]])),
        (["", ""], json!([[null, null, "f", whole], [null, null, "f", ""], [null, null, null, whole]])),
    ];
    for (ids, deltas) in cases {
        assert_eq!(calls(deltas.clone()), ids.map(|id| format!("{id} f {whole}")), "{deltas}");
    }
}

#[test]
fn one_call_stays_one_whatever_the_server_repeats() {
    let (head, tail, whole) = (r#"{"n":"#, "{}}", r#"{"n":{}}"#);
    for deltas in [
        json!([[0, "a", "fn", head], [0, "a", "fn", tail], [0, "a", "fn", ""]]),
        json!([[0, "a", "fn", head], [0, null, null, "{}"], [0, null, "fn", "}"]]),
        json!([[0, "a", "fn", head], [0, "other", null, tail]]),
        json!([[0, "a", "fn", ""], [1, null, null, head], [2, null, null, tail]]),
        json!([[0, null, null, head], [0, "a", "fn", tail]]),
        json!([[0, "a", "fn", "{}"], [0, null, null, whole], [0, null, null, "{}"]]),
        json!([[0, "a", "fn", head], [0, null, null, tail], [0, "a", "fn", whole]]),
        json!([[0, "a", "fn", whole], [0, "a", "fn", r#"{"n": {}}"#]]),
        json!([[0, "a", "fn", whole], [0, null, "fn", whole]]),
        json!([[0, "a", "f", null], [0, null, "n", whole], [1, "", "", ""]]),
    ] {
        assert_eq!(calls(deltas.clone()), [format!("a fn {whole}")], "{deltas}");
    }
}

#[test]
fn text_and_reasoning_are_read_in_any_shape_and_nothing_else_is_a_chunk() {
    let thought = json!({"type": "thinking", "thinking": [{"type": "text", "text": "b"}]});
    let chunks = decode([
        json!({"choices": null, "error": null, "usage": null}),
        json!({"choices": [{"delta": null, "finish_reason": ""}], "usage": {"prompt_tokens": 0}}),
        delta(json!({"role": "assistant", "content": "", "tool_calls": null, "function_call": {}})),
        delta(json!({"reasoning_content": "", "reasoning": "a", "reasoning_text": "a"})),
        delta(json!({"content": [thought, {"type": "text", "text": "c"}, "d"]})),
        delta(json!({"refusal": "e"})),
        json!({"choices": [{"message": {"content": "cde"}, "finish_reason": "length"}]}),
    ]);
    let thoughts = ["a", "b"].map(|text| Chunk::ReasoningDelta { text: text.into() });
    let texts = ["c", "d", "e"].map(|text| Chunk::TextDelta { text: text.into() });
    let replay_state = Some(json!({"reasoningField": "reasoning"}));
    let finish = [Chunk::Finish { reason: FinishReason::MaxTokens, replay_state }];
    assert_eq!(chunks.unwrap(), [&thoughts[..], &texts, &finish].concat());
}

#[test]
fn cached_tokens_are_not_counted_as_input() {
    let (input_tokens, output_tokens, cache_read_tokens) = (6, 2, Some(4));
    let usage = Usage { input_tokens, output_tokens, cache_read_tokens, ..Usage::default() };
    for counts in [
        json!({"prompt_tokens": 10, "completion_tokens": 2, "prompt_cache_hit_tokens": 4}),
        json!({"prompt_tokens": 10.0, "completion_tokens": 2, "prompt_tokens_details": {"cached_tokens": 4}}),
    ] {
        let chunks = decode([json!({"usage": {"prompt_tokens": 1}}), json!({"usage": counts})]);
        assert_eq!(chunks.unwrap()[0], Chunk::Usage { usage });
    }
}

#[test]
fn failures_inside_a_stream_are_failures() {
    let finish = |reason| json!({"choices": [{"finish_reason": reason}]});
    for (event, code) in [
        (json!({"error": {"code": 429}}), "RATE_LIMIT"),
        (json!({"choices": [{"error": {"message": "gone"}, "finish_reason": "stop"}]}), "SERVER"),
        (
            json!({"object": "error", "message": "maximum context length"}),
            "CONTEXT_WINDOW_EXCEEDED",
        ),
        (finish("content_filter"), "CONTENT_FILTER"),
        (finish("insufficient_system_resource"), "SERVER"),
    ] {
        assert_eq!(decode([event]).unwrap_err().code.to_string(), code);
    }
}

/// Takes `[role, content, source]` for each message, and gives the messages sent.
fn sent(compat: Value, history: Value) -> Value {
    let messages = history.as_array().unwrap().iter().map(|it| {
        let message = json!({"id": "m", "role": it[0], "content": it[1], "source": it[2]});
        Arc::new(serde_json::from_value::<Message>(message).unwrap())
    });
    let header =
        serde_json::from_value(json!({"config": {"provider": "p", "model": "m"}, "wire": {}}));
    let request = Request { header: header.unwrap(), messages: messages.collect() };
    let compat = serde_json::from_value(compat).unwrap();
    let (switches, cache) = (Switches(&[&compat]), CacheRetention::Short);
    let wire = CompletionsWire::new(&ModelSettings { model: "m", switches, thinking: None, cache });
    let outgoing = Outgoing::new(&request, None).unwrap();
    serde_json::from_slice::<Value>(&encode(&outgoing, &wire)).unwrap()["messages"].take()
}

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn call(name: &str, arguments: &str) -> Value {
    json!({"type": "tool-call", "id": "c", "name": name, "arguments": arguments})
}

fn result(content: Value) -> Value {
    json!(["user", [{"type": "tool-result", "toolCallId": "c", "content": content}]])
}

#[test]
fn bad_calls_go_back_in_a_form_that_servers_parse() {
    let long = "n".repeat(65);
    for (name, arguments, expected) in [
        ("f", r#" {"b": 1,"a":2}"#, ["f", r#" {"b": 1,"a":2}"#]),
        ("", "", ["unnamed", "{}"]),
        ("a b/é", "[1]", ["a_b__", "{}"]),
        (&long, r#"{"cut":"#, [&long[1..], "{}"]),
        ("f", "{}{}", ["f", "{}"]),
        ("f", r#"{"a":"\ud83d"}"#, ["f", "{}"]),
        ("f", r#"{"a":"\ud83d\ude00"}"#, ["f", r#"{"a":"\ud83d\ude00"}"#]),
    ] {
        let sent = sent(json!({}), json!([["assistant", [call(name, arguments)]]]));
        let expected = json!({"name": expected[0], "arguments": expected[1]});
        assert_eq!(sent[0]["tool_calls"][0]["function"], expected);
    }
}

#[test]
fn no_message_goes_out_empty_or_with_an_image() {
    let history = json!([
        ["user", [text("See: "), {"type": "image", "attachment": {}}]],
        ["assistant", [{"type": "reasoning", "text": "Hm"}]],
        result(json!([text("")])),
    ]);
    let expected = json!([
        {"role": "user", "content": "See: [image left out: this route takes only text]"},
        {"role": "assistant", "content": "(no answer)"},
        {"role": "tool", "content": "(no output)", "tool_call_id": "c"},
    ]);
    assert_eq!(sent(json!({}), history), expected);
}

#[test]
fn reasoning_goes_back_as_it_came_and_as_the_switches_say() {
    let reply = |provider: &str, field: &str| {
        let source = json!({"kind": "model", "provider": provider, "model": "m", "replayState": {"reasoningField": field}});
        json!(["assistant", [{"type": "reasoning", "text": "Hm"}, text("Hi")], source])
    };
    let history =
        json!([reply("p", "reasoning"), reply("other", "reasoning"), ["assistant", [text("Hi")]]]);
    let (none, own) = (json!({}), json!({"reasoning": "Hm"}));
    let both = json!({"reasoning": "Hm", "reasoning_content": ""});
    let (full, empty) = (json!({"reasoning_content": "Hm"}), json!({"reasoning_content": ""}));
    let inline = json!({"content": "Hm\n\nHi"});
    let required = "requiresReasoningContentOnAssistantMessages";
    for (compat, extras) in [
        (json!({}), [&own, &none, &none]),
        (json!({required: true}), [&both, &full, &empty]),
        (json!({"thinkingFormat": "deepseek"}), [&both, &full, &empty]),
        (json!({"thinkingFormat": "deepseek", required: false}), [&own, &none, &none]),
        (json!({"supportsReasoningReplay": false}), [&none, &none, &none]),
        (json!({"requiresThinkingAsText": true}), [&inline, &inline, &none]),
    ] {
        let expected = extras.map(|extra| {
            let mut message = json!({"role": "assistant", "content": "Hi"});
            message.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
            message
        });
        assert_eq!(sent(compat.clone(), history.clone()), json!(expected), "{compat}");
    }
}

#[test]
fn results_can_be_named_and_kept_apart_from_the_next_prompt() {
    let history =
        json!([["assistant", [call("f", "")]], result(json!([])), ["user", [text("On")]]]);
    let compat = json!({"requiresShortCallIds": true, "requiresToolResultName": true, "requiresAssistantAfterToolResult": true});
    let sent = sent(compat, history);
    assert_eq!(sent[1]["name"], "f");
    assert_eq!(sent[1]["tool_call_id"], sent[0]["tool_calls"][0]["id"]);
    assert_eq!(sent[1]["tool_call_id"].as_str().unwrap().len(), 9);
    assert_eq!([&sent[2]["role"], &sent[3]["role"]], ["assistant", "user"]);
}

#[test]
fn a_gateways_signatures_go_back_whole_and_only_to_their_model() {
    let detail =
        |text, signature| json!({"type": "reasoning.text", "text": text, "signature": signature});
    let extra = json!({"google": {"thought_signature": "g"}});
    let chunks = decode([
        delta(json!({"reasoning": "H", "reasoning_details": [detail("H", "")]})),
        delta(json!({"reasoning": "m", "reasoning_details": [detail("m", "s")]})),
        delta(
            json!({"tool_calls": [{"id": "c", "function": {"name": "f"}, "extra_content": extra}]}),
        ),
    ]);
    let Some(Chunk::Finish { replay_state, .. }) = chunks.unwrap().pop() else {
        panic!("no finish")
    };
    let reply = |model| {
        let source =
            json!({"kind": "model", "provider": "p", "model": model, "replayState": replay_state});
        json!(["assistant", [{"type": "reasoning", "text": "Hm"}, call("f", "")], source])
    };
    let sent = sent(json!({}), json!([reply("m"), reply("other")]));
    assert_eq!(
        (&sent[0]["reasoning"], &sent[0]["reasoning_details"]),
        (&json!("Hm"), &json!([detail("Hm", "s")]))
    );
    assert_eq!(sent[0]["tool_calls"][0]["extra_content"], extra);
    assert_eq!(
        (sent[1].get("reasoning_details"), sent[1]["tool_calls"][0].get("extra_content")),
        (None, None)
    );
}
