//! `--profile acp`, on the wire.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::odd_server;
use crate::harness::{Reply, Rig, Rpc, assert_has, wait_for};
use crate::tui::driver::escalated;

/// One transparent pixel.
pub(super) const PNG: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg==";

pub(super) fn connect_as(rig: &Rig, capabilities: Value) -> Rpc {
    let mut acp = rig.serve(&["--profile", "acp"]);
    let hello = json!({"protocolVersion": 1, "clientCapabilities": capabilities});
    assert_eq!(acp.call("initialize", hello)["agentCapabilities"]["loadSession"], true);
    acp
}

fn connect(rig: &Rig) -> Rpc {
    connect_as(rig, json!({}))
}

pub(super) fn new_session(rig: &Rig, acp: &mut Rpc) -> Value {
    acp.call("session/new", json!({"cwd": rig.workspace, "mcpServers": []}))["sessionId"].clone()
}

pub(super) fn open(rig: &Rig) -> (Rpc, Value) {
    let mut acp = connect(rig);
    let id = new_session(rig, &mut acp);
    (acp, id)
}

pub(super) fn prompt(id: &Value, text: &str) -> Value {
    json!({"sessionId": id, "prompt": [{"type": "text", "text": text}]})
}

pub(super) fn updates(acp: &Rpc, kind: &str) -> Vec<Value> {
    acp.heard
        .iter()
        .map(|it| it["params"]["update"].clone())
        .filter(|it| it["sessionUpdate"] == kind)
        .collect()
}

