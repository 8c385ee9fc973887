//! The terminal interface, as a user at a terminal meets it.

use crate::harness::{Reply, Rig, Tui, assert_has};

#[test]
fn a_prompt_is_answered_and_stays_in_the_scrollback() {
    let rig = Rig::new([Reply::text("Hello there.")]);
    let mut tui: Tui = rig.tui(&[], 80, 24);
    tui.wait_for("Ask anything").keys("hi<enter>").wait_for("Hello there.").keys("<ctrl+d>");
    assert_eq!(tui.finish(), Some(0));
    assert_has(tui.text(), "Hello there.");
    assert!(tui.has_first_termios());
}
