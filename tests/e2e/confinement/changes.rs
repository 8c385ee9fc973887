//! Files that change under a running sandbox, and links that a command makes.

use std::os::unix::process::CommandExt;

use serde_json::json;

use super::under_each_backend;
use crate::harness::{Gate, Reply, Rig, Running, assert_has, assert_lacks, wait_for};
use crate::jobs::start;

under_each_backend! {
    what_is_made_or_replaced_outside_gets_its_rule,
    a_command_cannot_open_another_folder_to_the_next_worker,
    a_link_that_keeps_changing_carries_no_file_tool_outside,
    a_terminal_is_held_like_a_command,
    nothing_outlives_a_killed_dsh,
    a_job_that_fails_on_a_denial_says_so,
}

/// Runs `before`, lets the user run `meanwhile`, and returns the results of `after`.
pub(super) fn interrupted(rig: &Rig, before: &str, meanwhile: &str, after: &[&str]) -> Vec<String> {
    let gate = Gate::default();
    let wait = Reply::stream().waits(&gate).calls("bash", json!({"command": ":"})).finish("stop");
    let after = after.iter().map(|command| Reply::bash(command));
    rig.model.script([Reply::bash(before), wait].into_iter().chain(after));
    rig.model.script([Reply::text("Done.")]);
    let running = rig.spawn(&["run", "go"]);
    rig.model.request(1);
    rig.outside(meanwhile);
    gate.open();
    running.finish().succeeded();
    rig.model.last().tool_results().split_off(2)
}

fn what_is_made_or_replaced_outside_gets_its_rule(backend: &str) {
    let rig = Rig::new([]);
    rig.under(backend, "").outside("echo old >~/.netrc; echo old >~/notes");
    let meanwhile = "mkdir ~/.ssh; echo key >~/.ssh/id
        for file in ~/.netrc ~/notes; do echo new >~/next; mv ~/next $file; done";
    let results =
        interrupted(&rig, ":", meanwhile, &["cat ~/.ssh/id", "cat ~/.netrc", "cat ~/notes"]);
    assert_has(&results[0], "[sandbox: ");
    assert_has(&results[1], "[sandbox: ");
    assert_eq!(results[2], "new\n");
}

