//! Reading and answering another task's question from the board.

use serde_json::json;

use crate::harness::{Gate, Reply, Rig, assert_lacks};
use crate::host::{allow, escalation};
use crate::tui::driver::three_questions;

#[test]
fn an_approval_is_read_to_its_end_and_stray_keys_do_not_answer_it() {
    let rig = Rig::new([]);
    let lines: String = (0..60).map(|number| format!(": line {number}\n")).collect();
    let command = lines + "touch ../made # the end";
    rig.task("push", [escalation(&command), Reply::text("Pushed.")], "waiting");
    let mut tui = rig.open_at(60, 24);
    tui.keys("<f5>").points_at("push").send("\x0f1\r1").asks("lines 1-");
    assert_lacks(tui.screen(), "the end");
    tui.wait_until("the end", |tui| tui.keys("<pagedown>").screen().contains("# the end"));
    assert!(!rig.root.join("made").exists());
    // Going back denies nothing.
    tui.keys("<esc>").shows("ctrl+o answer").keys("<ctrl+o>");
    allow(&mut tui).lists(&["Done", "push"]);
    assert!(rig.root.join("made").exists());
}

#[test]
fn a_denial_reaches_the_model_and_the_next_question_is_another() {
    let rig = Rig::new([]);
    let replies = [escalation("touch ../one"), escalation("touch ../two"), Reply::text("Done.")];
    rig.task("touch", replies, "waiting");
    let mut tui = rig.open();
    tui.keys("<f5>").points_at("touch").keys("<ctrl+o>").shows("▸ 1 Allow once").keys("3");
    tui.shows("touch: Deny")
        .keys("<home>")
        .shows("Allow bash?  touch ../two")
        .keys("<ctrl+o>")
        .shows("▸ 1 Allow once");

    // It is answered in the task itself meanwhile.
    let id = rig.task_with("touch", "state", "waiting")["id"].as_str().unwrap().to_owned();
    allow(&mut rig.tui(&["attach", &id], 80, 24)).wait_for("Done.");
    tui.shows("no longer open");
    assert_eq!(["one", "two"].map(|name| rig.root.join(name).exists()), [false, true]);
}

#[test]
fn a_single_choice_is_made_on_the_board_and_the_rest_in_the_task() {
    let rig = Rig::new([]);
    rig.task("plan", [three_questions(), Reply::text("Noted.")], "waiting");
    let mut tui = rig.open();
    tui.keys("<f5>").points_at("plan").keys("<ctrl+o>").shows("Postgres: a server");
    tui.shows("▸ 1 SQLite")
        .keys("2")
        .shows("plan: Postgres")
        .keys("<home>")
        .shows("Question (2 of 3)");
    tui.keys("<ctrl+o>").shows("▸ 1 Open the task").keys("1").asks("[ ] Linux");
    tui.keys("<enter>").shows("Named?").keys("Ada<enter>").wait_for("Noted.");
    let told = rig.model.last_for("plan").tool_results().concat();
    assert!(["Postgres", "Linux", "Ada"].iter().all(|answer| told.contains(answer)), "{told}");
}

#[test]
fn the_footer_and_the_bell_say_when_another_task_needs_you() {
    let gate = Gate::default();
    let call = json!({"command": ":", "sandbox_permissions": "danger-full-access"});
    let rig = Rig::new([]);
    rig.task(
        "ask",
        [Reply::stream().waits(&gate).calls("bash", call).finish("tool_calls")],
        "working",
    );
    let mut tui = rig.open();
    assert_eq!(tui.shows("← tasks · ").signals().bells, 0);
    gate.open();
    tui.shows("← tasks (1 needs you)").wait_until("the bell", |tui| tui.signals().bells == 1);
    tui.keys("x").shows("f5 tasks (1 needs you)");
}

#[test]
fn what_another_task_says_is_only_text() {
    let controls = "\x1b]52;c;aGk=\x07\x1b[3J\u{9b}\u{202e}";
    let mut rig = Rig::new([]);
    let own = rig.workspace.clone();
    rig.workspace =
        rig.file(format!("odd{controls}/file"), "").workspace.join(format!("odd{controls}"));
    rig.model.script([escalation(&format!("echo shown\r{controls}hidden"))]);
    rig.run(&["--detach", &format!("title {controls} end")]).succeeded();
    rig.workspace = own;
    let mut tui = rig.open_at(160, 30);
    tui.keys("<f5>").shows("ctrl+o answer").keys("<ctrl+o>").asks("echo shown\\r\\x1b]52");
    let raw = tui.raw();
    assert!(!raw.contains(['\u{9b}', '\u{202e}']) && !raw.contains("\x1b[3J"), "{raw:?}");
    assert_eq!(tui.signals().clipboard, None);
}
