//! A log as a regression test, and as a model.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::{after, everything, exists, project, script};
use crate::compaction::printing;
use crate::harness::{Gate, Reply, Rig, Run, assert_has};
use crate::panes::changes::{commit, git};
use crate::tui::driver::{ENDLESS, asking, escalated};

fn replay(rig: &Rig, more: &[&str]) -> Run {
    let (log, asked) = (rig.log_path(), rig.model.requests().len());
    let id = log.file_stem().unwrap().to_str().unwrap();
    let run = rig.run(&[&["session", "replay", &id[..8]], more].concat());
    assert_eq!(rig.model.requests().len(), asked, "a replay asks no model");
    run
}

/// A run that reads, edits and creates files, and names them by their whole paths.
fn recorded() -> Rig {
    let rig = Rig::new([]);
    commit(rig.file("a.txt", "one\n").file("AGENTS.md", "Be brief.\n"));
    let path = rig.file("a.txt", "one\nmine\n").workspace.join("a.txt");
    rig.model.script([
        Reply::call("read", json!({"file_path": path})),
        Reply::call("edit", json!({"file_path": path, "old_string": "one", "new_string": "two"})),
        Reply::call("write", json!({"file_path": "new.txt", "content": "new\n"})),
        Reply::bash(
            "echo more >>a.txt; cat a.txt; pwd; git status --short --branch; git log --oneline",
        ),
        Reply::stream().thinks("That is all.").says("Done.").finish("stop"),
    ]);
    rig.run(&["run", "go"]).succeeded();
    rig
}

#[test]
fn an_unchanged_composition_replays_the_same_and_leaves_no_trace() {
    let rig = recorded();
    commit(rig.file("later.txt", "since\n"));
    let before = everything(&rig);
    assert_eq!(
        replay(&rig, &[]).succeeded().stdout,
        "No difference in 5 requests and 4 results.\n"
    );
    assert!(everything(&rig) == before);
    assert_eq!(rig.log_paths().len(), 1);
    assert_eq!(fs::read_dir(rig.home.join("worktrees")).unwrap().count(), 0);
}

#[test]
fn a_patch_that_changes_a_request_or_a_result_fails_at_the_first_difference() {
    let rig = recorded();
    for (patch, place, line) in [
        (
            "- {id: persona, config: {prefix: Be bold.}}",
            "step 1, in the system prompt",
            "+Be bold.",
        ),
        ("- {id: tool-todo, disabled: true}", "step 1, in the ", "todo_write"),
        ("- {id: agent-instructions, disabled: true}", "step 1, in message", "-Be brief."),
        ("- {id: spill-policy, config: {maxInlineBytes: 90}}", "in the result of", "bytes omitted"),
    ] {
        rig.home_file("try.yml", patch);
        let run =
            replay(&rig, &["--patch", rig.home.join("try.yml").to_str().unwrap()]).failed(1, &[]);
        assert_has(&run.stdout, place);
        assert_has(&run.stdout, line);
    }
    let run = replay(&rig, &["--model", "mock/mock-2", "--json", "--keep"]).failed(1, &[]);
    let finding: Value = serde_json::from_str(&run.stdout).unwrap();
    assert_eq!(
        (&finding["difference"]["what"], &finding["difference"]["turn"]),
        (&json!("the model"), &json!(1))
    );
    rig.run(&["session", "verify", finding["kept"].as_str().unwrap()]).succeeded();
}

#[test]
fn a_goal_is_played_with_its_checks_and_its_resumption() {
    let rig = Rig::new([
        Reply::bash("touch a"),
        Reply::text("Nearly."),
        Reply::text("Not yet."),
        Reply::bash("touch b"),
        Reply::text("Done."),
    ]);
    commit(rig.file("first", ""));
    rig.run(&["run", "--check", "test -e b", "--max-rounds", "2", "go"]).failed(1, &[]);
    rig.run(&["run", "--continue"]).succeeded();
    assert_has(replay(&rig, &[]).succeeded().stdout, "No difference in 5 requests");
}

