//! Tasks in worktrees: `--worktree`, `/finish` and `dsh worktree`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{Gate, Reply, Rig, Tui, assert_has, assert_lacks, wait_for};
use crate::host::hosts;

/// A repository on `main`, with `a.txt` committed and `.env` and `*.local` ignored.
pub fn project(calls: &[&str]) -> Rig {
    let rig = Rig::calling(calls.iter().map(|command| Reply::bash(command)));
    rig.file("../home/.gitconfig", "[user]\nname = Test\nemail = test@example.com\n");
    rig.file("a.txt", "one\n").file(".gitignore", ".env\n*.local\n");
    sh(&rig, "git init -q -b main && git add . && git commit -qm start");
    rig
}

/// Runs a script in the original, and returns what it printed.
#[track_caller]
pub fn sh(rig: &Rig, script: &str) -> String {
    let mut bash = Command::new("bash");
    bash.args(["-c", script]).current_dir(&rig.workspace).env_clear().envs(&rig.env);
    let output = bash.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim_end().to_owned()
}

/// One more turn, in which the model runs `command`.
pub fn next_turn(rig: &Rig, command: &str) {
    rig.model.script([Reply::bash(command), Reply::text("Done again.")]);
}

fn last_result(rig: &Rig) -> String {
    rig.model.last().tool_results().pop().unwrap()
}

#[track_caller]
pub fn listed(rig: &Rig) -> Vec<Value> {
    serde_json::from_str(&rig.run(&["worktree", "list", "--json"]).succeeded().stdout).unwrap()
}

#[track_caller]
pub fn folder(rig: &Rig) -> PathBuf {
    let [only] = listed(rig).try_into().unwrap();
    only["folder"].as_str().unwrap().into()
}

#[track_caller]
fn assert_nothing_is_left(rig: &Rig) {
    let entries = fs::read_dir(rig.home.join("worktrees")).unwrap();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    assert_eq!(Vec::from_iter(names.filter(|name| !name.starts_with('.'))), [""; 0]);
    assert_eq!(sh(rig, "git branch --list 'dsh/*'; git worktree list | tail -n +2"), "");
}

fn executable(path: &Path, script: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, format!("#!/bin/sh\n{script}\n")).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

#[track_caller]
fn after_first_turn(rig: &Rig) -> Tui {
    let mut tui = rig.tui(&["--worktree=fix", "change a"], 100, 40);
    tui.wait_for("Done.").idle();
    tui
}

#[test]
fn a_run_works_on_its_own_branch_and_a_script_merges_it() {
    let rig =
        project(&["cat a.txt; ls -A; echo b >b.txt; git add .; git commit -qm b; echo c >c.txt"]);
    rig.file("a.txt", "not committed\n").file("notes.txt", "mine");
    let run =
        rig.run(&["run", "--json", "--worktree", "Please fix the flaky retry test"]).succeeded();
    assert_eq!(last_result(&rig).trim(), "one\n.git\n.gitignore\na.txt");
    assert_has(&run.stderr, "without the changes to 2 files");
    assert_has(
        &run.stderr,
        "on the branch dsh/fix-flaky-retry; `dsh worktree merge fix-flaky-retry`",
    );
    let entered: Value = serde_json::from_str(run.stdout.lines().next().unwrap()).unwrap();
    assert_eq!(entered["type"], "worktree/entered");
    assert_eq!(entered["data"]["branch"], "dsh/fix-flaky-retry");
    assert_eq!(entered["data"]["folder"], folder(&rig).to_str().unwrap());
    assert!(folder(&rig).starts_with(&rig.home) && !rig.workspace.join("b.txt").exists());

    let merge = rig.run(&["worktree", "merge", "fix-flaky-retry", "-m", "Add c"]).succeeded();
    assert_eq!(merge.stdout, "Merged dsh/fix-flaky-retry into main.\n");
    assert_eq!(sh(&rig, "git log --format=%s"), "Add c\nb\nstart");
    assert_eq!(sh(&rig, "git status --short"), " M a.txt\n?? notes.txt");
    assert_nothing_is_left(&rig);
}

#[test]
fn an_untouched_one_leaves_nothing_and_its_session_gets_it_back() {
    let rig = project(&["git status; pwd"]);
    rig.run(&["run", "--worktree=look", "look"]).succeeded();
    let first = last_result(&rig);
    assert_nothing_is_left(&rig);
    assert_has(rig.run(&["session", "list"]).succeeded().stdout, "look");

    next_turn(&rig, "git status; pwd; touch made");
    rig.run(&["run", "-c", "now do it"]).succeeded();
    assert_eq!(last_result(&rig), first);
    assert!(folder(&rig).join("made").exists());
    next_turn(&rig, "ls made");
    rig.run(&["run", "--worktree=dsh/look", "another session"]).succeeded();
    assert_eq!(last_result(&rig).trim(), "made");
}

