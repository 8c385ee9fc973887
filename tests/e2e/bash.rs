//! The `bash` tool, and the worker that runs it.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::harness::{Gate, Reply, Rig, Running, assert_has, assert_lacks, wait_for};

fn results<const N: usize>(commands: [&str; N]) -> [String; N] {
    Rig::calling(commands.map(Reply::bash)).results().try_into().unwrap()
}

/// Waits for a command to write a process id to a file.
pub fn pid_in(rig: &Rig, file: &str) -> Pid {
    assert!(std::env::var("DSH_TEST_BACKEND").is_err(), "under bubblewrap, it is another process");
    let read = || fs::read_to_string(rig.workspace.join(file)).unwrap_or_default();
    wait_for(file, || read().ends_with('\n'));
    Pid::from_raw(read().trim().parse().unwrap()).unwrap()
}

pub fn is_running(pid: Pid) -> bool {
    let stat = fs::read_to_string(format!("/proc/{}/stat", pid.as_raw_nonzero()));
    stat.is_ok_and(|stat| !stat.contains(") Z "))
}

/// The path in a note such as `[… is in PATH]`.
pub fn saved_path(result: &str) -> &str {
    result
        .split_once(" in /")
        .map(|(before, _)| &result[before.len() + 4..])
        .unwrap()
        .split(']')
        .next()
        .unwrap()
}

#[test]
fn a_result_has_both_streams_and_how_it_ended() {
    let rig = Rig::calling(
        ["echo hi", "true", "printf out; echo err >&2; exit 3", "kill -SEGV $$"].map(Reply::bash),
    );
    let expected = [
        "hi\n",
        "(no output)",
        "outerr\n[exit code: 3]",
        "(no output)\n[killed by signal: SIGSEGV]",
    ];
    assert_eq!(rig.results(), expected);
    let logged = rig.logged("tool/result");
    assert_eq!(
        logged[0]["meta"],
        json!({"body": {"kind": "output", "text": "hi\n"}, "activity": "write"})
    );
    let body = json!({"kind": "output", "text": "outerr\n"});
    assert_eq!(
        logged[2]["meta"],
        json!({"summary": "exit 3", "failed": true, "body": body, "activity": "write"})
    );
}

#[test]
fn odd_arguments_run_or_say_what_to_do() {
    let rig = Rig::calling(
        [
            json!({"command": "basename $PWD", "workdir": "a b"}),
            json!({"command": "pwd", "workdir": "~", "timeoutMs": -1, "run_in_background": false}),
            json!({"command": "pwd", "workdir": "missing"}),
            json!({"command": "touch ran", "run_in_background": "later"}),
            json!({"command": " "}),
            json!({"command": "-x"}),
        ]
        .map(|arguments| Reply::call("bash", arguments)),
    );
    let results = rig.file("a b/keep", "").results();
    assert_eq!(results[0], "a\n");
    assert_eq!(results[1], format!("{}/home\n", rig.root.display()));
    assert_has(&results[2], "there is no folder");
    assert_has(&results[3], "run_in_background");
    assert!(!rig.workspace.join("ran").exists());
    assert_has(&results[4], "is empty");
    assert_has(&results[5], "-x: command not found");
}

#[test]
fn secrets_stay_out_of_the_environment() {
    let rig = Rig::calling([Reply::bash("env; git config a.b")])
        .with_env("my_token", "hush")
        .with_env("DSH_OTHER", "hush")
        .with_env("PLAIN", "kept")
        .with_env("GIT_PAGER", "less")
        .with_env("GIT_CONFIG_COUNT", "1")
        .with_env("GIT_CONFIG_KEY_0", "a.b")
        .with_env("GIT_CONFIG_VALUE_0", "c");
    let env = rig.results().remove(0);
    assert_lacks(&env, "hush");
    assert_lacks(&env, "MOCK_KEY");
    assert_has(&env, "GIT_PAGER=cat");
    for set in ["PLAIN=kept", "TERM=dumb", "DSH_SHELL=1", "DSH_SESSION_ID=", "DSH_HOME=/", "\nc\n"]
    {
        assert_has(&env, set);
    }
}

#[test]
fn nothing_waits_for_a_person() {
    let git = "git init -q; git -c user.name=a -c user.email=a@b commit --allow-empty";
    let [cat, tty, heredoc, commit, descriptors] =
        results(["cat", "read </dev/tty", "cat <<EOF\nopen", git, "ls -l /proc/self/fd/"]);
    assert_eq!(cat, "(no output)");
    assert_has(tty, "[exit code: 1]");
    assert_has(heredoc, "open\n");
    assert_has(commit, "empty commit message");
    assert_lacks(descriptors, "socket:");
}

