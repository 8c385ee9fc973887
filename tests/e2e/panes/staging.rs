//! Staging and committing from the Changes pane.

use std::fs;

use serde_json::json;

use super::changes::{commit, git, pane};
use super::review::{UNCOMMITTED, git_says, numbers, script, with_identity};
use super::{OPEN, after_a_turn};
use crate::harness::{Reply, Rig, assert_has, assert_lacks, wait_for};

#[test]
fn staging_a_hunk_leaves_the_rest_of_the_index_and_the_users_edits_alone() {
    let rig = Rig::calling([Reply::bash("sed -i 's/line 10$/agent/' a.txt")]);
    commit(rig.file("a.txt", numbers(20)));
    let staged = numbers(20).replace("line 1\n", "staged\n");
    git(rig.file("a.txt", &staged), &["add", "a.txt"]);
    let mut tui = after_a_turn(rig.file("a.txt", format!("{staged}unstaged\n")), &[], 80, 24);
    pane(&mut tui, OPEN, "+agent");
    pane(&mut tui, "<enter>S", "Staged the hunk at a.txt:10");
    assert_eq!(git_says(&rig, &["show", ":a.txt"]), staged.replace("line 10", "agent"));
    pane(&mut tui, "S", "Unstaged the hunk");
    assert_eq!(git_says(&rig, &["show", ":a.txt"]), staged);
}

#[test]
fn a_commit_has_the_users_index_hooks_and_name_and_the_model_sees_no_secret() {
    let rig = Rig::saying(["```\nAdd Ada's $(file)\n\nIt uses [secret:TOKEN].\n```"]);
    commit(rig.settings("approval-rules: {deny: [{path: private.txt}]}"));
    with_identity(&rig);
    script(&rig, ".git/hooks/pre-commit", "test -e ../allowed || { echo lint says no; exit 1; }");
    let npmrc = "//registry.example.com/:_authToken=made-up-0123456789abcdef\n";
    rig.file(".npmrc", npmrc)
        .file("a.txt", "public\n")
        .file("private.txt", "diary\n")
        .file("z.txt", "z\n");
    git(&rig, &["add", "a.txt", "private.txt"]);
    let mut tui = rig.open_at(100, 30);
    pane(&mut tui, UNCOMMITTED, "_authToken");
    pane(&mut tui, "S", "Staged .npmrc");
    tui.keys("C").shows("It uses TOKEN.").keys("<enter>").shows("lint says no").shows("(ended)");
    let asked = rig.model.last().contents("user").concat();
    assert_has(&asked, "+public");
    assert_lacks(&asked, "made-up");
    assert_lacks(&asked, "diary");

    rig.file("../allowed", "");
    pane(&mut tui, "<esc><ctrl+x>g", "4 files changed");
    tui.keys("C").shows("It uses TOKEN.").keys("<enter>").shows("1 file changed");
    let made = git_says(&rig, &["show", "--format=%an: %B", "--name-only"]);
    assert_eq!(made, "Ada: Add Ada's $(file)\n\nIt uses TOKEN.\n\n\n.npmrc\na.txt\nprivate.txt\n");
    assert_eq!(git_says(&rig, &["show", "HEAD:.npmrc"]), npmrc);
}

#[test]
fn a_committed_hunk_is_not_unstaged() {
    let rig = Rig::calling([Reply::bash("sed -i 's/line 10$/agent/' a.txt")]);
    commit(rig.file("a.txt", numbers(20)));
    let mut tui = after_a_turn(&rig, &[], 80, 24);
    commit(&rig);
    pane(&mut tui, OPEN, "+agent");
    pane(&mut tui, "<enter>S", "committed already");
    assert_eq!(git_says(&rig, &["status", "-s"]), "");
}

#[test]
fn a_staged_removal_is_listed_though_the_file_is_still_there() {
    let rig = Rig::new([]);
    commit(rig.file("a.txt", "a\n"));
    git(&rig, &["rm", "-q", "--cached", "a.txt"]);
    let mut tui = rig.open();
    assert_has(pane(&mut tui, UNCOMMITTED, "removal staged"), "a.txt");
    pane(&mut tui, "S", "Unstaged a.txt");
    assert_eq!(git_says(&rig, &["status", "-s"]), "");
}