#[test]
fn started_inside_one_it_is_that_task_and_not_another_project() {
    let rig = project(&["touch made"]);
    rig.run(&["run", "--worktree=w", "first"]).succeeded();
    let inside = folder(&rig).display().to_string();
    next_turn(&rig, "true");
    rig.run(&["run", "in the original"]).succeeded();
    next_turn(&rig, "ls made");
    rig.run(&["run", "--cwd", &inside, "-c", "go on"]).succeeded();
    assert_eq!(rig.model.last().tool_results().len(), 2);
    assert_eq!(last_result(&rig).trim(), "made");

    next_turn(&rig, "touch other");
    rig.run(&["run", "--cwd", &inside, "--worktree=sibling", "go"]).succeeded();
    assert_eq!(listed(&rig)[0]["base"], "main");
    let mut merge = rig.command(&["worktree", "merge", "w"]);
    assert!(merge.current_dir(&inside).output().unwrap().status.success());
    assert!(rig.workspace.join("made").exists());
}

#[test]
fn deleting_its_session_leaves_work_alone() {
    for work in ["echo x >only.local", "git commit -q --allow-empty -m empty"] {
        let rig = project(&[work]);
        rig.run(&["run", "--worktree=w", "go"]).succeeded();
        let deleted = rig.run(&["session", "delete", &rig.session_id()]).succeeded();
        assert_has(deleted.stderr, "so it stays");
        assert_eq!(listed(&rig)[0]["holdsWork"], true);
        assert_has(rig.run(&["worktree", "discard", "w"]).succeeded().stdout, "Discarded dsh/w.");
        assert_nothing_is_left(&rig);
    }
}

#[test]
fn a_kept_branch_can_be_taken_up_again() {
    let rig = project(&["echo two >a.txt; pwd"]);
    rig.run(&["run", "--worktree=w", "go"]).succeeded();
    rig.run(&["session", "replay", &rig.session_id()]).succeeded();
    rig.run(&["worktree", "keep", "w"]).succeeded();
    assert_eq!(listed(&rig).len(), 0);
    next_turn(&rig, "cat a.txt");
    rig.run(&["run", "-c", "look"]).succeeded();
    assert_eq!(last_result(&rig).trim(), "two");
    assert_eq!(sh(&rig, "git show dsh/w:a.txt main:a.txt"), "two\none");
}

#[test]
fn a_merge_that_cannot_be_made_changes_nothing_in_the_original() {
    let rig = project(&["echo task >a.txt; echo task >x.local; git add -f x.local"]);
    rig.run(&["run", "--worktree=w", "go"]).succeeded();
    let merge = || rig.run(&["worktree", "merge", "w"]);
    sh(&rig, "git config merge.autoStash true; echo mine >a.txt");
    merge().failed(1, &["nothing is merged", "a.txt"]);
    assert_eq!(sh(&rig, "git status --short; cat a.txt; git stash list"), " M a.txt\nmine");

    sh(&rig, "git checkout -q a.txt; echo mine >x.local");
    merge().failed(1, &["nothing is merged", "x.local"]);
    assert_eq!(sh(&rig, "cat a.txt x.local"), "one\nmine");

    sh(&rig, "echo main >a.txt; git commit -qam main");
    merge().failed(1, &["these files conflict: a.txt"]);
    let in_worktree = format!("git -C {} status --short", folder(&rig).display());
    assert_eq!(sh(&rig, &format!("git status --short; {in_worktree}; cat a.txt")), "main");
}

#[test]
fn it_merges_into_the_branch_that_it_started_from() {
    let rig = project(&["echo b >b.txt"]);
    rig.run(&["run", "--worktree=w", "go"]).succeeded();
    sh(&rig, "echo two >a.txt; git commit -qam two; git switch -qc other");
    rig.run(&["worktree", "merge", "w"]).succeeded();
    let history = sh(&rig, "git log --first-parent --format=%s main");
    assert_eq!(history, "Merge branch 'dsh/w'\ntwo\nstart");
    assert_eq!(sh(&rig, "git show main:a.txt main:b.txt; git status -sb"), "two\nb\n## other");
}