#[test]
#[ignore = "needs bubblewrap"]
fn hooks_are_guarded_again_after_the_user_replaces_them_and_earlier_work_runs_on() {
    let rig = Rig::new([]);
    rig.under("bubblewrap", "").outside("git init -q; mkfifo go done");
    let before = "{ read <go; echo alive >done; } &";
    let meanwhile = "mv .git/hooks .git/aside; mkdir .git/hooks";
    let after = ["touch .git/hooks/pre-push", "echo >go; cat done"];
    let results = interrupted(&rig, before, meanwhile, &after);
    assert_has(&results[0], "[sandbox: file access denied");
    assert_eq!(results[1], "alive\n");
    assert_has(rig.logged("tool/result")[2]["meta"]["note"].to_string(), "The sandbox denied");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_workspace_that_is_the_home_keeps_its_secrets_and_settings() {
    let commands = [
        "cat .aws/key",
        "mv .config c",
        "touch .dsh/settings.yaml",
        "touch .gitconfig",
        "touch made",
    ];
    let rig = Rig::calling(commands.map(Reply::bash));
    rig.under("bubblewrap", "").file("../home/.aws/key", "").file("../home/.config/gh/key", "");
    let results = rig.file("../home/.gitconfig", "").results_with(&[
        "--cwd",
        "../home",
        "--sandbox=workspace-write",
    ]);
    let denied = results.iter().map(|it| it.contains("[sandbox: "));
    assert_eq!(Vec::from_iter(denied), [true, true, true, true, false], "{results:?}");
}

fn a_command_cannot_open_another_folder_to_the_next_worker(backend: &str) {
    for plant in [
        "echo gitdir: ../other/.git >.git",
        "echo gitdir: ../other/.git/worktrees/tree >.git",
        "ln -s ../other/.git .git",
        "mv ../tmp/added ../tmp/aside; ln -s ../other/.git ../tmp/added",
    ] {
        let rig = Rig::new([]);
        rig.under(backend, "").outside(&format!(
            "mkdir ../tmp/added; git init -q ../other; git -C ../other commit -q --allow-empty -m a
            git -C ../other worktree add -q ../tree; {plant}"
        ));
        rig.model.script([Reply::bash("touch ../other/.git/made"), Reply::text("Done.")]);
        rig.settings("sandbox-policy: {addDirs: [../tmp/added]}");
        assert_has(&rig.results()[0], "[sandbox: ");
    }
}

fn a_link_that_keeps_changing_carries_no_file_tool_outside(backend: &str) {
    let flip = "mkdir plain; echo plain >plain/id; ln -s plain way
        while :; do for to in ~/.ssh plain; do ln -s $to next; mv -T next way; done; done &";
    let calls = (0..40).flat_map(|count| {
        let write = json!({"file_path": format!("way/made-{count}"), "content": "x"});
        [Reply::call("read", json!({"file_path": "way/id"})), Reply::call("write", write)]
    });
    let rig = Rig::calling([Reply::bash(flip)].into_iter().chain(calls));
    let results = rig.under(backend, "").file("../home/.ssh/id", "the-key").results().concat();
    assert_has(&results, "plain\n");
    assert_has(&results, "does not allow reading");
    assert_lacks(&results, "the-key");
    assert_eq!(rig.outside("ls -A ~/.ssh"), "id\n");
}

fn a_terminal_is_held_like_a_command(backend: &str) {
    let text = "cat ~/.netrc; touch made ../made; echo end$((1+1))";
    let send = json!({"sessionId": "pty-1", "text": text, "wait_for": "end2"});
    let open = Reply::call("terminal_open", json!({"type": "shell"}));
    let rig = Rig::calling([open, Reply::call("terminal_send", send)]);
    let results = rig.under(backend, "").file("../home/.netrc", "the-key").results();
    assert_has(&results[1], ".netrc: Permission denied");
    assert_eq!(["made", "../made"].map(|it| rig.workspace.join(it).exists()), [true, false]);
}

fn a_job_that_fails_on_a_denial_says_so(backend: &str) {
    let output = |id| Reply::call("job_output", json!({"job_id": id, "wait": true}));
    let rig =
        Rig::calling([start("touch ~/made"), output("bash-1"), start("false"), output("bash-2")]);
    let results = rig.under(backend, "").results();
    assert_has(&results[1], "[sandbox: file access denied under workspace-write mode. If it");
    assert_lacks(&results[3], "[sandbox: ");
}

fn nothing_outlives_a_killed_dsh(backend: &str) {
    let rig =
        Rig::calling([Reply::bash("(trap '' TERM HUP; exec setsid sleep 600) & touch up; wait")]);
    let running = rig.under(backend, "").spawn(&["run", "go"]);
    wait_for("the command", || rig.workspace.join("up").exists());
    assert!(rig.processes().len() > 2);
    running.signal(rustix::process::Signal::KILL);
    wait_for("all to end", || rig.processes().is_empty());
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_repository_that_a_command_makes_is_guarded_from_the_next_call_on() {
    let hook = || Reply::bash("git init -q; touch .git/hooks/pre-push");
    let rig = Rig::calling([hook(), hook()]);
    let run = rig.under("bubblewrap", "").run(&["run", "go"]).succeeded();
    assert_has(&rig.model.last().tool_results()[0], ".git/hooks/pre-push was put back");
    assert_eq!(run.stderr.matches("The sandbox denied access.").count(), 1, "{}", run.stderr);
}

#[test]
fn a_repository_of_dotfiles_is_not_opened_to_a_folder_below_it() {
    let rig = Rig::calling([Reply::bash("touch ~/.git/made")]);
    rig.outside("git init -q ~; mkdir ~/project");
    assert_has(&rig.results_with(&["--cwd", "../home/project"])[0], "[sandbox: ");
}

#[test]
fn a_read_outside_the_workspace_is_marked_with_where_it_led() {
    let read = |path| Reply::call("read", json!({"file_path": path}));
    let glob = Reply::call("glob", json!({"pattern": "../home/n*"}));
    let rig = Rig::calling([read("file"), read("../added/file"), read("link"), glob]);
    rig.outside("mkdir ../added; touch file ../added/file ~/notes; ln -s ~/notes link");
    rig.results_with(&["--sandbox=danger-full-access", "--add-dir", "../added"]);
    let notes = rig.logged("tool/result").into_iter().map(|it| it["meta"]["note"].clone());
    let marked = |path| json!(format!("Outside the workspace: {}", rig.root.join(path).display()));
    assert_eq!(
        Vec::from_iter(notes),
        [json!(null), json!(null), marked("home/notes"), marked("home")]
    );
    rig.run(&["run", "--add-dir", "nowhere", "go"]).failed(2, &["--add-dir", "nowhere"]);
}

#[test]
fn a_card_tells_the_user_of_a_denial_and_of_a_read_outside() {
    let read = |path| Reply::call("read", json!({"file_path": path}));
    let rig = Rig::calling([read("~/notes"), read("~/.netrc"), Reply::bash("touch ~/made")]);
    let mut tui = rig.file("../home/notes", "").file("../home/.netrc", "").tui(&["go"], 100, 30);
    let screen = tui.wait_for("Done.").screen();
    assert_has(&screen, "Outside the workspace: /");
    assert_has(&screen, "The sandbox denied access. To allow it, use /sandbox.");
    assert_has(&screen, "The sandbox denied access. The model can ask you");
    assert_lacks(&screen, "[sandbox:");
}

/// As in a container: a user namespace in which no other namespace can be made.
#[test]
#[ignore = "needs bubblewrap"]
fn where_bubblewrap_cannot_run_landlock_takes_over_unless_it_was_ruled_out() {
    for (backend, result) in
        [("auto", "Permission denied"), ("bubblewrap", "bubblewrap does not run")]
    {
        let rig = Rig::calling([Reply::bash("touch ../made")]);
        let mut command = rig.under(backend, "").command(&["run", "go"]);
        // SAFETY: it makes one system call. With no user mapped, `exec` leaves no capability.
        unsafe {
            command.pre_exec(|| match libc::unshare(libc::CLONE_NEWUSER) {
                0 => Ok(()),
                _ => Err(std::io::Error::last_os_error()),
            })
        };
        Running::start(command).finish().succeeded();
        assert_has(&rig.model.last().tool_results()[0], result);
    }
}
