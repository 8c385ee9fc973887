//! Settings, keys, themes and rows, changed on the screen and by hand.

use alacritty_terminal::term::TermMode;
use alacritty_terminal::vte::ansi::{Color, Rgb};

use super::driver::EMPTY_DRAFT;
use crate::harness::{Rig, Tui, assert_has, assert_lacks};

#[test]
fn a_setting_applies_at_once_and_the_file_keeps_its_comments() {
    let rig = Rig::new([]);
    let mut tui = rig.settings("# mine\ntui:\n  vi: false # for now\n").open();
    let before = rig.saved_settings();
    tui.keys("<f6>tui.vi<enter>").shows("INSERT").shows("Settings");
    assert_eq!(rig.saved_settings(), before.replace("vi: false", "vi: true"));
    tui.keys("<ctrl+u>tui.glyphs<enter>").shows("ascii").keys("2").shows("-----").shows("Settings");
    tui.keys("<ctrl+u>tui.fullscreen<enter>").shows("1 true").keys("1");
    tui.wait_until("the full screen", |tui| tui.modes().contains(TermMode::ALT_SCREEN));
    assert_has(rig.saved_settings(), "# mine\ntui:\n  vi: true # for now\n  glyphs: ascii\n");
}

#[test]
fn a_routes_setting_reaches_the_next_request_and_a_bad_value_is_not_saved() {
    let rig = Rig::calling([]).with_env("OTHER_KEY", "other");
    let mut tui = rig.open();
    let before = rig.saved_settings();
    tui.keys("/settings longTurnSeconds<enter><enter><ctrl+u>soon<enter>").shows("expected");
    assert_eq!(rig.saved_settings(), before);
    tui.keys("<esc><ctrl+u>mock.apiKeyEnv<enter><ctrl+u>OTHER_KEY<enter>").shows("Settings");
    tui.keys("<esc>").turn("hi", "Done.");
    assert_eq!(rig.model.last().headers["authorization"], "Bearer other");
}

/// The file is looked at when the user comes back to the keys.
fn nudge_until(tui: &mut Tui, text: &str) {
    tui.wait_until(text, |tui| tui.keys("<right>").screen().contains(text));
}

#[test]
fn an_edit_by_hand_applies_and_a_broken_one_is_reported() {
    let rig = Rig::calling([]);
    let mut tui = rig.open();
    rig.settings("tui: {vi: true}");
    nudge_until(&mut tui, "INSERT");
    rig.settings("tui: {vi: [");
    nudge_until(&mut tui, "settings.yaml");
    tui.turn("hi", "Done.").shows("INSERT");
}

#[test]
fn keys_can_be_moved_unbound_and_made_into_chords() {
    let rig = Rig::new([]);
    rig.settings(
        "keymap: {choose.mode: f7, app.palette: [], choose.model: ctrl+k m, app.help: f3}",
    );
    let mut tui = rig.open();
    tui.shows("f3 keys").keys("<f2><ctrl+p>x").drafts("x");
    tui.keys("<f7>").shows("Minimal").keys("<esc><ctrl+k>").shows("m  Choose the model");
    tui.keys("m").shows("mock-2").keys("<esc><f3>").shows("The essentials");
}

#[test]
fn a_bad_key_is_refused_with_its_place() {
    let rig = Rig::new([]);
    let mut tui = rig.settings("keymap: {choose.mode: ctlr+m}").tui(&[], 80, 24);
    assert_eq!(tui.finish(), Some(1));
    assert_has(tui.text(), r#"settings.yaml:13: `keymap.choose.mode`: "ctlr" is not a modifier"#);
}

#[test]
fn an_unknown_command_in_the_keymap_is_named_and_the_rest_works() {
    let rig = Rig::new([]);
    let mut tui = rig.settings("keymap: {choose.mdoe: f2, choose.model: f7}").open_at(120, 24);
    tui.shows("no command `choose.mdoe`").shows("`choose.mode`").keys("<f7>").shows("mock-2");
}

fn accent_is(tui: &mut Tui, color: Color) -> &mut Tui {
    tui.wait_until("the accent", |tui| tui.screen().contains('›') && tui.cell("›").fg == color)
}

#[test]
fn a_theme_is_previewed_and_kept_only_if_chosen() {
    let rig = Rig::new([]).with_env("COLORTERM", "truecolor");
    rig.home_file("themes/mine.yaml", "inherits: nord\npalette: {accent: '#010203'}");
    let (mut tui, mine) = (rig.open(), Color::Spec(Rgb { r: 1, g: 2, b: 3 }));
    let usual = tui.cell("›").fg;
    accent_is(tui.keys("/theme<enter>").shows("backoff").keys("mine"), mine).keys("<esc>").idle();
    assert_eq!(tui.cell("›").fg, usual);
    assert_lacks(rig.saved_settings(), "mine");
    tui.keys("/theme<enter>").shows("backoff").keys("mine<enter>").shows("Theme: mine").quit();
    accent_is(&mut rig.open(), mine);
}

#[test]
fn a_broken_theme_is_named_and_the_default_stands_in() {
    let rig = Rig::calling([]);
    rig.home_file("themes/mine.yaml", "palette: {accent: blurple}").settings("tui: {theme: mine}");
    rig.open().shows("blurple").turn("hi", "Done.");
}

#[test]
fn a_disabled_feature_leaves_no_key_command_or_status() {
    let rig = Rig::saying(["Not a command."]);
    let patch = "- {id: tui-modes, disabled: true}\n- {id: tui-bang, disabled: true}";
    let mut tui = rig.file("off.yml", patch).tui(&["--patch", "off.yml"], 80, 24);
    tui.shows(EMPTY_DRAFT).keys("<f2><alt+2>").turn("!ls", "Not a command.");
    tui.keys("/mode x<enter>").shows("there is no command /mode");
    assert_lacks(tui.text(), "Standard");
}
