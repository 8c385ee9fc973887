//! A picture of every screen, and of the main ones on a small terminal too.

use serde_json::json;

use super::driver::{ENDLESS, escalated, numbered, three_questions};
use crate::harness::{Gate, Reply, Rig};

const SIZES: [(&str, u16, u16); 2] = [("", 80, 24), ("-small", 60, 15)];
const ANSWER: &str = "## Fixed\n\nThe test **raced** the clock:\n\n- pass a `Clock` in\n- drop the \
    sleep\n\n```rust\nlet now = clock.now();\n```\n\n| Run | Result |\n|---|---|\n| 100 | pass |";

/// The workspace shows as `~/work`, however long the path of the temporary folder is.
fn rig(script: impl IntoIterator<Item = Reply>) -> Rig {
    let rig = Rig::new(script);
    rig.file("src/retry.rs", "fn wait() {\n    let now = Instant::now();\n    sleep(now);\n}\n");
    let (root, home) = (rig.root.clone(), rig.root.join(".dsh"));
    std::fs::rename(&rig.home, &home).unwrap();
    let mut rig = rig.with_env("HOME", root);
    rig.home = home;
    rig
}

fn read_and_edit() -> [Reply; 2] {
    let edit =
        json!({"file_path": "src/retry.rs", "old_string": "Instant::", "new_string": "clock."});
    [Reply::call("read", json!({"file_path": "src/retry.rs"})), Reply::call("edit", edit)]
}

fn checklist() -> Reply {
    let todos = [("Find the race", "completed"), ("Fix it", "in_progress"), ("Test", "pending")];
    let todos = todos.map(|(content, status)| json!({"content": content, "status": status}));
    Reply::call("todo_write", json!({"todos": todos}))
}

fn every_card() -> Rig {
    let commands = [Reply::bash("seq 9"), Reply::bash("echo no clock >&2; exit 101")];
    let calls = [checklist()].into_iter().chain(read_and_edit()).chain(commands);
    rig(calls.chain([Reply::text("All done.")]))
}

#[test]
fn a_turn_from_start_to_end() {
    for (size, columns, rows) in SIZES {
        let (thought, begun) = (Gate::default(), Gate::default());
        let (start, rest) = ANSWER.split_at(ANSWER.find("drop").unwrap() + 4);
        let reply = Reply::stream().thinks("The backoff reads the wall clock.").waits(&thought);
        let rig = rig([reply.says(start).waits(&begun).says(rest).finish("stop")]);
        let mut tui = rig.open_at(columns, rows);
        tui.looks_like(&format!("start{size}"), "enter send");
        tui.keys("fix the flaky test<enter>").looks_like(&format!("reasoning{size}"), "wall clock");
        thought.open();
        tui.looks_like(&format!("streaming{size}"), "drop");
        begun.open();
        tui.looks_like(&format!("answer{size}"), "100 │ pass");
    }
}

#[test]
fn each_kind_of_card() {
    for (name, columns) in [("cards", 80), ("cards-narrow", 60)] {
        every_card().open_at(columns, 36).turn("fix it", "All done.").looks_like(name, "done.");
    }
}

#[test]
fn a_running_command_with_messages_waiting() {
    for (size, columns, rows) in SIZES {
        let rig = rig([checklist(), Reply::bash(ENDLESS)]);
        let mut tui = rig.open_at(columns, rows);
        tui.keys("build<enter>").looks_like(&format!("running{size}"), "step 2");
        tui.keys("use --release<enter>then the docs<tab>and");
        tui.looks_like(&format!("waiting{size}"), "› and");
    }
}

#[test]
fn a_wait_to_retry_and_a_failure() {
    let error = |status, text| Reply::status(status, json!({"error": {"message": text}}));
    let rig =
        rig([error(400, "no such model"), error(429, "slow down").header("retry-after", "50")]);
    let mut tui = rig.open_at(120, 24);
    tui.turn("hi", "no such model").keys("again<enter>").looks_like("retry", "waiting to retry");
}

/// A snapshot's name, the keys that open it, what it shows last, and whether it has a small one.
const MENUS: [(&str, &str, &str, bool); 17] = [
    ("slash", "/", "/agents", true),
    ("mention", "see @ret", "src/retry.rs", false),
    ("bang", "!ls", "outside the sandbox", false),
    ("which-key", "<ctrl+x>", "cancels", true),
    ("palette", "<ctrl+p>", "Commands", true),
    ("help", "<f1>", "The essentials", true),
    ("mode", "<f2>", "Minimal", true),
    ("sandbox", "<f3>", "Read Only", true),
    ("full-access", "/sandbox danger-full-access<enter>", "Yes, give", false),
    ("model", "<f4>", "mock-2", true),
    ("theme", "/theme<enter>", "backoff", false),
    ("plugins", "/plugins<enter>tui-s", "› tui-s", false),
    ("settings", "<f6>", "tui.theme", true),
    ("setting-choice", "<f6>tui.glyphs<enter>", "ascii", false),
    ("setting-text", "<f6>tui.theme<enter>", "enter done", false),
    ("setting-refused", "<f6>longTurnSeconds<enter>x<enter>", "expected", false),
    ("history", "fix the test<ctrl+c>two<ctrl+j>lines<ctrl+c><ctrl+r>", "Earlier prompts", false),
];

