//! The command line, and how the process starts and ends.

use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::process::Command;

use rustix::process::Signal;
use serde_json::json;

use crate::harness::{Gate, Reply, Rig, Running, assert_has, set_hangup_action, wait_for};

fn task_of(args: &[&str]) -> String {
    let rig = Rig::new([Reply::text("Done.")]);
    rig.run(args).succeeded();
    rig.model.last().contents("user").pop().unwrap()
}

#[test]
fn the_version_is_bare_and_help_names_both_forms() {
    let rig = Rig::new([]);
    assert_eq!(rig.run(&["-V"]).succeeded().stdout, concat!(env!("CARGO_PKG_VERSION"), "\n"));
    let help = rig.run(&["run", "-h"]).succeeded().stdout;
    assert_has(&help, "dsh [OPTIONS] [PROMPT]");
    assert_has(&help, "dsh run [OPTIONS] TASK");
}

#[test]
fn flags_may_stand_anywhere() {
    for line in [
        "--model mock/mock-2 run a b",
        "run --model=mock/mock-2 a b",
        "run a b --model mock/mock-2",
    ] {
        let rig = Rig::new([Reply::text("Done.")]);
        rig.run(&Vec::from_iter(line.split(' '))).succeeded();
        assert_eq!(rig.model.last().body["model"], "mock-2");
        assert_eq!(rig.model.last().contents("user").last().unwrap(), "a b");
    }
}

#[test]
fn no_word_of_a_task_is_taken_for_a_command() {
    assert_eq!(task_of(&["run", "run", "ps"]), "run ps");
    assert_eq!(task_of(&["run", "explain", "--", "--json"]), "explain --json");
    assert_eq!(task_of(&["--profile", "headless", "run", "the", "tests"]), "run the tests");
    assert_eq!(task_of(&["--profile", "headless", "--", "kill", "it"]), "kill it");
    assert_eq!(task_of(&["--profile", "headless", "kill it"]), "kill it");
}

#[test]
fn a_bad_command_line_is_status_2_with_the_next_step() {
    let rig = Rig::new([]);
    rig.file("a-file", "");
    for (line, words) in [
        ("run go --sandbx x", "--sandbox"),
        ("run go --sandbox none", "read-only"),
        ("run go --effort huge", "xhigh"),
        ("run go --cwd nowhere", "No such file"),
        ("run go --cwd a-file", "not a directory"),
        ("run go -c -r x", "cannot be used with"),
        ("run go -r", "--resume ID"),
        ("run go --profile tui", "leave out `run`"),
        ("--profile ../x", "not by a path"),
        ("--json go", "dsh run TASK"),
        ("--dump-config go", "leave out the task"),
        ("session notes", "dsh -- session"),
        ("mcp add --url x", "dsh mcp add [OPTIONS]"),
        ("web --port 1", "terminal UI replaces it"),
        ("--profile web", "terminal UI replaces it"),
    ] {
        let run = rig.run(&Vec::from_iter(line.split(' '))).failed(2, &[words]);
        assert!(run.stdout.is_empty() && run.stderr.starts_with("dsh: "), "{run:?}");
    }
}

#[test]
fn bytes_that_are_not_text_cause_no_panic() {
    let rig = Rig::new([Reply::text("Done.")]).with_env("ODD", OsString::from_vec(vec![0xff]));
    rig.run(&["run", "go"]).succeeded();
    let mut command = rig.command(&["run"]);
    command.arg(OsStr::from_bytes(b"\xff"));
    Running::start(command).finish().failed(2, &["UTF-8"]);
}

#[test]
fn an_error_passes_no_control_sequence_to_the_terminal() {
    let run = Rig::new([]).run(&["--profile", "x\x1b[2Jy"]).failed(1, &["there is no profile"]);
    assert!(!run.stderr.contains('\x1b'), "{run:?}");
}

