//! The terminal is handed back as it was found, however that comes about.

use std::process::Command;
use std::time::Duration;

use alacritty_terminal::term::TermMode;
use rustix::process::Signal;

use super::driver::{ENDLESS, ONE_PROCESS};
use crate::harness::{Reply, Rig, Tui, assert_has, assert_lacks};

const LAYOUTS: [&str; 2] = ["", "tui: {fullscreen: true, mouse: true}"];

#[track_caller]
fn assert_restored(tui: &Tui) {
    assert_eq!(tui.modes(), TermMode::default());
    assert_eq!(tui.signals().title, None);
    assert_eq!(tui.cursor().map(|(column, _)| column), Some(0));
    assert!(tui.has_first_termios());
    assert_lacks(tui.text(), "Workspace Write");
}

#[test]
fn after_each_way_to_quit() {
    for layout in LAYOUTS {
        for keys in ["<ctrl+d>", "/quit<enter>", "/exit<enter>", "<ctrl+c><ctrl+c>"] {
            let rig = Rig::calling([]);
            let mut tui = rig.settings(layout).open();
            assert!(!tui.turn("hi", "Done.").has_first_termios());
            assert_eq!(tui.keys(keys).finish(), Some(0), "{keys}");
            assert_restored(&tui);
            assert_has(tui.text(), "Done.");
        }
    }
}

#[test]
fn after_a_signal_in_mid_turn_with_the_pager_open() {
    let processes = |layout| [(layout, "", 0), (layout, ONE_PROCESS, 1)];
    for (layout, host, ended_turns) in LAYOUTS.into_iter().flat_map(processes) {
        for (signal, status) in [(Signal::TERM, 143), (Signal::HUP, 129), (Signal::INT, 130)] {
            let rig = Rig::new([Reply::bash(ENDLESS)]);
            let mut tui = rig.settings(&format!("{layout}\n{host}")).tui(&["go"], 80, 24);
            tui.shows("step 2").keys("<ctrl+o>").shows("/ search");
            assert_eq!(tui.signal(signal).finish(), Some(status));
            assert_restored(&tui);
            assert_eq!(rig.logged("turn/end").len(), ended_turns);
        }
    }
}

#[test]
fn after_a_resume_that_fails() {
    let rig = Rig::new([]);
    let mut tui = rig.tui(&["--resume", "nothing"], 80, 24);
    assert_eq!(tui.finish(), Some(1));
    assert_restored(&tui);
    assert_has(tui.text(), "nothing");
}

#[test]
fn around_the_editor() {
    for layout in LAYOUTS {
        let rig = Rig::new([]).with_env("EDITOR", "sh edit.sh");
        rig.file("edit.sh", r#"echo Editing; read line; echo "$line" >"$1""#).settings(layout);
        let mut tui = rig.open();
        let ours = tui.modes();
        assert_restored(tui.keys("<ctrl+g>").shows("Editing"));
        assert_eq!(tui.keys("typed there<enter>").drafts("typed there").modes(), ours);
    }
}

#[test]
fn after_a_signal_while_the_editor_is_open() {
    let rig = Rig::new([]).with_env("EDITOR", "echo Editing; read line; :");
    let mut tui = rig.open();
    assert_eq!(tui.keys("<ctrl+g>").shows("Editing").signal(Signal::TERM).finish(), Some(143));
    assert_restored(&tui);
}

#[test]
fn around_a_suspension() {
    for layout in LAYOUTS {
        let rig = Rig::calling([]);
        let mut shell = Command::new("bash");
        shell.args(["-mc", r#""$0"; echo Paused; read; fg"#, env!("CARGO_BIN_EXE_dsh")]);
        let mut tui =
            Tui::start(shell.current_dir(&rig.workspace).envs(&rig.settings(layout).env), 80, 24);
        let ours = tui.idle().modes();
        assert_restored(tui.keys("kept<ctrl+z>").shows("Paused"));
        assert_eq!(tui.keys("<enter>").drafts("kept").modes(), ours);
        tui.turn("", "Done.").quit();
    }
}

#[test]
fn a_closed_terminal_ends_a_single_process_and_leaves_the_log_whole() {
    let rig = Rig::new([Reply::stream().says("Half an ans").stalls(), Reply::text("Whole.")]);
    rig.settings(ONE_PROCESS);
    assert!(rig.tui(&["go"], 80, 24).shows("Half an ans").hang_up().finish().is_some());
    assert_eq!(rig.logged("turn/end").len(), 1);
    rig.run(&["run", "-c", "on"]).succeeded();
    assert_eq!(rig.model.last().contents("assistant"), ["Half an ans"]);
}

#[test]
fn a_command_of_the_users_is_not_left_as_running() {
    let rig = Rig::new([]);
    let mut tui = rig.settings(ONE_PROCESS).open();
    tui.keys(&format!("!{ENDLESS}<enter>")).shows("step 2").signal(Signal::TERM).finish();
    assert_has(tui.text(), "interrupted");
}

#[test]
fn after_a_save_that_was_still_under_way() {
    let rig = Rig::new([]);
    let (mut tui, lock) = (rig.open(), rig.lock_settings());
    // An Esc that came sooner would count as typed ahead.
    let pause = Duration::from_millis(500);
    tui.keys("<f4>mock-2<enter>").shows("Saving").watch(pause).keys("<esc>").idle();
    tui.keys("<ctrl+d>").watch(pause);
    drop(lock);
    assert_eq!(tui.finish(), Some(0));
    assert!(!rig.saved_settings().contains("model: mock-1"));
    assert_restored(&tui);
}
