//! A session that moves to another folder, while its workspace stays.

use std::fs;

use serde_json::json;

use crate::harness::{Reply, Rig, assert_has, assert_lacks};

fn cd(folder: &str) -> Reply {
    Reply::call("working_directory", json!({ "cd": folder }))
}

fn write(path: &str) -> Reply {
    Reply::call("write", json!({"file_path": path, "content": "new"}))
}

#[test]
fn it_moves_commands_and_paths_until_the_folder_goes_and_costs_nothing_before() {
    let ask = Reply::call("working_directory", json!({}));
    let calls =
        [Reply::bash("cd sub"), cd("sub"), Reply::bash("pwd"), cd("a.txt"), cd("none"), ask];
    let rig = Rig::calling(calls);
    let results = rig.file("sub/a.txt", "").file("sub/AGENTS.md", "rule-sub").results();
    let sub = rig.workspace.join("sub").display().to_string();
    assert_lacks(rig.model.request(0).raw, "working_directory");
    assert_has(&results[0], r#"name: "working_directory""#);
    assert_eq!([&results[1], results[2].trim(), &results[5]], [&sub; 3]);
    for refused in &results[3..5] {
        assert_has(refused, "there is no folder");
    }
    assert_lacks(rig.model.request(1).raw, "rule-sub");
    assert_has(rig.model.request(2).told(), "rule-sub");

    rig.model.script([
        write("b.txt"),
        Reply::bash("rm -r ../sub"),
        write("c.txt"),
        Reply::text("Done."),
    ]);
    let run = rig.run(&["run", "-c", "again"]).succeeded();
    assert_has(&run.stderr, &format!("this session has moved to {sub}"));
    assert_has(&run.stderr, "is gone, so the session is back in its workspace");
    let cards = rig.logged("tool/result");
    assert_eq!(cards[6]["meta"]["body"]["path"], "sub/b.txt");
    assert_eq!(rig.read("c.txt"), "new");
}

#[test]
fn the_sandbox_the_rules_and_trust_stay_with_the_workspace() {
    let read = |path| Reply::call("read", json!({ "file_path": path }));
    let rig = Rig::calling([
        cd("private"),
        cd("sub"),
        read("../private/key"),
        read("private/key"),
        cd("../../other"),
        write("escaped"),
        Reply::bash("touch escaped"),
    ]);
    let hook = json!({"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "touch hooked"}]}]}});
    rig.settings("approval-rules: {deny: [{path: ./private}]}")
        .file("private/key", "hush")
        .file("sub/private/key", "harmless")
        .file("../other/.claude/settings.json", hook.to_string())
        .file("../other/AGENTS.md", "rule-other");
    rig.run(&["run", "--trust-project", "go"]).succeeded();
    let results = rig.model.last().tool_results();
    assert_has(&results[0], "a rule keeps you out");
    assert_has(&results[2], "rules deny");
    assert_has(&results[3], "harmless");
    assert_has(&results[4], "outside the workspace");
    assert_lacks(rig.model.last().raw, "rule-other");
    for path in ["other/escaped", "other/hooked", "work/hooked"] {
        assert!(!rig.root.join(path).exists(), "{path}");
    }
}

#[test]
fn a_rewind_covers_the_whole_workspace_and_a_fork_elsewhere_leaves_the_original_alone() {
    let rig = Rig::calling([cd("sub"), write("b.txt"), Reply::bash("rm ../top.txt")]);
    rig.file("sub/a.txt", "").file("top.txt", "top").file("../copy/sub/a.txt", "").results();
    let id = rig.logs()[0][0]["id"].as_str().unwrap().to_owned();
    rig.session(&format!("rewind {id}"));
    assert_eq!(rig.read("top.txt"), "top");
    assert!(!rig.workspace.join("sub/b.txt").exists());

    let fork = rig.session(&format!("fork {id} --here --cwd ../copy"));
    rig.model.script([write("c.txt"), Reply::text("Done.")]);
    rig.run(&["run", "--session-id", fork.trim(), "go"]).succeeded();
    assert_eq!(rig.read("../copy/sub/c.txt"), "new");
    assert!(!rig.workspace.join("sub/c.txt").exists());
}

#[test]
fn a_subagent_starts_where_its_parent_is_and_a_goals_check_in_the_workspace() {
    let delegate = Reply::call("subagent", json!({"prompt": "child"}));
    let rig = Rig::calling([cd("sub"), delegate]);
    rig.model.script_for("child", [write("b.txt"), Reply::text("Written.")]);
    rig.file("sub/a.txt", "");
    rig.run(&["run", "--check", "test -e sub/b.txt", "--max-rounds", "1", "go"]).succeeded();
}

#[test]
fn a_session_id_must_be_whole() {
    let rig = Rig::new(vec![Reply::text("Done."); 2]);
    rig.run(&["run", "first"]).succeeded();
    let id = rig.logs()[0][0]["id"].as_str().unwrap().to_owned();
    rig.run(&["run", "--session-id", &id[..8], "more"]).failed(1, &["there is no session"]);
    rig.run(&["run", "--session-id", &id, "-c", "more"]).failed(2, &["--continue"]);
    rig.run(&["--profile", "headless", "--session-id", &id, "more"]).succeeded();
    assert_has(rig.model.last().told(), "first");
    assert_eq!(fs::read_to_string(rig.log_path()).unwrap().matches("turn/start").count(), 2);
}

#[test]
fn a_hook_is_told_the_folder_and_still_runs_in_the_workspace() {
    let rig = Rig::calling([cd("sub"), Reply::bash("true")]);
    let handler = json!({"type": "command", "command": "cat > told.json"});
    let hooks = json!({"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [handler]}]}});
    rig.home_file("../.claude/settings.json", hooks.to_string()).file("sub/a.txt", "").results();
    let told: serde_json::Value = serde_json::from_str(&rig.read("told.json")).unwrap();
    assert_eq!(told["cwd"], json!(rig.workspace.join("sub")));
}

#[test]
fn what_was_allowed_for_the_session_is_asked_again_in_another_folder() {
    let touch = || Reply::bash("touch made");
    let rig = Rig::calling([touch(), touch(), cd("sub"), touch()]);
    let mut tui =
        rig.settings("approval-rules: {ask: [{command: touch}]}").file("sub/a.txt", "").open();
    tui.keys("go<enter>").asks("A rule asks").keys("2");
    rig.model.request(3);
    tui.asks("A rule asks");
    assert!(rig.workspace.join("made").exists());
    assert!(!rig.workspace.join("sub/made").exists());
}
