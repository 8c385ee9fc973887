//! `--continue` and `--resume`: after a clean end, a kill, a torn line, or beside another writer.

use std::fs;

use rustix::process::Signal;
use serde_json::json;

use crate::harness::{Reply, Rig, assert_has, assert_lacks, wait_for};

/// One finished session, and a model that will answer twice more.
fn after_one_turn() -> Rig {
    let rig = Rig::new(["First.", "Second.", "Third."].map(Reply::text));
    rig.run(&["run", "remember rhubarb"]).succeeded();
    rig
}

fn id_of(rig: &Rig) -> String {
    rig.log_path().file_stem().unwrap().to_str().unwrap().to_owned()
}

#[test]
fn continue_takes_this_folders_last_session_and_resume_takes_any() {
    let rig = after_one_turn();
    let id = id_of(&rig);
    rig.file("other/file", "");
    rig.run(&["run", "--cwd", "other", "-c", "hello"]).failed(1, &["no session to continue"]);
    let run = rig.run(&["run", "--cwd", "other", "--resume", &id[..8], "and now?"]).succeeded();
    assert_has(&run.stderr, &format!("works in {}", rig.workspace.display()));
    rig.run(&["run", "--continue", "and then?"]).succeeded();
    assert_eq!(rig.model.last().contents("assistant"), ["First.", "Second."]);
    assert_eq!(rig.logged("turn/start").last().unwrap()["turn"], 3);
    rig.run(&["run", "--resume", "../nonsense", "x"]).failed(1, &["has the id `../nonsense`"]);
}

#[test]
fn folders_whose_names_look_alike_keep_their_own_sessions() {
    let rig = Rig::new([Reply::text("One.")]);
    rig.file("a b/file", "").file("a-b/file", "");
    rig.run(&["run", "--cwd", "a b", "go"]).succeeded();
    rig.run(&["run", "--cwd", "a-b", "-c", "go"]).failed(1, &["no session to continue"]);
}

#[test]
fn calls_that_a_kill_or_a_cancel_left_open_are_answered_and_never_run_again() {
    let cases = [
        (Signal::KILL, "interrupted", "outcome is unknown", "before it started"),
        (Signal::INT, "aborted", "interrupted by the user", "not run"),
    ];
    for (signal, reason, first, second) in cases {
        let reply =
            Reply::stream().calls("bash", json!({"command": "echo x >> started; sleep 600"}));
        let reply = reply.calls("bash", json!({"command": "touch second"})).finish("tool_calls");
        let rig = Rig::calling([reply]);
        let running = rig.spawn(&["run", "go"]);
        wait_for("the command", || rig.workspace.join("started").exists());
        running.signal(signal);
        running.finish();

        rig.run(&["run", "-c", "go on"]).succeeded();
        let request = rig.model.last();
        request.assert_sendable();
        assert_has(&request.tool_results()[0], first);
        assert_has(&request.tool_results()[1], second);
        assert_eq!(rig.logged("turn/end")[0]["reason"]["kind"], reason);
        assert!(rig.read("started").len() <= 2 && !rig.workspace.join("second").exists());
    }
}

#[test]
fn a_torn_tail_is_recovered_wherever_it_was_torn() {
    type Tear = fn(Vec<u8>) -> Vec<u8>;
    let tears: [Tear; 5] = [
        |log| log[..log.len() - 1].to_vec(),
        |log| log[..log.len() - 20].to_vec(),
        |log| [&log[..], b"{\"type\":\"user/message\",\"data\":\"\xe4\xbd"].concat(),
        |log| [&log[..], &[0; 4096]].concat(),
        |log| String::from_utf8(log).unwrap().replace('\n', "\r\n").into_bytes(),
    ];
    for tear in tears {
        let rig = after_one_turn();
        fs::write(rig.log_path(), tear(fs::read(rig.log_path()).unwrap())).unwrap();
        rig.run(&["run", "-c", "again"]).succeeded();
        assert_eq!(rig.model.last().contents("assistant"), ["First."]);
        assert!(rig.log().iter().enumerate().all(|(seq, event)| event["seq"] == seq));
        assert_eq!(rig.logged("turn/end").len(), 2);
    }
}

