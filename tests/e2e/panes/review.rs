//! The Changes pane's scopes, and what its keys do to the files and to the conversation.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use super::changes::{commit, contents, git, listed, pane};
use super::{OPEN, SWITCH, after_a_turn, shows, write};
use crate::harness::{Reply, Rig, Tui, assert_has, assert_lacks, wait_for};
use crate::remote::{move_to, through};

pub const UNCOMMITTED: &str = "/diff uncommitted<enter>";

pub fn git_says(rig: &Rig, args: &[&str]) -> String {
    let mut git = Command::new("git");
    let output = git.args(args).current_dir(&rig.workspace).env_clear().envs(&rig.env).output();
    String::from_utf8(output.unwrap().stdout).unwrap()
}

pub fn numbers(count: usize) -> String {
    (1..=count).map(|number| format!("line {number}\n")).collect()
}

pub fn script(rig: &Rig, path: &str, text: &str) {
    rig.file(path, format!("#!/bin/sh\n{text}\n"));
    fs::set_permissions(rig.workspace.join(path), fs::Permissions::from_mode(0o755)).unwrap();
}

pub fn with_identity(rig: &Rig) {
    git(rig, &["config", "user.name", "Ada"]);
    git(rig, &["config", "user.email", "ada@example.com"]);
}

#[track_caller]
fn lacks(tui: &mut Tui, text: &str) {
    tui.wait_until(&format!("{text:?} to go"), |tui| !tui.screen().contains(text));
}

#[test]
fn each_scope_has_its_own_files() {
    let rig = Rig::calling([write("first.txt", "1\n")]);
    commit(&rig);
    git(&rig, &["branch", "-M", "main"]);
    git(&rig, &["switch", "-qc", "topic"]);
    commit(rig.file("committed.txt", "c\n"));
    rig.file("mine.txt", "m\n");
    let mut tui = after_a_turn(&rig, &[], 80, 30);
    rig.model.script([write("second.txt", "2\n"), Reply::text("Over.")]);
    tui.turn("more", "Over.");
    let mut names = |keys, cue| {
        let rows = listed(&pane(&mut tui, keys, cue));
        Vec::from_iter(rows.iter().map(|row| row.split([' ', '.']).nth(1).unwrap().to_owned()))
    };
    assert_eq!(names(OPEN, "changed in this session"), ["first", "second"]);
    assert_eq!(names("s", "changed since the last commit"), ["first", "mine", "second"]);
    assert_eq!(names("s", "changed against main"), ["committed", "first", "mine", "second"]);
    assert_eq!(names("s", "changed in the last turn"), ["second"]);
}

#[test]
fn a_scope_that_does_not_exist_says_why() {
    let rig = Rig::new([]);
    let mut tui = rig.file("a.txt", "a\n").open();
    pane(&mut tui, UNCOMMITTED, "in no git repository");
    git(&rig, &["init", "-qb", "alone"]);
    pane(&mut tui, "r", "1 +a");
    pane(&mut tui, "S", "staged · +1");
    pane(&mut tui, "S", "Unstaged a.txt");
    pane(&mut tui, "s", "nothing has been committed");
    commit(&rig);
    pane(&mut tui, "r", "there is no base branch");
    pane(&mut tui, "q/diff --output=x<enter>", "no branch or commit `--output=x`");
}

#[test]
fn a_subfolder_of_a_linked_worktree_shows_the_whole_worktree() {
    let rig = Rig::new([]);
    commit(rig.file("sub/in.txt", "a\n").file("top.txt", "a\n"));
    git(&rig, &["worktree", "add", "-q", "../linked"]);
    rig.file("../linked/sub/in.txt", "b\n").file("../linked/top.txt", "b\n");
    let mut tui = rig.tui(&["--cwd", "../linked/sub"], 100, 24);
    assert_has(pane(tui.idle(), "/diff<enter>", "1 +b"), "linked/top.txt");
    pane(&mut tui, "S", "staged · +1");
    assert_eq!(git_says(&rig, &["-C", "../linked", "status", "-s"]), " M sub/in.txt\nM  top.txt\n");
    pane(&mut tui, "R", "Reverted");
    assert_eq!(rig.read("../linked/top.txt"), "a\n");
}

#[test]
fn a_tasks_base_is_the_branch_that_it_left() {
    let rig = Rig::calling([write("task.txt", "t\n")]);
    commit(&rig);
    git(&rig, &["switch", "-qc", "topic"]);
    commit(rig.file("earlier.txt", "e\n"));
    let mut tui = after_a_turn(&rig, &["--worktree=job"], 80, 24);
    let screen = pane(&mut tui, "/diff branch<enter>", "changed against topic");
    assert_eq!(listed(&screen)[0], "added task.txt +1 -0");
    assert_lacks(screen, "earlier.txt");
}

