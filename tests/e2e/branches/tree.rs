//! Forks, and moving between them.

use super::{REWIND, after, everything, exists, project};
use crate::harness::{Reply, assert_has};

#[test]
fn the_files_follow_from_branch_to_branch() {
    let rig = project([&["touch shared"], &["echo first way >a.txt"]]);
    let mut tui = after(&rig, 2);
    let first = everything(&rig);
    tui.keys(REWIND).shows("newest first").keys("<enter>").picks("Chat and files").drafts("task 2");
    rig.model.script([Reply::bash("echo second way >b.txt"), Reply::text("Other.")]);
    tui.turn(" differently", "Other.");
    let second = everything(&rig);

    let screen = tui.keys("/branches<enter>").shows("└─ task 2 differently").screen();
    assert_has(screen, "current · from turn 2");
    tui.keys("1").picks("Chat and files").shows("Changed 2 files to match this branch");
    assert!(everything(&rig) == first);
    tui.keys("/branches<enter>").shows("enter choose").keys("2").picks("Chat and files");
    tui.wait_until("the second branch's files", |_| everything(&rig) == second);
    rig.model.script([Reply::text("Still here.")]);
    tui.idle().turn("more", "Still here.");
    assert_eq!(rig.prompts(6), ["task 1", "task 2 differently", "more"]);
}

#[test]
fn a_fork_leaves_the_files_and_can_still_rewind_them() {
    let rig = project([&["touch one"], &["touch two"]]);
    let mut tui = after(&rig, 2);
    tui.keys("/fork<enter>").shows("Here, with all of the chat").keys("<down><enter>");
    tui.shows("Forked from before turn 2. The files keep").drafts("task 2");
    assert!(exists(&rig, "two"));
    rig.model.script([Reply::text("Seen.")]);
    tui.turn("", "Seen.");
    assert_has(&rig.model.last().raw, "left the files as they were");

    tui.keys(REWIND).shows("newest first").keys("task 1<enter>").picks("Files only");
    tui.shows("Rewound 2 files");
    assert!(!exists(&rig, "one") && !exists(&rig, "two"));
    assert_eq!(rig.log_paths().len(), 2);
}

#[test]
fn the_trajectory_forks_and_rewinds_at_the_selected_step() {
    let rig = project([&["touch one", "touch two"]]);
    let mut tui = after(&rig, 1);
    tui.keys("<ctrl+t>").shows("Done 1.").shows("f fork").keys("f");
    tui.wait_until("a fork", |_| rig.log_paths().len() == 2);
    tui.keys("<ctrl+\\>").shows("Forked from before step 3 of turn 1");
    tui.keys("<ctrl+\\>").shows("f fork").keys("gu").shows("Rewind to before turn 1");
    tui.picks("Files only").wait_until("the files to go", |_| !exists(&rig, "one"));
}
