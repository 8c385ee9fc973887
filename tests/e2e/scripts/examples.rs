//! The plugins in assets/examples, and the one that docs/plugins.md opens with.

use serde_json::json;

use super::{assert_each_has, call};
use crate::harness::{Reply, Rig, assert_has, assert_lacks};

macro_rules! example {
    ($name:literal) => {
        include_str!(concat!("../../../assets/examples/", $name, ".ts"))
    };
}

fn write(path: &str, content: &str) -> Reply {
    Reply::call("write", json!({"file_path": path, "content": content}))
}

#[test]
fn the_first_plugin_of_the_docs_works() {
    let page = include_str!("../../../docs/plugins.md");
    let block = |language| page.split(language).nth(1).unwrap().split("```").next().unwrap();
    let rig = Rig::calling([Reply::call("roll", json!({"sides": 1})), call("roll")]);
    rig.home_file("plugins/dice.ts", block("```ts\n"));
    assert_each_has(&rig.results(), &["1", "`sides` is missing"]);
}

#[test]
fn the_tool_counts_and_loads_once_it_is_granted() {
    let rig = Rig::calling([call("count_todos")]);
    rig.file("a.rs", "// TODO\n").file("b/c.rs", "// TODO\n// FIXME\n");
    rig.plugin("todos", example!("count-todos"));
    let mut tui = rig.open_at(120, 30);
    tui.wait_for("it asks to read: the workspace").keys("/grant<enter>").shows("Not now");
    tui.keys("<enter>").wait_for("todos stays unloaded").idle();
    assert!(!rig.home.join("plugin-grants.json").exists());
    tui.keys("/grant<enter>").shows("Not now").keys("<down><enter>");
    tui.wait_for("todos has what it asked for").idle().turn("go", "Done.").quit();
    assert_eq!(rig.model.last().tool_results(), ["2 b/c.rs\n1 a.rs"]);

    rig.model.script([Reply::call("count_todos", json!({"path": "b"})), Reply::text("Done.")]);
    assert_eq!(rig.results(), ["2 b/c.rs"]);
}

#[test]
fn the_guard_denies_by_its_config() {
    let rig = Rig::calling([write("Cargo.lock", "x"), write("a.gen", "x")]);
    let results = rig.plugin("protect", example!("protect-files")).results();
    assert_each_has(&results, &["Error: Cargo.lock is generated", "a.gen"]);
    assert!(!rig.workspace.join("Cargo.lock").exists() && rig.workspace.join("a.gen").exists());

    let rig = Rig::calling([write("a.gen", "x")]);
    rig.plugin_with("protect", example!("protect-files"), json!({"endings": [".gen"]}));
    assert_each_has(&rig.results(), &["Error: a.gen is generated"]);
}

#[test]
fn the_command_opens_its_pane_by_key_and_by_name() {
    let rig = Rig::calling([Reply::bash("true"), Reply::call("read", json!({"file_path": "no"}))]);
    let mut tui = rig.plugin("tally", example!("tool-tally")).open_at(120, 30);
    tui.keys("<ctrl+x>#").shows("No calls yet.").keys("<esc>").wait_until_gone("No calls yet.");
    tui.turn("go", "Done.").shows("calls: 2");
    tui.keys("/tally<enter>").shows("1 bash").shows("1 read  1 failed");
    tui.keys("r").shows("No calls yet.");
    assert_lacks(tui.screen(), "calls: 2");
}

#[test]
fn the_loop_plans_edits_and_tests_until_the_tests_pass() {
    let rig = Rig::new([
        write("answer", "too early"),
        Reply::text("Plan: write the answer."),
        write("answer", "41"),
        Reply::text("Written."),
        write("answer", "42"),
        Reply::text("Mended."),
    ]);
    rig.file("bin/pytest", "#!/bin/sh\necho \"got $(cat answer)\"; grep -q 42 answer\n");
    let executable = std::os::unix::fs::PermissionsExt::from_mode(0o755);
    std::fs::set_permissions(rig.workspace.join("bin/pytest"), executable).unwrap();
    let path = format!("{}/bin:{}", rig.workspace.display(), rig.env["PATH"].display());
    let rig = rig.with_env("PATH", path);
    let tests = ["make test", "cargo test", "npm test", "go test ./...", "pytest"];
    rig.patching(json!({"id": "agent-loop", "disabled": true}))
        .plugin_with("loop", example!("plan-edit-test"), json!({"test": "pytest"}))
        .granting("loop", json!({"commands": tests}));

    assert_eq!(rig.run(&["run", "find the answer"]).succeeded().stdout, "Mended.\n");
    let requests = rig.model.requests();
    assert_eq!(requests[0].tool_names(), ["glob", "grep", "read"]);
    assert_has(requests[0].contents("user").concat(), "find the answer");
    assert_has(&requests[1].tool_results()[0], "`write` is not available in this step");
    assert_eq!(requests[2].tool_names(), ["edit", "glob", "grep", "read", "write"]);
    assert_has(
        requests[4].contents("user").last().unwrap(),
        "`pytest` failed. Mend the cause.\n\ngot 41",
    );
    assert_eq!((requests.len(), rig.logged("step/end").len()), (6, 6));
    requests[5].assert_sendable();
}
