//! Panes, with Changes as the example: where they go, and who has the keys.

pub mod changes;
mod review;
mod staging;
mod trajectory;

use alacritty_terminal::term::TermMode;
use insta::assert_snapshot;
use serde_json::json;

use crate::harness::{Gate, Reply, Rig, Tui, assert_has, assert_lacks, wait_for};

pub const OPEN: &str = "<ctrl+x>g";
const SWITCH: &str = "<ctrl+\\>";
const IN_PANE: &str = "▸ Changes";
const IN_CHAT: &str = "▸ Chat";

fn write(path: &str, content: &str) -> Reply {
    Reply::call("write", json!({"file_path": path, "content": content}))
}

/// The banner says `~/work`, and not a name that differs from run to run.
fn at_home(rig: Rig) -> Rig {
    let (root, home) = (rig.root.clone(), rig.home.clone());
    rig.with_env("HOME", root).with_env("DSH_HOME", home)
}

/// After one turn, which must end with `Done.`
fn after_a_turn(rig: &Rig, args: &[&str], columns: u16, rows: u16) -> Tui {
    let mut tui = rig.tui(args, columns, rows);
    tui.wait_for("mock-1").keys("go<enter>").wait_for("Done.").wait_until_gone("interrupt");
    tui
}

/// Two files were written, and the pane is open on the first.
fn opened(columns: u16, rows: u16) -> (Rig, Tui) {
    let rig = at_home(Rig::calling([write("a.txt", "alpha\n"), write("b.txt", "beta\ngamma\n")]));
    changes::commit(&rig);
    let mut tui = after_a_turn(&rig, &[], columns, rows);
    tui.keys(OPEN).wait_for("─ a.txt ─").wait_for("ctrl+\\ chat");
    shows(&mut tui, |screen| screen.lines().any(|row| pane_part(row) == " 1 +alpha"));
    (rig, tui)
}

fn pane_part(row: &str) -> &str {
    row.rsplit('│').next().unwrap()
}

/// The screen, once `holds` is true of it.
#[track_caller]
fn shows(tui: &mut Tui, holds: impl Fn(&str) -> bool) -> String {
    tui.wait_until("the screen to be right", |tui| holds(&tui.screen()));
    tui.screen()
}

/// Without the figures on cards, among which is the time that a call took if it was slow.
fn steady(screen: String) -> String {
    let row = |row: &str| {
        let (chat, pane) = row.split_at(row.find('│').unwrap_or(row.len()));
        let card = chat.split_once(".txt").filter(|_| chat.contains('●'));
        let steady = match (card, chat.split_once("s · 2 files")) {
            (Some((card, _)), _) => format!("{card}.txt"),
            (None, Some((_, rest))) => format!("  1s · 2 files{}", rest.trim_end()),
            (None, None) => return row.to_owned(),
        };
        let width = chat.chars().count();
        format!("{steady:width$}{pane}").trim_end().to_owned()
    };
    screen.lines().map(row).collect::<Vec<_>>().join("\n")
}

/// The column of the bar between the chat and the pane.
fn bar(screen: &str) -> Option<usize> {
    screen.lines().next()?.chars().position(|c| c == '│')
}

#[test]
fn a_wide_screen_is_split() {
    let (_rig, tui) = opened(120, 20);
    assert!(tui.modes().contains(TermMode::ALT_SCREEN));
    assert_eq!(tui.cursor(), None);
    assert_snapshot!(steady(tui.screen()));
}

#[test]
fn a_narrow_screen_has_tabs() {
    let (_rig, mut tui) = opened(60, 20);
    assert_snapshot!("narrow_pane", tui.screen());
    tui.keys(SWITCH);
    assert_snapshot!("narrow_chat", steady(shows(&mut tui, |screen| screen.contains(IN_CHAT))));
}

#[test]
fn keys_go_to_the_side_that_has_the_focus() {
    let (_rig, mut tui) = opened(120, 20);
    tui.keys("jxyz").wait_for("─ b.txt ─").keys(SWITCH).wait_for(IN_CHAT).keys("kept");
    let screen = shows(&mut tui, |screen| screen.contains("› kept"));
    assert_has(&screen, "─ b.txt ─");
    assert_lacks(&screen, "xyz");
    let (column, row) = tui.find("kept");
    assert_eq!(tui.cursor(), Some((column + 4, row)));

    tui.keys(SWITCH).wait_for(IN_PANE).paste("pasted").keys("k").wait_for("─ a.txt ─");
    assert_lacks(tui.screen(), "pasted");
}

#[test]
fn the_bar_moves_within_limits_and_follows_the_terminal() {
    let (_rig, mut tui) = opened(200, 20);
    assert_eq!(bar(&tui.screen()), Some(90));
    shows(tui.keys("<ctrl+x><left>"), |screen| bar(screen) == Some(80));
    shows(tui.keys(&"<ctrl+x><left>".repeat(9)), |screen| bar(screen) == Some(40));
    shows(tui.keys(&"<ctrl+x><right>".repeat(20)), |screen| bar(screen) == Some(150));
    shows(tui.resize(80, 20), |screen| screen.starts_with("  Chat  ▸ Changes"));
    shows(tui.resize(160, 20), |screen| bar(screen) == Some(120));
}

