//! Approvals and questions.

use serde_json::{Value, json};

use super::driver::{asking, escalated, three_questions};
use crate::harness::{Gate, Reply, Rig, Tui, assert_has};

#[test]
fn an_approval_lets_one_call_write_outside_and_no_other() {
    let write = "echo x >>../outside";
    let rig = Rig::calling([escalated(write), Reply::bash(write), escalated(write)]);
    let mut tui = rig.tui(&["go"], 80, 24);
    tui.asks("Allow once").keys("<enter>");
    rig.model.request(2);
    tui.wait_for("✗ bash").asks("Allow once").keys("<esc>").wait_for("Done.");
    assert_eq!(rig.read("../outside"), "x\n");
}

#[test]
fn an_approval_for_the_session_covers_that_command_alone() {
    let rig = Rig::calling(["a", "a", "b"].map(|it| escalated(&format!("echo {it} >>../outside"))));
    let mut tui = rig.tui(&["go"], 80, 24);
    tui.asks("Allow once").keys("2").asks("echo b");
    assert_eq!(rig.read("../outside"), "a\na\n");
}

#[test]
fn a_denial_reaches_the_model_with_its_message_if_any() {
    let mut results = Vec::new();
    for keys in ["<esc>", "3<enter>", "3<esc>", "3use /opt<enter>"] {
        let rig = Rig::calling([escalated("touch ../outside")]);
        rig.tui(&["go"], 80, 24).asks("Allow once").keys(keys).wait_for("Done.");
        assert!(!rig.root.join("outside").exists());
        results.extend(rig.model.last().tool_results());
    }
    assert_has(&results[0], "rejected");
    assert_eq!([&results[1], &results[2]], [&results[0]; 2]);
    assert_has(&results[3], "use /opt");
}

#[test]
fn keys_typed_as_an_approval_appears_stay_in_the_draft() {
    let gate = Gate::default();
    let arguments =
        json!({"command": "touch ../outside", "sandbox_permissions": "danger-full-access"});
    let rig = Rig::calling([Reply::stream().waits(&gate).calls("bash", arguments).finish("stop")]);
    let mut tui = rig.open();
    tui.keys("go<enter>y").drafts("y");
    gate.open();
    tui.shows("Allow once").keys("es 1<enter>2<enter>").drafts("yes 12").shows("to answer");
    assert!(!rig.root.join("outside").exists());
    // The key that turns to the dialog counts only after a quiet moment.
    tui.wait_until("the pointer", |tui| tui.keys("<down>").screen().contains('▸'));
    tui.keys("1").wait_for("Done.").drafts("yes 12");
    assert!(rig.root.join("outside").exists());
}

#[test]
fn an_approval_rings_the_bell_and_sets_the_title_until_it_is_answered() {
    let rig = Rig::calling([escalated(":")]);
    let mut tui = rig.settings("tui-notify: {longTurnSeconds: 600}").tui(&["go"], 80, 24);
    let signals = tui.asks("Allow once").signals();
    assert_eq!((signals.bells, signals.title.unwrap().as_str()), (1, "(needs you) go - dsh: work"));
    let is_done = |tui: &mut Tui| tui.signals().title.unwrap() == "(done) go - dsh: work";
    assert_eq!(tui.keys("1").wait_until("the title", is_done).signals().bells, 1);
}

#[test]
fn a_long_turn_ends_with_a_bell() {
    let rig = Rig::calling([]);
    let mut tui = rig.settings("tui-notify: {longTurnSeconds: 0}").tui(&["go"], 80, 24);
    tui.wait_until("the bell", |tui| tui.signals().bells == 1);
    assert_eq!(tui.signals().title.unwrap(), "(done) go - dsh: work");
    tui.keys("x").wait_until("the title", |tui| tui.signals().title.unwrap() == "go - dsh: work");
}

#[test]
fn an_approval_waits_behind_a_dialog_that_the_user_has_open() {
    let gate = Gate::default();
    let arguments =
        json!({"command": "touch ../outside", "sandbox_permissions": "danger-full-access"});
    let rig = Rig::calling([Reply::stream().waits(&gate).calls("bash", arguments).finish("stop")]);
    let mut tui = rig.open();
    tui.keys("go<enter><f2>").shows("Minimal");
    gate.open();
    tui.wait_until("the bell", |tui| tui.signals().bells > 0).keys("1").asks("Allow once");
    assert!(!rig.root.join("outside").exists());
}

fn answers(rig: &Rig) -> Value {
    serde_json::from_str::<Value>(&rig.model.request(1).tool_results()[0]).unwrap()["answers"]
        .take()
}

#[test]
fn each_kind_of_question_is_answered() {
    let rig = Rig::calling([three_questions()]);
    rig.tui(&["go"], 80, 24)
        .asks("SQLite")
        .keys("2 <down><down> 4<enter>Plan 9<enter>dsh<enter>")
        .wait_for("Done.");
    let expected = json!([
        {"id": "store", "selected": ["Postgres"]},
        {"id": "os", "selected": ["Linux", "BSD"], "custom": "Plan 9"},
        {"id": "name", "selected": [], "custom": "dsh"},
    ]);
    assert_eq!(answers(&rig), expected);
}

#[test]
fn a_free_question_that_comes_first_takes_its_answer_and_can_be_skipped() {
    let question = || asking(json!([{"id": "name", "question": "What is it called?"}]));
    let rig = Rig::calling([question(), Reply::bash("echo between"), question()]);
    let mut tui = rig.tui(&["go"], 80, 24);
    tui.shows("enter done").keys("dsh<enter>").wait_for("between");
    assert_eq!(answers(&rig)[0]["custom"], "dsh");
    tui.shows("enter done").keys("<esc>").wait_for("Done.");
    assert_has(&rig.model.last().tool_results()[2], "chose not to answer");
}
