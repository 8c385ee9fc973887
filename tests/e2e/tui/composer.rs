//! Writing a prompt.

use super::driver::{EMPTY_DRAFT, numbered};
use crate::harness::{Reply, Rig, assert_lacks};

#[test]
fn each_way_that_terminals_send_a_new_line_adds_one() {
    let rig = Rig::calling([]);
    let mut tui = rig.open();
    tui.keys("a<ctrl+j>b<alt+enter>c").send("\x1b[13;2u").keys("d").send("\x1b[27;2;13~");
    tui.turn("e", "Done.");
    assert_eq!(rig.prompts(0), ["a\nb\nc\nd\ne"]);
}

#[test]
fn pasted_lines_are_one_unsent_draft_with_or_without_brackets() {
    for bytes in ["\x1b[200~a\rb\rc\x1b[201~", "a\rb\rc", "a\r\nb\r\nc"] {
        let rig = Rig::calling([]);
        rig.open().send(bytes).drafts("a\nb\nc").turn("", "Done.");
        assert_eq!(rig.prompts(0), ["a\nb\nc"]);
    }
}

#[test]
fn a_large_paste_is_folded_sent_whole_and_can_be_opened() {
    let (rig, text) = (Rig::saying(["First.", "Second."]), numbered(1..=20).trim_end().to_owned());
    let mut tui = rig.open();
    tui.keys("see ").paste(&text).shows("see [paste 1: 39 lines]").turn("", "First.");
    tui.paste(&text).shows("[paste").keys("<alt+e>").wait_until_gone("[paste").turn("!", "Second.");
    assert_eq!(rig.prompts(1), [format!("see {text}"), format!("{text}!")]);
}

#[test]
fn late_answers_from_the_terminal_never_enter_the_draft() {
    let rig = Rig::new([]);
    let mut tui = rig.open();
    for answer in
        ["\x1b[12;40R", "\x1b]11;rgb:ffff/ffff/ffff\x1b\\", "\x1b[?62;4c", "\x1b[?1u", "\x1b[I"]
    {
        tui.send(answer).keys("x");
    }
    tui.drafts("xxxxx");
}

#[test]
fn the_cursor_sits_at_the_caret_after_wide_characters() {
    let rig = Rig::new([]);
    let mut tui = rig.open();
    tui.keys("你好✅").wait_until("the caret", |tui| tui.cursor() == Some((8, tui.find("›").1)));
    tui.keys("<left><backspace>").drafts("你✅");
    assert_eq!(tui.cursor(), Some((4, tui.find("›").1)));
    tui.keys("<end>").resize(5, 24).shows("› 你\n  ✅");
    assert_eq!(tui.cursor(), Some((4, tui.find("✅").1)));
}

#[test]
fn ctrl_c_clears_a_draft_and_up_brings_it_back() {
    let rig = Rig::new([]);
    let mut tui = rig.open();
    tui.keys("a long<ctrl+j>draft").drafts("a long\ndraft").keys("<ctrl+c>").shows(EMPTY_DRAFT);
    tui.keys("<up>").drafts("a long\ndraft");
}

#[test]
fn history_lasts_from_run_to_run_and_can_be_searched() {
    let rig = Rig::saying(["First.", "Second."]);
    rig.open().turn("apples", "First.").quit();
    let mut tui = rig.tui(&["pears"], 80, 24);
    tui.wait_for("Second.")
        .idle()
        .keys("<up>")
        .drafts("pears")
        .keys("<up>")
        .drafts("apples")
        .keys("<down><down>");
    tui.shows(EMPTY_DRAFT).keys("<ctrl+r>app<enter>").idle().drafts("apples");
}

#[test]
fn the_editor_changes_the_draft_and_a_failed_one_does_not() {
    let rig = Rig::new([]).with_env("EDITOR", "sh edit.sh");
    let mut tui = rig.file("edit.sh", r#"echo " and more" >>"$1""#).open();
    tui.send("some\x07\x07!").drafts("some and more and more!");
    rig.file("edit.sh", r#"echo lost >"$1"; exit 1"#);
    tui.keys("<ctrl+g>").shows("failed").drafts("some and more and more!");
    assert_eq!(tui.text().matches("some and more").count(), 1);
}

#[test]
fn a_mention_completes_a_path() {
    let rig = Rig::new([]);
    let mut tui = rig.file("src/retry.rs", "").file("my notes.md", "").open();
    tui.keys("@retry").shows("▸ src/retry.rs").keys("<tab>@notes").shows("▸ my notes.md");
    tui.keys("<enter>ok").drafts(r#"@src/retry.rs @"my notes.md" ok"#);
}

#[test]
fn vi_keys_edit_and_escape_leaves_insert_mode_before_it_interrupts() {
    let rig = Rig::new([Reply::stream().says("Busy").stalls()]);
    let mut tui = rig.settings("tui: {vi: true}").open();
    tui.shows("INSERT").keys("one two three<esc>").shows("NORMAL").keys("bcwfour<esc>0dw<enter>");
    assert_eq!(rig.prompts(0), ["two four"]);
    tui.shows("Busy").shows("INSERT").keys("<esc>").shows("NORMAL");
    assert_lacks(tui.screen(), "enter send");
    tui.keys("<esc>").idle();
}