#[test]
fn zoom_gives_the_pane_the_whole_width() {
    let (_rig, mut tui) = opened(120, 14);
    assert_snapshot!(shows(tui.keys("<ctrl+x>z"), |screen| bar(screen).is_none()));
    shows(tui.keys("<ctrl+x>z"), |screen| bar(screen) == Some(54));
}

#[test]
fn closing_returns_to_the_flow_and_prints_what_finished_once() {
    for close in ["<ctrl+x>x", OPEN, "q"] {
        let (rig, mut tui) = opened(120, 20);
        rig.model.script([Reply::text("Said beside the pane.")]);
        tui.keys(SWITCH).keys("more<enter>").wait_for("Said beside").wait_until_gone("interrupt");
        tui.keys(SWITCH).wait_for(IN_PANE).keys(close);
        let flowing = |tui: &mut Tui| {
            !tui.modes().contains(TermMode::ALT_SCREEN) && tui.screen().contains("enter send")
        };
        tui.wait_until("the flow", flowing).keys("<ctrl+d>");
        assert_eq!(tui.finish(), Some(0));
        for once in ["› go", "Done.", "› more", "Said beside the pane."] {
            assert_eq!(tui.text().matches(once).count(), 1, "{once}:\n{}", tui.text());
        }
        assert_lacks(tui.text(), "files changed");
    }
}

#[test]
fn a_dialog_borrows_the_keys_from_a_pane() {
    for columns in [120, 60] {
        let (_rig, mut tui) = opened(columns, 20);
        tui.keys("<f4>").wait_for("mock-2").keys("mock/");
        let screen = shows(&mut tui, |screen| screen.contains("› mock/"));
        assert_snapshot!(format!("dialog_at_{columns}"), steady(screen));
        tui.keys("<down><esc>").wait_for(IN_PANE).wait_for("─ a.txt ─");
        tui.keys("<down>").wait_for("─ b.txt ─");
    }
}

#[test]
fn an_approval_waits_in_the_chat_while_a_pane_has_the_keys() {
    for columns in [120, 60] {
        let ((rig, mut tui), gate) = (opened(columns, 24), Gate::default());
        let call =
            json!({"command": "touch ../outside", "sandbox_permissions": "danger-full-access"});
        let asks = Reply::stream().waits(&gate).calls("bash", call).finish("tool_calls");
        rig.model.script([asks, Reply::text("Allowed.")]);
        tui.keys(SWITCH).keys("more<enter>").wait_for("› more").keys(SWITCH).wait_for(IN_PANE);
        gate.open();
        tui.wait_for("! Chat needs you");
        tui.keys("1<down><enter>").wait_for("esc list").wait_for("─ b.txt ─");
        assert_has(tui.screen(), "! Chat needs you");
        assert!(!rig.root.join("outside").exists());

        tui.keys(SWITCH).wait_for("▸ 1 Allow once").keys("<enter>").wait_for("Allowed.");
        assert!(rig.root.join("outside").exists());
    }
}

#[test]
fn it_survives_every_size_from_one_cell_up() {
    let (_rig, mut tui) = opened(120, 20);
    for rows in [1, 2, 3, 4, 5, 6, 9] {
        for columns in [1, 2, 5, 13, 109, 110] {
            let painted = tui.raw().len();
            tui.resize(columns, rows).wait_until("a frame", |tui| tui.raw().len() > painted);
            tui.keys("<down><enter><pagedown><esc><up><ctrl+x><f7>").keys(SWITCH).keys(SWITCH);
        }
    }
    tui.resize(120, 20).wait_for("2 files changed").wait_for("─ a.txt ─").keys("q<ctrl+d>");
    assert_eq!(tui.finish(), Some(0));
}

#[test]
fn the_plain_layout_reads_a_pane_out_line_by_line() {
    let rig = at_home(Rig::calling([write("a.txt", "alpha\n"), write("b.txt", "beta\n")]));
    changes::commit(&rig);
    let mut tui = rig.tui(&["--plain", "go"], 120, 24);
    wait_for("the turn to end", || rig.log_paths().len() == 1 && rig.logged("turn/end").len() == 1);
    tui.wait_for("Done.").keys("/changes<enter>").wait_for("Diff of a.txt").keys("j");
    tui.wait_until("the second diff", |tui| {
        tui.text().split_once("Diff of b.txt").is_some_and(|(_, rest)| rest.contains("1 +beta"))
    });
    assert_has(tui.text(), "2 files changed in this session, +2 -0");
    assert_has(tui.text(), "added    a.txt, +1 -0");
    assert_lacks(tui.raw(), "\x1b[?1049h");
    assert!(tui.text().is_ascii(), "{}", tui.text());
}