#[test]
fn menus_and_selectors() {
    for (name, keys, cue, has_small) in MENUS {
        for (size, columns, rows) in &SIZES[..if has_small { 2 } else { 1 }] {
            let rig = rig([]);
            rig.open_at(*columns, *rows).keys(keys).looks_like(&format!("{name}{size}"), cue);
        }
    }
}

#[test]
fn what_follows_a_conversation() {
    let rig = rig([Reply::text(ANSWER)]);
    rig.settings("      compat: {thinkingFormat: deepseek}");
    let mut tui = rig.open_at(80, 40);
    tui.turn("fix the flaky test", "100 │").keys("<ctrl+x>y").looks_like("copy", "newest first");
    tui.keys("<esc>/new<enter>").shows("0% ctx").keys("<f5>").looks_like("sessions", "just now");
    tui.keys("<esc>/effort<enter>").looks_like("effort", " Effort ");
}

#[test]
fn the_pager_with_a_search() {
    for (size, columns, rows) in SIZES {
        let rig = rig([Reply::text(&numbered(1..=30))]);
        let mut tui = rig.open_at(columns, rows);
        tui.turn("count", "line 030").keys("<ctrl+o>").shows("/ search").keys("g/line 01<enter>n");
        tui.looks_like(&format!("pager{size}"), "match 2 of 10");
    }
}

#[test]
fn setting_up_a_provider() {
    for (size, columns, rows) in SIZES {
        let rig = rig([]);
        let mut tui = rig.home_file("settings.yaml", "").tui(&[], columns, rows);
        tui.looks_like(&format!("provider{size}"), "Any endpoint");
        tui.keys("<down><enter>")
            .shows("Base URL")
            .keys("http://localhost:8080/v1<tab><tab>secret");
        tui.looks_like(&format!("provider-form{size}"), "******");
    }
}

#[test]
fn approvals() {
    for (size, columns, rows) in SIZES {
        let edit = json!({"file_path": "src/retry.rs", "old_string": "Instant::",
            "new_string": "clock.", "sandbox_permissions": "workspace-write", "justification": "The fix"});
        let [read, _] = read_and_edit();
        let rig = rig([escalated("make install"), read, Reply::call("edit", edit)]);
        let mut tui = rig.tui(&["--sandbox", "read-only", "fix it"], columns, rows);
        tui.looks_like(&format!("approve-command{size}"), "▸");
        tui.keys("3not there").looks_like(&format!("deny{size}"), "not there");
        tui.keys("<enter>").shows("The fix").looks_like(&format!("approve-diff{size}"), "▸");
    }
}

#[test]
fn questions() {
    for (size, columns, rows) in SIZES {
        let rig = rig([three_questions()]);
        let mut tui = rig.tui(&["plan it"], columns, rows);
        tui.looks_like(&format!("question-single{size}"), "▸");
        tui.keys("1")
            .shows("Linux")
            .keys("13")
            .looks_like(&format!("question-several{size}"), "▸ 3");
        tui.keys("<enter>").looks_like(&format!("question-free{size}"), "your answer");
    }
}

#[test]
fn the_full_screen() {
    for (size, columns, rows) in SIZES {
        let rig = rig([Reply::text(ANSWER)]);
        let mut tui = rig.settings("tui: {fullscreen: true}").open_at(columns, rows);
        tui.turn("fix the flaky test", "100 │")
            .looks_like(&format!("fullscreen{size}"), "enter send");
    }
}

#[test]
fn plain_text() {
    let rig = every_card();
    rig.file("../quiet.yml", "- {id: run-reminder, disabled: true}");
    rig.run(&["run", "--patch", "../quiet.yml", "fix it"]).succeeded();
    let mut tui = rig.tui(&["--plain", "-c"], 80, 44);
    tui.idle().keys("<f2>").looks_like("plain", "enter choose");
}

#[test]
fn a_locale_without_unicode_gets_ascii() {
    let rig = every_card().with_env("LANG", "C");
    let mut tui = rig.open_at(80, 44);
    tui.turn("fix it", "All done.").keys("<f2>").looks_like("ascii", "Minimal");
    assert!(tui.raw().is_ascii());
}
