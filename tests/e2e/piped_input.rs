//! Standard input beside the task of `dsh run`.

use std::fs::{self, File};
use std::io::Write;
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Stdio;

use serde_json::json;

use crate::bash::saved_path;
use crate::cut_replies::assert_replays;
use crate::harness::{Gate, Reply, Rig, Running, assert_has, assert_lacks};

fn review(rig: &Rig, input: impl Into<Stdio>) -> Running {
    let mut command = rig.command(&["run", "review this"]);
    command.stdin(input);
    Running::start(command)
}

/// The messages in which the model was sent standard input.
fn sent(rig: &Rig) -> Vec<String> {
    rig.model.last().contents("user").into_iter().filter(|it| it.contains("<stdin>")).collect()
}

fn sent_from_file(content: &[u8]) -> (Rig, String) {
    let rig = Rig::calling([]);
    let file = File::open(rig.file("input", content).workspace.join("input")).unwrap();
    review(&rig, file).finish().succeeded();
    let message = sent(&rig).concat();
    (rig, message)
}

#[test]
fn a_pipe_goes_with_the_task() {
    let rig = Rig::calling([]);
    let (reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(b"\x1b[32m+ added\x1b[m\n").unwrap();
    drop(writer);
    assert_eq!(review(&rig, reader).finish().succeeded().stderr, "");
    assert_has(sent(&rig).concat(), "<stdin>\n+ added\n</stdin>");
    assert_has(rig.model.last().contents("user").pop().unwrap(), "review this");
    assert_replays(&rig);
}

#[test]
fn a_socket_that_does_not_block_is_read_too() {
    let rig = Rig::calling([]);
    let (theirs, mut ours) = UnixStream::pair().unwrap();
    theirs.set_nonblocking(true).unwrap();
    let running = review(&rig, OwnedFd::from(theirs));
    ours.write_all("x".repeat(2_000_000).as_bytes()).unwrap();
    ours.shutdown(Shutdown::Write).unwrap();
    running.finish().succeeded();
    assert_has(sent(&rig).concat(), "xxxx");
}

#[test]
fn empty_input_adds_nothing() {
    assert_eq!(sent_from_file(b"\n").1, "");
}

#[test]
fn a_long_line_is_whole_and_huge_or_binary_input_is_saved() {
    let line = "é".repeat(20_000);
    assert_has(sent_from_file(line.as_bytes()).1, &line);

    let huge = String::from_iter((1..=200_000).map(|number| format!("{number}\n")));
    let (_rig, message) = sent_from_file(huge.as_bytes());
    assert!(message.len() < 101_000 && message.contains("\n200000\n</stdin>"));
    assert!(fs::read_to_string(saved_path(&message)).unwrap() == huge);

    let (_rig, message) = sent_from_file(&[0; 300]);
    assert_eq!(fs::read(saved_path(&message)).unwrap(), [0; 300]);
}

#[test]
fn a_pipe_that_stays_silent_gets_a_notice() {
    let rig = Rig::calling([]);
    let run = review(&rig, Stdio::piped()).finish().succeeded();
    assert_eq!(run.stdout, "Done.\n");
    assert_has(run.stderr, "</dev/null");
}

#[test]
fn what_comes_late_joins_the_turn() {
    let with_call = Reply::stream().calls("bash", json!({"command": "true"})).finish("tool_calls");
    for ending in [with_call, Reply::text("Nothing to review.")] {
        let gate = Gate::default();
        let rig = Rig::calling([Reply::stream().waits(&gate).raw(ending.bytes())]);
        // The end of the input may come as a part of its own.
        rig.model.script([Reply::text("Done.")]);
        let (reader, mut writer) = std::io::pipe().unwrap();
        let running = review(&rig, reader);
        assert_lacks(rig.model.request(0).raw, "<stdin>");
        // It is more than a pipe holds, so the start has been taken in when this returns.
        writer.write_all(format!("+ late{}", "\n".repeat(300_000)).as_bytes()).unwrap();
        drop(writer);
        gate.open();
        assert_eq!(running.finish().succeeded().stdout, "Done.\n");
        assert_has(sent(&rig).concat(), "+ late");
        assert_eq!(rig.logged("turn/start").len(), 1);
    }
}

#[test]
fn input_that_a_compaction_could_cut_is_saved_too() {
    let input = "a line\n".repeat(400);
    let (_rig, message) = sent_from_file(input.as_bytes());
    assert_has(&message, &input);
    assert_eq!(fs::read_to_string(saved_path(&message)).unwrap(), input);
    assert_lacks(sent_from_file(b"a line\n").1, "dsh-output");
}

#[test]
fn carriage_returns_are_shown_and_overwrite_nothing() {
    let (_rig, message) = sent_from_file(b"-a\n+a\x1b[41m\r\x1b[m\nfirst\rsecond\n");
    assert_has(message, "<stdin>\n-a\n+a\\r\nfirst\\rsecond\n</stdin>");
}
