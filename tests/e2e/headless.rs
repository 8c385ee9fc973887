//! `dsh run`: its streams and its exit statuses.

use std::io::Write;
use std::process::Stdio;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{Reply, Rig, Running, assert_has, assert_lacks, wait_for};

#[test]
fn the_answer_goes_to_stdout_and_progress_to_stderr() {
    let first = Reply::stream().thinks("Hmm.").says("Looking.");
    let first = first.calls("bash", json!({"command": "exit 3"})).finish("tool_calls");
    let rig = Rig::new([first, Reply::text("It fails.")]);
    let run = rig.run(&["run", "try", "it"]).succeeded();
    assert_eq!(run.stdout, "It fails.\n");
    assert_eq!(
        run.stderr,
        "dsh: reasoning:\nHmm.\ndsh: Looking.\ndsh: bash exit 3\ndsh:   exit 3\n"
    );
    assert_eq!(rig.model.request(0).contents("user").last().unwrap(), "try it");
}

#[test]
fn the_headless_profile_is_the_same_as_run() {
    let rig = Rig::new([Reply::text("Done.")]);
    assert_eq!(rig.run(&["--profile", "headless", "go"]).succeeded().stdout, "Done.\n");
}

#[test]
fn json_prints_exactly_the_events_of_the_log() {
    let rig = Rig::new([Reply::bash("echo hi"), Reply::text("Done.")]);
    let run = rig.run(&["run", "--json", "go"]).succeeded();
    let printed: Vec<Value> =
        run.stdout.lines().map(|it| serde_json::from_str(it).unwrap()).collect();
    assert_eq!(printed, rig.log());
    assert_eq!(printed.last().unwrap()["data"]["reason"]["kind"], "completed");
}

#[test]
fn a_dash_reads_the_task_from_stdin() {
    let rig = Rig::new([Reply::text("Done.")]);
    let mut command = rig.command(&["run", "-"]);
    command.stdin(Stdio::piped());
    let mut running = Running::start(command);
    running.child.stdin.take().unwrap().write_all("\u{feff}one\ntwo\n".as_bytes()).unwrap();
    running.finish().succeeded();
    assert_eq!(rig.model.last().contents("user").last().unwrap(), "one\ntwo");
}

#[test]
fn a_closed_stdout_ends_the_run_quietly() {
    let rig = Rig::new([Reply::stream().stalls()]);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = rig.command(&["run", "--json", "go"]);
    command.stdout(writer);
    let run = Running::start(command).finish();
    assert_eq!((run.status, run.stderr.as_str()), (Some(141), ""));
}

#[test]
fn a_blank_task_is_a_usage_error() {
    let rig = Rig::new([]);
    rig.run(&["run", " "]).failed(2, &["no task"]);
    rig.run(&["--profile", "headless"]).failed(2, &["no task"]);
    assert!(rig.model.requests().is_empty() && rig.log_paths().is_empty());
}

#[test]
fn a_failed_turn_gives_the_code_and_the_servers_words() {
    let rig = Rig::new([Reply::status(401, json!({"error": {"message": "no such key"}}))]);
    let run = rig.run(&["run", "go"]).failed(1, &["dsh: AUTH: ", "no such key"]);
    assert_has(&run.stderr, "the key sent was MOCK_KEY, from the environment");
    assert_eq!(run.stdout, "");
}

#[test]
fn a_signal_ends_the_turn_in_the_log_and_sets_the_status() {
    for (signal, status) in [(Signal::INT, 130), (Signal::TERM, 143), (Signal::HUP, 129)] {
        let rig = Rig::new([Reply::bash("touch started; sleep 600")]);
        let running = rig.spawn(&["run", "go"]);
        wait_for("the command", || rig.workspace.join("started").exists());
        running.signal(signal);
        running.finish().failed(status, &["interrupted"]);
        assert_eq!(rig.logged("turn/end")[0]["reason"]["kind"], "aborted");
    }
}

#[test]
fn no_control_sequence_reaches_either_stream() {
    let hostile = "a\x1b[2Jb\x1b]0;title\x07c";
    let first = Reply::stream().thinks(hostile).calls(hostile, json!({})).finish("tool_calls");
    let run = Rig::new([first, Reply::text(hostile)]).run(&["run", "go"]).succeeded();
    assert_eq!(run.stdout, "abc\n");
    assert_has(&run.stderr, "abc");
    assert_lacks(&run.stderr, "\x1b");
}

#[test]
fn cwd_chooses_the_workspace() {
    let rig = Rig::new([Reply::bash("cat here"), Reply::text("Done.")]);
    rig.file("sub/here", "in the subfolder");
    rig.run(&["run", "--cwd", "sub", "go"]).succeeded();
    assert_has(&rig.model.last().tool_results()[0], "in the subfolder");
}

#[test]
fn a_signal_stops_the_agent_while_stdout_is_backed_up() {
    let first = Reply::stream().says("Go.").delta(json!({"content": "x".repeat(300_000)}));
    let first = first.calls("bash", json!({"command": "touch started; sleep 600"}));
    let rig = Rig::new([first.finish("tool_calls")]);
    let (_unread, writer) = std::io::pipe().unwrap();
    let mut command = rig.command(&["run", "--json", "go"]);
    command.stdout(writer);
    let running = Running::start(command);
    wait_for("the command", || rig.workspace.join("started").exists());
    running.signal(Signal::INT);
    wait_for("the turn to end", || !rig.logged("turn/end").is_empty());
    assert_eq!(rig.logged("turn/end")[0]["reason"]["reason"]["kind"], "user");
}

#[test]
fn narration_is_not_the_answer_of_a_failed_turn() {
    let first = Reply::stream().says("Looking.").calls("bash", json!({"command": "true"}));
    let rig = Rig::new([first.finish("tool_calls"), Reply::status(400, "prompt is too long")]);
    assert_eq!(rig.run(&["run", "go"]).failed(1, &["start a new session"]).stdout, "");
}

#[test]
fn an_answer_is_held_to_every_keyword_of_the_output_schema() {
    let rig = Rig::new(["[1,1]", "[1,1]", "[1,1]", "[1,2]"].map(Reply::text));
    rig.file("schema.json", r#"{"type": "array", "uniqueItems": true}"#);
    let run = || rig.run(&["run", "--output-schema", "schema.json", "go"]);
    run().failed(1, &["non-unique"]);
    assert_eq!(run().succeeded().stdout, "[1,2]\n");

    rig.file("schema.json", r#"{"type": "list"}"#);
    run().failed(1, &["schema.json", "not valid at /type"]);
}