#[test]
fn many_start_and_merge_at_once() {
    let rig = project(&[]);
    let prompts = ["add a file now: 1", "add a file now: 2", "add a file now: 3"];
    for (number, prompt) in prompts.iter().enumerate() {
        rig.model
            .script_for(prompt, [Reply::bash(&format!("touch {number}")), Reply::text("Done.")]);
    }
    for running in prompts.map(|prompt| rig.spawn(&["run", "--worktree", prompt])) {
        running.finish().succeeded();
    }
    let names = ["add-file-now", "add-file-now-2", "add-file-now-3"];
    for running in names.map(|name| rig.spawn(&["worktree", "merge", name])) {
        running.finish().succeeded();
    }
    assert_eq!(sh(&rig, "git status --short; git ls-files '?'"), "0\n1\n2");
    assert_nothing_is_left(&rig);
}

#[test]
fn it_gets_the_ignored_files_that_are_named_and_nothing_that_is_hidden() {
    let rig = project(&["find . -type f | sort; git status --short; touch made"]);
    rig.file("private/key.txt", "hidden")
        .file(".worktreeinclude", "\u{feff}.env\r\n# x\r\nloose*\r\n");
    sh(&rig, "git add .; git commit -qm more; echo loose.txt >>.gitignore");
    rig.file(".env", "A=1").file("sub/.env", "B=2").file("loose.txt", "").file("loose.md", "");
    rig.file("db.local", "").file("other.local", "");
    let hidden = rig.workspace.join("private");
    let settings = rig
        .read(rig.home.join("settings.yaml"))
        .replace("sandbox: {", &format!("sandbox: {{hidden: [{}], ", hidden.display()));
    rig.home_file("settings.yaml", settings + "changes: {copyIgnored: [db.local]}");
    rig.run(&["run", "--worktree=w", "go"]).succeeded();
    let expected = "./.env ./.git ./.gitignore ./.worktreeinclude ./a.txt ./db.local ./sub/.env";
    assert_eq!(last_result(&rig).trim().replace('\n', " "), expected);
    rig.run(&["worktree", "merge", "w"]).succeeded();
    assert_eq!(sh(&rig, "git show --name-status --format="), "A\tmade");
}

#[test]
fn with_no_setup_the_model_is_told_once_that_dependencies_may_be_missing() {
    let rig = project(&["touch made"]);
    rig.run(&["run", "--worktree=w", "go"]).succeeded();
    next_turn(&rig, "true");
    rig.run(&["run", "-c", "go"]).succeeded();
    assert_eq!(rig.model.last().told().matches("installed dependencies").count(), 1);
}

#[test]
fn a_projects_setup_needs_trust_runs_once_in_the_sandbox_and_tells_its_failure() {
    let rig = project(&["cat built.local"]);
    let outside = rig.root.join("outside");
    let setup = format!("echo built >>built.local; touch {}; test -e go.local", outside.display());
    rig.file(".dsh/settings.yaml", format!("worktrees: {{setup: '{setup}'}}"));
    rig.run(&["run", "--worktree=w", "go"]).succeeded();
    assert_has(last_result(&rig), "No such file");

    next_turn(&rig, "cat built.local; touch go.local");
    let failed = rig.run(&["run", "-c", "--trust-project", "go"]).succeeded();
    assert_has(failed.stderr, "set-up command");
    assert_has(rig.model.last().told(), "[exit code: 1]");
    for _ in 0..2 {
        next_turn(&rig, "cat built.local");
        rig.run(&["run", "-c", "--trust-project", "go"]).succeeded();
        assert_eq!(last_result(&rig).trim(), "built\nbuilt");
    }
    assert!(!outside.exists());
}

#[test]
fn settings_that_are_trusted_at_the_start_count_for_the_new_worktree() {
    let rig = project(&["cat built.local"]);
    let settings =
        "changes: {copyIgnored: [db.local]}\nworktrees: {setup: cp db.local built.local}";
    rig.file(".dsh/settings.yaml", settings).file("db.local", "rows");
    let mut tui = rig.tui(&["--worktree", "go"], 100, 40);
    tui.asks("Trust these files?").picks("Trust").wait_for("Done.").idle();
    assert_eq!(last_result(&rig).trim(), "rows");
    assert_eq!(tui.keys("<ctrl+d>").finish(), Some(0));
    assert_nothing_is_left(&rig);
}

