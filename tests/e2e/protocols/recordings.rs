//! Responses recorded from llama.cpp's three endpoints.

use std::path::Path;

use serde_json::{Value, json};

use super::{Api, ask};
use crate::harness::{Reply, assert_has};

const FOLDERS: [(Api, &str); 3] = [
    (Api::Completions, "chat-completions"),
    (Api::Messages, "messages"),
    (Api::Responses, "responses"),
];

fn recorded(folder: &str, name: &str) -> String {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/llama-cpp");
    std::fs::read_to_string(fixtures.join(folder).join(name)).unwrap()
}

/// The reply as it is logged. What follows it must be sendable.
fn replayed(api: Api, reply: Reply) -> Value {
    let rig = api.rig([reply, api.text("Done."), api.text("Done.")]);
    ask(&rig).succeeded();
    rig.run(&["run", "--continue", "more"]).succeeded();
    api.history(&rig.model.last());
    rig.logged("assistant/message").swap_remove(0)
}

#[test]
fn each_recording_gives_its_text_reasoning_calls_and_usage() {
    let mut read = String::new();
    for name in ["text", "reasoning", "tool-call", "two-tool-calls"] {
        for (api, folder) in FOLDERS {
            let reply =
                replayed(api, Reply::stream().raw(recorded(folder, &format!("{name}.sse"))));
            read += &format!("{folder}/{name} {}\n", reply["usage"]);
            for block in reply["message"]["content"].as_array().unwrap() {
                let kind = block["name"].as_str().or(block["type"].as_str()).unwrap();
                read +=
                    &format!("  {kind}: {}\n", block.get("text").unwrap_or(&block["arguments"]));
            }
        }
    }
    insta::assert_snapshot!(read);
}

#[test]
fn a_reply_from_llama_cpp_ends_after_its_first_call() {
    for (api, folder) in FOLDERS {
        let reply = Reply::stream()
            .header("server", "llama.cpp")
            .raw(recorded(folder, "two-tool-calls.sse"));
        let content = replayed(api, reply)["message"]["content"].take();
        let arguments: Vec<_> =
            content.as_array().unwrap().iter().map(|it| &it["arguments"]).collect();
        assert_eq!(json!(arguments), json!([r#"{"command": "pwd"}"#]), "{folder}");
    }
}

#[test]
fn each_recorded_overflow_is_known_for_one() {
    for (api, folder) in FOLDERS {
        let rig = api.rig([Reply::status(400, recorded(folder, "context-overflow.400.json"))]);
        assert_has(rig.run(&["run", "--json", "hi"]).stdout, "CONTEXT_WINDOW_EXCEEDED");
    }
}

#[test]
fn an_answer_that_was_not_streamed_is_read_too() {
    let message = json!({"type": "message", "content": [{"type": "text", "text": "Hi."}], "stop_reason": "end_turn"});
    let item = json!({"type": "message", "content": [{"type": "output_text", "text": "Hi."}]});
    let response = json!({"object": "response", "status": "completed", "output": [item]});
    for (api, body) in [(Api::Messages, message), (Api::Responses, response)] {
        assert_eq!(ask(&api.rig([Reply::status(200, body)])).succeeded().stdout, "Hi.\n");
    }
}
