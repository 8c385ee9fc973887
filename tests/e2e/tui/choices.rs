//! Switching the mode, the sandbox, the model and its effort.

use serde_json::{Value, json};

use crate::harness::{Gate, Reply, Rig, assert_has};

const MINIMAL: [&str; 2] = ["bash", "str_replace_editor"];

fn modes_logged(rig: &Rig) -> Vec<Value> {
    rig.logged("agent-preset/selected").into_iter().map(|it| it["agentPreset"].clone()).collect()
}

#[test]
fn every_way_to_switch_the_mode_keeps_the_history() {
    let round = &"<shift+tab>".repeat(7);
    for keys in
        ["<f2>2", "<ctrl+x>m<down><enter>", "<alt+2>", "<ctrl+x>2", round, "/mode minimal<enter>"]
    {
        let rig = Rig::saying(["First.", "Second."]);
        let mut tui = rig.open();
        let before = (tui.turn("one", "First."), modes_logged(&rig).len()).1;
        tui.keys(keys).turn("two", "Second.").shows(" Minimal · ");
        assert_eq!(rig.model.last().tool_names(), MINIMAL, "{keys}");
        assert_eq!(rig.prompts(1), ["one", "two"], "{keys}");
        assert_eq!(modes_logged(&rig)[before..], ["minimal"], "{keys}");
    }
}

#[test]
fn a_switch_in_mid_turn_holds_from_the_next_step() {
    for keys in ["<f2>2", "<alt+2>", "<ctrl+x>2", "<shift+tab><shift+tab>"] {
        let gate = Gate::default();
        let call = Reply::stream().says("Busy").waits(&gate).calls("glob", json!({"pattern": "*"}));
        let rig = Rig::calling([call.finish("tool_calls")]);
        let mut tui = rig.file("found.txt", "").open();
        tui.keys("go<enter>").shows("Busy").keys(keys).shows("Mode: Minimal");
        gate.open();
        tui.wait_for("Done.");
        assert_eq!(rig.model.last().tool_names(), MINIMAL, "{keys}");
        assert_has(&rig.model.last().tool_results()[0], "found.txt");
    }
}

#[test]
fn a_users_preset_joins_the_list() {
    let rig = Rig::calling([]);
    rig.home_file(".agent-presets/look/preset.yml", "name: Looker\ndescription: only searches");
    rig.home_file(".agent-presets/look/agent.cordis.yml", "- {id: search, name: tool-fs-search}");
    rig.open()
        .keys("<f2>")
        .shows("only searches")
        .keys("5")
        .turn("go", "Done.")
        .shows(" Looker · ");
    assert_eq!(rig.model.last().tool_names(), ["glob", "grep"]);
}

#[test]
fn read_only_blocks_writes_and_full_access_needs_a_yes() {
    let step = |file: &str| {
        [Reply::bash(&format!("touch {file}")), Reply::text(&format!("Tried {file}."))]
    };
    let rig = Rig::new(["inside", "../no", "../yes"].into_iter().flat_map(step));
    let mut tui = rig.open();
    tui.keys("<f3>").shows("Read Only").keys("1").turn("go", "Tried inside.");
    tui.keys("<f3>").shows("Full access").keys("3<enter>").turn("go", "Tried ../no.");
    tui.shows(" · Read Only · ").keys("<ctrl+x>s").shows("Full access").keys("32");
    tui.turn("go", "Tried ../yes.").shows(" · Full access · ");
    let made = ["inside", "../no", "../yes"].map(|file| rig.workspace.join(file).exists());
    assert_eq!(made, [false, false, true]);
}

#[test]
fn a_narrower_sandbox_resets_minimals_shell() {
    let (set, get) = (Reply::bash("x=kept"), Reply::bash("echo ${x-gone}; touch made"));
    let rig = Rig::new([set, Reply::text("Set."), get, Reply::text("Got.")]);
    let mut tui = rig.tui(&["--mode", "minimal", "go"], 80, 24);
    tui.wait_for("Set.").idle().keys("/sandbox read-only<enter>").turn("on", "Got.");
    assert_has(&rig.model.last().tool_results()[1], "gone");
    assert!(!rig.workspace.join("made").exists());
}

#[test]
fn the_model_and_its_effort_reach_the_wire_and_the_next_run() {
    let rig = Rig::saying(["First.", "Second.", "Third."]);
    let mut tui = rig.settings("      compat: {thinkingFormat: deepseek}").open();
    let sent = || ["model", "reasoning_effort"].map(|key| rig.model.last().body[key].clone());
    tui.keys("<f4>mock-2<enter>").shows("Effort").keys("<enter>").shows("Model: mock/mock-2");
    tui.turn("one", "First.");
    assert_eq!(sent()[0], "mock-2");
    tui.keys("/effort high<enter>").turn("two", "Second.").shows("mock-2 high").quit();
    assert_eq!(sent(), ["mock-2", "high"]);
    rig.open().turn("three", "Third.");
    assert_eq!(sent(), ["mock-2", "high"]);
}

#[test]
fn a_choice_that_does_not_exist_is_refused_in_words() {
    let rig = Rig::new([]);
    let mut tui = rig.open();
    for (command, words) in [
        ("/mode minimul", "minimal"),
        ("/sandbox off", "the modes are"),
        ("/effort", "does not think"),
        ("/effort lots", "lots"),
        ("/theme nrod", "nord"),
        ("/sessions nothing", "nothing"),
    ] {
        tui.keys(command).keys("<enter>").wait_until(words, |tui| {
            tui.text().rsplit('✗').next().unwrap().contains(words) && tui.text().contains('✗')
        });
    }
    tui.shows("Standard · Workspace Write · mock-1");
}

/// As on a slow link, where a selector's key and the choice come in one packet.
#[test]
fn keys_typed_ahead_of_a_selector_reach_it() {
    let rig = Rig::saying(["First.", "Second.", "Third."]);
    let mut tui = rig.open();
    tui.send("\x18m2\x18s1one\r").wait_for("First.").idle().shows("Minimal · Read Only");
    tui.send("\x18ntwo\r").wait_for("Second.").idle();
    tui.send("\x18l\rthree\r").wait_for("Third.");
    assert_eq!([rig.prompts(1), rig.prompts(2)], [vec!["two"], vec!["one", "three"]]);
    assert_eq!(rig.model.request(1).tool_names(), MINIMAL);
}
