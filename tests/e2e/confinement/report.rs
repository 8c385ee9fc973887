//! What the user is told about how much is enforced.

use regex::Regex;

use super::under_each_backend;
use crate::harness::Rig;

under_each_backend!(the_selector_gives_each_property_its_level);

fn the_selector_gives_each_property_its_level(backend: &str) {
    let rig = Rig::new([]);
    let mut tui = rig.under(backend, "").open();
    let screen = tui.keys("<f3>").shows("config ").screen();
    let expected = match backend {
        "bubblewrap" => "bubblewrap.*writes +full.*reads +full.*network +full.*config +partial",
        _ => "Landlock.*writes +full.*reads +partial.*network +partial.*config +partial",
    };
    assert!(Regex::new(&format!("(?s){expected}")).unwrap().is_match(&screen), "{screen}");
    assert!(!screen.contains('…'), "a reason is cut at 80 columns:\n{screen}");
}

#[test]
fn a_pattern_that_would_protect_nothing_stops_start_up() {
    for list in ["hidden", "protected"] {
        let rig = Rig::new([]);
        let run = rig.under("landlock", &format!("{list}: ['*.pem']")).run(&["run", "go"]);
        run.failed(1, &[list, "`*.pem` is a pattern"]);
    }
}