#[test]
fn plan_mode_is_played_as_it_is_turned_on_and_off() {
    let rig = Rig::new([
        Reply::bash("touch a 2>/dev/null; ls"),
        Reply::call("exit_plan_mode", json!({"plan": "# Do it"})),
        Reply::text("That is the plan."),
        Reply::bash("touch a; ls"),
        Reply::text("Done."),
    ]);
    commit(rig.file("first", ""));
    for prompt in [&["/plan go"][..], &["-c", "/plan off"], &["-c", "do it"]] {
        rig.run(&[&["run"], prompt].concat()).succeeded();
    }
    assert_has(replay(&rig, &[]).succeeded().stdout, "No difference in 5 requests");
}

#[test]
fn what_varies_can_be_ignored_and_the_date_is_the_recorded_one() {
    let rig = project([&["echo took $RANDOM$RANDOM ms"]]);
    rig.run(&["run", "go"]).succeeded();
    let dated = regex::Regex::new(r"Date: \d{4}").unwrap();
    fs::write(rig.log_path(), &*dated.replace(&rig.read(rig.log_path()), "Date: 1999")).unwrap();
    assert_has(replay(&rig, &[]).failed(1, &[]).stdout, "step 1, in the result of `bash`");
    replay(&rig, &["--ignore", r"\d+ ms"]).succeeded();
}

#[test]
fn steering_switches_answers_interruptions_and_edits_are_all_played() {
    let gate = Gate::default();
    let rig = Rig::new([
        Reply::stream()
            .waits(&gate)
            .calls("bash", json!({"command": "touch one"}))
            .finish("tool_calls"),
        asking(json!([{"id": "name", "question": "Named?"}])),
        Reply::text("Done 1."),
        Reply::bash("cat a.txt"),
        Reply::bash(ENDLESS),
        Reply::stream().says("Half an ans").stalls(),
        Reply::text("Done 4."),
    ]);
    commit(rig.file("a.txt", "a\n"));
    let mut tui = rig.open_at(90, 40);
    tui.keys("go<enter>");
    rig.model.request(0);
    tui.shows("enter steer").keys("and hurry<enter>").shows("steer  and hurry");
    gate.open();
    tui.shows("Named?").shows("enter done").keys("Ada<enter>").wait_for("Done 1.").idle();
    rig.file("a.txt", "by the user\n");
    tui.keys("/model mock-2<enter>").wait_for("Model: mock/mock-2").idle();
    tui.keys("/mode minimal<enter>").shows("Minimal").idle();
    tui.keys("second<enter>").wait_for("step 2").keys("<esc>").idle();
    tui.keys("third<enter>").wait_for("Half an").keys("<esc>").idle();
    tui.turn("fourth", "Done 4.").quit();
    rig.settings("");
    let stdout = replay(&rig, &[]).stdout;
    assert_has(&stdout, "No difference in 7 requests and 4 results");
    assert_has(&stdout, "2 calls were answered from the log");
}

#[test]
fn a_compaction_is_played_with_its_recorded_summary() {
    let rig = project([&["seq 2000"], &[]]);
    let mut tui = after(&rig, 2);
    rig.model.script([Reply::text("Done: It counted."), Reply::text("Done 3.")]);
    tui.keys("/compact<enter>").wait_for("summarised").idle().turn("task 3", "Done 3.").quit();
    assert_has(&rig.model.last().raw, "It counted.");
    assert_has(replay(&rig, &[]).succeeded().stdout, "No difference in 4 requests");
}

#[test]
fn a_skill_command_a_failed_summary_and_a_later_good_one_are_played_as_they_went() {
    let mut script = vec![printing('A', 7000), printing('B', 7000), printing('C', 7000)];
    script.extend([Reply::text(""), Reply::text(""), printing('D', 7000)]);
    script.extend([Reply::text("Done: It printed."), Reply::text("Done.")]);
    let rig = Rig::new(script);
    commit(rig.file(".agents/skills/ship.md", "Ship\nNever tag first."));
    rig.settings("      defaultContextWindow: 7500").run(&["run", "/ship now"]).succeeded();
    assert_eq!(rig.logged("compaction/end").len(), 2);
    assert_has(&rig.model.last().raw, "It printed.");
    assert_has(replay(&rig, &[]).succeeded().stdout, "No difference in 5 requests");
}