#[test]
fn looking_runs_no_filter_and_leaves_git_as_it_was() {
    let rig = Rig::new([]);
    commit(rig.file("a.txt", "one\n").file("same.txt", "same\n"));
    git(&rig, &["config", "filter.probe.clean", "touch .git/ran; cat"]);
    git(&rig, &["config", "filter.probe.required", "true"]);
    git(&rig, &["config", "core.fsmonitor", "touch .git/ran; false"]);
    rig.file(".git/info/attributes", "* filter=probe\n")
        .file("a.txt", "two\n")
        .file("same.txt", "same\n");
    let before = contents(&rig.workspace.join(".git"));
    let mut tui = rig.open();
    assert_eq!(listed(&pane(&mut tui, UNCOMMITTED, "too large")), ["modified a.txt no diff"]);
    pane(&mut tui, "R", "there is no copy of a.txt");
    assert!(contents(&rig.workspace.join(".git")) == before);
}

#[test]
fn a_hunk_is_reverted_to_the_byte_and_that_is_undone() {
    let old = [b"caf\xe9\r\n", numbers(20).replace('\n', "\r\n").as_bytes(), b"end"].concat();
    let change = r"sed -i '1s/^caf/CAF/; 5d; s/^end$/END/' a.txt; echo >>a.txt; chmod 750 a.txt";
    let rig = Rig::calling([Reply::bash(change)]);
    let path = rig.workspace.join("a.txt");
    let mut tui = after_a_turn(rig.file("a.txt", &old), &[], 100, 40);
    let new = fs::read(&path).unwrap();
    pane(&mut tui, OPEN, "+END");
    pane(&mut tui, "]]R", "Reverted the hunk at a.txt:21");
    assert!(fs::read(&path).unwrap() == [&new[..new.len() - 4], b"end"].concat());
    lacks(&mut tui, "+END");
    pane(&mut tui, "gvGR", "Reverted the hunk at a.txt:1;");
    assert!(fs::read(&path).unwrap() == old);
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o750);
    pane(&mut tui, "UU", "Brought back the hunk at a.txt:21");
    assert!(fs::read(&path).unwrap() == new);

    rig.model.script([Reply::text("Noted.")]);
    tui.keys(SWITCH).turn("so", "Noted.");
    assert_has(
        rig.model.last().contents("user").concat(),
        "put files back to an earlier state: a.txt",
    );
}

#[test]
fn any_kind_of_file_is_reverted_whole() {
    let change = r"printf '\0new' >a.bin; rm -r gone; mv long.txt moved.txt; echo n >new.txt; chmod -x run.sh";
    for opening in [OPEN, UNCOMMITTED] {
        let rig = Rig::calling([Reply::bash(change)]);
        script(&rig, "run.sh", "true");
        commit(rig.file("a.bin", b"\0old").file("gone/deep/x", "x").file("long.txt", "a\nb\n"));
        let before = contents(&rig.workspace);
        let mut tui = after_a_turn(&rig, &[], 100, 30);
        pane(&mut tui, opening, "5 files changed");
        for cue in ["Binary", "1 -x", "No line differs", "1 +n", "No longer executable"] {
            tui.shows(cue).keys("R");
        }
        tui.shows("No changes");
        assert!(contents(&rig.workspace) == before);
        assert_eq!(git_says(&rig, &["status", "-s"]), "");
    }
}

#[test]
fn a_revert_keeps_later_edits_and_is_refused_where_they_are_in_the_way() {
    let rig = Rig::new([]);
    commit(rig.file("a.txt", numbers(20)));
    let edited = numbers(20).replace("line 10\n", "ten\n");
    let mut tui = rig.file("a.txt", &edited).open_at(100, 30);
    pane(&mut tui, UNCOMMITTED, "+ten");
    rig.file("a.txt", edited.replace("ten", "TEN"));
    pane(&mut tui, "<enter>R", "a.txt has changed there since");
    assert_has(rig.read("a.txt"), "TEN");
    tui.shows("+TEN");
    rig.file("a.txt", format!("mine\n{}", edited.replace("ten", "TEN")));
    pane(&mut tui, "R", "Reverted the hunk");
    assert_eq!(rig.read("a.txt"), format!("mine\n{}", numbers(20)));
}

#[test]
fn a_revert_that_a_link_is_in_the_way_of_says_so() {
    let rig = Rig::new([]);
    commit(rig.file("sub/a.txt", "old\n"));
    let mut tui = rig.file("sub/a.txt", "new\n").open_at(160, 30);
    pane(&mut tui, UNCOMMITTED, "+new");
    fs::rename(rig.workspace.join("sub"), rig.workspace.join("../moved")).unwrap();
    std::os::unix::fs::symlink("../moved", rig.workspace.join("sub")).unwrap();
    pane(&mut tui, "R", "a folder on the way to sub/a.txt has become a link");
    assert_eq!(rig.read("../moved/a.txt"), "new\n");
}

