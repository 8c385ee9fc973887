//! Going from one task to another, and starting one beside another.

use alacritty_terminal::term::TermMode;

use super::endless;
use crate::harness::{Gate, Reply, Rig, assert_has, assert_lacks, wait_for};
use crate::host::hosts;
use crate::panes::changes::commit;

#[test]
fn a_task_keeps_its_turn_its_draft_and_its_pane_while_the_user_is_in_another() {
    let gate = Gate::default();
    let rig = Rig::new([Reply::stream().says("One.\n\n").waits(&gate).says("Two.").finish("stop")]);
    rig.task("other", [Reply::text("Elsewhere.")], "done");
    let mut tui = rig.tui(&["count"], 120, 30);
    tui.shows("One.").keys("half a thought<f5>").points_at("other").keys("<enter>");
    assert_lacks(tui.shows("Elsewhere.").idle().screen(), "One.");
    tui.wait_until("the title", |tui| tui.signals().title.unwrap().contains("other - dsh: work"));
    gate.open();
    tui.keys("<ctrl+t>").shows("Trajectory").keys("<f5>").points_at("count").keys("<enter>");
    tui.drafts("half a thought").shows("One.\n\n  Two.");
    assert_lacks(tui.screen(), "Elsewhere.");
    assert!(!tui.modes().contains(TermMode::ALT_SCREEN));

    tui.keys("<f5>").points_at("other").keys("<enter>").shows("Trajectory").shows("Elsewhere.");
    assert!(tui.modes().contains(TermMode::ALT_SCREEN));
    assert_lacks(
        tui.keys("<ctrl+t>").wait_until_gone("Trajectory").shows("Elsewhere.").screen(),
        "Two.",
    );
}

#[test]
fn new_during_a_turn_starts_a_task_with_the_choices_and_what_was_typed_meanwhile() {
    let rig = Rig::new([endless("Busy"), Reply::text("Fresh.")]);
    let mut tui = rig.open_at(100, 24);
    tui.keys("<alt+2>/sandbox read-only<enter>/model mock-2<enter>").wait_for("Model: mock/mock-2");
    tui.idle().keys("slow<enter>").shows("Busy").send("\x18nsecond\rand more");
    tui.shows("Fresh.").drafts("and more").shows("Minimal · Read Only · mock-2");
    assert_eq!(rig.prompts(1), ["second"]);
    rig.task_with("slow", "state", "working");
}

#[test]
fn new_during_a_turn_offers_a_worktree_once() {
    let rig = Rig::new([endless("Busy"), Reply::text("Fresh.")]);
    commit(&rig);
    let mut tui = rig.tui(&["slow"], 100, 24);
    tui.shows("Busy").keys("/new<enter>").shows("In a worktree").keys("2");
    tui.wait_until_gone("Busy").shows("← tasks").turn("second", "Fresh.");
    rig.task_with("second", "cwd", rig.workspace.to_str().unwrap());
}

#[test]
fn a_second_dsh_is_offered_a_worktree_at_its_first_prompt_and_a_script_is_not() {
    let rig = Rig::saying(["Here."]);
    commit(&rig);
    rig.task("slow", [endless("Busy")], "working");
    rig.task("script", [Reply::text("Done.")], "done");
    let mut tui = rig.open();
    tui.shows("← tasks").keys("12 steps").drafts("12 steps").keys("<enter>").shows("In a worktree");
    tui.keys("<esc>").drafts("12 steps").keys("<enter>").shows("In a worktree").keys("2");
    tui.shows("Here.");
    rig.task_with("12 steps", "cwd", rig.workspace.to_str().unwrap());
}

#[test]
fn a_session_that_is_live_is_opened_by_its_id_and_the_empty_host_goes() {
    let rig = Rig::new([]);
    let task = rig.task("slow", [endless("Busy")], "working");
    let mut tui = rig.open();
    tui.keys(&format!("/sessions {}<enter>", task["session"].as_str().unwrap())).shows("Busy");
    wait_for("the empty host to go", || hosts(&rig).len() == 1);
    assert_eq!(hosts(&rig)[0]["id"], task["id"]);
}

