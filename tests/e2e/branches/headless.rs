//! `dsh session rewind`

use serde_json::{Value, json};

use super::disk_state::{assert_state, disk_state, shell};
use super::{exists, numbers, project};
use crate::harness::{Reply, Rig, assert_has, assert_lacks, wait_for};
use crate::jobs::until_exists;
use crate::panes::changes::git;

const AS_TEST: &str = "git -c user.name=Test -c user.email=test@example.com";

fn commits(rig: &Rig) -> String {
    shell(rig, &rig.workspace, "git log --format=%s")
}

#[test]
fn a_dry_run_names_the_files_and_a_skipped_one_stays() {
    let rig = project([&["rm a.txt; echo new >b.txt; touch c.txt"]]);
    rig.run(&["run", "go"]).succeeded();
    let id = rig.session_id();
    let report = rig.session(&format!("rewind {id} --dry-run --skip ./b.txt --json"));
    let report: Value = serde_json::from_str(&report).unwrap();
    let paths: Vec<_> = report["files"].as_array().unwrap().iter().map(|it| &it["path"]).collect();
    assert_eq!(paths, ["a.txt", "c.txt"]);
    assert_eq!(
        (&report["changed"], &report["kept"]),
        (&json!(false), &json!({"b.txt": "skipped"}))
    );
    assert!(!exists(&rig, "a.txt"));

    assert_has(rig.session(&format!("rewind {id} --skip b.txt")), "Rewound 2 files");
    assert_eq!((rig.read("a.txt"), rig.read("b.txt")), (numbers(), "new\n".to_owned()));
    rig.model.script([Reply::text("Noted.")]);
    rig.run(&["run", "-c", "next"]).succeeded();
    assert_has(rig.model.last().told(), "put files back to an earlier state: a.txt, c.txt");
    rig.run(&["session", "rewind", &id, "--turn", "9"]).failed(1, &["its last is 2"]);
}

#[test]
fn a_commit_stays_unless_it_is_asked_to_go_and_lost_history_comes_back_unasked() {
    let commit = format!("echo new >a.txt; {AS_TEST} commit -qam agent");
    let rig = project([&[&commit], &["git reset -q --hard HEAD~"]]);
    let before = disk_state(&rig);
    rig.run(&["run", "go"]).succeeded();
    let id = rig.session_id();
    let preview = rig.session(&format!("rewind {id} --dry-run"));
    assert_has(&preview, "HEAD has moved since");
    assert_has(&preview, "keep    .git (with `--git yes`");

    rig.run(&["run", "-c", "again"]).succeeded();
    assert_eq!(commits(&rig), "start\n");
    rig.session(&format!("rewind {id}"));
    assert_eq!((commits(&rig), rig.read("a.txt")), ("agent\nstart\n".into(), "new\n".into()));
    rig.session(&format!("rewind {id} --turn 1 --git yes"));
    assert_state(&rig, &before, "with git");
}

#[test]
fn a_commit_of_the_users_since_is_not_lost() {
    let commit = format!("echo new >a.txt; {AS_TEST} commit -qam agent");
    let rig = project([&[&commit]]);
    rig.run(&["run", "go"]).succeeded();
    git(rig.file("b.txt", "mine\n"), &["commit", "-qam", "mine"]);
    rig.session(&format!("rewind {}", rig.session_id()));
    assert_eq!(commits(&rig), "mine\nagent\nstart\n");
    assert_eq!((rig.read("a.txt"), rig.read("b.txt")), (numbers(), "mine\n".to_owned()));
}

#[test]
fn what_another_session_wrote_during_a_long_command_stays() {
    let slow = format!("echo slow >a.txt; sleep 1; {}", until_exists("theirs.txt"));
    let rig = project([&[&slow]]);
    let running = rig.spawn(&["run", "go"]);
    wait_for("the command", || rig.read("a.txt") == "slow\n");
    let id = rig.session_id();
    let write = Reply::call("write", json!({"file_path": "theirs.txt", "content": "theirs\n"}));
    rig.model.script_for("beside", [write, Reply::text("Written.")]);
    rig.run(&["run", "beside"]).succeeded();
    running.finish().succeeded();
    assert_has(rig.session(&format!("rewind {id}")), "theirs.txt (may be another session's)");
    assert_eq!((rig.read("a.txt"), rig.read("theirs.txt")), (numbers(), "theirs\n".to_owned()));
}

#[test]
fn a_link_that_took_a_folders_place_is_not_followed() {
    let rig = project([&["rm -r src; ln -s ../outside src"]]);
    rig.file("src/a.txt", "inside\n").file("../outside/a.txt", "outside\n");
    rig.run(&["run", "go"]).succeeded();
    rig.session(&format!("rewind {}", rig.session_id()));
    assert_eq!([rig.read("src/a.txt"), rig.read("../outside/a.txt")], ["inside\n", "outside\n"]);
}

