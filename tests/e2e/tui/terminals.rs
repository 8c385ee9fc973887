//! Scrollback, selection, colours, the mouse and screen readers.

use std::time::Duration;

use alacritty_terminal::term::TermMode;
use alacritty_terminal::vte::ansi::{Color, NamedColor};
use regex::Regex;

use super::driver::{escalated, numbered};
use crate::harness::{Gate, Reply, Rig, Tui, assert_has, assert_lacks};

const CODE: &str = "Try **this**:\n\n```rust\nlet x = \"one\"; // two\n```\n\nDone.";

#[track_caller]
fn assert_each_line_once(tui: &Tui, last: usize) {
    let text = tui.text();
    let lines: Vec<_> = text.lines().map(str::trim).filter(|it| it.starts_with("line ")).collect();
    assert_eq!(lines, Vec::from_iter(numbered(1..=last).split_terminator("\n\n")), "{text}");
    assert_eq!(text.matches("Workspace Write").count(), 1, "{text}");
}

#[test]
fn a_long_reply_reaches_the_scrollback_once_by_plain_newlines() {
    let rig = Rig::saying([&numbered(1..=200)]);
    let mut tui = rig.open();
    assert_each_line_once(tui.turn("count", "line 200"), 200);
    // Clearing, scroll regions, scrolling by sequence and asking where the cursor is.
    let forbidden = Regex::new(r"\x1b\[([23]J|[\d;]*[rST]|6n)").unwrap();
    assert_eq!(forbidden.find(&tui.raw()), None);
}

#[test]
fn resizing_in_mid_reply_neither_repeats_nor_loses_a_line() {
    let sizes = [(80, 22), (80, 40), (50, 40), (100, 30)];
    let gates = sizes.map(|_| Gate::default());
    let part = |reply: Reply, (index, gate)| {
        reply.says(&numbered(index * 30 + 1..=index * 30 + 30)).waits(gate)
    };
    let rig = Rig::new([gates.iter().enumerate().fold(Reply::stream(), part).finish("stop")]);
    let mut tui = rig.open_at(80, 40);
    tui.keys("count<enter>");
    for (index, (columns, rows)) in sizes.into_iter().enumerate() {
        let rule = format!("\n{}\n› ", "─".repeat(columns.into()));
        tui.wait_for(&format!("line {:03}", index * 30 + 30)).resize(columns, rows).shows(&rule);
        gates[index].open();
    }
    assert_each_line_once(tui.idle(), 120);
}

#[test]
fn one_key_opens_the_whole_transcript_and_closing_it_restores_the_flow() {
    let rig = Rig::new([Reply::bash("seq -f 'row %g' 50"), Reply::text(&numbered(1..=60))]);
    let mut tui = rig.open();
    let before = tui.turn("count", "line 060").text();
    assert_lacks(&before, "row 17");
    tui.keys("<ctrl+o>")
        .shows("/ search")
        .keys("/row 17<enter>")
        .shows("row 18")
        .shows("match 1 of 1");
    assert!(!tui.modes().intersects(TermMode::MOUSE_MODE));
    assert_eq!(tui.keys("q").idle().text(), before);
}

#[test]
fn a_long_command_is_selected_as_one_line_and_its_source_can_be_copied() {
    let command = format!("curl{}", " --header x-y:z".repeat(20));
    let rig = Rig::saying([&format!("Run:\n\n```sh\n{command}\n```\n\nDone.")]);
    let mut tui = rig.open();
    tui.turn("how?", "Done.").wait_for(&format!("\n{command}\n"));
    tui.keys("<ctrl+x>y2").shows("Sent 1 line");
    assert_eq!(tui.signals().clipboard, Some(command));
}

