//! A full disk, a home that cannot be written, a workspace that goes, and rivals for one file.

use std::fs::{self, File};
use std::process::{Command, Stdio};

use rustix::process::Signal;
use serde_json::json;

use super::{STORES, wait_for_no_process};
use crate::harness::{Gate, Reply, Rig, Run, Running, assert_has, assert_lacks, wait_for};

/// Runs a script that may mount things, and has `dsh` on its path.
pub fn with_own_mounts(rig: &Rig, script: &str) -> Run {
    let mut command = Command::new("unshare");
    let script = format!("dsh() {{ \"$0\" \"$@\"; echo status $?; }}; {script}");
    command.args(["--map-root-user", "--mount", "sh", "-c", &script, env!("CARGO_BIN_EXE_dsh")]);
    command.current_dir(&rig.workspace).env_clear().envs(&rig.env);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let run = Running::start(command).finish();
    wait_for_no_process(rig);
    run
}

#[test]
#[ignore = "needs unshare and mount"]
fn a_disk_that_fills_stops_the_turn_and_the_session_goes_on_once_there_is_room() {
    for store in STORES {
        let fill = "echo ran >>count; cat /dev/zero >$DSH_HOME/trajectories/filler; seq 4000";
        let rig = Rig::new([Reply::bash(fill), Reply::text("Back.")]);
        rig.home_file("cordis.patch.yml", store).home_file("trajectories/here", "");
        let run = with_own_mounts(
            &rig,
            "mount -t tmpfs -o size=1m none ~/.dsh/trajectories
            dsh run --sandbox danger-full-access go
            rm ~/.dsh/trajectories/filler
            dsh run -c again",
        );
        assert_eq!(run.stdout, "status 1\nBack.\nstatus 0\n", "{}", run.stderr);
        assert_eq!(run.stderr.matches("free some space").count(), 1, "{}", run.stderr);
        assert_eq!((rig.read("count"), rig.model.requests().len()), ("ran\n".to_owned(), 2));
        rig.model.last().assert_sendable();
    }
}

#[test]
#[ignore = "needs unshare and mount"]
fn a_full_workspace_keeps_its_files_and_the_model_is_told_why() {
    let long = "more ".repeat(5000);
    let rig = Rig::calling([
        Reply::call("read", json!({"file_path": "full/old"})),
        Reply::call("write", json!({"file_path": "full/old", "content": long})),
        Reply::call("write", json!({"file_path": "full/new", "content": long})),
    ]);
    let run = with_own_mounts(
        &rig,
        "mkdir full; mount -t tmpfs -o size=64k none full
        echo kept >full/old; cat /dev/zero >full/filler
        dsh run go; ls -A full; cat full/old",
    );
    assert_eq!(run.stdout, "Done.\nstatus 0\nfiller\nold\nkept\n", "{}", run.stderr);
    for it in &rig.model.last().tool_results()[1..] {
        assert_has(it, "No space left");
    }
}

#[test]
#[ignore = "needs unshare and mount"]
fn a_read_only_home_can_be_read_and_each_write_says_why_it_failed() {
    for store in STORES {
        let rig = Rig::new([Reply::text("Before.")]);
        rig.home_file("cordis.patch.yml", store).run(&["run", "rhubarb"]).succeeded();
        let run = with_own_mounts(
            &rig,
            "mount --bind -o ro ~ ~
            dsh session list | grep -o 'rhubarb\\|status.*'
            dsh run new; dsh run -c more; dsh mcp add far http://localhost/
            echo key | dsh login deepseek",
        );
        assert_eq!(run.stdout, format!("rhubarb\nstatus 0\n{}", "status 1\n".repeat(4)));
        let causes = run.stderr.lines().filter(|line| line.contains("Read-only file system"));
        assert_eq!(causes.count(), 4, "{}", run.stderr);
        assert_eq!(rig.model.requests().len(), 1);
    }
}

#[test]
fn a_workspace_that_is_deleted_is_named_by_each_tool_and_at_the_next_start() {
    let gate = Gate::default();
    let calls = Reply::stream().waits(&gate).calls("bash", json!({"command": "ls"}));
    let calls = calls.calls("glob", json!({"pattern": "*"})).finish("tool_calls");
    let rig = Rig::calling([Reply::bash("true"), calls]);
    let running = rig.spawn(&["run", "go"]);
    rig.model.request(1);
    fs::remove_dir(&rig.workspace).unwrap();
    gate.open();
    running.finish().succeeded();
    wait_for_no_process(&rig);
    for result in &rig.model.last().tool_results()[1..] {
        assert_has(result, rig.workspace.to_str().unwrap());
    }

    let id = rig.log_path().file_stem().unwrap().display().to_string();
    let mut elsewhere = rig.command(&["run", "--resume", &id, "more"]);
    elsewhere.current_dir(&rig.root);
    Running::start(elsewhere).finish().failed(1, &["is gone", "--here"]);

    let mut within = Command::new("sh");
    let script = "mkdir gone; cd gone; rmdir ../gone; exec \"$0\" run go";
    within.args(["-c", script, env!("CARGO_BIN_EXE_dsh")]).current_dir(&rig.root);
    within.env_clear().envs(&rig.env).stderr(Stdio::piped());
    Running::start(within).finish().failed(1, &["the current folder is gone"]);
}

#[test]
#[cfg(target_os = "linux")]
fn output_to_a_full_disk_is_a_failure_that_says_so() {
    let rig = Rig::new([Reply::text("Unread.")]);
    for args in [&["run", "go"][..], &["session", "list"], &["--dump-config"]] {
        let mut command = rig.command(args);
        command.stdout(File::options().write(true).open("/dev/full").unwrap());
        Running::start(command).finish().failed(1, &["standard output", "No space left"]);
    }
}

#[test]
fn a_termination_or_a_closed_stdout_leaves_no_job_terminal_or_command_running() {
    for status in [143, 141] {
        let gate = Gate::default();
        let rig = Rig::new([
            Reply::call("bash", json!({"command": "sleep 600", "run_in_background": true})),
            Reply::call("terminal_open", json!({})),
            Reply::bash("setsid sleep 600 & touch started"),
            Reply::stream()
                .waits(&gate)
                .calls("bash", json!({"command": "sleep 600"}))
                .finish("stop"),
        ]);
        let (reader, writer) = std::io::pipe().unwrap();
        let mut command = rig.command(&["run", "--json", "go"]);
        command.stdout(writer);
        let running = Running::start(command);
        assert_lacks(rig.model.request(3).tool_results().concat(), "Error");
        wait_for("the commands", || rig.processes().len() >= 5);
        if status == 143 {
            running.signal(Signal::TERM);
        } else {
            drop(reader);
            gate.open();
        }
        assert_eq!(running.finish().status, Some(status));
        wait_for_no_process(&rig);
    }
}

#[test]
fn processes_that_save_settings_at_once_all_succeed_and_lose_nothing() {
    let rig = Rig::new([]);
    let names: Vec<_> = (0..8).map(|number| format!("server{number}")).collect();
    let adding: Vec<_> =
        names.iter().map(|it| rig.spawn(&["mcp", "add", it, "--", "true"])).collect();
    for running in adding {
        running.finish().succeeded();
    }
    let saved = rig.read(rig.home.join("preferences.yaml"));
    for name in &names {
        assert_has(&saved, name);
    }
}
