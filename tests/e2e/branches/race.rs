//! Several ways from one point, each in its own worktree.

use std::fs;
use std::path::Path;

use serde_json::json;

use super::disk_state::{assert_state, disk_state};
use super::{REWIND, after, everything, exists, numbers, project};
use crate::harness::{Gate, Reply, Rig, Tui, assert_has};
use crate::remote::{move_to, through};

fn worktrees(rig: &Rig) -> usize {
    fs::read_dir(rig.home.join("worktrees"))
        .map_or(0, |entries| entries.flatten().filter(|it| it.path().is_dir()).count())
}

/// Adds `mock-2` to the race that is being set up, and starts it. Each way runs one of the
/// commands. Returns the number of the way that got the first.
fn race(rig: &Rig, tui: &mut Tui, commands: [&str; 2]) -> usize {
    let (gate, before) = (Gate::default(), rig.model.requests().len());
    let call = |command| Reply::stream().waits(&gate).calls("bash", json!({"command": command}));
    rig.model.script(commands.map(|command| call(command).finish("tool_calls")));
    rig.model.script([Reply::text("Finished."), Reply::text("Finished.")]);
    tui.picks("Add another model").shows("mock/mock-2").keys("mock-2<enter>").picks("Start");
    let models = [before, before + 1].map(|at| rig.model.request(at).body["model"].clone());
    assert_ne!(models[0], models[1]);
    gate.open();
    if models[0] == "mock-1" { 1 } else { 2 }
}

#[test]
fn each_way_has_its_own_files_and_the_chosen_one_is_applied() {
    let rig = project([&["touch earlier"], &["echo wrong >a.txt"]]);
    rig.file("uncommitted.txt", "mine\n");
    let mut tui = after(&rig, 2);
    let before = disk_state(&rig);
    tui.keys("/race<enter>").shows("Race from before").keys("<down><enter>");
    let commit = "git add -A; git -c user.name=T -c user.email=t@example.com commit -qm way";
    let winning = format!("cat uncommitted.txt earlier >>b.txt; head -n 1 a.txt >c.txt; {commit}");
    let winner = race(&rig, &mut tui, [&winning, "echo loser >b.txt"]);
    tui.shows("2 of 2 finished").shows("+mine").shows("+loser").shows("2 files +2 -0");
    assert_state(&rig, &before, "during the race");
    assert_eq!((rig.prompts(4), worktrees(&rig)), (vec!["task 1".into(), "task 2".into()], 2));

    tui.keys(&format!("{winner}<enter>")).picks("Its chat and files").shows("Applied way");
    assert_eq!(rig.read("a.txt"), numbers(), "the turn that it replaces is undone");
    assert_eq!((rig.read("b.txt"), rig.read("c.txt")), (numbers() + "mine\n", "1\n".into()));
    assert_eq!(disk_state(&rig)[Path::new(".git")], before[Path::new(".git")]);
    tui.wait_until("the worktrees to go", |_| worktrees(&rig) == 0);

    rig.model.script([Reply::bash("pwd"), Reply::text("Here.")]);
    tui.idle().turn("where", "Here.");
    let request = rig.model.last();
    assert_eq!(request.body["model"], format!("mock-{winner}"));
    assert_has(request.tool_results().last().unwrap(), &rig.workspace.display().to_string());

    let loser = format!("Race: mock-{}, standard", 3 - winner);
    let screen = tui.keys("/branches<enter>").shows(&loser).screen();
    let row = screen.lines().find(|row| row.contains(&loser)).unwrap();
    tui.keys(&row.trim_start()[..1]).picks("Chat and files");
    let is_losers = || std::fs::read(rig.workspace.join("b.txt")).is_ok_and(|it| it == b"loser\n");
    tui.wait_until("the other way's files", |_| is_losers() && !exists(&rig, "c.txt"));
}