#[test]
fn a_rewind_of_the_chat_and_a_subagent_stay_in_the_worktree() {
    let rig = project(&["touch first"]);
    let mut tui = after_first_turn(&rig);
    rig.model.script([Reply::text("Second.")]);
    tui.turn("again", "Second.").keys("/fork<enter>").asks("again").keys("<enter>");
    tui.wait_for("› again").wait_until_gone("▸").keys("<ctrl+c>");
    rig.model.script_for("help out", [Reply::bash("touch helped"), Reply::text("Helped.")]);
    let delegate = Reply::call("subagent", json!({"prompt": "help out"}));
    rig.model.script([delegate, Reply::bash("touch forked"), Reply::text("Third.")]);
    tui.turn("go on", "Third.");
    let look = format!("ls; cd {}; ls", folder(&rig).display());
    assert_eq!(sh(&rig, &look), "a.txt\na.txt\nfirst\nforked\nhelped");
    assert_eq!(rig.logs().len(), 3);
}

#[test]
fn the_originals_instructions_hooks_and_rules_hold_though_they_are_not_committed() {
    let rig = project(&["rm a.txt", "cat hooked"]);
    let hook = json!([{"hooks": [{"type": "command", "command": "echo ran >hooked"}]}]);
    let settings =
        json!({"permissions": {"deny": ["Bash(rm:*)"]}, "hooks": {"UserPromptSubmit": hook}});
    rig.file(".claude/settings.local.json", settings.to_string());
    rig.file("CLAUDE.local.md", "Answer in rhyme.");
    rig.run(&["run", "--trust-project", "--worktree", "go"]).succeeded();
    assert_has(rig.model.last().told(), "Answer in rhyme.");
    assert_eq!(last_result(&rig).trim(), "ran");
    assert!(folder(&rig).join("a.txt").exists() && !rig.workspace.join("hooked").exists());
}

#[test]
fn a_rewind_takes_back_files_and_commits_in_the_worktree_alone() {
    let rig = project(&["echo two >a.txt; git commit -qam two", "git reset -q --hard HEAD~"]);
    rig.run(&["run", "--worktree=w", "go"]).succeeded();
    next_turn(&rig, "echo three >a.txt; git commit -qam three");
    rig.run(&["run", "-c", "again"]).succeeded();
    next_turn(&rig, "git reset -q --hard HEAD~; touch stray");
    rig.run(&["run", "-c", "wreck it"]).succeeded();
    rig.run(&["session", "rewind", &rig.session_id()]).succeeded();
    let look = "git status --short; git log --format=%s; cat a.txt";
    assert_eq!(sh(&rig, &format!("cd {}; {look}", folder(&rig).display())), "three\nstart\nthree");
    assert_eq!(sh(&rig, look), "start\none");
    rig.run(&["worktree", "merge", "w"]).succeeded();
    rig.run(&["session", "rewind", &rig.session_id(), "--turn=2"]).failed(1, &["been removed"]);
}

#[test]
fn commit_hooks_run_in_the_sandbox_and_can_be_passed_over() {
    let rig = project(&["touch b.txt"]);
    let outside = rig.root.join("outside");
    let hook = format!(
        "touch {}; git config core.fsmonitor ./x; echo lint failed; exit 1",
        outside.display()
    );
    executable(&rig.workspace.join(".git/hooks/pre-commit"), &hook);
    rig.run(&["run", "--worktree=w", "go"]).succeeded();
    rig.run(&["worktree", "merge", "w"]).failed(1, &["lint failed", "--no-verify"]);
    assert_lacks(rig.read(".git/config"), "fsmonitor");
    rig.run(&["worktree", "merge", "w", "--no-verify"]).succeeded();
    assert!(rig.workspace.join("b.txt").exists() && !outside.exists());
}

#[test]
fn a_submodule_is_checked_out_and_its_commits_reach_the_original() {
    let rig = project(&["cat lib/lib.txt; echo better >lib/lib.txt"]);
    sh(
        &rig,
        "git init -q ../lib; echo lib >../lib/lib.txt; git -C ../lib add .; git -C ../lib commit -qm lib
        git -c protocol.file.allow=always submodule -q add ../lib; git commit -qm lib; rm -rf ../lib",
    );
    rig.run(&["run", "--worktree=w", "go"]).succeeded();
    assert_eq!(last_result(&rig).trim(), "lib");
    rig.run(&["worktree", "merge", "w"]).succeeded();
    assert_eq!(sh(&rig, "git submodule -q update; cat lib/lib.txt"), "better");
    assert_nothing_is_left(&rig);
}

#[test]
fn a_subfolder_stays_the_workspace() {
    let rig = project(&["ls; touch new; git add new; git commit -qm new"]);
    sh(rig.file("app/main.txt", ""), "git add .; git commit -qm app");
    rig.run(&["run", "--cwd", "app", "--worktree=w", "go"]).succeeded();
    assert_eq!(last_result(&rig).trim(), "main.txt");
    rig.run(&["worktree", "merge", "w"]).succeeded();
    assert!(rig.workspace.join("app/new").exists());
}

