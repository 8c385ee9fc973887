//! What `dsh run` does when the model stops with jobs running or todos open.

use serde_json::json;

use crate::bash::{is_running, pid_in};
use crate::cut_replies::assert_replays;
use crate::harness::{Reply, Rig, assert_has, assert_lacks, wait_for};
use crate::jobs::{start, until_exists};

fn last_message(rig: &Rig) -> String {
    rig.model.last().contents("user").pop().unwrap()
}

fn todos() -> Reply {
    let list = json!([
        {"content": "Write it", "status": "completed"},
        {"content": "Test it", "status": "pending"},
    ]);
    Reply::call("todo_write", json!({"todos": list}))
}

#[test]
fn a_job_that_ends_during_the_wait_is_reported() {
    let rig = Rig::calling([start(&until_exists("go")), Reply::text("Waiting.")]);
    let running = rig.settings("run-reminder: {jobWaitMs: 600000}").spawn(&["run", "build"]);
    rig.model.request(1);
    wait_for("the model to stop", || rig.logged("step/end").len() == 2);
    rig.file("go", "");
    let run = running.finish().succeeded();
    assert_eq!(run.stdout, "Waiting.\n\nDone.\n");
    assert_lacks(run.stderr, "killed");
    assert_has(last_message(&rig), "has ended: exit code 0");
    assert_lacks(&rig.model.last().tool_results()[0], "you will be told");
}

#[test]
fn one_reminder_names_jobs_and_todos_and_then_the_jobs_are_killed_and_named() {
    let rig = Rig::calling([
        start("echo $$ >pid; exec sleep 600"),
        Reply::bash("until [ -s pid ]; do sleep 0.02; done"),
        todos(),
        Reply::text("Started."),
    ]);
    let run = rig.settings("run-reminder: {jobWaitMs: 0}").run(&["run", "serve"]).succeeded();
    let reminder = last_message(&rig);
    assert_has(&reminder, "killed when the run ends, unless you wait");
    assert_has(&reminder, r#"job_output {"job_id":"bash-1","wait":true}"#);
    assert_has(&reminder, "\n- Test it\n");
    assert_lacks(&reminder, "Write it");
    assert_has(run.stderr, "job bash-1 was killed with the run: echo $$ >pid; exec sleep 600");
    assert!(!is_running(pid_in(&rig, "pid")));
}

#[test]
fn a_run_that_fails_names_its_jobs_too() {
    let rig = Rig::new([start("sleep 600"), Reply::status(401, "no")]);
    rig.run(&["run", "go"]).failed(1, &["job bash-1 was killed with the run: sleep 600"]);
}

#[test]
fn the_todos_of_an_earlier_run_bring_no_reminder() {
    let rig = Rig::calling([todos(), Reply::text("Half done.")]);
    rig.run(&["run", "go"]).succeeded();
    assert_has(last_message(&rig), "These todos are open");
    assert_replays(&rig);
    rig.model.script([Reply::text("Four.")]);
    assert_eq!(rig.run(&["run", "-c", "two and two?"]).succeeded().stdout, "Four.\n");
}

#[test]
fn the_answer_stands_if_the_model_only_replies_to_the_reminder() {
    for (reply, printed) in [
        ("ok", "It is 42.\n\nok\n"),
        ("No test is needed. It is 42.", "No test is needed. It is 42.\n"),
    ] {
        let rig = Rig::new([todos(), Reply::text("It is 42."), Reply::text(reply)]);
        assert_eq!(rig.run(&["run", "go"]).succeeded().stdout, printed);
    }
}

#[test]
fn an_answer_that_more_work_replaces_goes_to_stderr() {
    let rig = Rig::calling([todos(), Reply::text("It is 42."), Reply::bash("true")]);
    let run = rig.run(&["run", "go"]).succeeded();
    assert_eq!(run.stdout, "Done.\n");
    assert_has(run.stderr, "dsh: It is 42.\ndsh: bash");
}

#[test]
fn nothing_is_added_to_an_answer_that_must_fit_a_schema() {
    let rig = Rig::new([todos(), Reply::text(r#"{"n":1}"#), Reply::text(r#"{"n":2}"#)]);
    rig.file("schema.json", r#"{"type":"object"}"#);
    let run = rig.run(&["run", "--output-schema", "schema.json", "go"]).succeeded();
    assert_eq!(run.stdout, "{\"n\":2}\n");
}

#[test]
fn the_answer_is_printed_if_the_reminders_request_fails() {
    let rig = Rig::new([todos(), Reply::text("It is 42."), Reply::status(401, "no")]);
    assert_eq!(rig.run(&["run", "go"]).failed(1, &[]).stdout, "It is 42.\n");
}

#[test]
fn with_no_step_left_there_is_no_reminder_and_jobs_are_still_named() {
    let rig = Rig::calling([start("sleep 600"), todos()]);
    rig.settings("run-reminder: {jobWaitMs: 0}");
    let run = rig.run(&["run", "--max-steps", "3", "go"]).succeeded();
    assert_eq!(run.stdout, "Done.\n");
    assert_has(run.stderr, "job bash-1 was killed with the run");
}