#[test]
fn a_command_can_neither_read_nor_write_the_store() {
    let probe =
        "cat $DSH_HOME/checkpoints/*/store.sqlite | wc -c; rm -rf $DSH_HOME/checkpoints a.txt";
    let rig = project([&[probe]]);
    rig.run(&["run", "go"]).succeeded();
    assert!(rig.model.last().tool_results()[0].lines().any(|line| line == "0"));
    rig.session(&format!("rewind {}", rig.session_id()));
    assert_eq!(rig.read("a.txt"), numbers());
}

#[test]
fn going_back_exactly_spares_the_users_branch_and_stash_unless_git_is_asked_for() {
    let rig = project([&["echo new >a.txt; git add a.txt"]]);
    rig.run(&["run", "go"]).succeeded();
    let mine =
        format!("git checkout -qb mine; {AS_TEST} commit -qm mine; echo x >b.txt; {AS_TEST} stash");
    shell(&rig, &rig.workspace, &mine);
    let id = rig.session_id();
    assert_has(rig.session(&format!("rewind {id} --exactly --git yes --dry-run")), "mine goes");
    rig.session(&format!("rewind {id} --exactly"));
    assert_eq!((commits(&rig), rig.read("a.txt")), ("mine\nstart\n".to_owned(), numbers()));
    assert_has(shell(&rig, &rig.workspace, "git stash list"), "stash@{0}");
}

#[test]
fn what_may_be_the_last_form_of_a_file_stays() {
    let rig = project([&["tail -c 500 big.db >big.small; rm big.db"], &["mv a.txt c.txt"]]);
    rig.settings("changes: {maxFileBytes: 1000}").file("big.db", "x".repeat(2000));
    rig.run(&["run", "go"]).succeeded();
    let id = rig.session_id();
    assert_has(rig.session(&format!("rewind {id}")), "big.small (may be all that is left");
    rig.run(&["run", "-c", "again"]).succeeded();
    rig.session(&format!("rewind {id} --skip a.txt"));
    assert!(exists(&rig, "big.small") && exists(&rig, "c.txt"));
}

#[test]
fn a_folder_that_comes_to_look_like_a_venv_is_still_put_back() {
    let rig = project([&["rm src/*; touch src/pyvenv.cfg Cargo.toml; rm target/*"]]);
    let before = disk_state(rig.file("src/m.py", "mine\n").file("target/list", "mine\n"));
    rig.run(&["run", "go"]).succeeded();
    rig.session(&format!("rewind {}", rig.session_id()));
    assert_state(&rig, &before, "after the rewind");
}

#[test]
fn work_in_another_worktree_of_the_repository_is_left_alone() {
    let rig = project([&[&format!("touch begun; {}", until_exists("../amended"))]]);
    git(&rig, &["worktree", "add", "-qb", "feature", "../beside"]);
    let running = rig.spawn(&["run", "go"]);
    wait_for("the command", || exists(&rig, "begun"));
    let beside = rig.root.join("beside");
    shell(
        &rig,
        &beside,
        &format!("echo x >a.txt; {AS_TEST} commit -qam mine --amend; touch ../amended"),
    );
    running.finish().succeeded();
    rig.session(&format!("rewind {}", rig.session_id()));
    assert_eq!(shell(&rig, &beside, "git log --format=%s; git status --short"), "mine\n");
}

#[test]
fn what_the_user_did_in_git_during_a_long_command_stays_while_what_was_lost_comes_back() {
    let command = format!("touch begun; {}; sleep 1.1", until_exists("$HOME/done"));
    for place in [&[][..], &["--worktree=task"]] {
        let rig = project([&[&command]]);
        shell(&rig, &rig.workspace, "git branch old; git branch feature");
        let running = rig.spawn(&[&["run"], place, &["go"]].concat());
        let has_begun = format!("find {} -name begun | head -1", rig.root.display());
        wait_for("the command", || !shell(&rig, &rig.workspace, &has_begun).is_empty());
        let meanwhile = format!(
            "echo stashed >a.txt; {AS_TEST} stash -q; git branch -qD old; git branch mine
            echo new >a.txt; {AS_TEST} commit -qm later a.txt; touch ~/done"
        );
        shell(&rig, &rig.workspace, &meanwhile);
        running.finish().succeeded();
        let state = "git log --format=%s; git stash list; git diff --cached --stat";
        let before = shell(&rig, &rig.workspace, state);
        let told = rig.session(&format!("rewind {}", rig.session_id()));
        assert_has(&told, "old comes back");
        assert_has(told.split_once("`--git yes`").unwrap().1, "a stash goes");
        assert_eq!(shell(&rig, &rig.workspace, state), before, "{told}");
        assert_eq!(shell(&rig, &rig.workspace, "git branch --list old mine"), "  mine\n  old\n");
    }
}