#[test]
fn an_earlier_session_opens_beside_a_running_turn() {
    let rig = Rig::new([Reply::text("Red."), endless("Busy")]);
    rig.run(&["run", "apples"]).succeeded();
    let mut tui = rig.tui(&["slow"], 80, 24);
    tui.shows("Busy").wait_until("the title", |tui| {
        tui.signals().title.is_some_and(|title| title == "(working) slow - dsh: work")
    });
    tui.keys("<left>").lists(&["slow (here)", "Earlier"]).points_at("apples").keys("<enter>");
    assert_has(tui.shows("Resumed").screen(), "Red.");
    rig.task_with("slow", "state", "working");
}

#[test]
fn a_prompt_on_the_command_line_goes_to_the_worktree_that_is_offered() {
    let rig = Rig::saying(["Apart."]);
    commit(&rig);
    rig.task("slow", [endless("Busy")], "working");
    let mut tui = rig.tui(&["fix retry"], 100, 24);
    tui.asks("In a worktree").keys("1").shows("Apart.");
    rig.task_with("fix retry", "branch", "dsh/fix-retry");
    wait_for("the first host to go", || hosts(&rig).len() == 2);
    assert_eq!(rig.model.requests().len(), 2);
}

#[test]
fn a_branch_that_is_live_is_opened_from_the_list_of_branches() {
    let rig = Rig::new([Reply::text("Red."), endless("Busy")]);
    rig.run(&["run", "apples"]).succeeded();
    let parent = rig.log_path().file_stem().unwrap().to_str().unwrap().to_owned();
    let fork = rig.run(&["session", "fork", &parent]).succeeded().stdout;
    rig.run(&["--detach", "-r", fork.trim(), "try pears"]).succeeded();
    rig.model.request(1);
    let mut tui = rig.tui(&["-r", &parent], 80, 24);
    tui.shows("← tasks").keys("/branches<enter>").shows("└─ try pears");
    tui.keys("<down><enter>").shows("Busy");
}

#[test]
fn a_task_that_is_started_during_a_turn_keeps_the_network_closed() {
    let rig = Rig::new([endless("On it"), Reply::text("Second.")]);
    commit(&rig);
    let mut tui = rig.open_at(120, 30);
    tui.keys("/network off<enter>").shows("network off").keys("first<enter>").shows("On it");
    tui.keys("/new<enter>").picks("In the same folder").wait_until_gone("On it");
    tui.idle().shows("network off");
}

#[test]
fn planning_goes_along_to_a_new_task_and_to_a_new_session() {
    let rig = Rig::new([endless("Busy")]);
    rig.model.script_for("second", [Reply::text("Fresh.")]);
    rig.model.script_for("third", [Reply::text("Apart.")]);
    rig.model.script_for("fourth", [Reply::text("Anew.")]);
    rig.model.script_for("fifth", [Reply::text("Free.")]);
    let mut tui = rig.open_at(100, 24);
    tui.keys("/plan slow<enter>").shows("Busy").keys("<ctrl+x>n").wait_until_gone("Busy");
    tui.idle().turn("second", "Fresh.");
    tui.keys("<f5>").points_at("slow").keys("<ctrl+n>").shows("New task").keys("third<enter>");
    rig.task_with("third", "state", "done");
    tui.wait_until_gone("Starting it")
        .keys("<esc>")
        .idle()
        .keys("/new<enter>")
        .turn("fourth", "Anew.");
    for prompt in ["second", "third", "fourth"] {
        assert_has(rig.model.last_for(prompt).told(), "You are in plan mode");
    }
    tui.keys("/plan off<enter>")
        .shows("Plan mode is off")
        .keys("/new<enter>")
        .turn("fifth", "Free.");
    assert_lacks(rig.model.last_for("fifth").told(), "You are in plan mode");
}

#[test]
fn what_is_typed_while_the_other_task_is_being_reached_arrives_there_in_order() {
    let rig = Rig::new([]);
    rig.task("other", [Reply::text("Elsewhere."), Reply::text("Heard.")], "done");
    let mut tui = rig.open_at(100, 24);
    // In one read with Enter, the text is here before the client can answer. Spelt as a sequence,
    // that Enter keeps the read from passing for a paste.
    tui.keys("<f5>").points_at("other").send("\x1b[13usent\rand a dr");
    tui.keys("aft that goes on").shows("Heard.").drafts("and a draft that goes on");
    assert!(rig.model.last().contents("user").contains(&"sent".to_owned()));
}
