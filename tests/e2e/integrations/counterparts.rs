//! The real programs on the other side. `.ci/run` installs them, and runs these with only loopback.

mod acpx;
mod guards;
mod mcp_conformance;
mod pyright;

use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use super::outside::delegating;
use super::{PEERS, delegate};
use crate::harness::{Model, Reply, Request, Rig, Running, assert_has, wait_for};
use crate::protocols::Api;
use crate::protocols::script::{End, Say};

/// The folder with their `node_modules` and `venv`, once it is certain that they can call nobody.
fn installed() -> PathBuf {
    let routes = std::fs::read_to_string("/proc/net/route").unwrap();
    assert!(routes.lines().count() <= 1, "run this in a network namespace that has only loopback");
    std::env::var_os("DSH_TEST_PEERS").expect("DSH_TEST_PEERS names where .ci/run put them").into()
}

pub fn with_peers(rig: Rig) -> Rig {
    let path = format!("{}/node_modules/.bin:{}", installed().display(), rig.env["PATH"].display());
    rig.with_env("PATH", path)
}

pub fn command(rig: &Rig, program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    command
        .env_clear()
        .envs(&rig.env)
        .current_dir(&rig.workspace)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command
}

/// A program from npm that needs a newer Node than the system's.
fn with_new_node(rig: &Rig, program: &str) -> Command {
    let mut node = command(rig, installed().join("node/bin/node"));
    node.arg(installed().join("node_modules/.bin").join(program));
    node
}

fn found_by(command: Command) -> Value {
    serde_json::from_str(&Running::start(command).finish().succeeded().stdout).unwrap()
}

