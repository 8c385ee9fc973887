//! A script is told the truth about each event that it listens for.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use serde_json::json;

use crate::harness::{Rig, assert_has, assert_lacks};

/// The name of every event of the kernel's that the source defines.
fn gather_events(folder: &Path, names: &mut BTreeSet<String>) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            gather_events(&path, names);
        } else if !path.ends_with("tests.rs") {
            let text = fs::read_to_string(&path).unwrap_or_default();
            let defined = text.split("Event for ").skip(1).filter_map(|rest| {
                let (_, name) = rest.lines().nth(1)?.split_once("NAME: &str = \"")?;
                Some(name.trim_end_matches("\";").to_owned())
            });
            names.extend(defined);
        }
    }
}

fn warnings_about(events: &[&str]) -> String {
    let body = format!("for (const name of {events:?}) ctx.on(name, () => {{}})");
    let rig = Rig::new([]);
    rig.applying("p", &[], json!({}), &body).run(&["run", "go"]).stderr
}

#[test]
fn each_event_that_dsh_sends_is_in_the_typings_or_is_said_to_be_closed() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let typings = fs::read_to_string(root.join("assets/typings/dsh.d.ts")).unwrap();
    let mut names = BTreeSet::from(["session/event".to_owned()]);
    gather_events(&root.join("src"), &mut names);
    assert!(names.contains("run/starting"));
    // A plugin's warnings are limited in number.
    for some in Vec::from_iter(names.iter().map(String::as_str)).chunks(40) {
        let warnings = warnings_about(some);
        for name in some {
            let is_heard = typings.contains(&format!("'{name}'(")) || *name == "tools/guard";
            let is_closed = warnings.contains(&format!("`{name}`, which dsh sends, but scripts"));
            assert_ne!(is_heard, is_closed, "put {name} in a list in event_names.rs");
        }
        assert_lacks(warnings, "never sends");
    }
}

#[test]
fn a_logged_event_and_one_of_upstreams_are_told_apart_from_a_plugins_own() {
    let warnings = warnings_about(&["turn/end", "settings/updated", "mine/changed"]);
    assert_has(&warnings, "`turn/end`, which is logged and not sent");
    assert_has(&warnings, "`settings/updated`, which dsh never sends");
    assert_lacks(&warnings, "mine/changed");
}
