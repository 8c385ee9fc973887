//! What the Changes pane counts as the session's doing, and how it shows it.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::Command;

use insta::assert_snapshot;
use serde_json::json;

use super::{IN_PANE, OPEN, SWITCH, after_a_turn, shows, write};
use crate::harness::{Gate, Reply, Rig, Tui, assert_has, assert_lacks};

pub fn git(rig: &Rig, args: &[&str]) {
    let mut git = Command::new("git");
    git.args(["-c", "user.name=Test", "-c", "user.email=test@example.com"]).args(args);
    assert!(git.current_dir(&rig.workspace).env_clear().envs(&rig.env).status().unwrap().success());
}

/// Makes the workspace a repository, with all that is in it committed.
pub fn commit(rig: &Rig) {
    git(rig, &["init", "-q"]);
    git(rig, &["add", "."]);
    git(rig, &["commit", "-q", "--allow-empty", "-m", "start"]);
}

/// The pane, once it shows `text`.
#[track_caller]
pub fn pane(tui: &mut Tui, keys: &str, text: &str) -> String {
    shows(tui.keys(keys), |screen| screen.contains(IN_PANE) && screen.contains(text))
}

/// The rows of the list, without their padding.
pub fn listed(screen: &str) -> Vec<String> {
    let rows = screen.lines().skip(2).take_while(|row| !row.starts_with('─'));
    rows.map(|row| row.replace('▸', "").split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

pub fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let read = |path: PathBuf| match fs::read(&path) {
        Ok(bytes) => [(path, bytes)].into(),
        // A test that waits for a rewind reads the folder while files are leaving it.
        Err(error) if error.kind() == ErrorKind::NotFound => BTreeMap::new(),
        Err(_) => contents(&path),
    };
    paths.flat_map(read).collect()
}

#[test]
fn commands_count_and_the_users_earlier_work_does_not() {
    let script = "sed -i s/two/TWO/ code.txt; rm old.txt; echo fresh >new.txt";
    let rig = Rig::calling([Reply::call("bash", json!({"command": script}))]);
    rig.file("code.txt", "one\ntwo\n").file("old.txt", "x\ny\n").file("mine.txt", "a\n");
    commit(&rig);
    rig.file("code.txt", "one\ntwo\nmine\n").file("mine.txt", "b\n").file("notes.txt", "n\n");
    git(&rig, &["add", "mine.txt"]);
    let repository = contents(&rig.workspace.join(".git"));

    let mut tui = after_a_turn(&rig, &["--mode", "minimal"], 80, 18);
    assert_snapshot!(pane(&mut tui, OPEN, "+TWO"));
    assert_eq!(tui.keys("q<ctrl+d>").finish(), Some(0));
    assert!(contents(&rig.workspace.join(".git")) == repository);
}

#[test]
fn it_keeps_up_with_each_call_and_leaves_out_edits_between_turns() {
    let rig = Rig::calling([Reply::bash("echo first >a.txt")]);
    commit(rig.file("b.txt", "b\n").file("c.txt", "c\n"));
    let mut tui = after_a_turn(&rig, &[], 80, 24);
    pane(&mut tui, OPEN, "+first");

    rig.file("b.txt", "b\nby the user\n").file("c.txt", "by the user\n").file("é d.txt", "d\n");
    let gate = Gate::default();
    let last = Reply::stream().waits(&gate).says("Over.").finish("stop");
    rig.model.script([Reply::bash("echo second >>b.txt; git add -A"), last]);
    tui.keys(SWITCH).keys("more<enter>");
    pane(&mut tui, SWITCH, "2 files changed");
    let expected = ["added a.txt staged · +1 -0", "modified b.txt staged · +1 -0"];
    shows(&mut tui, |screen| listed(screen) == expected);
    assert_has(pane(&mut tui, "j", "3 +second"), "2  by the user");
    gate.open();
    tui.keys(SWITCH).wait_for("Over.");
}

#[test]
fn odd_files_are_shown_for_what_they_are() {
    let script = r#"mv long.txt moved.txt; printf '\0\1' >blob.bin; chmod +x run.sh
        printf 'caf\xe8\n' >latin.txt; echo x >$'-a\n\e[2J\xff "b"'; seq 2000 >big.txt
        ln -s nowhere link; rm was-file; mkdir was-file; echo in >was-file/in; git init -q nested"#;
    let rig = Rig::calling([Reply::bash(script)]);
    rig.settings("changes: {maxFileBytes: 1000}");
    rig.file("long.txt", "a\nb\nc\n").file("run.sh", "true\n").file("latin.txt", b"caf\xe9\n");
    commit(rig.file("was-file", "file\n"));
    rig.file("mine.big", "x".repeat(5000));
    let mut tui = after_a_turn(&rig, &[], 80, 36);
    assert_snapshot!(pane(&mut tui, OPEN, "1 +x"));
    pane(&mut tui, "j", "Binary, or too large");
    assert_has(pane(&mut tui, "jj", r"1 +caf\xe8"), r"1 -caf\xe9");
    pane(&mut tui, "j", "A symbolic link");
    assert_has(pane(&mut tui, "j", "No line differs"), "long.txt -> moved.txt");
    pane(&mut tui, "j", "Made executable");
}

#[test]
fn a_long_diff_is_highlighted_and_scrolls() {
    let rig = Rig::calling([Reply::bash("echo 'fn main() {}' >a.rs; seq 30000 >b.txt")]);
    git(&rig, &["init", "-q"]);
    let mut tui = after_a_turn(&rig, &[], 80, 24);
    pane(&mut tui, OPEN, "+fn main");
    assert_ne!(tui.cell("fn main").fg, tui.cell("() {}").fg);
    pane(&mut tui, "<tab><enter>", " 1-19 of 20001");
    tui.shows("▸    1 +1");
    assert_has(pane(&mut tui, "jj<pagedown>", " 19-37 of 20001"), "▸   21 +21");
    assert_has(pane(&mut tui, "G", "19983-20001 of 20001"), "10000 more lines");
    pane(&mut tui, "k", "▸20000 +20000");
    pane(&mut tui, "g<esc>", "2 files changed");
}

#[test]
fn in_a_subfolder_it_has_the_files_that_git_ignores_too() {
    let rig = Rig::calling([
        write("./.env", "A=1\n"),
        write("brief.txt", "soon gone\n"),
        Reply::bash("rm brief.txt; echo b >>kept.txt; echo built >out.log"),
    ]);
    commit(rig.file(".gitignore", ".env\n*.log\n").file("sub/kept.txt", "a\n"));
    let mut tui = after_a_turn(&rig, &["--cwd", "sub"], 80, 24);
    let screen = pane(&mut tui, OPEN, "+A=1");
    assert_eq!(
        listed(&screen),
        ["added .env +1 -0", "modified kept.txt +1 -0", "added out.log +1 -0"]
    );
    pane(&mut tui, "j", "2 +b");
}

#[test]
fn without_checkpoints_it_shows_the_tools_edits_and_says_why() {
    let edit = json!({"file_path": "a.txt", "old_string": "one", "new_string": "two"});
    let calls = [write("a.txt", "one\n"), Reply::call("edit", edit), Reply::bash("touch b.txt")];
    let rig = Rig::calling(calls);
    rig.settings("changes: {every: never}");
    let mut tui = after_a_turn(&rig, &[], 80, 16);
    assert_snapshot!(pane(&mut tui, OPEN, "+two"));
}

#[test]
fn a_folder_that_is_no_repository_is_covered_too() {
    let rig = Rig::calling([Reply::bash("echo two >>a.txt; mkdir target; touch target/built")]);
    rig.file("a.txt", "one\n").file("Cargo.toml", "");
    let screen = pane(&mut after_a_turn(&rig, &[], 80, 16), OPEN, "2 +two");
    assert_eq!(listed(&screen), ["modified a.txt +1 -0"]);
    assert!(!rig.workspace.join(".git").exists());
}

#[test]
fn it_names_the_folder_that_broke_the_budget_and_covers_the_rest() {
    let rig = Rig::calling([Reply::bash("echo one >a.txt")]);
    rig.settings("changes: {maxFiles: 4}");
    for name in 0..9 {
        rig.file(format!("bulk/{name}"), "");
    }
    let screen = pane(&mut after_a_turn(&rig, &[], 100, 24), OPEN, "+one");
    assert_has(screen, "being over `changes.maxFiles` or `maxBytes`: bulk.");
}

#[test]
fn a_resumed_session_shows_its_earlier_changes_or_else_its_logged_edits() {
    for (every, files) in
        [("turn", &["added a.txt +2 -0", "added b +0 -0"][..]), ("never", &["added a.txt +2 -0"])]
    {
        let rig =
            Rig::new([write("a.txt", "one\n"), Reply::bash("touch b"), Reply::text("Before.")]);
        commit(rig.settings(&format!("changes: {{every: {every}}}")));
        rig.run(&["run", "go"]).succeeded();
        rig.settings("").file("mine.txt", "by the user\n");
        rig.model.script([Reply::bash("echo two >>a.txt"), Reply::text("Done.")]);
        let screen = pane(&mut after_a_turn(&rig, &["--continue"], 80, 24), OPEN, "2 +two");
        assert_eq!(listed(&screen), files);
        assert_has(&screen, "1 +one");
        assert_eq!(screen.contains("From before the resume: edits by file"), every == "never");
    }
}

#[test]
fn a_new_session_starts_with_no_changes() {
    let rig = Rig::calling([write("a.txt", "one\n")]);
    commit(&rig);
    let mut tui = after_a_turn(&rig, &[], 80, 24);
    pane(&mut tui, OPEN, "+one");
    tui.keys(SWITCH).keys("/new<enter>").wait_until_gone("Done.");
    assert_lacks(pane(&mut tui, SWITCH, "No changes in this session"), "a.txt");
}

#[test]
fn a_checkpoint_runs_no_program_that_the_git_config_names() {
    let rig = Rig::calling([Reply::bash("echo one >a.txt")]);
    commit(&rig);
    git(&rig, &["config", "filter.probe.clean", "touch .git/ran; cat"]);
    rig.file(".gitattributes", "* filter=probe\n");
    pane(&mut after_a_turn(&rig, &[], 80, 24), OPEN, "+one");
    assert!(!rig.workspace.join(".git/ran").exists());
}
