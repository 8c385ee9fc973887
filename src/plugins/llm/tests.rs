//! Any bytes, cut anywhere, through each protocol's framing and decoder.

use fastrand::Rng;
use serde_json::{Value, json};

use super::protocol::Protocols;
use super::transport::{ReplyProgress, ServerEvent};
use crate::core::llm::Chunk;
use crate::log::{Failure, RequestHeader};
use crate::support::fuzz::{each_seed, spoil_bytes, spoil_json};

macro_rules! captured {
    ($protocol:literal) => {
        [captured!($protocol, "reasoning"), captured!($protocol, "two-tool-calls")]
    };
    ($protocol:literal, $name:literal) => {
        include_str!(concat!("../../../tests/fixtures/llama-cpp/", $protocol, "/", $name, ".sse"))
            .to_owned()
    };
}

/// Sound replies, each with the name of its protocol.
fn replies() -> Vec<(&'static str, String)> {
    let parts = |parts: Value| json!({"candidates": [{"content": {"parts": parts}}]});
    let gemini = [
        parts(json!([{"text": "Hm, 你好", "thought": true}, {"text": "So."}])),
        parts(json!([{"functionCall": {"name": "f", "args": {"n": 1}}, "thoughtSignature": "s"}])),
        json!({"candidates": [{"finishReason": "STOP"}], "usageMetadata": {"promptTokenCount": 9}}),
    ];
    let block = |index: u8, field: &str, it: Value| json!({"contentBlockIndex": index, field: it});
    let converse = [
        ("contentBlockDelta", block(0, "delta", json!({"reasoningContent": {"text": "Hm"}}))),
        ("contentBlockDelta", block(1, "delta", json!({"text": "你好"}))),
        (
            "contentBlockStart",
            block(2, "start", json!({"toolUse": {"toolUseId": "a", "name": "f"}})),
        ),
        ("contentBlockDelta", block(2, "delta", json!({"toolUse": {"input": "{}"}}))),
        ("messageStop", json!({"stopReason": "tool_use"})),
        ("metadata", json!({"usage": {"inputTokens": 9, "outputTokens": 2}})),
    ];
    let mut replies = vec![
        ("google-generative-ai", gemini.map(|it| format!("data: {it}\r\n\r\n")).concat()),
        (
            "bedrock-converse-stream",
            converse.map(|(name, it)| format!("event: {name}\ndata: {it}\n\n")).concat(),
        ),
    ];
    replies.extend(captured!("chat-completions").map(|it| ("openai-completions", it)));
    replies.extend(captured!("messages").map(|it| ("anthropic-messages", it)));
    replies.extend(captured!("responses").map(|it| ("openai-responses", it)));
    replies
}

/// `None` if the reply never came to an end.
fn decode(
    protocols: &Protocols,
    api: &str,
    bytes: &[u8],
    read: usize,
) -> Result<Option<Vec<Chunk>>, Failure> {
    let header = json!({"config": {"provider": "p", "model": "m"}, "wire": {"api": api}});
    let header: RequestHeader = serde_json::from_value(header).unwrap();
    let mut decoder = protocols.get(api)?.decoder(&header)?;
    let mut framing = decoder.framing();
    let mut events: Vec<ServerEvent> = Vec::new();
    for piece in bytes.chunks(read) {
        events.extend(framing.push(piece)?);
    }
    let mut chunks = Vec::new();
    for event in events.into_iter().chain(framing.finish()) {
        if decoder.progress() != ReplyProgress::Done {
            chunks.extend(decoder.event(&event)?);
        }
    }
    Ok(decoder.finish().map(|last| [chunks, last].concat()))
}

fn spoil_events(rng: &mut Rng, reply: &str) -> Vec<u8> {
    let spoil = |line: &str| match line.strip_prefix("data: ").map(serde_json::from_str) {
        Some(Ok(mut data)) if rng.u8(..4) == 0 => {
            spoil_json(rng, &mut data);
            format!("data: {data}\n")
        }
        _ => format!("{line}\n"),
    };
    reply.lines().map(spoil).collect::<String>().into_bytes()
}

#[test]
fn fuzz_a_reply_is_the_same_wherever_the_reads_end() {
    let (protocols, replies) = (Protocols::built_in(), replies());
    each_seed(100, |rng| {
        let (api, reply) = rng.choice(&replies).unwrap();
        let [whole, cut] = [reply.len(), rng.usize(1..40)]
            .map(|read| decode(&protocols, api, reply.as_bytes(), read).unwrap().unwrap());
        assert!(whole.len() > 2, "{api}");
        assert_eq!(json!(cut), json!(whole), "{api}");
    });
}

#[test]
fn fuzz_a_spoilt_reply_fails_or_has_one_end_and_no_gap_between_its_calls() {
    let (protocols, replies) = (Protocols::built_in(), replies());
    let mut whole = 0;
    each_seed(600, |rng| {
        let (api, reply) = rng.choice(&replies).unwrap();
        let bytes =
            if rng.bool() { spoil_bytes(rng, reply.as_bytes()) } else { spoil_events(rng, reply) };
        let Ok(Some(chunks)) = decode(&protocols, api, &bytes, rng.usize(1..400)) else { return };
        let end = chunks.iter().position(|chunk| matches!(chunk, Chunk::Finish { .. }));
        assert_eq!(end, Some(chunks.len() - 1), "{api}");
        let mut calls = 0;
        for chunk in chunks {
            match chunk {
                Chunk::ToolCallDelta { index, .. } if index == calls => calls += 1,
                Chunk::ToolCallDelta { index, .. } => assert!(index < calls, "{api}"),
                Chunk::Usage { usage } => assert!(usage.context_tokens() > 0, "{api}"),
                _ => {}
            }
        }
        whole += 1;
    });
    assert!(whole > 100, "{whole}");
}
