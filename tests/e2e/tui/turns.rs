//! Sending, steering, queueing and interrupting, and the user's own commands.

use serde_json::json;

use super::driver::{EMPTY_DRAFT, ENDLESS};
use crate::harness::{Gate, Reply, Rig, assert_has, assert_lacks};

#[test]
fn a_prompt_on_the_command_line_is_sent_at_once() {
    let rig = Rig::saying(["Hello there."]);
    let mut tui = rig.tui(&["say hello"], 80, 24);
    tui.wait_for("Hello there.").idle().quit();
    assert_eq!(rig.prompts(0), ["say hello"]);
    assert_has(tui.text(), "› say hello\n\n  Hello there.");
}

#[test]
fn enter_steers_the_turn_and_tab_queues_for_the_next() {
    let gate = Gate::default();
    let call = Reply::stream().waits(&gate).calls("bash", json!({"command": ":"}));
    let rig = Rig::new([call.finish("tool_calls"), Reply::text("First."), Reply::text("Second.")]);
    let mut tui = rig.open();
    tui.keys("go<enter>");
    rig.model.request(0);
    tui.keys("later<tab>now<enter>").shows("queued later").shows("steer  now");
    gate.open();
    tui.wait_for("Second.").idle();
    assert_eq!(rig.prompts(1), ["go", "now"]);
    assert_eq!(rig.prompts(2), ["go", "now", "later"]);
    assert_lacks(tui.text(), "queued");
}

#[test]
fn a_queued_message_can_be_taken_back_and_changed() {
    let gate = Gate::default();
    let rig =
        Rig::new([Reply::stream().says("Busy").waits(&gate).finish("stop"), Reply::text("Next.")]);
    let mut tui = rig.open();
    tui.keys("go<enter>").shows("Busy").keys("one<tab>").shows("queued one");
    tui.keys("<up>").drafts("one").keys(" more<tab>").shows("queued one more");
    tui.keys("two<alt+up>").drafts("one more\ntwo").keys("<tab>").shows("queued one");
    gate.open();
    assert_eq!(rig.prompts(1), ["go", "one more\ntwo"]);
}

#[test]
fn escape_keeps_the_partial_answer_and_hands_back_what_was_queued() {
    let rig = Rig::new([Reply::stream().says("Half an ans").stalls(), Reply::text("Whole.")]);
    let mut tui = rig.open();
    tui.keys("go<enter>").shows("Half an ans").keys("next<tab>").shows("queued next");
    tui.send("\x1b").idle().drafts("next").turn("", "Whole.");
    assert_eq!(tui.text().matches("Half an ans").count(), 1);
    assert_eq!(rig.model.last().contents("assistant"), ["Half an ans"]);
    rig.model.last().assert_sendable();
}

#[test]
fn escape_or_ctrl_c_stops_a_tool_and_the_session_goes_on() {
    for key in ["<esc>", "<ctrl+c>"] {
        let rig = Rig::calling([Reply::bash(ENDLESS)]);
        let mut tui = rig.open();
        tui.keys("go<enter>").shows("step 2").keys(key).shows("✗ bash").idle().turn("on", "Done.");
        assert_has(tui.text(), "step 2");
        rig.model.last().assert_sendable();
    }
}

/// As on a slow link, where they come in one packet. `CSI 9 u` is a Tab that no paste would hold.
#[test]
fn keys_right_after_enter_meet_the_turn_that_it_starts() {
    let rig = Rig::new([Reply::stream().stalls()]);
    let mut tui = rig.open();
    tui.send("go\rlater\x1b[9u").shows("queued later");
    tui.send("\x1b[A still\t\x1b[27u, please").idle().drafts("later still, please");
}

#[test]
fn escape_ends_a_wait_to_retry() {
    let rig = Rig::new([Reply::status(429, "{}").header("retry-after", "50")]);
    rig.open().keys("go<enter>").shows("waiting to retry").keys("<esc>").idle();
    assert_eq!(rig.model.requests().len(), 1);
}

#[test]
fn escape_closes_a_menu_before_it_interrupts() {
    let gate = Gate::default();
    let rig = Rig::new([Reply::stream().says("Busy").waits(&gate).says(" no more").finish("stop")]);
    let mut tui = rig.open();
    tui.keys("go<enter>")
        .shows("Busy")
        .keys("/")
        .shows("/compact")
        .keys("<esc><ctrl+x><esc><f4><esc>");
    tui.shows("esc interrupt");
    gate.open();
    tui.wait_for("Busy no more");
}

#[test]
fn a_shell_command_starts_no_turn_and_reaches_the_model_with_the_next_prompt() {
    let rig = Rig::saying(["Seen."]);
    let mut tui = rig.open();
    tui.keys("!echo $((6*7)) | tee ../outside<enter>").shows("● shell").shows("42");
    assert!(rig.model.requests().is_empty());
    tui.turn("look", "Seen.");
    assert_has(&rig.model.last().raw, r"tee ../outside\n42");
    assert_eq!((rig.model.requests().len(), rig.read("../outside")), (1, "42\n".to_owned()));
}

#[test]
fn escape_stops_a_shell_command() {
    let rig = Rig::new([]);
    let mut tui = rig.open();
    tui.keys(&format!("!{ENDLESS}<enter>")).shows("step 2").keys("<esc>").shows("✗ shell");
    tui.wait_until_gone("esc stop").quit();
}

#[test]
fn a_shell_commands_output_outlives_an_interrupt_and_stays_out_of_the_draft() {
    let rig = Rig::new([Reply::stream().says("Busy").stalls(), Reply::text("Seen.")]);
    let mut tui = rig.open();
    tui.keys("go<enter>").shows("Busy").keys("!echo $((6*7))<enter>").shows("● shell");
    tui.keys("<esc>").idle().shows(EMPTY_DRAFT).turn("look", "Seen.");
    assert_has(&rig.model.last().raw, r"\n42");
}

#[test]
fn quitting_stops_a_shell_command() {
    let rig = Rig::new([]);
    let mut tui = rig.open();
    tui.keys(&format!("!echo $$ >pid; {ENDLESS}<enter>")).shows("step 2").quit_though_busy();
    let pid = rustix::process::Pid::from_raw(rig.read("pid").trim().parse().unwrap()).unwrap();
    crate::harness::wait_for("it to end", || rustix::process::test_kill_process(pid).is_err());
}

#[test]
fn an_unknown_command_is_named_and_left_in_the_draft() {
    let rig = Rig::saying(["A file."]);
    let mut tui = rig.open();
    tui.keys("/modle x<enter>").shows("there is no command /modle").drafts("/modle x");
    tui.keys("<ctrl+c>").turn("/etc/hosts is what?", "A file.");
    assert_eq!(rig.prompts(0), ["/etc/hosts is what?"]);
}

#[test]
fn half_an_answer_that_was_retried_is_not_offered_for_copying() {
    let rig = Rig::new([Reply::stream().says("Half an ans").hangs_up(), Reply::text("Whole.")]);
    rig.open().turn("hi", "Whole.").keys("/copy<enter>").shows("Sent 1 line");
}

#[test]
fn in_plain_text_a_notice_behind_a_running_call_is_said_once() {
    let rig = Rig::new([Reply::text("First."), Reply::bash(ENDLESS)]);
    let mut tui = rig.tui(&["--plain", "hi"], 120, 40);
    tui.shows("First.").keys("go<enter>").shows("Running bash");
    tui.keys("/copy<enter>").shows("Sent 1 line").signal(rustix::process::Signal::TERM).finish();
    assert_eq!(tui.text().matches("Sent 1 line").count(), 1, "{}", tui.text());
}