#[test]
fn a_way_cannot_write_to_the_original_and_quitting_keeps_only_worktrees_with_work() {
    let rig = project([]);
    let mut tui = rig.tui(&["--sandbox", "danger-full-access"], 120, 30);
    tui.idle().keys("/race do it<enter>");
    race(&rig, &mut tui, [&format!("touch {}/stray", rig.workspace.display()), "touch fine"]);
    tui.shows("2 of 2 finished");
    assert_has(
        rig.model.requests().iter().map(|it| &*it.raw).collect::<String>(),
        "not run: you work in",
    );
    assert!(!exists(&rig, "stray") && !exists(&rig, "fine"));
    tui.keys("q").shows("race: 2 of 2 finished").quit_though_busy();
    assert_eq!(worktrees(&rig), 1);
}

#[test]
fn a_way_that_hangs_can_be_stopped_and_the_race_discarded() {
    let rig = project([&["touch one", "touch two"]]);
    let mut tui = after(&rig, 1);
    rig.model.script([Reply::stream().stalls(), Reply::stream().stalls()]);
    tui.keys("/race<enter>").shows("A step within a turn").keys("<up><enter>").shows("step 2");
    tui.keys("two<enter>").picks("Add another mode").picks("Minimal").picks("Start");
    let requests = [3, 4].map(|at| rig.model.request(at));
    assert_ne!(requests[0].tool_names(), requests[1].tool_names());
    assert_has(&requests[0].raw, "Go on with the task.");
    requests[0].assert_sendable();
    tui.shows("0 of 2 finished").keys("<enter>").shows("still running").keys("s").shows("stopped");
    tui.keys("d").picks("Discard it").wait_until("the worktrees to go", |_| worktrees(&rig) == 0);
    assert!(exists(&rig, "two"));
}

#[test]
fn a_provider_that_has_only_a_key_is_offered() {
    let rig = project([]).with_env("ANTHROPIC_API_KEY", "unused");
    let mut tui = rig.open();
    tui.keys("/race do it<enter>").picks("Add another model").shows("type to search");
    tui.keys("anthropic/").shows("anthropic/claude");
}

#[test]
fn the_workspaces_rules_hold_in_each_way() {
    let rig = project([]);
    let rules = json!({"workspaces": {rig.workspace.to_str().unwrap(): {
        "deny": [{"command": "rm"}],
        "ask": [{"command": "touch"}],
    }}});
    rig.settings(&format!("approval-rules: {rules}"));
    let mut tui = rig.open_at(140, 30);
    tui.keys("/race do it<enter>");
    let denied = race(&rig, &mut tui, ["rm a.txt", "touch c.txt"]);
    assert_has(&rig.model.request(2).tool_results()[0], "rules deny");
    tui.shows("Chat needs you").keys("<ctrl+\\>").asks("Allow bash?");
    tui.shows(&format!("Way {} of the race", 3 - denied)).keys("<enter>").idle();
    tui.keys("<ctrl+\\>").shows("2 of 2 finished").shows("1 file +0 -0");
}

#[test]
fn a_race_a_rewind_and_a_replay_follow_the_tools_to_another_machine() {
    let rig = project([&["pwd; echo more >>a.txt"]]);
    let far = rig.root.join("far");
    fs::rename(&rig.workspace, &far).unwrap();
    fs::create_dir(&rig.workspace).unwrap();
    move_to(&rig, through(""), &far);
    after(&rig, 1).quit();
    let log = rig.log_path();
    let replayed = rig.run(&["session", "replay", log.to_str().unwrap()]).succeeded();
    assert_eq!(replayed.stdout, "No difference in 2 requests and 1 result.\n");

    let mut tui = rig.tui(&["--continue"], 90, 40);
    tui.idle().keys("/race again<enter>");
    let winner = race(&rig, &mut tui, ["echo won >b.txt", "true"]);
    tui.shows("2 of 2 finished").keys(&format!("{winner}<enter>"));
    tui.picks("Its chat and files").shows("Applied way").idle();
    assert_eq!(rig.read(far.join("b.txt")), "won\n");
    tui.keys(REWIND).shows("newest first").keys("task 1<enter>").picks("Chat and files");
    tui.shows("Rewound the chat and 2 files");
    assert_eq!(["a.txt", "b.txt"].map(|it| rig.read(far.join(it))), [numbers(), numbers()]);
    assert!(everything(&rig).is_empty());
}
