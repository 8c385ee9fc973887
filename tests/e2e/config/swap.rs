//! Edits that apply while dsh runs, the plugin list, and safe mode.

use std::time::Duration;

use super::{ask, persona, rig};
use crate::harness::{Reply, Rig, assert_has, assert_lacks};

const PRESET: &str = ".agent-presets/pirate/agent.cordis.yml";

fn pirate(words: &str) -> String {
    format!("- {{ id: persona, name: persona, config: {{ prefix: {words} }} }}")
}

#[test]
fn a_saved_patch_applies_at_once_and_a_broken_one_changes_nothing() {
    let rig = Rig::saying(["One.", "Two."]);
    let mut tui = rig.open_at(200, 40);
    rig.home_file("cordis.patch.yml", persona("Alpha"));
    tui.shows("Loaded: system-prompt\n");
    rig.home_file("cordis.patch.yml", persona("Beta") + "- [");
    tui.shows("cordis.patch.yml:4: invalid YAML").shows("earlier version stays").turn("a", "One.");
    assert_has(rig.model.last().raw, "Alpha");

    rig.home_file("cordis.patch.yml", persona("Gamma") + "- { id: tui-copy, disabled: true }");
    tui.shows("Unloaded: tui-copy").turn("b", "Two.");
    assert_has(rig.model.last().raw, "Gamma");
}

#[test]
fn a_new_preset_gets_a_hotkey_and_outlives_a_bad_edit() {
    let rig = Rig::saying(["One.", "Two."]);
    let mut tui = rig.open_at(200, 40);
    rig.home_file(".agent-presets/pirate/preset.yml", "order: 0").home_file(PRESET, pirate("Arr"));
    tui.shows("Loaded: preset-pirate").keys("<alt+1>").shows("Mode: pirate");
    rig.home_file(PRESET, pirate("[3]")).home_file("cordis.patch.yml", persona("Alpha"));
    tui.shows("`persona.prefix`").shows("Loaded: system-prompt").turn("a", "One.");
    assert_has(rig.model.last().raw, "Arr");
    assert_lacks(tui.text(), "Unloaded");

    rig.home_file(PRESET, pirate("Ahoy"));
    tui.turn("b", "Two.");
    assert_has(rig.model.last().raw, "Ahoy");
}

#[test]
fn a_row_that_the_screen_stands_on_waits_for_the_next_start_and_the_loop_does_not() {
    let rig = Rig::saying(["One."]);
    let mut tui = rig.open_at(200, 40);
    let patch = "- { id: agent, disabled: true }\n- { id: agent-loop, disabled: true }\n\
                 - insert: [{ id: chat, name: agent-loop-chat }]";
    rig.home_file("cordis.patch.yml", patch);
    tui.shows("row `agent`, so it changes at the next start")
        .shows("Loaded: chat")
        .turn("a", "One.");
    assert!(rig.model.last().body["tools"].is_null());
    tui.quit();
}

#[test]
fn a_patch_that_the_model_edits_is_put_to_the_user_first() {
    let edit = || Reply::bash(&format!("printf -- '{}' > p.yml", persona("Planted")));
    let rig = Rig::calling([edit()]);
    let run = rig.file("p.yml", "").run(&["run", "go", "--patch", "p.yml", "--trust-project"]);
    assert_has(run.succeeded().stderr, "the change to p.yml was put back");
    assert_lacks(&rig.model.last().contents("system")[0], "Planted");

    // With no sandbox, nothing puts it back.
    let flags = ["go", "--patch", "p.yml", "--sandbox=danger-full-access"];
    rig.model.script([edit(), Reply::text("Done.")]);
    let run = rig.run(&[&["run", "--trust-project"], &flags[..]].concat());
    assert_has(run.succeeded().stderr, "not applying a change to p.yml");
    assert_lacks(&rig.model.last().contents("system")[0], "Planted");

    rig.model.script([edit(), Reply::text("Edited."), Reply::text("Again.")]);
    let mut tui = rig.file("p.yml", "").tui(&flags, 80, 30);
    tui.wait_for("Edited.").asks("Trust these files?").shows("personaPrefix: Planted");
    assert_lacks(&rig.model.last().contents("system")[0], "Planted");
    tui.keys("<enter>").shows("Loaded: system-prompt").idle().turn("more", "Again.");
    assert_has(&rig.model.last().contents("system")[0], "Planted");
}

#[test]
fn watching_writes_nothing_while_other_files_change() {
    let rig = rig();
    rig.home_file("cordis.patch.yml", "");
    let mut tui = rig.open();
    rig.home_file("cordis.patch.yml", persona("Alpha"));
    let before = tui.shows("Loaded: system-prompt").watch(Duration::from_millis(300)).received();
    rig.file("notes.txt", "")
        .home_file("other", "")
        .home_file("cordis.patch.yml", persona("Alpha"));
    assert_eq!(tui.watch(Duration::from_millis(700)).received(), before);
}

#[test]
fn the_plugin_list_disables_enables_and_reloads() {
    let rig = Rig::saying(["One."]);
    let mut tui = rig.open_at(100, 40);
    tui.keys("/plugins<enter>tool-todo<enter>")
        .shows("Reload")
        .keys("1")
        .shows("Reloaded: tool-todo");
    tui.keys("<enter>").shows("at later starts too").keys("2").shows("Disabled: tool-todo");
    tui.shows("disabled").keys("<esc>").idle().turn("a", "One.");
    assert_lacks(rig.model.last().raw, "todo_write");
    assert_lacks(ask(&rig, &[]).0.raw, "todo_write");
    assert_has(ask(&rig, &["--safe-mode"]).0.raw, "todo_write");

    tui.keys("/plugins<enter>tool-todo<enter>")
        .shows("Enable")
        .keys("1")
        .shows("Enabled: tool-todo");
    assert_has(ask(&rig, &[]).0.raw, "todo_write");
    tui.keys("<ctrl+u>agent-presets<enter>").shows("at later starts too").keys("2");
    tui.shows("dsh cannot run without row `agent-presets`");
}

#[test]
fn safe_mode_starts_whatever_the_patches_and_presets_say() {
    let rig = rig();
    rig.home_file("cordis.patch.yml", "- [").home_file(PRESET, "- [").settings("mine: { a: 1 }");
    rig.run(&["run", "go"]).failed(1, &["invalid YAML"]);
    let (request, notices) = ask(&rig, &["--safe-mode"]);
    assert_has(request.raw, "todo_write");
    assert_eq!(notices, "");
    rig.tui(&["--safe-mode"], 80, 24).shows("safe mode").idle().quit();
}