#[test]
fn a_command_cannot_reach_the_users_terminal_even_with_full_access() {
    let rig = Rig::calling([Reply::bash("echo le''ak >/dev/tty")]);
    let mut tui = rig.tui(&["run", "--sandbox", "danger-full-access", "go"], 80, 24);
    assert_eq!(tui.finish(), Some(0));
    assert_lacks(tui.text(), "leak");
    assert_has(&rig.model.last().tool_results()[0], "[exit code: 1]");
}

#[test]
fn a_command_that_runs_out_of_time_may_tidy_up_first() {
    let command = "trap 'echo tidied; exit' TERM; sleep 600 & wait";
    let rig = Rig::calling([Reply::call("bash", json!({"command": command, "timeoutMs": 2000}))]);
    rig.settings("shell: {graceMs: 60000}");
    assert_eq!(rig.results(), ["tidied\n[timed out after 2000ms]"]);
}

#[test]
fn a_background_child_holds_up_nothing_and_can_still_write() {
    let [started, later] = results([
        "mkfifo go done; { read <go; seq 200000 && echo wrote >done; } & echo hi",
        "echo >go; cat done",
    ]);
    assert_eq!([started, later], ["hi\n", "wrote\n"]);
}

#[test]
fn a_timeout_ends_the_whole_command_and_keeps_its_output() {
    let command = "(trap '' TERM; echo $BASHPID >deaf; exec sleep 600) & \
        set -m; sleep 600 & echo $! >apart; set +m; echo so far; wait";
    let rig = Rig::calling([
        Reply::call("bash", json!({"command": command, "timeoutMs": 2000})),
        Reply::bash(
            "for pid in $(cat deaf apart); do grep -s 'State:.[RS]' /proc/$pid/status; done; cat deaf apart | wc -l",
        ),
    ]);
    rig.settings("shell: {graceMs: 50}");
    assert_eq!(rig.results(), ["so far\n[timed out after 2000ms]", "2\n"]);
    assert_eq!(rig.logged("tool/result")[0]["meta"]["summary"], "timed out");
}

fn with_children() -> (Rig, Running, [Pid; 2]) {
    let rig = Rig::calling([
        // It waits for the trap, or the next command's result would be the one to tell of that.
        Reply::bash(
            "set -m; (trap '' TERM HUP; echo $BASHPID >left; exec sleep 600) & \
            until [ -s left ]; do sleep 0.01; done",
        ),
        Reply::bash("echo so far; echo $$ >running; exec sleep 600"),
    ]);
    let running = rig.spawn(&["run", "go"]);
    let pids = ["left", "running"].map(|file| pid_in(&rig, file));
    (rig, running, pids)
}

#[test]
fn an_interrupt_keeps_the_output_and_leaves_nothing_running() {
    let (rig, running, pids) = with_children();
    running.signal(Signal::INT);
    assert_eq!(running.finish().status, Some(130));
    assert!(!pids.into_iter().any(is_running));
    let result = rig.logged("tool/result")[1].to_string();
    assert_has(result, r"so far\n[interrupted by the user]");
}

#[test]
fn nothing_outlives_a_killed_dsh() {
    let (_rig, running, pids) = with_children();
    running.signal(Signal::KILL);
    wait_for("the commands to end", || !pids.into_iter().any(is_running));
}

#[test]
fn a_dead_worker_is_replaced_even_after_the_binary_was() {
    let gate = Gate::default();
    let rig = Rig::calling([
        Reply::bash("echo $$ >running; echo $PPID >worker; exec sleep 600"),
        Reply::stream().waits(&gate).calls("bash", json!({"command": "echo back"})).finish("stop"),
    ]);
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let binary = folder.path().join("dsh");
    fs::hard_link(env!("CARGO_BIN_EXE_dsh"), &binary).unwrap();
    let mut command = std::process::Command::new(&binary);
    command.args(["run", "go"]).current_dir(&rig.workspace).env_clear().envs(&rig.env);
    command.stdout(std::process::Stdio::piped()).stderr(std::process::Stdio::piped());
    let running = Running::start(command);

    let worker = pid_in(&rig, "worker");
    fs::remove_file(&binary).unwrap();
    kill_process(worker, Signal::KILL).unwrap();
    wait_for("its command to end", || !is_running(pid_in(&rig, "running")));
    gate.open();
    running.finish().succeeded();
    let results = rig.model.last().tool_results();
    assert_has(&results[0], "was lost");
    assert_eq!(results[1], "back\n");
}

