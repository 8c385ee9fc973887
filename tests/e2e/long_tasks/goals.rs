//! Goals, schedules, and the reminder about repeats.

use rustix::process::Signal;
use serde_json::json;

use super::write;
use crate::harness::{Gate, Reply, Rig, assert_has, assert_lacks, wait_for};

const CHECK: &str = "echo checked; test -e done";

fn update(action: &str) -> Reply {
    Reply::call(
        "update_goal",
        json!({"action": action, "objective": "less", "blocked_reason": "too hard"}),
    )
}

fn phase(rig: &Rig) -> String {
    rig.logged("goal/change").last().unwrap()["phase"].as_str().unwrap().to_owned()
}

#[test]
fn an_agent_that_only_claims_success_is_caught_and_sent_back() {
    let rig = Rig::calling([
        Reply::text("All tests pass."),
        update("complete"),
        update("blocked"),
        update("edit"),
        write("done", ""),
    ]);
    assert_eq!(rig.run(&["run", "--check", CHECK, "make it pass"]).succeeded().stdout, "Done.\n");
    assert_has(rig.model.request(1).told(), "fails.\nchecked\n[exit code: 1]");
    let results = rig.model.last().tool_results();
    assert_has(&results[0], "The goal is not reached");
    assert_has(&results[1], "cannot be given up before round 3");
    assert_has(&results[2], "only in answer to the user");
    assert_eq!(phase(&rig), "complete");
}

#[test]
fn a_goal_that_cannot_be_met_stops_at_its_rounds_or_its_cost_and_says_why() {
    let rig = Rig::saying(["Yes."; 9]);
    rig.run(&["run", "--check", "false", "--max-rounds", "3", "go"])
        .failed(1, &["after 3 rounds, `false` still fails"]);
    assert_eq!((rig.model.requests().len(), phase(&rig)), (3, "blocked".to_owned()));

    let settings = rig.settings("goal: {maxCost: 1.5}").saved_settings();
    rig.run(&["run", "--goal", "go"]).failed(1, &["the model has no price"]);
    rig.home_file(
        "settings.yaml",
        settings.replace("{id: mock-1}", "{id: mock-1, cost: {input: 1000, output: 0}}"),
    );
    rig.run(&["run", "--goal", "go"]).failed(1, &["GOAL_BUDGET", "$2.00"]);
    assert_eq!(rig.model.requests().len(), 6);
}

#[test]
fn a_goal_and_its_check_survive_a_kill_and_a_resume() {
    let rig = Rig::new([Reply::text("Finished."), Reply::bash("touch began; sleep 600")]);
    let running = rig.spawn(&["run", "--check", CHECK, "make it pass"]);
    wait_for("the second round", || rig.workspace.join("began").exists());
    running.signal(Signal::KILL);
    running.finish();

    rig.model.script([
        Reply::text("Finished, really."),
        write("done", ""),
        Reply::text("Now it is."),
    ]);
    assert_eq!(rig.run(&["run", "--continue"]).succeeded().stdout, "Now it is.\n");
    rig.model.last().assert_sendable();
    assert_eq!((rig.logged("goal/check").len(), phase(&rig)), (3, "complete".to_owned()));
    rig.run(&["run", "--continue"]).failed(2, &["no task was given"]);
}

#[test]
fn the_check_is_sandboxed_and_the_model_can_set_a_goal_when_asked() {
    let rig = Rig::saying(["Yes."]);
    rig.run(&["run", "--check", "touch ../outside", "--max-rounds", "1", "go"])
        .failed(1, &["still fails"]);

    let rig = Rig::calling([
        Reply::call("create_goal", json!({"objective": "tidy up"})),
        Reply::text("Begun."),
        update("complete"),
    ]);
    rig.results();
    assert_has(rig.model.request(2).told(), "Go on with the goal.");
    assert_eq!(phase(&rig), "complete");
}

#[test]
fn on_the_screen_escape_pauses_a_goal_and_a_detached_host_sees_it_through() {
    let gate = Gate::default();
    let rig = Rig::new([Reply::text("Try one."), Reply::stream().says("Try two").stalls()]);
    let mut tui = rig.open();
    tui.keys(&format!("/goal make it pass --check {CHECK} --max-rounds 5<enter>"))
        .shows("Try two")
        .shows("goal 2/5");
    tui.keys("<esc>").shows("goal paused").idle();
    rig.model.script([
        Reply::stream().waits(&gate).says("Try three.").finish("stop"),
        write("done", ""),
        Reply::text("Done."),
    ]);
    tui.keys("/goal resume<enter>").shows("goal 2/5");
    rig.model.request(2);
    tui.keys("<ctrl+x>d").finish();
    gate.open();
    wait_for("the goal", || phase(&rig) == "complete");
    rig.tui(&["attach"], 100, 30).wait_for("The goal is complete");
}

#[test]
fn a_complete_goal_is_neither_paused_nor_resumed() {
    let rig = Rig::saying(["Done."]);
    let mut tui = rig.open_at(100, 40);
    tui.turn("/goal rest --check true", "The goal is complete");
    tui.keys("/goal pause<enter>").shows("Check: true").keys("/goal resume<enter>");
    tui.keys("/goal more --max-rounds 0<enter>").shows("needs a number from 1");
    assert_eq!((phase(&rig), rig.model.requests().len()), ("complete".to_owned(), 1));
}

#[test]
fn a_schedule_fires_in_a_detached_host_and_can_be_deleted() {
    let create = |arguments| Reply::call("schedule_create", arguments);
    let rig = Rig::calling([
        create(json!({"prompt": "too often", "every_seconds": 5})),
        create(json!({"prompt": "much later", "at": "2999-01-01T00:00:00Z"})),
        Reply::call("schedule_delete", json!({"id": "schedule-1"})),
        create(json!({"prompt": "look at the build", "after_seconds": 3})),
        Reply::call("schedule_list", json!({})),
    ]);
    rig.model.script([Reply::text("It is green.")]);
    rig.open().turn("remind me", "Done.").keys("<ctrl+x>d").finish();
    let fired = rig.model.request(6);
    assert_has(&fired.tool_results()[0], "at least 300");
    assert_lacks(&fired.tool_results()[4], "much later");
    assert_has(fired.told(), "schedule-2 is due: look at the build");
    rig.tui(&["attach"], 100, 30)
        .wait_for("It is green.")
        .keys("/schedules<enter>")
        .shows("Nothing is scheduled");
}

#[test]
fn a_schedule_that_could_never_fire_is_refused() {
    let later = json!({"prompt": "look", "after_seconds": 3});
    let rig = Rig::calling([Reply::call("schedule_create", later)]);
    assert_has(&rig.results()[0], "schedules need the interface");
}

#[test]
fn the_third_identical_call_brings_a_reminder() {
    let rig = Rig::calling(["true", "true", "false", "false", "false", "false"].map(Reply::bash));
    rig.results();
    assert_eq!(
        [4, 5, 6].map(|at| rig
            .model
            .request(at)
            .told()
            .matches("the same bash call 3 times")
            .count()),
        [0, 1, 1]
    );
}
