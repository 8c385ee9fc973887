//! The stored sessions on the board.

use std::fs;

use crate::harness::{Rig, assert_lacks, wait_for};
use crate::host::hosts;
use crate::panes::changes::{commit, git};
use crate::tui::driver::ONE_PROCESS;

/// Runs a session in `folder`, which is relative to the workspace.
fn run_in(rig: &Rig, folder: &str, prompt: &str) {
    fs::create_dir_all(rig.workspace.join(folder)).unwrap();
    rig.run(&["run", "--cwd", folder, prompt]).succeeded();
}

#[test]
fn those_of_subfolders_and_worktrees_are_listed_and_tab_adds_the_rest() {
    for settings in ["", ONE_PROCESS] {
        let rig = Rig::saying(["Red.", "Green.", "Quince."]);
        commit(rig.settings(settings));
        git(&rig, &["worktree", "add", "-q", "../linked"]);
        run_in(&rig, "sub", "below");
        run_in(&rig, "../linked", "beside");
        run_in(&rig, "../other", "unrelated");
        let mut tui = rig.open();
        tui.keys("<f5>").shows("[this repository]").lists(&["Earlier", "beside", "below"]);
        assert_lacks(tui.screen(), "unrelated");
        tui.keys("quince").shows("nothing matches").keys("<tab>").shows("match: Quince");
        tui.points_at("unrelated");
    }
}

#[test]
fn one_of_another_folder_opens_as_a_task_and_takes_the_prompt_along() {
    let rig = Rig::saying(["Red.", "Again."]);
    run_in(&rig, "sub", "apples");
    let mut tui = rig.tui(&["more", "-r"], 80, 24);
    tui.points_at("apples").keys("<enter>").shows("Again.");
    assert_eq!(rig.prompts(1), ["apples", "more"]);
    wait_for("the first host to go", || hosts(&rig).len() == 1);
    rig.task_with("apples", "cwd", rig.workspace.join("sub").to_str().unwrap());
}

#[test]
fn branches_sit_under_their_session_and_are_named_by_their_own_words() {
    let rig = Rig::saying(["Red.", "Green.", "Blue.", "Black."]);
    rig.run(&["run", "apples"]).succeeded();
    let parent = rig.log_path().file_stem().unwrap().to_str().unwrap().to_owned();
    let branch = |prompt| {
        let fork = rig.run(&["session", "fork", &parent]).succeeded().stdout;
        rig.run(&["run", "-r", fork.trim(), prompt]).succeeded();
    };
    branch("try pears");
    rig.run(&["run", "unrelated"]).succeeded();
    branch("try plums");
    let mut tui = rig.open_at(100, 24);
    tui.keys("<f5>").lists(&["apples", "└─ try pears", "└─ try plums", "unrelated"]);
    tui.shows("from turn 2").keys("<down><ctrl+r>the pear way<enter>").points_at("└─ the pear way");
    assert!(rig.run(&["session", "list"]).stdout.contains("the pear way"));
    rig.run(&["session", "verify"]).succeeded();
}

#[test]
fn one_whose_folder_has_gone_goes_on_as_a_copy() {
    let rig = Rig::saying(["Red.", "Again."]);
    run_in(&rig, "sub", "apples");
    fs::remove_dir_all(rig.workspace.join("sub")).unwrap();
    let mut tui = rig.open();
    tui.keys("<f5>").points_at("apples").keys("<enter>").shows("folder has gone");
    tui.keys("<enter>").shows("Resumed").turn("more", "Again.");
    assert_eq!(rig.prompts(1), ["apples", "more"]);
}

#[test]
fn a_screen_reader_chooses_by_number() {
    let rig = Rig::saying(["Red.", "Green."]);
    for prompt in ["apples", "pears"] {
        rig.run(&["run", prompt]).succeeded();
    }
    let mut tui = rig.tui(&["--plain", "-r"], 80, 24);
    tui.wait_for("2 apples, work, just now").keys("2<enter>").wait_for("Resumed").quit();
    assert_eq!(rig.log_paths().iter().filter(|it| rig.read(it).contains("end-seed")).count(), 1);
    assert!(tui.text().split("Resumed").next().unwrap().contains("Red."));
}
