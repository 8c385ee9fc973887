//! What becomes of jobs, terminals and schedules when the user goes on in another session.

use serde_json::json;

use super::{REWIND, project};
use crate::harness::{Reply, Rig, Tui, assert_has, assert_lacks};
use crate::{jobs, terminals};

#[track_caller]
fn rewind_the_chat(tui: &mut Tui) {
    tui.keys(REWIND).shows("newest first").keys("<enter>").picks("Chat only").drafts("second");
}

#[test]
fn a_job_and_a_terminal_go_along_with_a_rewind_and_with_new() {
    let rig = project([]);
    let job = jobs::start(&format!("{}; echo job-$((6*7))", jobs::until_exists("go")));
    let set = terminals::send("kept=$((7*8)); echo set-$kept", "set-56");
    rig.model.script([job, terminals::open(), set, Reply::text("One."), Reply::text("Two.")]);
    let mut tui = rig.open_at(100, 40);
    rewind_the_chat(tui.turn("first", "One.").turn("second", "Two."));
    rig.model.script([terminals::send("echo still-$kept", "still-56"), Reply::text("Three.")]);
    tui.turn("", "Three.");
    assert_has(rig.model.last().tool_results().last().unwrap(), "still-56");

    tui.keys("/new<enter>")
        .wait_until("the new session", |tui| tui.text().matches("Still running").count() == 2);
    let output = Reply::call("job_output", json!({"job_id": "bash-1", "wait": true}));
    rig.model.script([Reply::bash("touch go"), output, Reply::text("Four.")]);
    tui.turn("third", "Four.");
    assert_has(&rig.model.last().raw, "job-42");
}

#[test]
fn a_schedule_that_was_deleted_stays_so_after_a_rewind_and_the_others_go_on() {
    let create =
        |prompt| Reply::call("schedule_create", json!({"prompt": prompt, "after_seconds": 9000}));
    let delete = Reply::call("schedule_delete", json!({"id": "schedule-1"}));
    let rig = Rig::new([
        create("quince"),
        create("medlar"),
        Reply::text("One."),
        delete,
        Reply::text("Two."),
    ]);
    let mut tui = rig.open_at(100, 40);
    rewind_the_chat(tui.turn("first", "One.").turn("second", "Two."));
    rig.model.script([Reply::call("schedule_list", json!({})), Reply::text("Three.")]);
    tui.turn("", "Three.");
    let listed = rig.model.last().tool_results().pop().unwrap();
    assert_has(&listed, "medlar");
    assert_lacks(&listed, "quince");
}
