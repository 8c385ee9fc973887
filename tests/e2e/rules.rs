//! Approval rules, from the settings to the tools and back from the dialog.

use std::os::unix::fs::symlink;

use serde_json::json;

use crate::harness::{Reply, Rig, assert_has, assert_lacks};

fn outside(command: &str) -> Reply {
    Reply::call("bash", json!({"command": command, "sandbox_permissions": "danger-full-access"}))
}

#[test]
fn a_denied_path_holds_for_every_tool_and_through_links() {
    let refused = [
        Reply::call("read", json!({"file_path": "keys/prod.txt"})),
        Reply::call("read", json!({"path": "src/../link"})),
        Reply::call("write", json!({"file_path": "keys/new.txt", "content": "x"})),
        Reply::call("grep", json!({"pattern": "hush", "path": "link"})),
        Reply::call("tool", json!({"name": "read", "arguments": {"file_path": "link"}})),
        Reply::call("terminal_send", json!({"sessionId": "pty-1", "text": "cat link"})),
        Reply::call("bash", json!({"command": "cat prod.txt", "workdir": "keys"})),
        Reply::bash("cd src && cat ../k*/prod.txt"),
        Reply::bash("echo x >>link"),
    ];
    let count = refused.len();
    let rig =
        Rig::calling(refused.into_iter().chain([Reply::call("grep", json!({"pattern": "hush"}))]));
    rig.file("keys/prod.txt", "hush 123\n").file("src/a.txt", "hush is a word\n");
    symlink("keys/prod.txt", rig.workspace.join("link")).unwrap();
    rig.settings("approval-rules: {deny: [{path: ./keys}], allow: [{tool: '*'}]}");
    let results = rig.results();
    for result in &results[..count] {
        assert_has(result, "rules deny `./keys`");
    }
    assert_eq!(results[count], "src/a.txt\n1:hush is a word");
    assert_eq!(rig.read("keys/prod.txt"), "hush 123\n");
}

#[test]
fn a_denied_path_holds_in_minimal_mode_too() {
    let view = Reply::call("str_replace_editor", json!({"command": "view", "path": ".env"}));
    let rig = Rig::calling([view, Reply::bash("cat .env")]);
    rig.file(".env", "# hush").settings("approval-rules: {deny: [{path: ./.env}]}");
    rig.run(&["run", "--mode", "minimal", "go"]).succeeded();
    assert_eq!(rig.model.last().tool_results().concat().matches("rules deny").count(), 2);
}

#[test]
fn with_nobody_to_ask_only_what_is_allowed_runs() {
    let rig = Rig::calling([
        Reply::bash("cd src && echo fine"),
        Reply::bash("echo a && touch made"),
        Reply::bash("$(echo touch) made"),
        outside("mkdir ../by-rule"),
        outside("mkdir ../no && echo a"),
    ]);
    rig.file("src/a", "").settings(
        "approval-rules:
  ask: [{tool: bash}]
  deny: [{command: rm}]
  allow: [{command: cd}, {command: echo}, {command: mkdir, sandbox: danger-full-access}]",
    );
    let results = rig.results();
    assert_has(&results[0], "fine");
    assert_has(&results[1], "needs approval");
    assert_has(&results[2], "could not tell what it runs");
    assert_has(&results[4], "needs approval");
    let made = ["work/made", "by-rule", "no"].map(|path| rig.root.join(path).exists());
    assert_eq!(made, [false, true, false]);
    assert_eq!(rig.logged("approval/by-rule").len(), 1);
}

#[test]
fn a_rule_saved_from_the_dialog_holds_at_once_and_in_later_sessions_of_that_workspace() {
    let (make, remove) = ("mkdir -p ../made", "rmdir ../made");
    let rig = Rig::calling([make, make, remove, remove].map(outside));
    let mut tui = rig.tui(&["go"], 80, 24);
    tui.asks("Always allow here").keys("4").shows("rmdir").asks("Always deny here");
    tui.keys("5").wait_for("Done.");
    assert_has(&rig.model.last().tool_results()[3], "rules deny");
    assert_has(rig.read(rig.home.join("preferences.yaml")), "mkdir -p ../made");

    for (folder, is_allowed) in [("../tmp", false), (".", true)] {
        std::fs::remove_dir(rig.root.join("made")).ok();
        rig.model.script([outside(make), Reply::text("Done.")]);
        rig.run(&["run", "--cwd", folder, "again"]).succeeded();
        assert_eq!(rig.root.join("made").exists(), is_allowed);
    }
}

#[test]
fn the_dialog_does_not_show_a_file_of_a_script_as_a_command() {
    let rig = Rig::calling([outside("echo x > ../note")]);
    rig.tui(&["go"], 200, 24).asks("Always allow here").shows("echo x, the file ");
}

#[test]
fn a_rule_that_would_not_do_what_it_seems_to_stops_start_up() {
    for (rules, advice) in [
        ("deny: [{command: 'git push *'}]", "no wildcard"),
        ("allow: [{tool: bash, comand: ls}]", "comand"),
        ("allow: [{tool: bash, command: ''}]", "plain words"),
        ("deny: [git push]", "{command: git push}"),
        ("deny: [{}]", "must name"),
        ("denny: [{path: .env}]", "denny"),
    ] {
        let rig = Rig::new([]);
        rig.settings(&format!("approval-rules:\n  {rules}"));
        let run = rig.run(&["run", "go"]).failed(1, &["settings.yaml", advice]);
        assert_lacks(run.stderr, "panicked");
    }
}

#[test]
fn a_search_shows_a_folder_that_is_asked_about_only_once_the_user_has_agreed() {
    let grep = |path| Reply::call("grep", json!({"pattern": "hush", "path": path}));
    let rig = Rig::calling([grep("."), grep("notes")]);
    rig.file("notes/a.txt", "hush\n").file("notes/b.key", "hush\n");
    rig.settings("approval-rules: {ask: [{path: notes}], deny: [{tool: read, path: '*.key'}]}");
    rig.tui(&["go"], 80, 24).asks("A rule asks about `notes`").keys("1").wait_for("Done.");
    assert_eq!(rig.model.last().tool_results(), ["No matches found", "notes/a.txt\n1:hush"]);
}