#[test]
fn a_damaged_log_is_named_left_untouched_and_opens_up_to_there() {
    let cases = [
        (r#""type":"step/end""#, "garbage", "key must be a string"),
        (r#""type":"step/end","seq":"#, r#""type":"step/end","seq":10"#, "expected event"),
        (r#""type":"step/end""#, r#""type":"user/message""#, "malformed event"),
    ];
    for (good, bad, cause) in cases {
        let rig = after_one_turn();
        let (path, text) = (rig.log_path(), rig.read(rig.log_path()));
        let line = text.lines().position(|line| line.contains(good)).unwrap() + 1;
        let damaged = text.replacen(good, bad, 1);
        fs::write(&path, &damaged).unwrap();
        let run = rig.run(&["run", "-r", &id_of(&rig), "again"]).succeeded();
        assert_has(run.stderr, &format!("jsonl:{line}: the log is damaged ({cause}"));
        assert_eq!(rig.run(&["run", "-c", "more"]).succeeded().stderr, "");
        assert_eq!(rig.model.last().contents("assistant"), ["First.", "Second."]);
        assert_eq!(rig.read(path), damaged);
    }
}

#[test]
fn a_log_of_a_newer_format_is_refused_untouched() {
    let rig = after_one_turn();
    let newer = rig.read(rig.log_path()).replacen(r#""version":3"#, r#""version":99"#, 1) + "{torn";
    rig.file(rig.log_path(), &newer);
    rig.run(&["run", "-r", &id_of(&rig), "again"]).failed(1, &["log format 99"]);
    assert_eq!(rig.read(rig.log_path()), newer);
}

#[test]
fn a_bad_log_hides_no_other() {
    let rig = after_one_turn();
    let folder = rig.log_path().parent().unwrap().to_owned();
    rig.file(folder.join("empty.jsonl"), "").file(folder.join("junk.jsonl"), b"\xff\x00junk");
    let run = rig.run(&["run", "-c", "again"]).succeeded();
    assert_has(&run.stderr, "junk.jsonl:1");
    assert_eq!(rig.model.last().contents("assistant"), ["First."]);
}

#[test]
fn a_session_has_one_writer_and_a_dead_one_holds_no_lock() {
    let rig = Rig::new([Reply::stream().stalls(), Reply::text("Mine now.")]);
    let first = rig.spawn(&["run", "go"]);
    rig.model.request(0);
    let before = rig.log();
    rig.run(&["run", "-c", "me too"]).failed(1, &["in use by another dsh"]);
    assert_eq!(rig.log(), before);
    drop(first);
    rig.run(&["run", "-c", "now me"]).succeeded();
    assert_lacks(&rig.model.last().raw, "me too");
}

#[test]
fn a_log_from_the_first_release_still_opens() {
    let rig = Rig::new([Reply::text("Yes.")]);
    let log = include_str!("../fixtures/logs/format-3.jsonl")
        .replace("/WORKSPACE", rig.workspace.to_str().unwrap());
    rig.home_file("trajectories/old/fixture.jsonl", log);
    rig.run(&["run", "-r", "fixture", "still there?"]).succeeded();
    let request = rig.model.last();
    request.assert_sendable();
    assert_eq!(request.contents("assistant").last().unwrap(), "Fixed.");
    assert_has(&request.tool_results()[0], "1: teh");
}

#[test]
fn continuing_a_session_with_no_reply_names_the_last_that_had_one() {
    let rig = Rig::new([Reply::text("1"), Reply::status(401, "no"), Reply::text("2")]);
    rig.run(&["run", "real work"]).succeeded();
    let older = rig.log_path().file_stem().unwrap().to_string_lossy().into_owned();
    rig.run(&["run", "refused"]).failed(1, &[]);
    assert_has(rig.run(&["run", "-c", "go"]).succeeded().stderr, &format!("dsh --resume {older}"));
    assert_has(rig.model.last().raw, "refused");
}

#[test]
fn a_log_that_an_editor_gave_a_bom_is_resumed() {
    let rig = Rig::new(["1", "2"].map(Reply::text));
    rig.run(&["run", "go"]).succeeded();
    rig.file(rig.log_path(), format!("\u{feff}{}", rig.read(rig.log_path())));
    assert_eq!(rig.run(&["run", "-c", "go"]).succeeded().stderr, "");
    assert_eq!(rig.logged("turn/end").len(), 2);
}

#[test]
fn a_sandbox_mode_that_cannot_be_read_is_reported_and_counts_as_read_only() {
    let rig = Rig::new([Reply::text("One."), Reply::bash("touch made"), Reply::text("Two.")]);
    rig.run(&["run", "first"]).succeeded();
    let log = rig.read(rig.log_path());
    rig.file(rig.log_path(), log.replace(r#""mode":"workspace-write""#, r#""mode":7"#));
    let run = rig.run(&["run", "-c", "second"]).succeeded();
    assert_has(run.stderr, "`sandbox/mode`, cannot be read");
    assert!(!rig.workspace.join("made").exists());
}
