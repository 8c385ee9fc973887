//! MCP servers on standard streams, at their worst.

use serde_json::{Value, json};

use super::odd_server;
use crate::harness::{Reply, Rig, assert_has, assert_lacks};

fn call(tool: &str, arguments: Value) -> Reply {
    Reply::call("tool", json!({"name": format!("mcp__odd__{tool}"), "arguments": arguments}))
}

fn with_server(rig: Rig, change: impl FnOnce(&mut Value)) -> Rig {
    let mut server = odd_server();
    change(&mut server);
    rig.settings(&format!("mcp: {{startupWaitMs: 60000, servers: {{odd: {server}}}}}"));
    rig
}

#[test]
fn pages_odd_names_and_odd_schemas_cost_no_other_tool() {
    let rig = Rig::calling([
        call("echo", json!({"text": "hi"})),
        call("echo", json!({})),
        call("odd", json!({"any": 1})),
        call("a_b_c_d94c4bfcaa94", json!({})),
        call("fail", json!({})),
        Reply::call("mcp_list", json!({"server": "odd", "query": "NOTE"})),
        Reply::call("mcp_read", json!({"server": "odd", "uri": "note://one"})),
    ]);
    let rig = with_server(rig.with_env("PORT", "80"), |it| {
        it["env"] = json!({"GIVEN": "${PORT}-${UNSET:-x}"})
    });
    let results = rig.results();
    assert_eq!(results[0], "hi 80-x withheld");
    assert_has(&results[1], "`text` is missing");
    assert_eq!(
        results[2..],
        ["called", "called", "Error: it went wrong", "resource note://one: A note", "The note."]
    );
    assert_has(
        rig.model.request(0).told(),
        "- odd: echo odd a_b_c_d94c4bfcaa94 die hang grow fail\n  It says: Be kind.",
    );
    rig.leaves_no_process();
}

#[test]
fn a_hundred_tools_barely_grow_the_prompt_and_change_no_schema() {
    let (bare, rig) = (Rig::calling([]), Rig::calling([call("operation_number_99", json!({}))]));
    let rig = with_server(rig, |it| it["env"] = json!({"MANY": 100}));
    assert_eq!((bare.results().len(), rig.results()), (0, vec!["called".to_owned()]));
    let (without, with) = (bare.model.request(0), rig.model.request(0));
    assert_eq!(with.body["tools"], without.body["tools"]);
    assert!(with.raw.len() < without.raw.len() + 1700, "{}", with.told());
}

#[test]
fn a_server_that_dies_or_hangs_gives_a_named_error_and_comes_back() {
    let calls = ["hang", "die"].map(|tool| call(tool, json!({})));
    let rig = Rig::calling(calls.into_iter().chain([call("echo", json!({"text": "back"}))]));
    let results = with_server(rig, |it| it["toolCallTimeoutMs"] = 1500.into()).results();
    assert_has(&results[0], "MCP server `odd` did not answer within 1500 ms");
    assert_has(&results[1], "MCP server `odd` went away");
    assert_has(&results[2], "back");
}

#[test]
fn a_list_that_changes_is_followed() {
    let rig = with_server(Rig::calling([call("grow", json!({}))]), |_| {});
    let mut tui = rig.open();
    tui.turn("go", "Done.").wait_until("the new tool", |tui| {
        tui.keys("/mcp<enter>").shows("connects again").screen().contains("8 tools")
    });
    rig.model.script([call("late", json!({})), Reply::text("Again.")]);
    tui.turn("again", "Again.");
    assert_eq!(rig.model.last().tool_results()[1], "called");
}

#[test]
fn servers_that_never_answer_flood_or_are_missing_hold_up_nothing() {
    let rig = Rig::calling([call("echo", json!({"text": "hi"}))]);
    let mut slow = odd_server();
    slow["args"].as_array_mut().unwrap().push(2.into());
    let servers = json!({
        "mute": {"command": "bash", "args": ["-c", "sleep 600 & sleep 601"]},
        "flood": {"command": "yes", "startupTimeoutMs": 200},
        "gone": {"command": "no-such-program"},
        "dead": {"command": "bash", "args": ["-c", "echo no token >&2; exit 4"]},
        "odd": slow,
    });
    let run = rig
        .settings(&format!("mcp: {{startupWaitMs: 0, servers: {servers}}}"))
        .run(&["run", "go"])
        .succeeded();
    assert_has(rig.model.request(0).told(), "- mute (still starting)");
    assert_has(&rig.model.last().tool_results()[0], "hi");
    assert_has(&run.stderr, "`gone` failed: cannot run `no-such-program`");
    assert_has(&run.stderr, "`dead` failed: it ended (exit status: 4): no token");
    assert_has(&run.stderr, "`flood` failed: it did not answer within 200 ms");
    rig.leaves_no_process();
}