pub(super) fn words(acp: &Rpc, kind: &str) -> Vec<String> {
    updates(acp, kind).iter().map(|it| it["content"]["text"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_turn_streams_with_kinds_locations_diffs_a_plan_and_its_cost() {
    let rig = Rig::new([
        Reply::stream()
            .thinks("Hm.")
            .calls("read", json!({"file_path": "a.txt"}))
            .finish("tool_calls"),
        Reply::call("edit", json!({"file_path": "a.txt", "old_string": "two", "new_string": "2"})),
        Reply::call("todo_write", json!({"todos": [{"content": "Edit", "status": "completed"}]})),
        Reply::text("It is changed now."),
    ]);
    let settings = rig.saved_settings().replace(
        "{id: mock-1}",
        "{id: mock-1, contextWindow: 99000, cost: {input: 1000, output: 0}}",
    );
    let (mut acp, id) = open(rig.home_file("settings.yaml", settings).file("a.txt", "one\ntwo\n"));
    assert_eq!(acp.call("session/prompt", prompt(&id, "go"))["stopReason"], "end_turn");

    assert_eq!(words(&acp, "agent_message_chunk"), ["It is ch", "anged no", "w."]);
    assert_eq!(words(&acp, "agent_thought_chunk"), ["Hm."]);
    let (calls, path) = (updates(&acp, "tool_call"), rig.workspace.join("a.txt"));
    assert_eq!(
        json!([calls[0]["kind"], calls[1]["kind"], calls[1]["locations"]]),
        json!(["read", "edit", [{"path": path}]])
    );
    let edited = &updates(&acp, "tool_call_update")[1];
    assert_eq!(
        json!([edited["toolCallId"], edited["status"]]),
        json!([calls[1]["toolCallId"], "completed"])
    );
    assert_eq!(
        edited["content"],
        json!([{"type": "diff", "path": path, "oldText": "one\ntwo\n", "newText": "one\n2\n"}])
    );
    assert_eq!(updates(&acp, "plan")[0]["entries"][0]["status"], "completed");
    let usage = updates(&acp, "usage_update").pop().unwrap();
    assert_eq!(
        json!([usage["used"], usage["size"], usage["cost"]["amount"]]),
        json!([1010, 99000, 4.0])
    );
    assert_has(updates(&acp, "available_commands_update")[0].to_string(), r#""name":"review""#);
    acp.finish().succeeded();
}

#[test]
fn options_change_the_model_the_mode_and_the_sandbox() {
    let rig = Rig::saying(["Done."]);
    let mut acp = connect(rig.settings("      compat: {thinkingFormat: openai}"));
    let created = acp.call("session/new", json!({"cwd": rig.workspace, "mcpServers": []}));
    let values = |it: &Value| {
        Value::from_iter(
            it["configOptions"].as_array().unwrap().iter().map(|it| it["currentValue"].clone()),
        )
    };
    assert_eq!(values(&created), json!(["mock/mock-1", "default", "standard", "workspace-write"]));
    let id = &created["sessionId"];
    let choice =
        |option: &str, value: &str| json!({"sessionId": id, "configId": option, "value": value});
    acp.call("session/set_mode", json!({"sessionId": id, "modeId": "minimal"}));
    let chosen =
        [("model", r#"["mock","mock-2"]"#), ("reasoning_effort", "high"), ("sandbox", "read-only")];
    let answers =
        chosen.map(|(option, value)| acp.call("session/set_config_option", choice(option, value)));
    assert_eq!(values(&answers[2]), json!(["mock/mock-2", "high", "minimal", "read-only"]));
    assert_has(
        acp.refused("session/set_config_option", choice("mode", "nope")),
        "-32602 there is no mode `nope`",
    );
    acp.call("session/prompt", prompt(id, "go"));
    let request = rig.model.last();
    assert_eq!(
        json!([
            request.body["model"],
            request.body["reasoning_effort"],
            request.tool_names().len()
        ]),
        json!(["mock-2", "high", 2])
    );
}

#[test]
fn a_mistyped_model_is_refused_and_does_not_fall_to_the_default_provider() {
    let rig = Rig::saying(["Hello."]);
    let (mut acp, id) = open(&rig);
    let choice = |model: &str| json!({"sessionId": id, "configId": "model", "value": model});
    acp.call("session/set_config_option", choice("mock/mock-2"));
    for (typed, advice) in [("mokc-1", "no route in use lists"), ("olama/qwen3", "`ollama`")] {
        assert_has(acp.refused("session/set_config_option", choice(typed)), advice);
    }
    acp.call("session/prompt", prompt(&id, "go"));
    assert_eq!(rig.model.last().body["model"], "mock-2");

    let mut acp = rig.serve(&["--profile", "acp", "--model", "olama/qwen3"]);
    acp.call("initialize", json!({"protocolVersion": 1}));
    let request = json!({"cwd": rig.workspace, "mcpServers": []});
    assert_has(acp.refused("session/new", request), "`ollama`");
    assert_eq!(rig.model.requests().len(), 1);
}

#[test]
fn the_client_is_asked_for_permission() {
    let rig = Rig::calling(["touch yes", "touch no"].map(escalated));
    let (mut acp, id) = open(&rig);
    let turn = acp.begin("session/prompt", prompt(&id, "go"));
    for (option, command) in [("allow-once", "bash touch yes"), ("reject-once", "bash touch no")] {
        let asked = acp.until(|it| it["method"] == "session/request_permission");
        assert_eq!(asked["params"]["toolCall"]["title"], command);
        acp.write(json!({"jsonrpc": "2.0", "id": asked["id"], "result": {"outcome": {"outcome": "selected", "optionId": option}}}));
    }
    acp.response(turn);
    assert!(rig.workspace.join("yes").exists() && !rig.workspace.join("no").exists());
}

#[test]
fn after_a_crash_a_load_replays_before_it_answers_and_a_cancel_ends_the_next_prompt() {
    let rig = Rig::new([
        Reply::text("First."),
        Reply::bash("touch began; sleep 600"),
        Reply::stream().says("Slow").stalls(),
    ]);
    let (mut acp, id) = open(&rig);
    acp.call("session/prompt", prompt(&id, "one"));
    acp.begin("session/prompt", prompt(&id, "two"));
    wait_for("the command", || rig.workspace.join("began").exists());
    acp.running.signal(Signal::KILL);
    acp.finish();

    let (mut acp, before) = (connect(&rig), rig.read(rig.log_path()));
    let listed = acp.call("session/list", json!({"cwd": rig.workspace}));
    assert_eq!(
        json!([listed["sessions"][0]["sessionId"], listed["sessions"][0]["title"]]),
        json!([id, "one"])
    );
    acp.call("session/load", json!({"sessionId": id, "cwd": rig.workspace, "mcpServers": []}));
    assert_eq!(
        (words(&acp, "user_message_chunk"), words(&acp, "agent_message_chunk")),
        (vec!["one".into(), "two".into()], vec!["First.".into()])
    );
    assert_eq!(updates(&acp, "tool_call_update")[0]["status"], "failed");

    let turn = acp.begin("session/prompt", prompt(&id, "three"));
    acp.until(|it| it["params"]["update"]["content"]["text"] == "Slow");
    assert_has(acp.refused("session/prompt", prompt(&id, "four")), "a prompt is being answered");
    acp.notify("session/cancel", json!({ "sessionId": id }));
    assert_eq!(acp.response(turn)["result"]["stopReason"], "cancelled");
    rig.model.last().assert_sendable();
    acp.call("session/close", json!({ "sessionId": id }));
    acp.heard.clear();
    acp.call("session/resume", json!({"sessionId": id, "cwd": rig.workspace}));
    assert!(
        words(&acp, "user_message_chunk").is_empty()
            && rig.read(rig.log_path()).starts_with(&before)
    );
}

#[test]
fn images_resources_and_the_clients_mcp_servers_reach_the_model() {
    let (rig, mut server) =
        (Rig::calling([Reply::call("mcp__odd__echo", json!({"text": "hi"}))]), odd_server());
    (server["name"], server["env"]) = ("odd".into(), json!([{"name": "GIVEN", "value": "there"}]));
    let mut acp = connect(rig.settings("      defaultInput: [text, image]"));
    let broken = json!({"name": "broken", "command": "/no/such", "args": [], "env": []});
    let id = &acp
        .call("session/new", json!({"cwd": rig.workspace, "mcpServers": [broken, server]}))["sessionId"];
    let blocks = json!([
        {"type": "text", "text": "see"},
        {"type": "resource_link", "name": "a", "uri": "file:///a%20b.rs"},
        {"type": "resource", "resource": {"uri": "file:///c.rs", "text": "fn unsaved()"}},
        {"type": "image", "mimeType": "image/png", "data": PNG},
    ]);
    acp.call("session/prompt", json!({"sessionId": id, "prompt": blocks}));
    for part in ["see /a b.rs", "fn unsaved()", "data:image/png;base64,", "hi there withheld"] {
        assert_has(rig.model.last().raw, part);
    }
    assert_has(acp.finish().succeeded().stderr, "MCP server `broken` failed");
    rig.leaves_no_process();
}

#[test]
fn bad_requests_and_a_failed_turn_are_errors_and_the_server_goes_on() {
    let rig = Rig::new([]);
    let (mut acp, id) = open(&rig);
    acp.write("not json");
    assert_eq!(acp.until(|it| it["error"].is_object())["error"]["code"], -32700);
    assert_has(acp.refused("no/such", json!({})), "-32601");
    assert_has(
        acp.refused("session/new", json!({"cwd": "relative", "mcpServers": []})),
        "-32602 `cwd` must be",
    );
    assert_has(acp.refused("session/prompt", prompt(&"nobody".into(), "go")), "is not open");
    assert_has(acp.refused("session/prompt", prompt(&id, "go")), "-32603 INVALID_REQUEST");
    assert_eq!(acp.call("authenticate", json!({"methodId": "any"})), json!({}));
}

#[test]
#[cfg(target_os = "linux")]
fn a_stuck_worker_holds_up_only_its_own_session() {
    let turn = || [Reply::bash("true"), Reply::text("Done.")];
    let rig =
        Rig::new(turn().into_iter().chain(turn()).chain([Reply::bash("echo stuck")]).chain(turn()));
    let mut acp = connect(&rig);
    let [alpha, beta] = ["alpha", "beta"].map(|name| {
        rig.file(format!("{name}/file"), "");
        let opened =
            acp.call("session/new", json!({"cwd": rig.workspace.join(name), "mcpServers": []}));
        acp.call("session/prompt", prompt(&opened["sessionId"], "go"));
        opened["sessionId"].clone()
    });
    let mut workers = rig.processes();
    workers.retain(|pid| {
        let line =
            std::fs::read(format!("/proc/{}/cmdline", pid.as_raw_nonzero())).unwrap_or_default();
        let line = String::from_utf8_lossy(&line);
        line.contains("--world-worker") && line.contains("/alpha")
    });
    assert!(!workers.is_empty());
    for worker in workers {
        rustix::process::kill_process(worker, Signal::STOP).unwrap();
    }
    let count =
        |kind: &str| rig.logs().concat().iter().filter(|event| event["type"] == kind).count();

    acp.begin("session/prompt", prompt(&alpha, "again"));
    wait_for("the call that gets stuck", || count("tool/call") == 3);
    assert_eq!(acp.call("session/prompt", prompt(&beta, "again"))["stopReason"], "end_turn");
    assert_eq!(count("tool/result"), 3, "the stuck call should still be waiting");
}
