//! The Trajectory pane and `/context`, on a real session.

use serde_json::json;

use crate::harness::{Gate, Reply, Rig, assert_has, assert_lacks};

#[test]
fn it_follows_a_turn_and_leads_to_the_failure_and_to_its_request() {
    let gate = Gate::default();
    let held = Reply::stream().waits(&gate).says("It is broken.").finish("stop");
    let rig = Rig::new([Reply::bash("echo no such $((6*7)); exit 3"), held]);
    rig.file("AGENTS.md", "Use tabs.");
    let mut tui = rig.open_at(100, 40);
    tui.keys("<ctrl+t>").shows("Nothing yet").keys("<ctrl+\\>fix it<enter><ctrl+t>");
    tui.shows("step 2").shows("AGENTS.md").shows("cost not reported");
    gate.open();
    tui.shows("It is broken.").keys("n").shows("tool/call from tool").shows("no such 42");
    assert_has(tui.screen(), "in context");
    assert_lacks(tui.screen(), "$0");

    tui.keys("o").shows("\"type\": \"tool/call\"").keys("q");
    tui.keys("Gr").shows("The request of turn 1, step 2").keys("G").shows("[tool result").keys("q");
    tui.keys("d").shows("against turn 1, step 1").shows("+no such 42").keys("q");
    tui.keys("x").shows(&format!("{} bytes as sent", rig.model.request(1).raw.len())).keys("q");

    tui.keys("/TABS<enter>").shows("/TABS").shows("from instructions");
    assert_lacks(tui.screen(), "step 2");
    tui.keys("<esc>").shows("step 2").shows("from instructions");
    tui.keys("q").idle();
}

#[test]
fn a_resumed_session_tells_what_broke_the_cache() {
    let rig = Rig::saying(["One.", "Two."]);
    rig.run(&["run", "first"]).succeeded();
    rig.run(&["run", "-c", "--mode", "minimal", "second"]).succeeded();
    let mut tui = rig.tui(&["-c"], 100, 40);
    tui.idle().keys("<ctrl+t>").shows("! cache broke").keys("n");
    tui.shows("The cache broke: the system prompt changed; tools added: str_replace_editor");
    tui.keys("d").shows("The first 0 messages are the same").keys("q");
    tui.keys("s").shows("Show only").keys("<esc>").shows("trouble");
}

#[test]
fn context_lists_the_sources_and_opens_the_pane_on_one() {
    let rig = Rig::calling([Reply::call("read", json!({"file_path": "big.txt"}))]);
    rig.file("big.txt", "some words\n".repeat(1500));
    let mut tui = rig.open_at(80, 30);
    tui.keys("/context<enter>").shows("Nothing has been sent");
    tui.turn("read it", "Done.").keys("/context<enter>").shows("1 tool ").shows("read big.txt");
    tui.keys("<enter>").shows("esc show all").shows("tool/call from tool");
    assert_lacks(tui.screen(), "read it");
}
