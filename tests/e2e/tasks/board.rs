//! What the board shows of live tasks, and what can be done to them from there.

use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::endless;
use crate::harness::{Gate, Reply, Rig, assert_has, assert_lacks, wait_for};
use crate::host::{escalation, hosts};
use crate::panes::changes::{commit, git};

fn write(path: &str, content: &str) -> Reply {
    Reply::call("write", json!({"file_path": path, "content": content}))
}

#[test]
fn tasks_come_by_what_they_need_with_all_their_facts_at_any_width() {
    let rig = Rig::new([]);
    commit(&rig);
    git(&rig, &["checkout", "-qb", "trunk"]);
    rig.task("document flags", [write("flags.md", "a\nb\n"), Reply::text("Done.")], "done");
    rig.task("fix retry", [Reply::bash("sleep 600")], "working");
    rig.task("bump TLS", [escalation("git push")], "waiting");
    rig.task("break", [Reply::status(400, json!({"error": {"message": "no"}}))], "failed");
    let mut tui = rig.open_at(100, 40);
    tui.shows("← tasks (1 needs you)").keys("<left>").points_at("bump TLS");
    for columns in [100, 60, 180] {
        tui.resize(columns, 40).shows(&format!("\n{}\n", "─".repeat(columns.into())));
        tui.lists(&["Needs you", "bump TLS", "Failed", "break", "Working", "fix retry", "Done"]);
        tui.shows("work ⎇ trunk").shows("bash sleep 600").shows("bash git push").shows("+2 -0");
    }
}

#[test]
fn the_selection_follows_its_task_and_a_quiet_board_writes_nothing() {
    let gate = Gate::default();
    let rig = Rig::new([]);
    rig.task("first", [Reply::stream().waits(&gate).says("Done.").finish("stop")], "working");
    rig.task("second", [endless("On it")], "working");
    let mut tui = rig.open();
    tui.shows("← tasks").keys("<f5>").points_at("first").lists(&["first", "second"]);
    gate.open();
    tui.lists(&["Working", "second", "Done", "first"]).points_at("first");
    tui.wait_until("a quiet second", |tui| {
        let before = tui.received();
        tui.watch(Duration::from_secs(1)).received() == before
    });
}

#[test]
fn a_task_is_renamed_interrupted_ended_and_deleted() {
    let rig = Rig::new([]);
    rig.task("slow", [endless("On it")], "working");
    let mut tui = rig.open();
    tui.keys("<f5>").points_at("slow").keys("<ctrl+r>patient<enter>").points_at("patient");
    tui.keys("<ctrl+k>").shows("Interrupt its turn").keys("1").lists(&["Idle", "patient"]);
    tui.shows("interrupted").keys("<ctrl+k>").shows("End it").keys("1");
    tui.lists(&["Earlier", "patient"]).points_at("patient");
    assert_eq!(hosts(&rig).len(), 1);
    tui.keys("<ctrl+t>").shows("Keep it").keys("<enter>").wait_until_gone("Keep it");
    assert_eq!(rig.log_paths().len(), 1);
    tui.keys("<ctrl+t>2").shows("Deleted: patient").wait_until_gone("Earlier");
    assert_eq!(rig.log_paths().len(), 0);
}

#[test]
fn deleting_a_live_task_ends_it_first() {
    let rig = Rig::new([]);
    rig.task("slow", [endless("On it")], "working");
    let mut tui = rig.open();
    tui.keys("<f5>").points_at("slow").keys("<ctrl+t>").shows("The task is ended first");
    tui.keys("2").shows("Deleted: slow");
    assert_eq!((hosts(&rig).len(), rig.log_paths().len()), (1, 0));
}

#[test]
fn a_task_is_started_with_a_prompt_and_the_board_stays() {
    let rig = Rig::saying(["Counted."]);
    rig.file("sub/file", "");
    let mut tui = rig.open_at(100, 30);
    tui.keys("<alt+2>").shows("Minimal").keys("<f5>").shows("no other task").keys("<ctrl+n>");
    tui.shows("New task").paste("count\nsheep").keys("<up>nowhere<enter><enter>");
    // The form comes back with the prompt.
    tui.lists(&["New task", "count", "sheep", "nowhere"]);
    tui.keys("<up><ctrl+u>sub<enter><enter>").lists(&["Done", "count sheep"]).points_at("sheep");
    assert_eq!(rig.prompts(0), ["count\nsheep"]);
    rig.task_with("count sheep", "cwd", rig.workspace.join("sub").to_str().unwrap());
    tui.keys("<enter>").shows("Counted.").shows("Minimal");
}

#[test]
fn the_diff_of_another_task_opens_there_every_time() {
    let rig = Rig::new([]);
    rig.task("write", [write("new.txt", "a fresh line\n"), Reply::text("Done.")], "done");
    let mut tui = rig.open_at(120, 30);
    tui.keys("<f5>").points_at("write").keys("<ctrl+d>").shows("Changes").shows("new.txt");
    tui.keys("<f5>").points_at("(here)").keys("<ctrl+d>").wait_until_gone("(here)");
    tui.shows("Changes").shows("a fresh line");
}