#[test]
fn line_endings_that_git_converts_are_no_change() {
    let rig = Rig::new([]);
    let old = numbers(20).replace('\n', "\r\n");
    commit(rig.file(".gitattributes", "* text=auto\n").file("a.txt", &old));
    let mut tui =
        rig.file("a.txt", old.replace("line 2\r", "two\r").replace("line 18", "x")).open_at(80, 40);
    assert_eq!(listed(&pane(&mut tui, UNCOMMITTED, "+two")), ["modified a.txt +2 -2"]);
    pane(&mut tui, "<enter>S", "Staged the hunk");
    assert_eq!(git_says(&rig, &["show", ":a.txt"]), numbers(20).replace("line 2\n", "two\n"));
    pane(&mut tui, "<esc>R", "Reverted a.txt");
    assert_eq!(rig.read("a.txt"), old);
}

#[test]
fn a_file_that_was_moved_and_edited_shows_its_edits_and_gives_one_back() {
    let rig = Rig::new([]);
    commit(rig.file("a.txt", numbers(30)).file("gone.txt", "unlike\n"));
    git(&rig, &["mv", "a.txt", "b.txt"]);
    git(&rig, &["rm", "-q", "gone.txt"]);
    let later = numbers(30).replace("line 25", "late");
    rig.file("b.txt", later.replace("line 4", "early")).file("new.txt", "other\n");
    let mut tui = rig.open_at(100, 40);
    let screen = pane(&mut tui, UNCOMMITTED, "+early");
    assert_has(&screen, "3 files changed");
    assert_has(&screen, "a.txt -> b.txt");
    assert_has(&screen, "+2 -2");
    pane(&mut tui, "<enter>R", "Reverted the hunk");
    assert_eq!(rig.read("b.txt"), later);
    assert!(!rig.workspace.join("a.txt").exists());
}

#[test]
fn a_deleted_file_does_not_stand_for_the_folder_that_took_its_name() {
    let rig = Rig::saying(["Drafted"]);
    commit(rig.settings("approval-rules: {deny: [{path: notes/own}]}").file("notes", "old\n"));
    fs::remove_file(rig.workspace.join("notes")).unwrap();
    let mut tui = rig.file("notes/own", "diary\n").open_at(100, 30);
    pane(&mut tui, UNCOMMITTED, "-old");
    pane(&mut tui, "S", "Staged notes");
    assert_eq!(git_says(&rig, &["status", "-s"]), "D  notes\n?? notes/\n");
    pane(&mut tui, "j", "+diary");
    pane(&mut tui, "S", "Staged notes/own");
    tui.keys("C").shows("Drafted").shows("hooks run outside the sandbox");
    assert_lacks(rig.model.last().contents("user").concat(), "diary");
}

#[test]
fn git_does_not_run_unconfined_during_a_turn() {
    let rig = Rig::calling([Reply::bash("touch started; sleep 600")]);
    commit(&rig);
    let mut tui = rig.file("a.txt", "mine\n").open_at(100, 30);
    tui.keys("go<enter>");
    wait_for("the command", || rig.workspace.join("started").exists());
    tui.keys(UNCOMMITTED).shows("+mine");
    tui.keys("S").shows("Not staged: a turn is running");
    tui.keys("C").shows("Not committed: a turn is running");
    assert_eq!(git_says(&rig, &["diff", "--cached", "--name-only"]), "");
}

#[test]
fn a_subfolder_that_is_laid_out_as_a_repository_gets_no_filter_run() {
    let rig = Rig::new([]);
    commit(&rig);
    let config = "[core]\nrepositoryformatversion=0\nworktree=.\n[filter \"x\"]\nclean=touch ran\n";
    rig.file("sub/HEAD", "ref: refs/heads/main\n").file("sub/config", config);
    rig.file("sub/objects/a", "").file("sub/refs/a", "").file("sub/.gitattributes", "* filter=x\n");
    let mut tui = rig.tui(&["--cwd", "sub"], 100, 24);
    pane(tui.idle(), UNCOMMITTED, "+* filter");
    pane(&mut tui, "S", "Not staged: git would use");
    assert!(!rig.workspace.join("sub/ran").exists());
}

