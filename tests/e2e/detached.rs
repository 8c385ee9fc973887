//! Processes that a command detaches on purpose.

use rustix::process::Signal;
use serde_json::json;

use crate::bash::{is_running, pid_in};
use crate::harness::{Reply, Rig, assert_has, assert_lacks, wait_for};

const FULL_ACCESS: [&str; 4] = ["run", "--sandbox", "danger-full-access", "go"];

/// Once told to, it writes more than a pipe holds, and then leaves a sign that it could.
const SERVER: &str = "echo $$ >$1; until [ -e go ]; do sleep 0.02; done; seq 99999 && touch $1.ok";

/// Starts the server with `command`, and returns once it runs.
fn serve(command: &str, name: &str) -> Reply {
    let wait = format!("until [ -s {name} ]; do sleep 0.02; done");
    Reply::call("bash", json!({"command": format!("{}\n{wait}", command.replace("NAME", name))}))
}

fn rig(calls: impl IntoIterator<Item = Reply>) -> Rig {
    let rig = Rig::calling(calls);
    rig.file("server.sh", SERVER).file("daemon.sh", "setsid sh server.sh $1 &");
    rig
}

#[track_caller]
fn assert_outlives(rig: &Rig, stderr: &str, name: &str) {
    let pid = pid_in(rig, name).as_raw_nonzero();
    assert_has(stderr, &format!(", as pid {pid}: sh server.sh {name}"));
    rig.file("go", "");
    wait_for("the server to write", || rig.workspace.join(format!("{name}.ok")).exists());
}

#[test]
fn with_full_access_only_what_was_detached_outlives_the_run() {
    let rig = rig([
        serve("nohup sh server.sh NAME &", "a"),
        serve("sh server.sh NAME & disown", "b"),
        serve("sh daemon.sh NAME", "c"),
        serve("sh server.sh NAME &", "plain"),
    ]);
    let run = rig.run(&FULL_ACCESS).succeeded();
    assert!(!is_running(pid_in(&rig, "plain")));
    assert_eq!(run.stderr.matches("left running").count(), 3, "{}", run.stderr);
    assert_lacks(rig.model.last().tool_results().concat(), "sandbox");
    for name in ["a", "b", "c"] {
        assert_outlives(&rig, &run.stderr, name);
    }
    wait_for("the readers of their pipes to end", || rig.processes().is_empty());
}

#[test]
fn it_outlives_minimals_shell_too() {
    let rig = rig([
        serve("nohup sh server.sh NAME >/dev/null 2>&1 &", "a"),
        serve("sh daemon.sh NAME >/dev/null 2>&1", "b"),
        serve("sh server.sh NAME &", "plain"),
    ]);
    let run = rig.run(&[&FULL_ACCESS[..], &["--mode", "minimal"]].concat()).succeeded();
    assert!(!is_running(pid_in(&rig, "plain")));
    assert_outlives(&rig, &run.stderr, "a");
    assert_outlives(&rig, &run.stderr, "b");
}

#[test]
fn it_outlives_the_interface_and_its_host() {
    let rig = rig([serve("nohup sh server.sh NAME &", "a")]);
    let mut tui = rig.tui(&FULL_ACCESS[1..], 120, 30);
    tui.wait_for("Done.").wait_until_gone("interrupt");
    assert_eq!(tui.keys("/quit<enter>").finish(), Some(0));
    assert_outlives(&rig, &tui.text(), "a");
}

#[test]
fn a_job_ends_with_the_run_although_it_ignores_hangups() {
    let rig = rig([
        crate::jobs::start("nohup sh server.sh job; true"),
        serve("true", "job"),
        Reply::text("Started."),
    ]);
    let run = rig.settings("run-reminder: {jobWaitMs: 0}").run(&FULL_ACCESS).succeeded();
    assert_lacks(run.stderr, "left running");
    assert!(!is_running(pid_in(&rig, "job")));
}

#[test]
fn nothing_outlives_a_signal() {
    let rig = rig([serve("setsid sh server.sh NAME &", "a"), Reply::stream().stalls()]);
    let running = rig.spawn(&FULL_ACCESS);
    rig.model.request(1);
    running.signal(Signal::INT);
    assert_lacks(running.finish().failed(130, &[]).stderr, "left running");
    assert!(!is_running(pid_in(&rig, "a")));
}

#[test]
fn in_a_sandbox_the_command_that_detached_it_says_that_it_will_end() {
    let rig = rig([
        serve("nohup sh server.sh NAME &", "a"),
        serve("sh server.sh NAME &", "plain"),
        serve("sh daemon.sh NAME", "b"),
        Reply::bash("echo nohup"),
    ]);
    let told = rig.results().into_iter().map(|result| result.contains("ends when dsh exits"));
    assert_eq!(Vec::from_iter(told), [true, false, true, false]);
    wait_for("all of them to end", || rig.processes().is_empty());
}