#[test]
fn a_closed_stdout_ends_a_dump_quietly() {
    let rig = Rig::new([]);
    let mut command = rig.command(&["--dump-config"]);
    // A pipe's other end could live on in a process that another test is just starting.
    let (socket, _peer) = std::os::unix::net::UnixStream::pair().unwrap();
    socket.shutdown(std::net::Shutdown::Write).unwrap();
    command.stdout(std::os::fd::OwnedFd::from(socket));
    assert_eq!(Running::start(command).finish().failed(141, &[]).stderr, "");
}

#[test]
fn a_patch_is_found_where_the_user_is_and_the_rest_in_the_workspace() {
    let rig = Rig::new([Reply::text("Done.")]);
    rig.file("p.yml", "- { id: system-prompt, config: { personaPrefix: 'In {{cwd}}!' } }");
    rig.file("sub/p.yml", "not a patch");
    rig.run(&["run", "go", "--cwd", "sub", "--patch", "p.yml"]).succeeded();
    assert_has(&rig.model.last().raw, &format!("In {}/sub!", rig.workspace.display()));
}

#[test]
fn a_dump_creates_no_home_and_a_log_does() {
    let rig = Rig::new([]).with_env("DSH_HOME", "~/other");
    let home = rig.root.join("home/other");
    rig.run(&["--dump-config"]).succeeded();
    assert!(!home.exists());
    let rig = rig.with_env("DSH_LOG", "debug");
    rig.run(&["run"]);
    assert_has(rig.read(home.join("dsh.log")), "agent-loop");
}

#[test]
fn a_hangup_ends_the_run_unless_it_was_to_be_ignored() {
    for (action, status) in [(libc::SIG_DFL, 129), (libc::SIG_IGN, 0)] {
        let gate = Gate::default();
        let rig = Rig::new([Reply::stream().waits(&gate).says("Done.").finish("stop")]);
        let mut command = rig.command(&["run", "go"]);
        set_hangup_action(&mut command, action);
        let running = Running::start(command);
        wait_for("the request", || !rig.model.requests().is_empty());
        running.signal(Signal::HUP);
        if status == 0 {
            gate.open();
        }
        running.finish().failed(status, &[]);
    }
}

#[test]
fn signals_end_an_app_that_is_stuck() {
    let answer = Reply::stream().delta(json!({ "content": "long ".repeat(40_000) }));
    let rig = Rig::new([answer.finish("stop")]);
    let (mut reader, writer) = std::io::pipe().unwrap();
    let mut command = rig.command(&["run", "go"]);
    command.stdout(writer);
    let mut running = Running::start(command);
    // The answer has begun, and the rest of it will never fit in the pipe.
    reader.read_exact(&mut [0]).unwrap();
    wait_for("dsh to give up", || {
        running.signal(Signal::TERM);
        running.child.try_wait().unwrap().is_some()
    });
    running.finish().failed(143, &[]);
}

#[test]
fn bash_completes_commands_flags_and_their_values_whatever_the_settings() {
    let rig = Rig::new([]);
    rig.home_file("settings.yaml", "{broken");
    let script = rig.run(&["completions", "bash"]).succeeded().stdout;
    let cases = [
        ("dsh att", "attach"),
        ("dsh session ver", "verify"),
        ("dsh run --max-s", "--max-steps"),
        ("dsh --sandbox read", "read-only"),
    ];
    for (typed, word) in cases {
        let ask = format!(
            "{script}
            COMP_WORDS=({typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _dsh dsh ${{COMP_WORDS[COMP_CWORD]}} ${{COMP_WORDS[COMP_CWORD - 1]}}; echo $COMPREPLY"
        );
        rig.file("ask", ask);
        let said = Command::new("bash").arg(rig.workspace.join("ask")).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&said.stdout).trim(), word);
    }
    rig.run(&["completions", "tcsh"]).failed(2, &["zsh", "fish"]);
}

#[test]
fn the_man_page_has_the_flags_the_verbs_and_their_own_flags() {
    let page = Rig::new([]).run(&["man"]).succeeded().stdout.replace("\\-", "-");
    for part in [".TH DSH 1", "--sandbox", "dsh session fork", "--here", "dsh attach", "DSH_HOME"] {
        assert_has(&page, part);
    }
}