#[test]
fn comments_go_as_one_message_with_their_lines() {
    let rig = Rig::calling([write("a.txt", "one\ntwo\nthree\n"), write("b.txt", "b\n")]);
    let mut tui = after_a_turn(&rig, &[], 80, 24);
    pane(&mut tui, OPEN, "+three");
    pane(&mut tui, "<enter>jvjcRename Sq<enter>", "you: Rename Sq");
    pane(&mut tui, "gcdropped<enter>", "you: dropped");
    lacks(tui.keys("jD"), "dropped");
    pane(&mut tui, "<esc>m", "1 comment · seen");
    pane(&mut tui, "cwhy?<enter>", "you: why?");
    rig.model.script([Reply::bash("echo more >>a.txt"), Reply::text("Mended.")]);
    tui.keys("q").idle().keys(OPEN).shows("you: Rename Sq").keys("<ctrl+s>").shows("Mended.");
    let expected = "My comments on the changes:\n\na.txt:2-3\n```diff\n+two\n+three\n```\nRename Sq\n\nb.txt\nwhy?";
    assert_eq!(rig.model.last().contents("user").last().unwrap(), expected);
    assert_eq!(
        listed(&pane(&mut tui, SWITCH, "+more")),
        ["added a.txt +4 -0", "added b.txt +1 -0"]
    );
}

#[test]
fn comments_that_were_never_sent_come_back_after_an_exit() {
    let rig = Rig::calling([write("a.txt", "one\ntwo\n")]);
    let mut tui = after_a_turn(&rig, &[], 80, 24);
    pane(&mut tui, OPEN, "+two");
    pane(&mut tui, "<enter>jcRename it<enter>", "you: Rename it");
    tui.keys("<esc>q").idle().keys("<ctrl+d>").shows("Kept 1 unsent comment");
    let mut tui = rig.open_at(80, 24);
    tui.keys("<up>").shows("a.txt:2").shows("Rename it");
}

#[test]
fn a_reviews_findings_stand_at_their_lines() {
    let rig = Rig::saying(["1. `src/b.txt:30` is wrong.\n2. other.txt:1 breaks."]);
    commit(rig.file("a.txt", "a\n").file("src/b.txt", numbers(40)));
    rig.file("a.txt", "A\n").file("src/b.txt", format!("{}more\n", numbers(40)));
    let mut tui = rig.open_at(100, 40);
    tui.turn("/review", "/diff shows the 2 findings");
    assert_has(pane(&mut tui, "/diff<enter>", "1 finding"), "elsewhere: 2. other.txt:1 breaks.");
    assert_has(
        pane(&mut tui, ".", "review: 1."),
        "30  line 30\n▸   │ review: 1. `src/b.txt:30` is wrong.",
    );
}

#[test]
fn search_context_and_two_columns() {
    let rig = Rig::calling([Reply::bash(
        "sed -i 's/line 20/Needle/' b.txt; echo x >a.txt; echo needle >c.txt",
    )]);
    let mut tui = after_a_turn(rig.file("b.txt", numbers(40)), &[], 100, 40);
    pane(&mut tui, OPEN, "3 files changed");
    assert_eq!(
        listed(&pane(&mut tui, "/needle<enter>", "in 2 files")),
        ["modified b.txt +1 -1", "added c.txt +1 -0"]
    );
    assert_lacks(pane(&mut tui, "", "+Needle"), "line 10");
    pane(&mut tui, "<enter>+", "line 10");
    let is_paired = |row: &str| row.contains("20 -line 20") && row.contains("20 +Needle");
    shows(tui.resize(200, 40).keys("<ctrl+x>z"), |screen| screen.lines().any(is_paired));
    pane(&mut tui, "n", "1 +needle");
}

#[test]
fn the_editor_opens_at_the_line_on_the_machine_that_has_the_file() {
    let rig = Rig::new([]).with_env("EDITOR", "../editor --wait");
    script(&rig, "../editor", "echo \"$@\" >../opened; read typed; echo $typed >>\"$3\"");
    rig.file("../far/it's.txt", numbers(9));
    git(&rig, &["init", "-q", "../far"]);
    move_to(&rig, through(""), &rig.root.join("far"));
    let mut tui = rig.open();
    pane(&mut tui, "/diff<enter>", "+line 9");
    tui.keys("<enter>jje");
    wait_for("the editor", || rig.root.join("opened").exists());
    pane(&mut tui, "typed<enter>", "10 +typed");
    assert_eq!(rig.read("../opened"), "--wait +3 ./it's.txt\n");
    pane(&mut tui, "S", "Staged it's.txt");
    assert_eq!(git_says(&rig, &["-C", "../far", "status", "-s"]), "A  it's.txt\n");
}

#[test]
fn two_thousand_files_are_listed_and_searched() {
    let rig = Rig::new([]);
    git(&rig, &["init", "-q"]);
    for number in 0..2000 {
        rig.file(format!("d{}/f{number:04}", number / 1000), format!("content {number}.\n"));
    }
    let mut tui = rig.open();
    pane(&mut tui, "/diff<enter>", "2000 files changed");
    pane(&mut tui, "G", "+content 1999.");
    pane(&mut tui, "/t 1234.<enter>", "+content 1234.");
}