#[test]
fn a_server_with_only_the_newer_handshake_is_reached() {
    let rig = Rig::calling([call("echo", json!({"text": "hi"}))]);
    let results =
        with_server(rig, |it| it["args"].as_array_mut().unwrap().push("modern".into())).results();
    assert_has(&results[0], "hi");
}

#[test]
fn upstreams_row_works_and_can_insist_on_its_server() {
    let (rig, mut config) = (Rig::calling([call("echo", json!({"text": "hi"}))]), odd_server());
    (config["serverName"], config["transport"], config["failOnStartupError"]) =
        ("odd".into(), "stdio".into(), true.into());
    let patch = |config: &Value| {
        format!("- insert: [{{id: odd, name: '@deepseek-ai/dsh-mcp-client', config: {config}}}]")
    };
    assert_has(&rig.home_file("cordis.patch.yml", patch(&config)).results()[0], "hi");
    config["command"] = "false".into();
    rig.home_file("cordis.patch.yml", patch(&config))
        .run(&["run", "go"])
        .failed(1, &["MCP server `odd` failed"]);
}

#[test]
fn a_projects_servers_wait_for_trust() {
    let rig = Rig::saying(["One.", "Two.", "Three.", "Four."]);
    rig.file(
        ".mcp.json",
        format!("\u{feff}{:#}", json!({"mcpServers": {"odd": odd_server()}})).replace('\n', "\r\n"),
    );
    assert_has(
        rig.run(&["run", "go"]).succeeded().stderr,
        "not using this folder's MCP servers (.mcp.json)",
    );
    assert!(!rig.workspace.join("server.pids").exists());
    rig.run(&["run", "--trust-project", "go"]).succeeded();
    assert_has(rig.model.last().told(), "- odd");

    let mut tui = rig.tui(&[], 200, 30);
    tui.asks("mcp.sh`")
        .picks("Trust")
        .idle()
        .wait_until("its prompt", |tui| tui.keys("<ctrl+c>/mcp__").screen().contains("greet"));
    tui.keys("<esc><ctrl+c>").idle().turn("/mcp__odd__greet the whole world", "Three.");
    assert_has(rig.model.last().told(), "Greet the whole world");
    assert_has(
        rig.file(".mcp.json", "{,}").run(&["run", "go"]).succeeded().stderr,
        ".mcp.json:1: this is not JSON",
    );
}

#[test]
fn in_a_read_only_sandbox_only_a_tool_that_reads_runs_unasked() {
    let rig = with_server(
        Rig::calling([call("echo", json!({"text": "hi"})), call("grow", json!({}))]),
        |_| {},
    );
    rig.run(&["run", "--sandbox", "read-only", "go"]).succeeded();
    let results = rig.model.last().tool_results();
    assert_has(&results[0], "hi");
    assert_has(&results[1], "needs approval");
}

#[test]
fn servers_are_added_listed_and_removed() {
    let (rig, script) = (Rig::new([]), format!("{}/mcp.sh", super::PEERS));
    rig.run(&["mcp", "add", "odd", "-e", "GIVEN=a=b", "--", "bash", &script, "0"]).succeeded();
    rig.run(&["mcp", "add", "gone", "--", "no-such-program", "--json"]).succeeded();
    assert_has(rig.read(rig.home.join("preferences.yaml")), "a=b");
    let listed: Value =
        serde_json::from_str(&rig.run(&["mcp", "list", "--json"]).succeeded().stdout).unwrap();
    assert_eq!(
        json!([listed[0]["target"], listed[0]["status"], listed[1]["tools"]]),
        json!(["no-such-program --json", "failed", 7])
    );
    rig.run(&["mcp", "remove", "gone"]).succeeded();
    rig.run(&["mcp", "remove", "gone"]).failed(1, &["no server `gone`"]);
    rig.run(&["mcp", "add", "-s", "user", "two", "-e", "A=1", "B=2", "--", "x"])
        .failed(1, &["`B=2` is not a command"]);
    rig.run(&["mcp", "add", "a b", "x"]).failed(2, &["letters, digits"]);
    let table = rig.run(&["mcp", "list"]).succeeded().stdout;
    assert_has(&table, "ready, 7 tools, 1 prompt");
    assert_lacks(table, "gone");
    rig.leaves_no_process();
}

#[test]
fn a_tool_that_says_it_is_destructive_needs_approval_or_a_rule() {
    for (preferences, result) in
        [("", "needs approval"), ("approval-rules: {allow: [{tool: mcp__odd__odd}]}", "called")]
    {
        let rig = Rig::calling([call("odd", json!({}))]);
        let rig = with_server(rig, |it| it["env"] = json!({"DESTROYS": "true"}));
        assert_has(&rig.home_file("preferences.yaml", preferences).results()[0], result);
    }
}