#[test]
fn a_host_that_is_stopped_or_dead_is_marked_and_holds_nothing_up() {
    let rig = Rig::new([]);
    let task = rig.task("frozen", [Reply::text("Done.")], "done");
    let pid = Pid::from_raw(task["pid"].as_i64().unwrap().try_into().unwrap()).unwrap();
    let mut tui = rig.open();
    tui.keys("<f5>").points_at("frozen");
    kill_process(pid, Signal::STOP).unwrap();
    tui.lists(&["Not answering", "stopped"]).keys("<enter>").shows("does not answer");
    kill_process(pid, Signal::KILL).unwrap();
    tui.keys("<home>").lists(&["Not answering", "dead"]);
    tui.keys("<ctrl+k>").shows("End it").keys("1").wait_until_gone("Not answering");
    tui.lists(&["Earlier", "frozen"]);
}

#[test]
fn another_machine_takes_a_task_and_one_that_is_down_says_so() {
    let rig = Rig::saying(["From afar."]);
    let far_home = rig.root.join("far");
    rig.file(far_home.join("settings.yaml"), rig.saved_settings());
    let far = json!({
        "prefix": ["env", format!("DSH_HOME={}", far_home.display())],
        "worker": env!("CARGO_BIN_EXE_dsh"),
        "workspace": rig.workspace,
    });
    rig.settings(&format!("host: {{machines: {{box: {far}, gone: {{prefix: ['false']}}}}}}"));
    let mut tui = rig.open_at(120, 30);
    tui.keys("<f5>").shows("gone  down: ").wait_until_gone("connecting");
    tui.keys("<ctrl+n>travel<up><right>").shows("Machine  box").keys("<enter><enter>");
    tui.lists(&["Done", "travel"]).shows("work · box").keys("<enter>").shows("From afar.");
    wait_for("the empty host to go", || hosts(&rig).is_empty());

    // The board is always drawn on this machine, by a host that goes again.
    tui.idle().keys("<left>").shows("gone  down: ").points_at("travel");
    tui.keys("<esc>").wait_until_gone("gone  down: ").shows("From afar.");
    wait_for("the board's host to go", || hosts(&rig).is_empty());
}

#[test]
fn attach_with_a_choice_shows_the_board_and_leaves_with_it() {
    let mut rig = Rig::new([]);
    for prompt in ["one", "two"] {
        rig.task(prompt, [Reply::text("Done.")], "done");
    }
    rig.workspace = rig.root.join("tmp");
    let mut tui = rig.tui(&["attach"], 80, 24);
    assert_eq!(tui.lists(&["Done", "two", "one"]).keys("<esc>").finish(), Some(0));
    wait_for("the board's host to go", || hosts(&rig).len() == 2);
}

#[test]
fn the_boards_keys_can_be_changed() {
    let rig = Rig::new([]);
    let mut tui = rig.settings("keymap: {tasks.new: ctrl+g, tasks.board-if-empty: []}").open();
    tui.keys("<left>x").drafts("x").keys("<f5>").shows("ctrl+g new").keys("<ctrl+n>abc");
    assert_lacks(tui.shows("› abc").screen(), "New task");
    assert_has(tui.keys("<ctrl+g>").shows("New task").screen(), "Prompt");
}

#[test]
fn a_task_is_started_in_a_worktree_and_merged_from_the_board() {
    let rig = Rig::calling([write("flags.md", "a\n")]);
    commit(&rig);
    git(&rig, &["config", "user.name", "Test"]);
    git(&rig, &["config", "user.email", "test@example.com"]);
    let mut tui = rig.open_at(120, 30);
    tui.keys("<f5><ctrl+w>document flags<enter>").lists(&["Done", "work ⎇ dsh/document-flags"]);
    assert!(!rig.workspace.join("flags.md").exists());
    tui.shows("ctrl+f finish").keys("<ctrl+f>").shows("▸ 1 Merge").keys("1");
    tui.shows("This is a new session");
    assert_eq!(rig.read("flags.md"), "a\n");
    tui.keys("<f5>").lists(&["Earlier", "document flags"]).shows("work ⎇ dsh/document-flags");
}

#[test]
fn many_tasks_take_a_line_each_where_a_few_take_two() {
    let rig = Rig::new([]);
    let mut tui = rig.open_at(100, 40);
    tui.keys("<f5>");
    for number in 1..=9 {
        let title = format!("task {number}");
        rig.task(&title, [Reply::text("Done.")], "done");
        let screen = tui.shows(&format!("✓ {title}")).screen();
        let row = screen.lines().find(|line| line.contains(&format!("✓ {title}")));
        assert_eq!(row.is_some_and(|row| row.contains("work")), number == 9, "{screen}");
    }
}
