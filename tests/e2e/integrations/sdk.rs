//! `--profile sdk` and `sdk-minimal`, on the wire.

use serde_json::{Value, json};

use super::delegate;
use crate::harness::{Reply, Rig, Rpc, assert_has};

fn connect(rig: &Rig, profile: &str) -> Rpc {
    let mut sdk = rig.serve(&["--profile", profile]);
    let greeting = sdk.call(
        "initialize",
        json!({"cwd": rig.workspace, "provider": "mock", "model": "mock-2", "maxTokens": 77}),
    );
    assert_eq!(greeting["serverInfo"]["name"], "deepseek-harness-sdk-runtime");
    sdk
}

fn prompt(id: &str, text: &str) -> Value {
    json!({"sessionId": id, "contentBlocks": [{"type": "text", "text": text}]})
}

fn run(sdk: &mut Rpc, id: &str, text: &str) {
    sdk.begin("session/prompt", prompt(id, text));
    sdk.until(|it| it["params"] == json!({"sessionId": id, "status": "idle"}));
}

#[test]
fn a_session_is_made_on_first_use_tells_every_event_and_can_be_resumed() {
    let (rig, id) = (Rig::saying(["One.", "Two."]), "../my session");
    let mut sdk = connect(&rig, "sdk");
    run(&mut sdk, id, "first");
    let receipt = sdk.heard.iter().find_map(|it| it["result"].get("messageId")).unwrap();
    let events = Vec::from_iter(
        sdk.heard
            .iter()
            .filter(|it| it["method"] == "session.event")
            .map(|it| it["params"]["event"].clone()),
    );
    assert_eq!(events, rig.log());
    assert_eq!(rig.logged("agent/inbox/spliced")[0]["inserted"][0]["id"], *receipt);
    assert_eq!(
        json!([rig.model.last().body["model"], rig.model.last().body["max_tokens"]]),
        json!(["mock-2", 77])
    );
    assert_eq!(sdk.call("shutdown", Value::Null), json!({}));
    sdk.finish().succeeded();

    let mut sdk = connect(&rig, "sdk");
    assert_has(sdk.refused("session/resume", json!({"sessionId": "../my"})), "there is no session");
    sdk.call("session/resume", json!({ "sessionId": id }));
    run(&mut sdk, id, "second");
    assert_eq!(rig.model.last().contents("assistant"), ["One."]);
}

#[test]
fn waiting_covers_the_children_and_each_is_announced() {
    let rig = Rig::new([
        delegate("subagent", "child", json!({"run_in_background": true})),
        Reply::text("Started."),
        Reply::text("Heard."),
    ]);
    rig.model.script_for("child", [Reply::bash("sleep 0.5"), Reply::text("Slept.")]);
    let mut sdk = connect(&rig, "sdk");
    sdk.call("session/prompt", prompt("s", "lead"));
    sdk.call("session/wait", json!({"sessionId": "s"}));
    assert_has(rig.model.last().told(), "Slept.");
    let edges = Vec::from_iter(
        sdk.heard
            .iter()
            .filter(|it| it["params"]["parentSessionId"] == "s")
            .map(|it| &it["method"]),
    );
    assert_eq!(edges, ["subagent.started", "subagent.finished"]);
}

#[test]
fn the_working_directory_moves_commands_and_paths_but_not_the_sandbox() {
    let rig = Rig::calling([
        Reply::bash("pwd; touch ../inside"),
        Reply::call("read", json!({"file_path": "a.txt"})),
    ]);
    let mut sdk = connect(rig.file("sub/a.txt", "deeper"), "sdk");
    let (place, sub) =
        (|path: &str| json!({"sessionId": "s", "path": path}), rig.workspace.join("sub"));
    assert_eq!(sdk.call("session/working-directory/set", place("sub"))["cwd"], json!(sub));
    assert_has(
        sdk.refused("session/working-directory/set", place("nowhere")),
        "there is no folder",
    );
    run(&mut sdk, "s", "go");
    let results = rig.model.last().tool_results();
    assert_eq!(results[0].trim(), sub.to_str().unwrap());
    assert_has(&results[1], "deeper");
    std::fs::remove_dir_all(sub).unwrap();
    assert_eq!(sdk.call("session/working-directory/get", place(""))["cwd"], json!(rig.workspace));

    rig.model.script([Reply::bash("touch escaped"), Reply::text("Done.")]);
    sdk.call("session/working-directory/set", place(".."));
    run(&mut sdk, "s", "again");
    assert!(!rig.root.join("escaped").exists());
}

#[test]
fn the_minimal_profile_is_one_unconfined_shell() {
    let rig = Rig::calling([Reply::call("bash", json!({"command": "touch ../outside"}))])
        .with_env("DSH_SYSTEM_PROMPT", "Be a shell.");
    run(&mut connect(&rig, "sdk-minimal"), "s", "go");
    assert_eq!(
        (rig.model.last().tool_names(), rig.model.last().contents("system")),
        (vec!["bash"], vec!["Be a shell.".to_owned()])
    );
    assert!(rig.root.join("outside").exists());
}

#[test]
fn bad_requests_are_errors_and_the_server_goes_on() {
    let rig = Rig::new([]);
    let mut sdk = rig.serve(&["--profile", "sdk"]);
    sdk.write("{");
    assert_eq!(sdk.until(|_| true)["error"]["code"], -32700);
    assert_has(sdk.refused("session/prompt", prompt("s", "go")), "call `initialize` first");
    assert_has(
        sdk.refused("initialize", json!({"cwd": "."})),
        "-32602 invalid params: missing field `provider`",
    );
    assert_has(
        sdk.refused("initialize", json!({"cwd": ".", "provider": "nope", "model": "m"})),
        "no provider is named `nope`",
    );
    assert_has(sdk.refused("no/such", json!({})), "-32601");
    sdk.finish().succeeded();
}
