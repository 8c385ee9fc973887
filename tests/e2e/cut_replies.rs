//! Replies that hit the output limit.

use serde_json::json;

use crate::harness::{Reply, Rig, assert_has};

fn cut(text: &str) -> Reply {
    Reply::stream().says(text).finish("length")
}

fn cut_call() -> Reply {
    Reply::stream().calls("bash", json!({"command": "touch ran"})).finish("length")
}

#[track_caller]
pub fn assert_replays(rig: &Rig) {
    let log = rig.log_path();
    let id = log.file_stem().unwrap().to_str().unwrap();
    assert_has(rig.run(&["session", "replay", id]).succeeded().stdout, "No difference");
}

#[test]
fn the_printed_answer_is_all_of_its_parts() {
    let reasoning = Reply::stream().thinks("Hmm").finish("length");
    let rig = Rig::new([cut("One, tw"), reasoning, cut("o, "), Reply::text("three.")]);
    assert_eq!(rig.run(&["run", "count"]).succeeded().stdout, "One, two, three.\n");
    rig.model.last().assert_sendable();
    assert_replays(&rig);
}

#[test]
fn a_call_that_was_cut_off_never_runs_even_if_it_parses() {
    let rig = Rig::calling([cut_call()]);
    assert_has(&rig.results()[0], "not run");
    assert!(!rig.workspace.join("ran").exists());
    rig.model.last().assert_sendable();
    assert_replays(&rig);
}

#[test]
fn the_fourth_in_a_row_ends_the_turn() {
    let earlier = [cut_call(), cut_call(), Reply::bash("true")];
    let rig = Rig::new(earlier.into_iter().chain(["a", "b", "c", "d"].map(cut)));
    assert_eq!(rig.run(&["run", "go"]).failed(1, &["raise `maxTokens`"]).stdout, "abcd\n");
    assert_eq!(rig.logged("turn/end")[0]["reason"]["kind"], "max-tokens");
}

#[test]
fn a_recorded_turn_that_ended_at_the_limit_replays_so() {
    let rig = Rig::new([cut("Half")]);
    rig.settings("continue-cut-reply: {maxTimes: 0}").run(&["run", "go"]).failed(1, &["limit"]);
    assert_replays(rig.settings(""));
}

#[test]
fn a_subagent_reports_its_whole_answer() {
    let task = json!({"description": "Count", "prompt": "count up", "run_in_background": false});
    let rig = Rig::calling([Reply::call("subagent", task)]);
    rig.model.script_for("count up", [cut("One, tw"), Reply::text("o.")]);
    assert_has(&rig.results()[0], "One, two.");
}
