//! Every screen draws at any size.

use serde_json::json;

use super::driver::{ENDLESS, escalated, three_questions};
use crate::harness::{Reply, Rig, Tui, assert_lacks};

const COLUMNS: [u16; 6] = [1, 2, 3, 5, 9, 20];
const ROWS: [u16; 6] = [1, 2, 3, 5, 6, 8];
const ANSWER: &str =
    "# 你好\n\n> - a ✅\n>   1. b\n\n```rust\nlet 好 = 1;\n```\n\n|a|好|\n|-|-|\n|c|d|";

fn sweep(tui: &mut Tui) {
    for (columns, rows) in COLUMNS.into_iter().flat_map(|it| ROWS.map(|rows| (it, rows))) {
        let before = tui.received();
        tui.resize(columns, rows).wait_until("a frame", |tui| tui.received() > before);
    }
    tui.resize(100, 40);
}

fn sweep_every_screen(layout: &str) {
    let write = json!({"file_path": "a.rs", "content": "let 好 = 1;\n"});
    let first = Reply::stream().thinks("好 hm").says(ANSWER).calls("write", write).finish("stop");
    let rig = Rig::new([first, three_questions(), escalated(ENDLESS)]);
    let mut tui = rig.settings(layout).open_at(100, 40);
    sweep(tui.keys("你好<enter>").shows("enter choose"));
    sweep(tui.keys("1").shows("Linux"));
    sweep(tui.keys("<enter>").shows("your answer"));
    sweep(tui.keys("<enter>").shows("Allow once"));
    tui.wait_until("the keys", |tui| {
        tui.screen()
            .rsplit_once("Allow once")
            .is_some_and(|(_, below)| below.contains("enter choose"))
    });
    tui.keys("1queued 好<tab>").shows("queued");
    for (keys, cue, close) in [
        ("好<ctrl+j>好 @", "a.rs", "<esc><ctrl+c>"),
        ("/", "/compact", "<esc><ctrl+c>"),
        ("<ctrl+x>", "Choose the mode", "<esc>"),
        ("<f2>", "Minimal", "<esc>"),
        ("<f3>", "Read Only", "<esc>"),
        ("<f6>", "tui.theme", "<esc>"),
        ("/theme<enter>", "nord", "<esc>"),
        ("/provider<enter>any<enter>", "Protocol", "<esc>"),
        ("<ctrl+o>", "/ search", ""),
        ("/好", "match", "<esc><esc>"),
    ] {
        sweep(tui.keys(keys).shows(cue));
        tui.keys(close);
    }
    tui.quit_though_busy();
    assert_lacks(tui.raw(), "panicked");
}

#[test]
fn in_the_flow() {
    sweep_every_screen("");
}

#[test]
fn on_the_full_screen() {
    sweep_every_screen("tui: {fullscreen: true}");
}

#[test]
fn in_plain_text() {
    sweep_every_screen("tui: {plain: true}");
}

/// What is printed once is laid out only at the size that the terminal has then.
#[test]
fn from_the_start_of_a_turn() {
    for (columns, rows) in [(1, 1), (2, 2), (3, 1), (5, 4), (7, 24)] {
        let write = Reply::call("write", json!({"file_path": "a.rs", "content": "let 好 = 1;\n"}));
        let rig = Rig::new([write, Reply::bash("seq 20; false"), Reply::text(ANSWER)]);
        let mut tui = rig.tui(&["你好"], columns, rows);
        tui.wait_until("the turn", |_| {
            rig.model.requests().len() == 3 && !rig.logged("turn/end").is_empty()
        });
        tui.keys("<f1>").keys("<esc>").quit();
        assert_lacks(tui.raw(), "panicked");
    }
}
