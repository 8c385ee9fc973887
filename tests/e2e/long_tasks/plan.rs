//! Plan mode.

use serde_json::json;

use super::write;
use crate::harness::{Reply, Rig, assert_has};
use crate::tui::driver::escalated;

fn propose(plan: &str) -> Reply {
    Reply::call("tool", json!({"name": "exit_plan_mode", "arguments": {"plan": plan}}))
}

#[test]
fn nothing_changes_whatever_the_model_tries_even_with_full_access() {
    let rig = Rig::calling([
        Reply::bash("echo looked; touch a"),
        write("b", ""),
        escalated("touch c"),
        Reply::call("subagent", json!({"prompt": "child"})),
        propose("# Do it"),
        Reply::bash("touch e"),
    ]);
    rig.model.script_for("child", [Reply::bash("touch d"), Reply::text("Tried.")]);
    rig.run(&["run", "--sandbox", "danger-full-access", "/plan fix it"]).succeeded();
    let results = rig.model.last().tool_results();
    assert_has(&results[0], "looked");
    assert_has(&results[1], "nothing can be changed in plan mode");
    assert_has(&results[2], "nothing can be changed in plan mode");
    assert_has(&results[4], "nobody can approve it");
    assert_eq!(std::fs::read_dir(&rig.workspace).unwrap().count(), 0);
}

#[test]
fn a_plan_is_sent_back_then_edited_then_carried_out() {
    let rig = Rig::calling([
        propose("# First\n\n- guess"),
        propose("# Second\n\n- measure"),
        write("a.txt", "a"),
    ]);
    let rig = rig.with_env("EDITOR", "sh edit.sh");
    let mut tui = rig.file("edit.sh", r#"printf '\n- and test it' >>"$1""#).open();
    tui.keys("<ctrl+x>p").shows("Plan · Read Only").keys("fix it<enter>");
    tui.asks("guess").picks("Send it back").shows("what to change").keys("do not guess<enter>");
    tui.asks("measure").picks("Edit it").asks("and test it").picks("Approve");
    tui.shows("Done.").shows("Standard · Workspace Write");
    let results = rig.model.last().tool_results();
    assert_has(&results[0], "still in plan mode.\nThey said: do not guess");
    assert_has(&results[1], "their version counts:\n# Second\n\n- measure\n- and test it");
    assert_has(rig.model.last().told(), "Plan mode is off.");
    assert_eq!(rig.read("a.txt"), "a");
}

#[test]
fn minimals_editor_can_view_and_not_change() {
    let rig = Rig::calling(["view", "create"].map(|command| {
        Reply::call("str_replace_editor", json!({"command": command, "path": "a", "file_text": ""}))
    }));
    rig.file("a", "kept").run(&["run", "--mode", "minimal", "/plan fix it"]).succeeded();
    let results = rig.model.last().tool_results();
    assert_has(&results[0], "1: kept");
    assert_has(&results[1], "nothing can be changed in plan mode");
}

#[test]
fn an_approved_plan_outlives_a_summary_and_one_that_was_sent_back_does_not() {
    let long = Reply::text(&format!("{}The end.", "word ".repeat(4000)));
    let rig =
        Rig::new([propose("# Guess"), propose("# Measure"), long, Reply::text("Done: began.")]);
    let mut tui = rig.open();
    tui.keys("/plan fix it<enter>");
    tui.asks("Guess").picks("Send it back").shows("what to change").keys("no<enter>");
    tui.asks("Measure").picks("Approve").shows("The end.");
    tui.idle().keys("/compact<enter>").shows("messages summarised");
    rig.model.script([Reply::text("Going on.")]);
    tui.idle().turn("go on", "Going on.");
    let request = rig.model.last();
    assert_has(request.told(), "<plan>\n# Measure\n</plan>");
    assert!(!request.raw.contains("# Guess"));
}
