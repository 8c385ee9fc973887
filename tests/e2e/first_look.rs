//! What the model is told before its first step.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::json;

use crate::harness::{Reply, Rig, assert_has, assert_lacks};

fn repository(rig: &Rig) {
    rig.file("src/app.py", "1")
        .file("README.md", "")
        .file(".gitignore", "built\n")
        .file("built", "");
    let script = "git init -q -b topic && git add . && \
        git -c user.name=a -c user.email=a@b.test commit -qm first";
    let mut git = Command::new("bash");
    git.args(["-c", script]).current_dir(&rig.workspace).env_clear().envs(&rig.env);
    assert!(git.status().unwrap().success());
    rig.file("src/app.py", "22").file("odd\n<name>", "");
}

fn with_git(rig: Rig, script: &str) -> Rig {
    rig.file("../bin/git", format!("#!/bin/sh\n{script}\n"));
    fs::set_permissions(rig.root.join("bin/git"), Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}/bin:{}", rig.root.display(), rig.env["PATH"].display());
    rig.with_env("PATH", path)
}

#[test]
fn the_first_request_has_the_facts_and_later_ones_only_extend_it() {
    let rig = Rig::calling([Reply::bash("touch later"), Reply::bash("true")]);
    repository(&rig);
    rig.settings("first-look: {waitMs: 60000}").results();
    let first = rig.model.request(0);
    assert!(first.raw.len() < 7000, "{} bytes", first.raw.len());
    assert_has(&first.raw, "Nobody can be asked");
    let messages = first.body["messages"].as_array().unwrap();
    let texts: Vec<&str> = messages.iter().filter_map(|it| it["content"].as_str()).collect();
    let facts = "Top level: src/, README.md, odd\\n\\x3cname>\nBranch: topic\nUncommitted: M src/app.py, ?? ";
    assert_has(texts.concat(), facts);

    rig.model.script([Reply::text("Done.")]);
    rig.run(&["run", "--continue", "again"]).succeeded();
    let last = rig.model.last();
    assert!(last.body["messages"].as_array().unwrap().starts_with(messages));
    assert_eq!(last.raw.matches("Top level").count(), 1);
}

#[test]
fn a_git_that_does_not_answer_holds_up_no_request() {
    let rig = Rig::calling([]);
    repository(&rig);
    let rig = with_git(rig, "sleep 600");
    rig.results();
    assert_has(&rig.model.request(0).raw, "Branch: topic");
    assert_lacks(&rig.model.request(0).raw, "Uncommitted");
}

#[test]
fn in_a_large_repository_subagents_do_not_each_run_git() {
    let delegate = Reply::call("subagent", json!({"prompt": "look"}));
    let wait = || Reply::bash("until [ -s asked ]; do sleep 0.01; done");
    let rig = Rig::calling([wait(), delegate, wait(), Reply::text("Seen.")]);
    repository(&rig);
    rig.file(".git/index", "x".repeat(2 << 20));
    let rig = with_git(rig, r#"case "$*" in *status*) echo once >>asked;; esac"#);
    rig.run(&["run", "go"]).succeeded();
    assert_eq!(fs::read_to_string(rig.workspace.join("asked")).unwrap(), "once\n");
}

#[test]
fn the_date_is_that_of_the_users_time_zone() {
    // These two are 26 hours apart, so they never have the same date.
    for (zone, hours) in [("EAST-14", 14), ("WEST+12", -12)] {
        let there = jiff::tz::TimeZone::fixed(jiff::tz::offset(hours));
        let today = || format!("Date: {}.", there.to_datetime(jiff::Timestamp::now()).date());
        let rig = Rig::calling([]).with_env("TZ", zone);
        let before = today();
        rig.results();
        let request = rig.model.request(0).raw;
        assert!(request.contains(&before) || request.contains(&today()), "{before} {request}");
    }
}