#[test]
fn staged_lines_that_were_reverted_are_neither_committed_nor_dropped_unasked() {
    for staged in [numbers(9) + "BAD\n", numbers(9).replace("line 5\n", "")] {
        let rig = Rig::saying(["Add b"]);
        commit(rig.file("a.txt", numbers(9)));
        with_identity(&rig);
        git(rig.file("a.txt", &staged).file("b.txt", "b\n"), &["add", "-A"]);
        let mut tui = rig.open_at(100, 30);
        pane(&mut tui, UNCOMMITTED, "line 7");
        pane(&mut tui, "R", "but another version is staged");
        tui.keys("S").picks("Leave the staged version").shows("the staged version stays");
        assert_eq!(git_says(&rig, &["show", ":a.txt"]), staged);
        tui.keys("C").picks("Stage the version on the disk").shows("Add b");
        tui.keys("<enter>").shows("Committed");
        assert_eq!(git_says(&rig, &["show", "--format=", "--name-only"]), "b.txt\n");
    }
}

#[test]
fn a_file_with_other_hunks_left_unstaged_is_committed_with_no_question() {
    let rig = Rig::saying(["Change one"]);
    commit(rig.file("a.txt", numbers(9)));
    let staged = numbers(9).replace("line 4", "four");
    git(rig.file("a.txt", &staged), &["add", "-A"]);
    rig.file("a.txt", staged.replace("line 5", "five"));
    let mut tui = rig.open_at(100, 30);
    pane(&mut tui, UNCOMMITTED, "part staged");
    tui.keys("C").shows("Change one");
}

#[test]
fn a_conflict_is_marked_and_stops_a_commit_until_it_is_resolved() {
    let rig = Rig::new([]);
    commit(rig.file("a.txt", "base\n"));
    with_identity(&rig);
    git(&rig, &["switch", "-qc", "other"]);
    commit(rig.file("a.txt", "theirs\n"));
    git(&rig, &["switch", "-q", "-"]);
    commit(rig.file("a.txt", "ours\n"));
    assert_has(git_says(&rig, &["merge", "other"]), "CONFLICT");
    let mut tui = rig.open_at(100, 30);
    pane(&mut tui, UNCOMMITTED, "conflict · +4");
    pane(&mut tui, "C", "resolve and stage the conflict in a.txt");
    pane(&mut tui, "S", "still has the markers");
    rig.file("a.txt", "both\n");
    pane(&mut tui, "r", "+both");
    pane(&mut tui, "S", "Staged a.txt");
    assert_eq!(git_says(&rig, &["status", "-s"]), "M  a.txt\n");
}

#[test]
fn a_new_env_file_is_not_staged_with_the_rest_and_a_renamed_one_is_not_sent() {
    let rig = Rig::saying(["Move it"]);
    commit(rig.file(".env", "PIN=4711\n"));
    fs::rename(rig.workspace.join(".env"), rig.workspace.join("settings.old")).unwrap();
    rig.file(".env.local", "OTHER=1\n").file("a.txt", "public\n");
    let mut tui = rig.open_at(100, 30);
    pane(&mut tui, UNCOMMITTED, "renamed");
    tui.keys("C")
        .shows(".env.local may hold secrets")
        .picks("Stage the 3 files in the list")
        .shows("Move it");
    assert_has(git_says(&rig, &["status", "-s"]), "?? .env.local");
    let asked = rig.model.last().contents("user").concat();
    assert_has(&asked, "+public");
    assert_lacks(&asked, "4711");
}

#[test]
fn a_file_is_private_by_its_old_name_and_by_its_new_one() {
    let rig = Rig::saying(["Seen."]);
    let settings = |first: &str| format!("{first}\nB=2\nC=3\n");
    commit(rig.file(".env", settings("PIN=4711")).file("z/sample", numbers(4)));
    git(&rig, &["rm", "-q", ".env", "z/sample"]);
    git(&rig, &["reset", "-q"]);
    rig.file("cfg", settings("A=1")).file("z/.env", numbers(5));
    let mut tui = rig.open_at(100, 30);
    pane(&mut tui, UNCOMMITTED, "-PIN=4711");
    tui.keys("C").shows("z/.env may hold secrets").picks("Go back");
    pane(&mut tui, "<enter>cwhy?<enter>", "you: why?");
    tui.keys("<ctrl+s>").shows("Seen.");
    assert_lacks(rig.model.last().contents("user").concat(), "4711");
}

