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
    assert_eq!(run.stdout, "Done.\n");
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
