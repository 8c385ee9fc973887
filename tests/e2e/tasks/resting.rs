//! A task that nobody looks at lets go of its workers, unless they hold something.

use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use crate::harness::{Reply, Rig, Tui, assert_has, wait_for};
use crate::panes::changes::commit;

/// The folders in `/proc` of the workers that run the task's commands.
fn workers(task: &Value) -> Vec<PathBuf> {
    let is_one = |process: &PathBuf| {
        let read = |name| fs::read_to_string(process.join(name)).unwrap_or_default();
        read("status").contains(&format!("PPid:\t{}\n", task["pid"]))
            && read("cmdline").contains(r#""store":false"#)
    };
    fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path()).filter(is_one).collect()
}

fn after(rig: &Rig, title: &str, command: &str) -> Value {
    rig.task(title, [Reply::bash(command), Reply::text("Ran.")], "done")
}

fn wait_for_rest(task: &Value) {
    wait_for("the workers to end", || workers(task).is_empty());
}

/// Returns once every task that was idle before has had its chance to rest.
fn wait_for_a_later_rest(rig: &Rig) {
    wait_for_rest(&after(rig, "later", "true"));
}

fn attach(rig: &Rig, task: &Value) -> Tui {
    let mut tui = rig.tui(&["attach", task["id"].as_str().unwrap()], 100, 24);
    tui.shows("Ran.").idle();
    tui
}

#[test]
fn the_workers_end_and_are_back_before_the_users_next_turn() {
    let rig = Rig::new([]);
    commit(&rig);
    let task = after(&rig, "first", "mktemp > name && echo kept > $(cat name)");
    wait_for_rest(&task);

    let mut tui = attach(&rig, &task);
    tui.wait_until("a worker", |_| workers(&task).len() == 1);
    let ready = workers(&task);
    wait_for_a_later_rest(&rig);
    assert_eq!(workers(&task), ready, "a task that is looked at does not rest");
    let command = "cat $(cat name) && rm $(cat name)";
    rig.model.script_for("first", [Reply::bash(command), Reply::text("Read.")]);
    tui.turn("first again", "Read.");
    assert_eq!(rig.model.last().tool_results().last().unwrap().trim(), "kept");

    assert_eq!(tui.keys("<ctrl+x>d").finish(), Some(0));
    wait_for_rest(&task);
    // A visit with no turn in it ends in a rest too.
    let mut tui = attach(&rig, &task);
    tui.wait_until("a worker", |_| workers(&task).len() == 1).keys("<ctrl+x>d").finish();
    wait_for_rest(&task);
}

#[test]
fn a_process_that_a_command_left_behind_keeps_its_worker() {
    let rig = Rig::new([]);
    let waiter = "until [ -e go ]; do sleep 0.1; done; touch alive";
    let task = after(&rig, "server", &format!("setsid nohup sh -c '{waiter}' >/dev/null 2>&1 &"));
    wait_for_a_later_rest(&rig);
    assert_eq!(workers(&task).len(), 1);
    rig.file("go", "");
    wait_for("the process to go on", || rig.workspace.join("alive").exists());
}

#[test]
fn a_persistent_shell_keeps_its_worker_and_its_folder() {
    let rig = Rig::new([Reply::bash("cd sub; KEPT=yes"), Reply::text("Ran.")]);
    rig.file("sub/here.txt", "in sub\n");
    rig.run(&["--detach", "--mode=minimal", "shell"]).succeeded();
    let task = rig.task_with("shell", "state", "done");
    wait_for_a_later_rest(&rig);
    rig.model.script([Reply::bash("echo $KEPT $(cat here.txt)"), Reply::text("Read.")]);
    attach(&rig, &task).turn("again", "Read.");
    assert_has(rig.model.last().tool_results().last().unwrap(), "yes in sub");
}

#[test]
fn a_worker_that_remembers_a_refused_change_stays_and_a_new_one_guards_as_well() {
    let rig = Rig::new([]);
    commit(&rig);
    let plant = "git config core.fsmonitor ./planted";
    let rested = after(&rig, "rested", "true");
    wait_for_rest(&rested);
    rig.model.script_for("rested", [Reply::bash(plant), Reply::text("Refused.")]);
    let mut tui = attach(&rig, &rested);
    tui.keys("rested again<enter>").asks("Keep the change?").keys("<esc>").idle();
    assert!(!rig.read(".git/config").contains("planted"));
    let remembering = workers(&rested);
    tui.keys("<ctrl+x>d").finish();
    wait_for_a_later_rest(&rig);
    assert_eq!(remembering.len(), 1);
    assert_eq!(workers(&rested), remembering);
}
