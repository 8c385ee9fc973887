//! A folder's own files, which do nothing until they are trusted.

use std::fs;
use std::os::unix::fs::symlink;

use super::{ask, persona, rig};
use crate::harness::{Gate, Reply, Rig, assert_has, assert_lacks, wait_for};

const PATCH: &str = ".dsh/cordis.patch.yml";
const QUESTION: &str = "Trust these files?";

#[test]
fn a_headless_run_uses_a_projects_files_only_with_the_flag() {
    let rig = rig();
    rig.file(PATCH, persona("Patched"))
        .file(".dsh/settings.yaml", "system-prompt: { personaSuffix: Theirs }")
        .file(".dsh/.agent-presets/pirate/agent.cordis.yml", "- { name: tool-todo }")
        .settings("system-prompt: { personaSuffix: Mine }");
    let (request, notices) = ask(&rig, &[]);
    assert_has(&request.raw, "Mine");
    assert_lacks(&request.raw, "Patched");
    assert_has(&notices, "not using this folder's settings and plugins (.dsh/.agent-presets/");
    assert_has(&notices, "--trust-project");
    rig.run(&["run", "go", "--mode", "pirate"]).failed(1, &["there is no mode `pirate`"]);
    assert_lacks(rig.run(&["--dump-config"]).succeeded().stdout, "Patched");

    let (request, notices) = ask(&rig, &["--trust-project", "--mode", "pirate"]);
    assert_has(&request.raw, "Patched");
    assert_has(&request.raw, "Theirs");
    assert_eq!((request.tool_names(), &*notices), (vec!["todo_write"], ""));
    assert_lacks(ask(&rig, &[]).0.raw, "Patched");
    assert_lacks(ask(&rig, &["--trust-project", "--safe-mode"]).0.raw, "Patched");
}

#[test]
fn a_broken_or_endless_file_in_an_untrusted_project_stops_nothing() {
    let rig = rig();
    assert_has(ask(rig.file(PATCH, "- ["), &[]).1, "not using");
    rig.run(&["run", "go", "--trust-project"]).failed(1, &["cordis.patch.yml:2: invalid YAML"]);
    assert_has(ask(rig.file(PATCH, b"\xff"), &[]).1, "not using");
    fs::remove_file(rig.workspace.join(PATCH)).unwrap();
    let pipe = rig.root.join("pipe");
    assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    symlink(pipe, rig.workspace.join(PATCH)).unwrap();
    assert_has(ask(&rig, &[]).1, "not using");
}

#[test]
fn skills_and_the_users_own_home_need_no_trust() {
    let rig = rig();
    assert_eq!(ask(rig.file(".dsh/skills/a.md", "text"), &[]).1, "");
    rig.home_file("cordis.patch.yml", persona("Mine"));
    let (request, notices) = ask(&rig, &["--cwd", "../home", "--sandbox=read-only"]);
    assert_has(request.raw, "Mine");
    assert_eq!(notices, "");
}

#[test]
fn the_flag_does_not_cover_what_changes_during_the_run() {
    for (before, after) in
        [(None, Some("Later")), (Some("First"), Some("Later")), (Some("First"), None)]
    {
        let gate = Gate::default();
        let call =
            Reply::stream().waits(&gate).calls("bash", serde_json::json!({"command": "true"}));
        let rig = Rig::calling([call.finish("tool_calls")]);
        before.inspect(|words| _ = rig.file(PATCH, persona(words)));
        let running = rig.spawn(&["run", "go", "--trust-project"]);
        wait_for("the first request", || !rig.model.requests().is_empty());
        match after {
            Some(words) => _ = rig.file(PATCH, persona(words)),
            None => fs::remove_dir_all(rig.workspace.join(".dsh")).unwrap(),
        }
        gate.open();
        assert_has(
            running.finish().succeeded().stderr,
            &format!("not applying a change to {PATCH}"),
        );
        assert_eq!(rig.model.last().contents("system"), rig.model.request(0).contents("system"));
    }
}

#[test]
fn the_dialog_shows_the_files_and_the_answer_lasts_until_they_change() {
    let rig = Rig::saying(["One.", "Two.", "Three."]);
    rig.file(PATCH, persona("Patched"));
    let mut tui = rig.tui(&["hello"], 80, 24);
    tui.asks(QUESTION).shows("changes the row system-prompt").shows("personaPrefix: Patched");
    assert!(rig.model.requests().is_empty());
    tui.keys("<enter>").wait_for("One.").idle();
    assert_has(rig.model.last().raw, "Patched");

    rig.file(PATCH, persona("Altered"));
    tui.asks(QUESTION).shows("cordis.patch.yml  changed").keys("<esc>").shows("Held back");
    tui.turn("again", "Two.");
    assert_has(rig.model.last().raw, "Patched");
    tui.keys("/trust<enter>").shows(QUESTION).keys("3").shows("Untrusted files").keys("q");
    tui.shows(QUESTION).keys("1").shows("Loaded: system-prompt").idle().turn("more", "Three.");
    assert_has(rig.model.last().raw, "Altered");
    tui.quit();

    let (request, notices) = ask(&rig, &[]);
    assert_has(request.raw, "Altered");
    assert_eq!(notices, "");
    let mut tui = rig.open();
    tui.keys("/trust<enter>").shows("You trust this folder's").keys("2").shows("stays until");
    assert_has(ask(&rig, &[]).1, "not using");
}

#[test]
fn a_refusal_is_remembered_and_what_is_held_back_is_still_told() {
    let rig = Rig::saying(["One."]);
    rig.file(PATCH, "# \u{202e}\n".to_owned() + &persona("Patched"));
    let mut tui = rig.tui(&[], 80, 24);
    tui.asks(QUESTION).shows("\\u{202e}").keys("4").shows("Held back").idle().quit();
    rig.open().shows("Held back").turn("hi", "One.");
    assert_lacks(rig.model.last().raw, "Patched");
}
