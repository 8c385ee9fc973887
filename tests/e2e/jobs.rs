//! Commands that go on in the background, and how the model hears of their end.

use std::fs;

use serde_json::json;

use crate::bash::{is_running, pid_in, saved_path};
use crate::files::codes;
use crate::harness::{Gate, Reply, Rig, assert_has, assert_lacks, wait_for};

const NOTICE: &str = "has ended";

pub fn start(command: &str) -> Reply {
    Reply::call("bash", json!({"command": command, "run_in_background": true}))
}

pub fn until_exists(file: &str) -> String {
    format!("until [ -e {file} ]; do sleep 0.02; done")
}

fn output(id: &str) -> Reply {
    Reply::call("job_output", json!({"job_id": id, "wait": true}))
}

fn notices(rig: &Rig) -> Vec<String> {
    rig.model.last().contents("user").into_iter().filter(|it| it.contains(NOTICE)).collect()
}

fn wait_for_notice(rig: &Rig, id: &str) {
    let queued = || rig.logged("agent/inbox/spliced").iter().any(|it| it.to_string().contains(id));
    wait_for("the notice", queued);
}

#[test]
fn output_is_read_once_and_the_end_needs_no_notice_when_it_was_read() {
    let rig = Rig::calling([
        start(&format!("echo one; touch up; {}; echo two >&2; exit 3", until_exists("go"))),
        Reply::bash(&until_exists("up")),
        Reply::call("job_output", json!({"job_id": "bash-1", "wait": true, "timeout_ms": 200})),
        Reply::call("job_list", json!({})),
        Reply::stream()
            .calls("write", json!({"file_path": "go", "content": ""}))
            .calls("job_output", json!({"job_id": "bash-1", "wait": true}))
            .finish("tool_calls"),
        output("bash-1"),
    ]);
    let results = rig.results();
    assert_has(&results[0], "running as job bash-1");
    assert_eq!(results[2], "one\n[status: running]");
    assert_has(&results[3], "bash-1 [running] echo one;");
    assert_eq!(results[5], "two\n[status: exit code 3]");
    assert_eq!(results[6], "(no new output)\n[status: exit code 3]");
    assert_eq!(notices(&rig), [""; 0]);
}

#[test]
fn the_end_joins_the_running_turn_as_a_logged_message() {
    let gate = Gate::default();
    let rig = Rig::calling([
        start(&until_exists("go")),
        Reply::stream().waits(&gate).says("Waiting.").finish("stop"),
    ]);
    let running = rig.spawn(&["run", "go"]);
    rig.model.request(1);
    wait_for_notice(rig.file("go", ""), "bash-1");
    gate.open();
    running.finish().succeeded();
    assert_has(notices(&rig).concat(), "has ended: exit code 0");
    assert_has(rig.logged("user/message").last().unwrap().to_string(), NOTICE);
    assert_eq!(rig.logged("turn/start").len(), 1);
}

#[test]
fn a_job_outlasts_the_timeout_until_it_is_killed_or_the_run_is_over() {
    let sleeper = |file| start(&format!("echo $$ >{file}; exec sleep 600"));
    let rig = Rig::calling([
        sleeper("killed"),
        sleeper("left"),
        start("touch third"),
        Reply::call("job_output", json!({"job_id": "bash-2", "wait": true, "timeout_ms": 500})),
        Reply::call(
            "bash",
            json!({"command": "until [ -s killed -a -s left ]; do sleep 0.02; done", "timeoutMs": 60000}),
        ),
        Reply::call("job_kill", json!({"job_id": "bash-1", "reason": "enough"})),
        output("bash-9"),
        Reply::text("One is left."),
    ]);
    let settings = "jobs: {maxPerAgent: 2}\nshell: {timeoutMs: 1}\nrun-reminder: {jobWaitMs: 0}";
    let results = rig.settings(settings).results();
    assert_eq!(codes(&rig), ["", "", "JOB_LIMIT", "", "", "", "JOB_NOT_FOUND"]);
    assert_has(&results[3], "[status: running]");
    assert_has(&results[5], "[status: killed]");
    assert_has(&results[6], "yours are: bash-1, bash-2");
    assert!(!rig.workspace.join("third").exists() && notices(&rig).is_empty());
    for pid in ["killed", "left"].map(|file| pid_in(&rig, file)) {
        wait_for("the job to end", || !is_running(pid));
    }
}