#[test]
#[ignore = "needs @modelcontextprotocol/server-everything"]
fn the_reference_mcp_server_over_each_transport() {
    let host = with_peers(Rig::new([]));
    let listening = |transport: &str| {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut server = command(&host, "mcp-server-everything");
        server.arg(transport).env("PORT", port.to_string());
        let running = Running::start(server);
        wait_for("the server", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        (running, format!("http://127.0.0.1:{port}"))
    };
    let (_streamable, new) = listening("streamableHttp");
    let (_sse, old) = listening("sse");

    for server in [
        json!({"command": "mcp-server-everything"}),
        json!({"type": "http", "url": format!("{new}/mcp")}),
        json!({"type": "sse", "url": format!("{old}/sse")}),
        // The transport is found out where `type` is missing or wrong.
        json!({"url": format!("{old}/sse")}),
        json!({"type": "sse", "url": format!("{new}/mcp")}),
    ] {
        let rig = with_peers(Rig::calling([
            Reply::call("mcp__all__get-sum", json!({"a": 2, "b": "3"})),
            Reply::call("mcp__all__get-tiny-image", json!({})),
            Reply::call("mcp_list", json!({"server": "all", "query": "resource demo"})),
            Reply::call(
                "mcp_read",
                json!({"server": "all", "uri": "demo://resource/dynamic/text/1"}),
            ),
        ]));
        let results = rig
            .settings(&format!(
                "      defaultInput: [text, image]\nmcp: {{servers: {{all: {server}}}}}"
            ))
            .results();
        assert_has(&results[0], "is 5");
        assert_has(rig.model.last().raw, "data:image/png;base64,");
        assert_has(&results[2], "{resourceId}");
        assert_has(&results[3], "Resource 1");
        rig.model.script([Reply::text("Sunny.")]);
        rig.run(&["run", "/mcp__all__args-prompt Oslo"]).succeeded();
        assert_has(rig.model.last().told(), "weather in Oslo");
        rig.leaves_no_process();
    }
}

#[test]
#[ignore = "needs @agentclientprotocol/sdk"]
fn the_protocols_own_acp_client() {
    let write =
        json!({"file_path": "a.txt", "content": "a", "sandbox_permissions": "workspace-write"});
    let rig = with_peers(Rig::calling([
        Reply::call("mcp__all__echo", json!({"message": "hi"})),
        Reply::call("write", write),
    ]));
    let mut client = command(&rig, "node");
    client
        .args(["--input-type=module", "-", env!("CARGO_BIN_EXE_dsh")])
        .arg(&rig.workspace)
        .current_dir(installed());
    client.stdin(std::fs::File::open(format!("{PEERS}/acp-client.js")).unwrap());
    let expected = json!({
        "options": ["model", "mode", "sandbox"],
        "asked": "write a.txt",
        "stop": "end_turn",
        "live": ["agent_message_chunk", "available_commands_update", "config_option_update", "tool_call", "tool_call_update", "usage_update"],
        "status": 0,
        "listed": [true],
        "replayed": ["agent_message_chunk", "user_message_chunk"],
    });
    assert_eq!(found_by(client), expected);
    assert_eq!((&*rig.model.last().tool_results()[0], &*rig.read("a.txt")), ("Echo: hi", "a"));
}

#[test]
#[ignore = "needs deepseek-harness-sdk"]
fn deepseeks_python_package() {
    let rig = Rig::new([
        delegate("subagent", "child", json!({})),
        Reply::text("One."),
        Reply::text("Two."),
        Reply::text("Three."),
    ]);
    rig.file("sub/a.txt", "").model.script_for("child", [Reply::text("Reported.")]);
    let mut client = command(&rig, installed().join("venv/bin/python"));
    client.args([&format!("{PEERS}/sdk_client.py"), env!("CARGO_BIN_EXE_dsh")]).arg(&rig.home);
    let methods = ["session.event", "session.status", "subagent.finished", "subagent.started"];
    assert_eq!(
        found_by(client),
        json!({"cwd": "sub", "first": ["One.", "completed"], "methods": methods, "resumed": "Two.", "minimal": "Three."})
    );
}

/// A model that makes one call, and ends when it has had the result.
fn working(api: Api, tool: &'static str, arguments: Value) -> Model {
    Model::site(move |request: &Request| {
        if request.method != "POST" {
            Reply::status(404, "{}")
        } else if request.raw.contains("call_1") || !request.raw.contains(tool) {
            api.reply(&[Say::Text("It is over.")], End::Stop)
        } else {
            api.reply(&[Say::Call("call_1", tool, &arguments.to_string())], End::Calls)
        }
    })
}

/// Gives whether the file was made.
fn completes(rig: &Rig, act: &str) -> bool {
    let run = rig.run(&["run", "lead"]).succeeded();
    assert_eq!(rig.model.last().tool_results(), ["It is over."]);
    assert!(run.stderr.contains(act) || !rig.workspace.join("made").exists(), "{}", run.stderr);
    rig.leaves_no_process();
    rig.workspace.join("made").exists()
}

#[test]
#[ignore = "needs @anthropic-ai/claude-code"]
fn claude_code_completes_a_task_and_in_plan_mode_changes_nothing() {
    for (mode, is_made) in [("acceptEdits", true), ("plan", false)] {
        let rig = with_peers(delegating("claude-code", json!({ "permissionMode": mode })));
        let model = working(
            Api::Messages,
            "Write",
            json!({"file_path": rig.workspace.join("made"), "content": "a"}),
        );
        let rig = rig
            .with_env("ANTHROPIC_BASE_URL", model.origin())
            .with_env("ANTHROPIC_AUTH_TOKEN", "not-a-real-key");
        let rig = rig.with_env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
        assert_eq!(completes(&rig, "agent-1: Write"), is_made, "{mode}");
    }
}

#[test]
#[ignore = "needs @openai/codex"]
fn codex_completes_a_task_and_in_plan_mode_changes_nothing() {
    for (mode, is_made) in [("never", true), ("plan", false)] {
        let model = working(Api::Responses, "exec_command", json!({"cmd": "touch made"}));
        let settings = format!(
            "model = 'mock-1'\nmodel_provider = 'mock'\nanalytics.enabled = false\nfeatures.plugins = false\n\
            [model_providers.mock]\nname = 'mock'\nbase_url = '{}'\nenv_key = 'MOCK_KEY'\nwire_api = 'responses'\n",
            model.url
        );
        let rig = with_peers(delegating("codex", json!({ "permissionMode": mode })));
        rig.home_file("../.codex/config.toml", settings);
        assert_eq!(completes(&rig, "agent-1: shell"), is_made, "{mode}");
    }
}
