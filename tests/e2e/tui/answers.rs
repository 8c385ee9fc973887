//! What the terminal says of itself: its background, and whether it is mosh.

use alacritty_terminal::term::TermMode;
use alacritty_terminal::vte::ansi::Color;

use crate::harness::{Reply, Rig, Tui, assert_lacks};

const DARK_BAND: Color = Color::Indexed(237);
const LIGHT_BAND: Color = Color::Indexed(254);
/// On the full screen, the band is drawn anew whenever the tints change.
const SETTINGS: &str = "tui: {colors: ansi256, fullscreen: true}";

fn on_background(rig: &Rig, args: &[&str], grey: u8) -> Tui {
    let tui = rig.tui(args, 80, 24);
    tui.set_background(grey);
    tui
}

#[track_caller]
fn has_band<'a>(tui: &'a mut Tui, prompt: &str, band: Color) -> &'a mut Tui {
    tui.shows(prompt).wait_until(&format!("{band:?}"), |tui| {
        tui.screen().contains(prompt) && tui.cell(prompt).bg == band
    })
}

#[test]
fn the_tints_follow_each_terminal_that_attaches_and_go_along_to_another_task() {
    let rig = Rig::saying(["Done."]).with_env("COLORFGBG", "15;0");
    rig.settings(SETTINGS);
    let mut light = on_background(&rig, &["go"], 0xff);
    has_band(&mut light, "› go", LIGHT_BAND).shows("Done.").idle().keys("<ctrl+x>d").finish();
    let mut dark = on_background(&rig, &["attach"], 0x10);
    has_band(&mut dark, "› go", DARK_BAND).keys("<ctrl+x>d").finish();

    let mut light = on_background(&rig, &["attach"], 0xee);
    has_band(&mut light, "› go", LIGHT_BAND);
    rig.task("other", [Reply::text("Elsewhere.")], "done");
    light.keys("<f5>").points_at("other").keys("<enter>").shows("Elsewhere.");
    has_band(&mut light, "› other", LIGHT_BAND);
    assert_eq!(light.raw().matches("\x1b]11;?").count(), 1);
}

#[test]
fn keys_do_not_wait_for_the_answer_and_a_late_one_in_pieces_is_no_text() {
    let rig = Rig::saying(["Done."]);
    rig.settings(SETTINGS);
    let mut tui = rig.tui(&[], 80, 24);
    tui.is_mute = true;
    has_band(tui.idle().turn("go", "Done."), "› go", DARK_BAND);
    tui.send("a\x1b]1").send("1;rgb:ffff/ff").send("ff/ffff\x1b").send("\\\x1b[?6cb");
    has_band(&mut tui, "› go", LIGHT_BAND).drafts("ab");
}

#[test]
fn the_setting_wins_over_the_answer() {
    let rig = Rig::saying(["Done."]);
    rig.settings("tui: {colors: ansi256, background: dark}");
    let mut tui = on_background(&rig, &[], 0xff);
    assert_eq!(tui.idle().turn("go", "Done.").cell("› go").bg, DARK_BAND);
}

fn under_mosh(rig: &Rig) -> Tui {
    let mut tui = rig.tui(&[], 80, 24);
    tui.is_mute = true;
    tui.idle().send("\x1b[?62c");
    tui.wait_until("the second query", |tui| tui.raw().contains("\x1b[>c")).send("\x1b[>1;10;0c");
    tui
}

#[test]
fn under_mosh_the_conversation_scrolls_in_place_and_the_footer_says_how() {
    let answer: String = (0..20).map(|number| format!("Line {number}.\n\n")).collect();
    let rig = Rig::saying([&*answer]);
    let mut tui = under_mosh(&rig);
    tui.shows("pageup history").turn("go", "Line 19.");
    assert!(tui.modes().contains(TermMode::ALT_SCREEN));
    assert_lacks(tui.screen(), "› go");
    tui.keys("<pageup><pageup><pageup>").shows("› go");

    rig.settings("tui: {fullscreen: false}");
    let mut tui = under_mosh(&rig);
    assert!(!tui.shows("ctrl+o history").modes().contains(TermMode::ALT_SCREEN));
}
