//! Streams of the Responses API that give a call late, or in part.

use serde_json::{Value, json};

use super::Api;
use crate::harness::Reply;

fn event(kind: &str, item: &Value) -> Value {
    json!({"type": format!("response.output_item.{kind}"), "output_index": 0, "item": item})
}

fn completed(item: &Value) -> Value {
    json!({"type": "response.completed", "response": {"status": "completed", "output": [item]}})
}

#[test]
fn a_call_runs_once_wherever_its_id_and_arguments_come() {
    let call = |id: &str, arguments: &str| json!({"type": "function_call", "call_id": id, "name": "bash", "arguments": arguments});
    let whole = call("c1", r#"{"command": "echo ran >>out"}"#);
    let words = json!({"type": "response.output_text.delta", "output_index": 1, "delta": "Now."});
    let answer = json!({"type": "message", "content": [{"text": "Done."}]});
    for events in [
        vec![event("added", &call("", "")), event("done", &whole)],
        vec![event("added", &call("c1", ""))],
        vec![words],
    ] {
        let calling = events.iter().cloned().fold(Reply::stream(), Reply::data);
        let replies = [calling.data(completed(&whole)), Reply::stream().data(completed(&answer))];
        let rig = Api::Responses.rig(replies);
        rig.run(&["run", "go"]).succeeded();
        assert_eq!(rig.read("out"), "ran\n", "{events:?}");
    }
}