#[test]
fn a_copy_also_fills_the_tmux_buffer_and_offers_a_file() {
    let rig = Rig::saying(["The answer."]);
    let tmux = rig
        .file("bin/tmux", "#!/bin/sh\n{ echo \"$@\"; cat; } >buffer.new; mv buffer.new buffer")
        .workspace
        .join("bin/tmux");
    std::fs::set_permissions(&tmux, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let path = format!("{}/bin:{}", rig.workspace.display(), rig.env["PATH"].display());
    let rig = rig.with_env("PATH", path).with_env("TMUX", "stand-in");
    let mut tui = rig.open_at(200, 24);
    tui.turn("hi", "The answer.").keys("/copy<enter>").shows("/save");
    assert_eq!(tui.signals().clipboard.unwrap(), "The answer.");
    assert_eq!(rig.read("buffer"), "load-buffer -\nThe answer.");
    assert_lacks(tui.raw(), "\x1bPtmux");
    let screen = tui.keys("/save<enter>").shows("Saved as ").screen();
    let file = screen.split_once("Saved as ").unwrap().1.lines().next().unwrap();
    assert_eq!(rig.read(file), "The answer.\n");
}

/// The colours of a screen that has a card, code and a selector on it.
fn colours(variable: &str, value: &str, theme: &str) -> Vec<Color> {
    let rig = Rig::new([Reply::bash("false"), Reply::text(CODE)]).with_env(variable, value);
    let mut tui = rig.settings(&format!("tui: {{theme: {theme}}}")).open_at(80, 30);
    tui.turn("go", "Done.").keys("<f2>").shows("▸ 1 Standard").shows("✗ bash");
    let own = [NamedColor::Foreground, NamedColor::Background].map(Color::Named);
    // The prompt's band brings its own colours.
    let cells = tui.cells().skip((tui.find("› go").1 + 1) * 80);
    cells.flat_map(|cell| [cell.fg, cell.bg]).filter(|it| !own.contains(it)).collect()
}

#[test]
fn colours_are_the_terminals_own_unless_a_theme_and_the_terminal_allow_more() {
    let is_basic =
        |color: &Color| matches!(color, Color::Named(name) if *name != NamedColor::BrightBlack);
    for used in [colours("COLORTERM", "truecolor", "default"), colours("TERM", "linux", "nord")] {
        assert!(!used.is_empty() && used.iter().all(is_basic), "{used:?}");
    }
    assert_eq!(colours("NO_COLOR", "1", "nord"), []);
}

#[test]
fn a_progress_bar_shows_its_final_text() {
    let rig = Rig::calling([Reply::bash(r"printf '1%d%%\r9%d%%\033[2J\033]2;x\a\n' 0 9")]);
    let mut tui = rig.open();
    assert_has(tui.turn("go", "Done.").text(), "\n      99%\n");
    assert_lacks(tui.text(), "10%");
}

#[test]
fn the_wheel_scrolls_the_full_screen_and_a_click_chooses() {
    let rig = Rig::saying([&numbered(1..=40)]);
    let mut tui = rig.settings("tui: {fullscreen: true, mouse: true}").open();
    assert!(tui.turn("count", "line 040").modes().contains(TermMode::SGR_MOUSE));
    tui.send("\x1b[<64;5;5M".repeat(30)).shows("line 001").wait_until_gone("line 040");
    tui.send("\x1b[<65;5;5M".repeat(30))
        .shows("line 040")
        .keys("<pageup>")
        .wait_until_gone("line 040");
    let (x, y) = tui.keys("<f2>").shows("Minimal").find("Minimal");
    tui.send(format!("\x1b[<0;{};{}M", x + 1, y + 1)).shows(" Minimal · ").quit();
    assert_eq!(tui.text().matches("line 0").count(), 40, "leaving prints the conversation");
}

#[test]
fn plain_is_labelled_lines_and_numbered_choices() {
    let answer = Reply::stream().thinks("Easy.").says(CODE).finish("stop");
    let rig = Rig::new([escalated("echo made"), answer]);
    let mut tui = rig.tui(&["--plain"], 100, 70);
    tui.shows("enter send").keys("go<enter>").shows("enter choose").keys("1").shows("Done.");
    tui.wait_until("the turn's end", |tui| tui.text().matches("enter send").count() > 1);
    tui.keys("<f4>").shows("2 mock/mock-2").keys("2<enter>").shows("Note: Model: mock/mock-2");
    for line in ["You: go", "3 Deny", "Tool: bash", "Reasoning:", "Answer:", "let x"] {
        assert_eq!(tui.text().matches(line).count(), 1, "{line} in:\n{}", tui.text());
    }
    let drawing = Regex::new(r"[^\x00-\x7f]|\x1b\[(\d*[AH]|[\d;]*[1-9]m|\?1049h)").unwrap();
    assert_eq!(drawing.find(&tui.raw().replace("\x1b[>4;2m", "")), None);
}

#[test]
fn nothing_is_written_while_idle() {
    /// Long enough for a clock on the screen to tick.
    const WATCH: Duration = Duration::from_millis(1100);
    let rigs = ["", "tui: {fullscreen: true}", "", "", "tui: {plain: true}"].map(|settings| {
        let rig = Rig::new([Reply::text("Done."), escalated(":")]);
        rig.settings(settings);
        rig
    });
    let mut tuis = rigs.each_ref().map(Rig::open);
    for tui in &mut tuis {
        tui.turn("hi", "Done.");
    }
    tuis[2].keys("<f2>").shows("Minimal");
    tuis[3].keys("go<enter>").asks("Allow once");
    for tui in &mut tuis {
        let before = tui.watch(Duration::ZERO).raw().len();
        assert_eq!(&tui.watch(WATCH).raw()[before..], "");
    }
}