#[test]
fn nothing_runs_outside_the_sandbox_again_unless_asked_for() {
    let rig = Rig::new([]);
    let outside = rig.root.join("outside");
    rig.model
        .script([escalated(&format!("echo ran >>{}", outside.display())), Reply::text("Done.")]);
    let mut tui = rig.open();
    tui.keys("go<enter>").asks("Allow bash?").keys("<enter>").wait_for("Done.").idle().quit();
    assert_has(replay(&rig, &[]).succeeded().stdout, "1 call was answered from the log");
    assert_eq!(rig.read(&outside), "ran\n");
    replay(&rig, &["--full-access"]).succeeded();
    assert_eq!(rig.read(&outside), "ran\nran\n");

    let rig = project([&["true"]]);
    rig.run(&["run", "--sandbox", "danger-full-access", "go"]).succeeded();
    replay(&rig, &[]).failed(1, &["no sandbox", "--full-access"]);
    replay(&rig, &["--full-access"]).succeeded();
}

#[test]
fn a_log_file_replays_in_another_clone_with_no_settings() {
    let rig = project([&["echo more >>a.txt; cat a.txt; pwd"]]);
    rig.run(&["run", "go"]).succeeded();
    let (log, other) = (rig.read(rig.log_path()), Rig::new([]));
    git(&other, &["clone", "-q", rig.workspace.to_str().unwrap(), "."]);
    other.home_file("settings.yaml", "sandbox: {tempRoots: []}").file("a.txt", "changed since\n");
    let saved = |text: &str| {
        other.home_file("saved.jsonl", text);
        other.run(&[
            "session",
            "replay",
            "--here",
            other.home.join("saved.jsonl").to_str().unwrap(),
        ])
    };
    assert_has(
        saved(&format!("\u{feff}{}\r\n", log.replace('\n', "\r\n"))).succeeded().stdout,
        "Note: the files are those of the commit",
    );
    saved(&log.replacen("\"seq\":3,", "\"seq\":3", 1)).failed(1, &["saved.jsonl:5", "damaged"]);
    saved(&log.replacen("\"version\":3", "\"version\":9", 1)).failed(1, &["format 3, not 9"]);
    saved("").failed(1, &["not a session's log"]);
    saved(log.lines().next().unwrap()).failed(1, &["no reply to play"]);
}

#[test]
fn a_subagent_gives_its_recorded_report() {
    let delegate = Reply::call("subagent", json!({"prompt": "look"}));
    let rig = Rig::calling([delegate, Reply::text("All is well.")]);
    commit(rig.file("a.txt", "one\n"));
    rig.run(&["run", "go"]).succeeded();
    let is_parent = |log: &PathBuf| fs::read_to_string(log).unwrap().contains("tool/call");
    let log = rig.log_paths().into_iter().find(is_parent).unwrap();
    let stdout = rig.run(&["session", "replay", log.to_str().unwrap()]).succeeded().stdout;
    assert_has(&stdout, "No difference in 2 requests and 1 result");
    assert_has(&stdout, "1 call was answered from the log");
}

#[test]
fn a_recording_can_be_the_model() {
    let rig = Rig::new(script([&["touch made"]]));
    rig.run(&["run", "go"]).succeeded();
    fs::remove_file(rig.workspace.join("made")).unwrap();
    rig.settings(&format!("llm-replay: {{log: {:?}}}", rig.log_path()));
    let run = |more: &[&str]| {
        rig.run(&[&["run", "--model", "replay/recording", "anything"], more].concat())
    };
    assert_eq!(run(&[]).succeeded().stdout, "Done 1.\n");
    assert!(exists(&rig, "made") && rig.model.requests().len() == 2);
    run(&["--continue"]).failed(1, &["the recording has no reply to step 1 of turn 2"]);
}

#[test]
fn the_demo_runs_real_tools_with_no_key_and_says_that_it_is_a_recording() {
    let rig = Rig::new([]);
    fs::remove_file(rig.home.join("settings.yaml")).unwrap();
    let mut tui = rig.tui(&["demo"], 100, 40);
    tui.shows("This is a recording").shows("RECORDING").shows("the tests fail").keys("<enter>");
    tui.wait_for("value too great for base")
        .wait_for("ok    2m08s")
        .shows("› also accept days")
        .idle();
    tui.keys("<enter>").wait_for("ok    1d09h").wait_for("The recording is over").idle().quit();
    assert_has(tui.text(), "That was a recording");
    assert!(rig.log_paths().is_empty() && everything(&rig).is_empty());
    assert_eq!(fs::read_dir(rig.root.join("tmp")).unwrap().count(), 0);
}
