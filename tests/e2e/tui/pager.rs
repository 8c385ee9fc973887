//! The transcript in the pager.

use serde_json::json;

use super::driver::numbered;
use crate::harness::{Reply, Rig, assert_lacks};

#[test]
fn it_starts_folded_and_keys_unfold_one_item_or_all() {
    let read = |path| Reply::call("read", json!({"file_path": path}));
    let rig = Rig::calling([read("a.txt"), read("b.txt")]);
    rig.file("a.txt", "apple\n").file("b.txt", "banana\n");
    let mut tui = rig.open();
    tui.turn("go", "Done.").keys("<ctrl+o>").shows("▸ ● read  b.txt");
    assert_lacks(tui.screen(), "banana");
    tui.keys("<enter>").shows("banana");
    assert_lacks(tui.screen(), "apple");
    tui.keys("<enter><shift+tab><enter>").shows("▸ ● read  a.txt").shows("apple");
    assert_lacks(tui.screen(), "banana");
    tui.keys("a").shows("banana").shows("apple").keys("a").wait_until_gone("apple");
    tui.keys("/BANAN<enter>").shows("match 1 of 1").shows("banana").keys("q").idle();
}

#[test]
fn brackets_jump_between_prompts() {
    let long = numbered(1..=30);
    let rig = Rig::saying([&format!("{long}A."), &format!("{long}B."), &format!("{long}C.")]);
    let mut tui = rig.open();
    tui.turn("first", "A.").turn("second", "B.").turn("third", "C.").keys("<ctrl+o>").shows("100%");
    tui.keys("[").shows("› third").keys("[[").shows("› first").shows("prompt 1 of 3");
    tui.keys("]").shows("› second").shows("prompt 2 of 3");
    tui.resize(40, 12).shows("› second").keys("G").shows("C.");
}

/// The log is far longer than what a resume keeps, and than the sections that the pager holds.
#[test]
fn a_long_log_is_read_in_sections_and_searched_whole() {
    const READS: usize = 120;
    let read = |number| Reply::call("read", json!({"file_path": format!("{number}.txt")}));
    let rig = Rig::calling((0..READS).map(read));
    rig.settings("      defaultContextWindow: 100000000");
    for number in 0..READS {
        let filler = format!("{}\n", "filler ".repeat(100)).repeat(60);
        rig.file(format!("{number}.txt"), format!("{filler}mark-{number}-end\n"));
    }
    rig.run(&["run", "read them all"]).succeeded();
    let mut tui = rig.tui(&["-c"], 80, 24);
    tui.idle().keys("<ctrl+o>").shows("read  119.txt").shows("Done.");
    assert_lacks(tui.screen(), "Resumed");
    tui.keys("g").shows("› read them all").keys("/mark-<enter>").shows("match 1 of 120");
    tui.shows("mark-0-end").keys("N").shows("mark-119-end").keys("/mark-60-<enter>");
    tui.shows("match 1 of 1 ").shows("mark-60-end").keys("<enter>").shows("read  61.txt");
}