#[test]
fn without_a_repository_it_is_a_copy() {
    let rig = Rig::calling([Reply::bash("echo task >a.txt; touch b.txt")]);
    rig.file("a.txt", "one\n").run(&["run", "--worktree=w", "go"]).succeeded();
    rig.file("a.txt", "mine\n").run(&["worktree", "merge", "w"]).failed(1, &["conflict: a.txt"]);
    assert_eq!(sh(&rig, "cat *"), "mine");
    rig.run(&["worktree", "merge", "w", "--overwrite"]).succeeded();
    assert_eq!(sh(&rig, "ls; cat *"), "a.txt\nb.txt\ntask");
    assert_eq!(listed(&rig).len(), 0);
}

#[test]
fn what_cannot_be_done_is_refused_before_the_original_is_touched() {
    let rig = project(&[]);
    rig.run(&["run", "--worktree=../x", "go"]).failed(2, &["it names a branch"]);
    rig.run(&["run", "in the original"]).succeeded();
    let resumed = rig.run(&["run", "--worktree", "-r", &rig.session_id(), "go"]);
    resumed.failed(1, &["works in the original folder"]);
    rig.run(&["run", "--worktree=w", "-c", "go"]).failed(1, &["no session in such a worktree"]);
    rig.run(&["worktree", "merge", "none"]).failed(1, &["no worktree called `none`"]);
    sh(&rig, "git switch -qc dsh/here");
    rig.run(&["run", "--worktree=here", "go"]).failed(1, &["cannot make the worktree", "dsh/here"]);
    rig.home_file("cordis.patch.yml", "- {id: worktrees, disabled: true}");
    rig.run(&["run", "--worktree", "go"]).failed(1, &["taskWorktrees"]);
    assert_eq!(rig.model.requests().len(), 1);
}

#[test]
fn one_that_is_in_use_is_not_finished_from_outside() {
    let rig = project(&[]);
    let gate = Gate::default();
    rig.model.script_for("slow", [Reply::stream().waits(&gate).says("Late.").finish("stop")]);
    let running = rig.spawn(&["run", "--worktree=w", "slow"]);
    wait_for("the request", || !rig.model.requests().is_empty());
    assert_eq!(listed(&rig)[0]["inUse"], true);
    rig.run(&["worktree", "discard", "w"]).failed(1, &["another dsh works in"]);
    gate.open();
    running.finish().succeeded();
    assert_nothing_is_left(&rig);
}

#[test]
fn the_agent_resolves_a_conflict_and_the_task_is_finished_again() {
    let rig = project(&["echo task >a.txt"]);
    let mut tui = after_first_turn(&rig);
    assert_eq!(hosts(&rig)[0]["branch"], "dsh/fix");
    sh(&rig, "echo main >a.txt; git commit -qam main");
    next_turn(&rig, "cat a.txt");
    tui.keys("/finish<enter>").picks("Merge into main").picks("Have the agent resolve it");
    tui.wait_for("Done again.").idle();
    assert_has(last_result(&rig), "task\n=======\nmain");

    rig.model.script([Reply::bash("echo both >a.txt"), Reply::text("Resolved.")]);
    tui.keys("/finish<enter>").picks("Merge into main").picks("Have the agent resolve it");
    tui.wait_for("Resolved.").idle();
    tui.keys("/finish<enter>").picks("Merge into main").wait_for("This is a new session");
    assert_eq!(sh(&rig, "git status --short; cat a.txt"), "both");
    let history = sh(&rig, "git log --first-parent --format=%s");
    assert_eq!(history, "Merge branch 'dsh/fix'\nmain\nstart");
    assert_nothing_is_left(&rig);
}

#[test]
fn quitting_offers_to_finish() {
    let rig = project(&["echo task >a.txt"]);
    let mut tui = after_first_turn(&rig);
    assert_eq!(tui.keys("<ctrl+d>").picks("Leave it for later").finish(), Some(0));
    assert_has(tui.text(), "the work is in");

    let mut tui = rig.tui(&["-c"], 100, 40);
    tui.wait_for("on the branch dsh/fix").keys("<ctrl+d>").picks("Discard").picks("Keep it");
    tui.wait_until_gone("for good").keys("<ctrl+d>").picks("Keep the branch");
    assert_eq!(tui.finish(), Some(0));
    assert_eq!(sh(&rig, "git show --format=%s --name-only dsh/fix"), "change a\n\na.txt");
    assert_eq!(listed(&rig).len(), 0);
}