#[test]
fn a_flood_keeps_its_ends_and_spills_a_bounded_private_file() {
    let rig = Rig::calling([Reply::bash("echo first; yes 你好 | head -c 210000000; echo last")]);
    rig.settings("shell: {maxSpillBytes: 1000000}");
    rig.run(&["run", "--sandbox", "read-only", "go"]).succeeded();
    let result = rig.model.last().tool_results().remove(0);
    assert!(result.len() < 25_000 && result.starts_with("first\n你好\n"), "{result}");
    assert!(result.ends_with("你好\nlast\n") && !result.contains('\u{fffd}'), "{result}");
    let saved = fs::metadata(saved_path(&result)).unwrap();
    assert_eq!((saved.len(), saved.permissions().mode() & 0o777), (1_000_000, 0o600));
}

#[test]
fn long_lines_and_binary_output_are_named_not_shown() {
    let [line, binary] =
        results(["head -c 5000000 /dev/zero | tr '\\0' x", "head -c 3000 /dev/zero"]);
    assert!(line.len() < 9000, "{line}");
    assert_has(line, "bytes omitted; the full output is in");
    assert_has(binary, "[binary output, 3000 bytes;");
}

#[test]
fn stderr_keeps_its_place_in_stdout() {
    let [result] = results(["for n in $(seq 500); do echo out $n; echo err $n >/dev/stderr; done"]);
    assert_eq!(result, String::from_iter((1..=500).map(|n| format!("out {n}\nerr {n}\n"))));
}

#[test]
fn a_denial_is_noted_after_a_success_unless_it_is_only_quoted() {
    let rig = Rig::calling(
        ["touch ../out; cat log | wc -l", "sh make.sh; echo done", "cat log", "sh quote.sh"]
            .map(Reply::bash),
    );
    rig.file("log", "mkdir: /x: Permission denied\n").file("make.sh", "mkdir ../out\n");
    let results = rig.file("quote.sh", "echo test permission denied ... ok").results();
    let noted = results.iter().map(|result| result.contains("[sandbox:"));
    assert_eq!(Vec::from_iter(noted), [true, true, false, false], "{results:?}");
}

#[test]
fn a_command_of_megabytes_runs_as_a_short_one_does() {
    let text = "a line of é, $HOME and \\\n".repeat(80_000);
    let script = |file: &str| {
        format!("cat >{file} <<'END'\n{text}END\n[ -p /dev/stdin ] || echo no input; exit 3")
    };
    let rig = Rig::calling([
        Reply::bash(&script("front")),
        crate::jobs::start(&script("back")),
        Reply::call("job_output", json!({"job_id": "bash-1", "wait": true})),
    ]);
    let results = rig.results();
    assert_eq!(results[0], "no input\n[exit code: 3]");
    assert_eq!(results[2], "no input\n[status: exit code 3]");
    assert!(rig.read("front") == text && rig.read("back") == text);
}

#[test]
fn a_rebase_uses_the_commands_editor_and_never_the_users() {
    let commits = "git init -q; for n in 1 2 3 4; do echo >$n; git add $n; git commit -qm $n; done";
    let count = "2>/dev/null; git rev-list --count HEAD";
    let rig = Rig::calling(
        [
            format!("{commits}; git rebase -qi HEAD~1 && echo rebased"),
            format!("git -c sequence.editor='sh drop' rebase -qi HEAD~2 {count}"),
            format!("GIT_EDITOR='sh drop' git rebase -qi HEAD~2 {count}"),
        ]
        .map(|command| Reply::bash(&command)),
    )
    .with_env("GIT_SEQUENCE_EDITOR", "touch opened; :");
    let config = "[user]\nname = a\nemail = a@b\n[sequence]\neditor = \"touch opened; :\"\n";
    rig.file("../home/.gitconfig", config).file("drop", r#"sed 1d "$1" >kept; cat kept >"$1""#);
    assert_eq!(rig.results(), ["rebased\n", "3\n", "2\n"]);
    assert!(!rig.workspace.join("opened").exists());
}

#[test]
fn git_options_in_the_environment_stay() {
    let rig = Rig::calling([Reply::bash("git config a.b")])
        .with_env("GIT_CONFIG_PARAMETERS", "'a.b=kept'");
    assert_eq!(rig.results(), ["kept\n"]);
}
