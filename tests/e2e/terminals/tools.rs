//! The agent's terminals, as its tools show them.

use serde_json::json;

use super::{first, open, send};
use crate::bash::{is_running, pid_in};
use crate::files::codes;
use crate::harness::{Reply, Rig, assert_has, assert_lacks, wait_for};

const PROMPT: &str = r"^\$ $";

#[test]
fn the_tools_are_behind_the_gateway_and_the_first_request_stays_small() {
    let rig = Rig::calling([]);
    rig.results();
    let request = rig.model.last();
    assert!(request.tool_names().iter().all(|name| !name.starts_with("terminal_")));
    let body = request.body.to_string();
    assert_has(&body, "terminal_close, terminal_list");
    assert!(body.len() < 7000, "{} bytes", body.len());
}

#[test]
fn a_program_is_driven_and_its_screen_is_read_as_rendered() {
    let rig = Rig::calling([
        open(),
        send(r#"read -rp 'name? ' n; printf '10%%\r\e[1mhi %s!\e[0m\n' "$n""#, r"^name\? $"),
        send("Zoë", PROMPT),
        send(r"printf '\e[?1049h\e[2;3Hfull\e[Htop'; read -rsn3 k; printf '\e[?1049l'", "full"),
        first("terminal_send", json!({"keys": ["up"], "wait_for": PROMPT})),
        send(r#"clear=$'\e[H\e[2J'; printf "$clear%q\n" "$k""#, PROMPT),
    ]);
    let results = rig.results();
    assert_eq!(results[0], "Opened a terminal with sessionId pty-1.");
    assert!(
        results[2].ends_with("name? Zoë\nhi Zoë!\n$\n[pty-1: running; matched]"),
        "{results:?}"
    );
    assert_eq!(results[3], "top\n  full\n[pty-1: running; matched]");
    assert_lacks(&results[4], "top\n");
    assert!(results[5].starts_with("$'\\E[A'\n$\n"), "{}", results[5]);
}

#[test]
fn a_wait_takes_neither_the_echo_nor_old_output_for_a_match() {
    let briefly = json!({"text": ": ready", "wait_for": "ready", "timeout_ms": 1500});
    let rig = Rig::calling([
        open(),
        send("echo ready", PROMPT),
        first("terminal_send", briefly),
        first("terminal_read", json!({"wait_for": "^ready"})),
        send("echo mark; seq 3000", "^mark"),
        first("terminal_read", json!({"wait_for": "^3000"})),
        first("terminal_read", json!({"wait_for": PROMPT, "offset": 1000, "count": 2})),
        first("terminal_send", json!({"text": "true"})),
    ]);
    let results = rig.results();
    assert_has(&results[2], "stopped waiting after 1500ms]");
    assert_has(&results[3], "matched]");
    assert_has(&results[4], "matched");
    assert_eq!(results[6], "2000\n2001\n[pty-1: running; matched; 2004 rows above]");
    assert_has(&results[7], "running; quiet;");
}

#[test]
fn a_signal_or_a_key_stops_the_foreground_program_and_spares_the_shell() {
    let start = || send("bash -c 'echo up; exec sleep 600'", "^up");
    let rig = Rig::calling([
        open(),
        start(),
        first("terminal_signal", json!({"signal": "SIGTERM"})),
        send("echo status $?", "^status"),
        start(),
        first("terminal_send", json!({"keys": ["ctrl+c"], "wait_for": PROMPT})),
        send("exit $?", "never"),
        send("again", ""),
        Reply::call("terminal_list", json!({})),
    ]);
    let results = rig.results();
    assert_has(&results[3], "\nstatus 143");
    assert_has(&results[6], "[pty-1: exit code 130]");
    assert_has(&results[7], "pty-1 has ended (exit code 130)");
    assert_eq!(results[8], "pty-1 [exit code 130] under workspace-write");
}

#[test]
fn a_terminal_is_confined_has_no_secrets_and_cannot_ask_for_more() {
    let wider = json!({"type": "shell", "sandbox_permissions": "danger-full-access"});
    let rig = Rig::calling([
        Reply::call("terminal_open", wider),
        send("touch in ../out; echo key=${MOCK_KEY-none}", "^key="),
    ]);
    assert_has(&rig.results()[1], "\nkey=none");
    assert!(rig.workspace.join("in").exists() && !rig.root.join("out").exists());
}

#[test]
fn what_runs_in_a_terminal_ends_when_it_is_closed_or_the_run_is_over() {
    let start = |file| format!("nohup sleep 600 >/dev/null 2>&1 & echo $! >{file}");
    let second = json!({"sessionId": "dev", "text": start("left"), "wait_for": PROMPT});
    let rig = Rig::calling([
        open(),
        send(&start("closed"), PROMPT),
        first("terminal_close", json!({})),
        Reply::bash("while kill -0 $(cat closed) 2>/dev/null; do sleep 0.05; done"),
        Reply::call("terminal_open", json!({"type": "shell", "name": "dev"})),
        Reply::call("terminal_send", second),
        Reply::call("terminal_list", json!({})),
    ]);
    let results = rig.results();
    assert_eq!(results[3], "(no output)");
    assert_eq!(results[6], "pty-2 (dev) [running] under workspace-write");
    wait_for("the program to end", || !is_running(pid_in(&rig, "left")));
}

#[test]
fn a_mistaken_call_says_what_to_do() {
    let rig = Rig::calling([
        send("ls", ""),
        Reply::call("terminal_open", json!({"type": "python"})),
        Reply::call("terminal_open", json!({"type": "shell", "cwd": "missing"})),
        open(),
        open(),
        Reply::call("terminal_send", json!({"sessionId": "pty-2", "text": ">a", "wait_for": "("})),
        Reply::call("terminal_send", json!({"sessionId": "pty-2", "keys": ["hyper+x"]})),
    ]);
    let results = rig.settings("terminals: {maxPerAgent: 1}").results();
    let invalid = "INVALID_ARGS";
    assert_eq!(
        codes(&rig),
        ["TERMINAL_NOT_FOUND", invalid, "SPAWN_FAILED", "", "TERMINAL_LIMIT", invalid, invalid]
    );
    assert_has(&results[2], "there is no folder");
    assert!(!rig.workspace.join("a").exists());
}

#[test]
fn a_flood_or_a_binary_leaves_the_terminal_usable_and_its_scrollback_bounded() {
    let rig = Rig::calling([
        open(),
        send(r"cat noise; printf '\030\ecall of it\n'; read -r answers", "^all of it"),
        send("", r"\$ $"),
        send("yes", "^y$"),
        first("terminal_read", json!({"quiet_ms": 60000, "timeout_ms": 1000})),
        first("terminal_send", json!({"keys": ["ctrl+c"], "wait_for": r"\$ $"})),
        send("seq 500; echo alive", "^alive"),
    ]);
    let mut noise = vec![0; 300_000];
    fastrand::Rng::with_seed(1).fill(&mut noise);
    let results = rig.file("noise", noise).settings("terminals: {scrollbackLines: 100}").results();
    assert_has(&results[4], "stopped waiting after 1000ms");
    assert_has(&results[6], "matched; 100 rows above]");
    assert!(results.iter().all(|it| !it.contains(|c: char| c.is_control() && c != '\n')));
}

#[test]
fn a_send_can_wait_as_a_job() {
    let waiting = json!({"text": "echo built", "wait_for": "^built", "run_in_background": true});
    let rig = Rig::calling([
        open(),
        first("terminal_send", waiting),
        Reply::call("job_output", json!({"job_id": "pty-send-1", "wait": true})),
    ]);
    let results = rig.results();
    assert_has(&results[1], "running as job pty-send-1");
    assert!(results[2].contains("\nbuilt") && results[2].ends_with("[status: matched]"));
}