#[test]
fn a_job_is_confined_and_its_long_output_goes_to_a_file() {
    let rig = Rig::calling([start("touch ../out 2>/dev/null; seq 200000"), output("bash-1")]);
    let result = &rig.results()[1];
    assert!(result.len() < 25_000 && result.ends_with("200000\n[status: exit code 0]"));
    assert_eq!(fs::read_to_string(saved_path(result)).unwrap().lines().count(), 200_000);
    assert!(!rig.root.join("out").exists());
}

#[test]
fn an_idle_agent_is_woken_three_times_and_then_waits_for_the_user() {
    let starts = (1..=5).map(|number| start(&until_exists(&format!("go{number}"))));
    let answers = ["Started.", "Woken 1.", "Woken 2.", "Woken 3.", "Heard.", "Woken again."];
    let rig = Rig::new(starts.chain(answers.map(Reply::text)));
    let mut tui = rig.tui(&["start"], 100, 30);
    tui.wait_for("Started.").wait_for("5 jobs").wait_until_gone("interrupt");
    for number in 1..=3 {
        rig.file(format!("go{number}"), "");
        tui.wait_for(&format!("Woken {number}.")).wait_until_gone("interrupt");
    }
    rig.file("go4", "");
    tui.wait_for("Job bash-4").keys("and now?<enter>").wait_for("Heard.");
    let said = rig.model.last().contents("user").concat();
    assert!(said.contains("Job bash-4") && said.contains("and now?"), "{said}");
    tui.wait_until_gone("interrupt");
    rig.file("go5", "");
    tui.wait_for("Woken again.");
}

#[test]
fn the_user_moves_a_command_to_the_background_reads_it_and_kills_it() {
    let command = "echo $$ >pid; echo so far $((1+1)); exec sleep 600";
    let rig = Rig::new([Reply::bash(command), Reply::text("Going on."), Reply::text("Noted.")]);
    let mut tui = rig.tui(&["go"], 100, 30);
    tui.wait_for("so far 2").wait_for("ctrl+x b background").keys("<ctrl+x>b");
    tui.wait_for("Going on.").wait_for("1 job");
    let result = &rig.model.last().tool_results()[0];
    assert_has(result, "so far 2\n[the user moved it to the background]\n[running as job bash-1");
    let pid = pid_in(&rig, "pid");
    assert!(is_running(pid));

    tui.keys("/jobs<enter>").wait_for("running ").keys("<enter>").wait_for("Kill it").keys("2");
    tui.wait_for("Job bash-1 ended: killed").wait_until_gone("1 job");
    assert!(!is_running(pid));
    assert_lacks(tui.text(), "Noted.");
    tui.keys("hi<enter>").wait_for("Noted.");
    assert_has(notices(&rig).concat(), "has ended: killed");
}

#[test]
fn a_command_that_passes_the_default_timeout_goes_on_as_a_job_even_at_the_limit() {
    let go_and_wait = Reply::stream()
        .calls("write", json!({"file_path": "go", "content": ""}))
        .calls("job_output", json!({"job_id": "bash-1", "wait": true}));
    let rig = Rig::calling([
        Reply::bash(&format!("{}; echo built", until_exists("go"))),
        go_and_wait.finish("tool_calls"),
    ]);
    let results = rig.settings("jobs: {maxPerAgent: 0}\nshell: {timeoutMs: 1}").results();
    let moved = "(no output)\n[not finished after 1ms]\n[running as job bash-1; to wait for it: \
        job_output {\"job_id\":\"bash-1\",\"wait\":true}]";
    assert!(results[0].starts_with(moved), "{}", results[0]);
    assert_eq!(results[2], "built\n[status: exit code 0]");
}

#[test]
fn a_timeout_above_the_ceiling_does_not_kill_early() {
    let rig = Rig::calling([
        Reply::call("bash", json!({"command": "sleep 600", "timeoutMs": 900_000})),
        Reply::call("job_kill", json!({"job_id": "bash-1"})),
    ]);
    let results = rig.settings("shell: {timeoutMs: 1, maxTimeoutMs: 2}").results();
    assert_has(&results[0], "[not finished after 2ms]\n[running as job bash-1");
    assert_has(&results[1], "[status: killed]");
}

#[test]
fn without_the_job_tools_the_default_timeout_kills_and_says_what_to_do() {
    let rig = Rig::calling([Reply::bash("sleep 600")]);
    rig.home_file("cordis.patch.yml", "- {id: tool-jobs, disabled: true}");
    let results = rig.settings("shell: {timeoutMs: 1}").results();
    assert_has(&results[0], "[timed out after 1ms]\n[you have no job tools");
}
