//! Ending a task's worktree loses none of its work, and merges it nowhere that it does not belong.

use std::fs;
use std::path::Path;

use crate::harness::{assert_has, assert_lacks};
use crate::worktrees::{folder, listed, next_turn, project, sh};

#[test]
fn a_submodules_other_branches_and_stashes_outlive_the_worktree() {
    let rig = project(&["cd lib; git switch -qc fix; echo fix >f; git add f; git commit -qm fix
        git switch -q --detach HEAD~; for n in 1 2; do echo $n >f; git add f; git stash -q; done"]);
    sh(
        &rig,
        "git init -q ../lib; git -C ../lib commit -qm lib --allow-empty
        git -c protocol.file.allow=always submodule -q add ../lib; git commit -qm lib",
    );
    rig.run(&["run", "--worktree=w", "go"]).succeeded();
    rig.run(&["worktree", "keep", "w"]).succeeded();
    let saved = "cd lib; for tip in $(git rev-parse --branches='dsh/*'); do git show $tip:f; done";
    assert_eq!(sh(&rig, &format!("({saved}) | sort")), "1\n2\nfix");
}

#[test]
fn a_branch_that_is_taken_up_again_still_merges_into_its_base() {
    let rig = project(&["echo two >a.txt"]);
    rig.run(&["run", "--worktree=w", "go"]).succeeded();
    rig.run(&["worktree", "keep", "w"]).succeeded();
    sh(&rig, "git switch -qc release");
    next_turn(&rig, "echo three >a.txt");
    rig.run(&["run", "-c", "more"]).succeeded();
    assert_has(rig.run(&["worktree", "merge", "w"]).succeeded().stdout, "into main");
    assert_eq!(sh(&rig, "git show main:a.txt release:a.txt"), "three\none");
    assert_lacks(rig.read(".git/config"), "dsh");
}

#[test]
fn with_its_base_gone_it_merges_only_where_it_began_and_never_onto_no_branch_alone() {
    let rig = project(&["echo two >a.txt"]);
    sh(&rig, "git branch release; git commit -qm second --allow-empty");
    rig.run(&["run", "--worktree=w", "go"]).succeeded();
    let merge = ["worktree", "merge", "w"];
    sh(&rig, "git branch -m main trunk; git switch -q release");
    rig.run(&merge).failed(1, &["release lacks the commit"]);
    sh(&rig, "git switch -q trunk; git rebase -q --exec false HEAD~ || true");
    rig.run(&merge).failed(1, &["middle of a rebase"]);
    sh(&rig, "git rebase --abort; git switch -q --detach");
    rig.run(&merge).succeeded();
    assert_eq!(sh(&rig, "cat a.txt; git show dsh/w:a.txt"), "two\ntwo");
}

#[test]
fn the_ignored_files_that_a_task_made_outlive_its_worktree() {
    let rig =
        project(&["mkdir data node_modules; echo rows >data/a.local; touch node_modules/b.local"]);
    rig.run(&["run", "--worktree=w", "go"]).succeeded();
    let told = rig.run(&["worktree", "keep", "w"]).succeeded().stdout;
    let (_, rest) = told.split_once("1 file that git ignores went to ").unwrap();
    let place = rest.strip_suffix(": data/a.local.\n").unwrap();
    assert_eq!(rig.read(Path::new(place).join("data/a.local")), "rows\n");
    assert!(listed(&rig).is_empty());
}

#[test]
fn the_markers_of_any_conflict_are_not_merged() {
    let two_commits = "for n in 2 3; do echo $n >a.txt; git commit -qam $n; done";
    for conflict in [
        format!("{two_commits}; git revert HEAD~"),
        format!("{two_commits}; git cherry-pick HEAD~"),
        format!("echo mine >a.txt; git stash; {two_commits}; git stash pop"),
    ] {
        let rig = project(&[&format!("{conflict}; git add a.txt")]);
        rig.run(&["run", "--worktree=w", "go"]).succeeded();
        rig.run(&["worktree", "merge", "w"]).failed(1, &["conflict: a.txt"]);
        assert_eq!(rig.read("a.txt"), "one\n");
    }
}

#[test]
fn discarding_names_the_commits_that_were_on_no_branch() {
    let rig = project(&["git switch -q --detach; echo two >a.txt; git commit -qam two"]);
    rig.run(&["run", "--worktree=w", "go"]).succeeded();
    let told = rig.run(&["worktree", "discard", "w"]).succeeded().stdout;
    let way_back = told.split('`').nth(1).unwrap();
    assert_eq!(sh(&rig, &format!("{way_back}; git show dsh/w-detached:a.txt")), "two");
}

#[test]
fn a_worktree_that_the_user_renamed_is_not_deleted() {
    let rig = project(&["echo two >a.txt"]);
    rig.run(&["run", "--worktree=w", "go"]).succeeded();
    let backup = folder(&rig).with_file_name("backup");
    fs::rename(folder(&rig), &backup).unwrap();
    rig.run(&["run", "-c", "more"]).failed(1, &["backup is beside it"]);
    assert_eq!(rig.read(backup.join("a.txt")), "two\n");
}
