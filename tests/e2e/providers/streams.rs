//! Odd replies that are still replies.

use serde_json::json;

use super::{ask, retried};
use crate::harness::{Reply, Rig};

#[test]
fn a_stream_recorded_from_llama_cpp_gives_its_calls_and_usage() {
    let recorded = include_bytes!("../../fixtures/llama-cpp/chat-completions/two-tool-calls.sse");
    let rig = Rig::new([Reply::stream().raw(recorded), Reply::text("Done.")]);
    ask(&rig).succeeded();
    let sent = rig.model.last();
    sent.assert_sendable();
    let calls = &sent.messages().iter().find_map(|it| it["tool_calls"].as_array()).unwrap();
    let arguments: Vec<_> = calls.iter().map(|call| &call["function"]["arguments"]).collect();
    assert_eq!(arguments, [r#"{"command": "pwd"}"#, r#"{"command": "date"}"#]);
    let usage = json!({"inputTokens": 25, "outputTokens": 38, "cacheReadTokens": 307});
    assert_eq!(rig.logged("assistant/message")[0]["usage"], usage);
}

#[test]
fn an_answer_is_the_same_however_it_is_framed() {
    let says = r#"{"choices":[{"delta":{"content":"Hé"}}]}"#;
    let stop = r#"{"choices":[{"finish_reason":"stop"}]}"#;
    let whole = json!({"choices": [{"message": {"role": "assistant", "content": "Hé"}}]});
    let noisy = format!(
        "\u{feff}: ping\r\n\r\ndata:{says}\r\n\r\ndata: keep-alive\r\n\r\nevent: ping\r\n\
        data: {{}}\r\n\r\ndata:{stop}"
    );
    for reply in [
        noisy.bytes().fold(Reply::stream(), |reply, byte| reply.raw([byte])),
        Reply::stream().says("Hé").raw("data: [DONE]\n").stalls(),
        Reply::stream().says("Hé").raw(format!("data: {stop}\n\n")).stalls(),
        Reply::stream().says("Hé").raw(format!("data: {stop}\n\n")).hangs_up(),
        Reply::text("Hé").raw("data: {broken\n\n"),
        Reply::status(200, format!("\n\n{whole}")),
        Reply::status(200, format!("{whole:#}")),
    ] {
        let rig = Rig::new([reply]);
        assert_eq!(ask(&rig).succeeded().stdout, "Hé\n");
        assert_eq!(rig.model.requests().len(), 1);
    }
}

#[test]
fn a_server_that_never_says_it_has_finished_can_be_believed() {
    let rig = Rig::new([Reply::stream().says("Hi.")]);
    rig.settings("      compat: {supportsFinishReason: false}");
    assert_eq!(ask(&rig).succeeded().stdout, "Hi.\n");
}

#[test]
fn calls_without_ids_names_or_good_arguments_leave_a_history_that_can_be_sent() {
    let call = |name: &str, arguments: &str| json!({"tool_calls": [{"id": null, "function": {"name": name, "arguments": arguments}}]});
    let odd = Reply::stream().delta(call("", "[1]")).finish("stop");
    let two = Reply::stream().delta(call("a b", "{}")).delta(call("glob", "{\"pat")).finish("stop");
    let rig = Rig::new([odd, two, Reply::text("Done.")]);
    assert_eq!(rig.results().len(), 3);
    rig.model.last().assert_sendable();
}

#[test]
fn a_call_that_came_as_text_is_asked_for_again_and_then_reported() {
    let markup = Reply::text("<｜DSML｜tool_calls>\n<｜DSML｜invoke name=\"bash\">");
    let quoted = "It looks like `<｜DSML｜tool_calls>`.";
    let rig = Rig::new([markup.clone(), Reply::text(quoted)]);
    assert_eq!(ask(&rig).succeeded().stdout.trim_end(), quoted);
    assert_eq!(retried(&rig), ["MALFORMED_RESPONSE"]);

    let rig = Rig::new(vec![markup; 3]);
    assert_eq!(ask(&rig).failed(1, &["wrote a tool call as text"]).stdout, "");
}

#[test]
fn markup_beside_a_real_call_is_left_alone() {
    let both = Reply::stream().says("</｜DSML｜invoke>").calls("glob", json!({"pattern": "*"}));
    let rig = Rig::new([both.finish("tool_calls"), Reply::text("Done.")]);
    assert_eq!(rig.results().len(), 1);
}