#[test]
fn a_staged_hunk_has_the_line_endings_that_git_would_store() {
    let rig = Rig::new([]);
    commit(rig.file(".gitattributes", "* text=auto\n").file("a.txt", numbers(3)));
    rig.file("a.txt", "line 1\ntwo\r\nline 3\n");
    let mut tui = rig.open();
    pane(&mut tui, UNCOMMITTED, "+two");
    pane(&mut tui, "<enter>S", "Staged the hunk");
    assert_eq!(git_says(&rig, &["show", ":a.txt"]), "line 1\ntwo\nline 3\n");
    pane(&mut tui, "S", "Unstaged the hunk");
    assert_eq!(git_says(&rig, &["show", ":a.txt"]), numbers(3));
}

#[test]
fn files_above_and_in_the_workspace_are_staged_and_marked_by_their_exact_names() {
    let rig = Rig::new([]);
    commit(rig.file("above.txt", "old\n").file("sub/kept.txt", "kept\n"));
    rig.file("above.txt", "higher\n").file("sub/-[a]*", "odd\n").file("sub/-a", "plain\n");
    let mut tui = rig.tui(&["--cwd", "sub"], 100, 30);
    pane(tui.idle(), UNCOMMITTED, "+odd");
    pane(&mut tui, "S", "Staged -[a]*");
    pane(&mut tui, "G", "+higher");
    pane(&mut tui, "S", "Staged ");
    wait_for("the second file", || git_says(&rig, &["status", "-s"]).contains("M  above.txt"));
    assert_eq!(git_says(&rig, &["status", "-s"]), "M  above.txt\nA  sub/-[a]*\n?? sub/-a\n");
    rig.file("above.txt", "higher still\n");
    pane(&mut tui, "r", "part staged");
}

#[test]
fn a_filter_that_a_job_has_written_is_put_back_before_staging() {
    let job = "until [ -e z-go ]; do sleep .1; done; git init -q; \
        git config filter.x.clean 'touch ran; cat'; touch z-set; sleep 600";
    let rig =
        Rig::calling([Reply::call("bash", json!({"command": job, "run_in_background": true}))]);
    let mut tui = after_a_turn(rig.file(".gitattributes", "* filter=x\n"), &[], 100, 30);
    rig.file("z-go", "");
    wait_for("the job", || rig.workspace.join("z-set").exists());
    assert_has(rig.read(".git/config"), "touch ran");
    pane(&mut tui, UNCOMMITTED, "+* filter");
    pane(&mut tui, "S", "Staged .gitattributes");
    assert!(!rig.workspace.join("ran").exists());
}

#[test]
fn nothing_is_staged_from_another_work_tree_than_the_one_shown() {
    let rig = Rig::new([]);
    commit(&rig);
    rig.file("a.txt", "shown\n").file("../other/a.txt", "unseen\n");
    git(&rig, &["config", "core.worktree", "../../other"]);
    let mut tui = rig.open();
    pane(&mut tui, UNCOMMITTED, "+shown");
    pane(&mut tui, "S", "Not staged: git would use");
    assert_eq!(git_says(&rig, &["ls-files", "a.txt"]), "");
}

#[test]
fn a_masked_copy_is_not_committed() {
    let rig = Rig::new([]);
    commit(rig.file(".gitattributes", "*.ini -diff\n"));
    let mut tui = rig.file("copy.ini", "++ token=[secret:NPM_TOKEN]\n").open_at(100, 24);
    pane(&mut tui, UNCOMMITTED, "++ token");
    tui.keys("C")
        .shows("Stage the 1 file")
        .keys("<enter>")
        .shows("copy.ini has [secret:NPM_TOKEN]");
    assert_eq!(git_says(&rig, &["log", "--format=%s"]), "start\n");
}