#[test]
fn what_a_long_command_destroyed_comes_back_and_leaves_git_in_agreement_with_itself() {
    let commit = format!("echo mine >a.txt; {AS_TEST} commit -qam mine");
    let staged = "git diff --cached --name-only";
    let cases = [
        (format!("git branch -D old; {commit}; git switch -q --detach other"), staged, ""),
        (
            format!("git branch -D old; {commit}; {AS_TEST} merge other"),
            "git show -s --format=%s HEAD MERGE_HEAD",
            "mine\nother\n",
        ),
        (
            format!("git stash clear; echo newer >a.txt; {AS_TEST} stash"),
            "git show stash@{0}:a.txt stash@{1}:a.txt",
            "newer\nolder\n",
        ),
        ("git branch -m old old/x".to_owned(), "git branch --list 'old*'", "  old\n"),
    ];
    for (command, question, expected) in cases {
        let rig = project([&[&format!("{command}; sleep 1.1")]]);
        let before = format!(
            "git branch old; git switch -qc other; echo other >a.txt; {AS_TEST} commit -qam other
            git switch -q -; echo older >a.txt; {AS_TEST} stash -q"
        );
        shell(&rig, &rig.workspace, &before);
        rig.run(&["run", "go"]).succeeded();
        let told = rig.session(&format!("rewind {}", rig.session_id()));
        assert_eq!(shell(&rig, &rig.workspace, question), expected, "{command}: {told}");
        shell(&rig, &rig.workspace, "git rev-parse --verify old");
    }
}

#[test]
fn skipping_the_old_name_of_a_file_that_was_moved_and_edited_keeps_the_new_one() {
    let rig = project([&["mv a.txt moved.txt; echo more >>moved.txt; touch other"]]);
    rig.run(&["run", "go"]).succeeded();
    rig.session(&format!("rewind {} --skip a.txt", rig.session_id()));
    assert!(exists(&rig, "moved.txt") && !exists(&rig, "other"));
}

#[test]
fn a_head_that_names_a_hidden_file_does_not_bring_it_into_the_log() {
    let token = "ab".repeat(20);
    for head in ["ref: $HOME/.ssh/token", "ref: refs/../../../home/.ssh/token", "ref: refs/link"] {
        let point = format!("ln -s $HOME/.ssh/token .git/refs/link; echo \"{head}\" >.git/HEAD");
        let rig = project([&[&point, "true"]]);
        rig.file("../home/.ssh/token", &token).run(&["run", "go"]).succeeded();
        assert_eq!(rig.logged("checkpoint/taken").len(), 2);
        assert_lacks(rig.read(rig.log_path()), &token);
    }
}

#[test]
fn a_file_that_was_moved_from_where_no_checkpoint_reaches_stays() {
    let rig = project([&["mv node_modules/pkg vendor; cp -p node_modules/other.js copy.js"]]);
    rig.file("node_modules/pkg/i.js", "patched\n").file("node_modules/other.js", "other\n");
    // The files must be older than the step by more than a tick of the clock.
    std::thread::sleep(std::time::Duration::from_millis(50));
    rig.run(&["run", "go"]).succeeded();
    assert_has(rig.session(&format!("rewind {}", rig.session_id())), "keep    vendor/i.js");
    assert!(exists(&rig, "vendor/i.js") && !exists(&rig, "copy.js"));
}

#[test]
fn after_the_users_own_git_commands_the_index_fits_head_and_a_lost_stash_is_named() {
    let rig = project([&["git stash clear; git reset -q --hard HEAD~"]]);
    git(rig.file("a.txt", "second\n"), &["commit", "-qam", "second"]);
    git(rig.file("b.txt", "stashed\n"), &["stash", "-q"]);
    let stash = shell(&rig, &rig.workspace, "git rev-parse --short=12 stash");
    rig.run(&["run", "go"]).succeeded();
    git(rig.file("b.txt", "mine\n"), &["stash", "-q"]);
    git(rig.file("c.txt", "mine\n"), &["add", "c.txt"]);
    let told = rig.session(&format!("rewind {}", rig.session_id()));
    assert_has(told, &format!("It was at {}.", stash.trim()));
    assert_eq!(shell(&rig, &rig.workspace, "git status --short"), "?? c.txt\n");
    assert_eq!(commits(&rig), "second\nstart\n");
}
