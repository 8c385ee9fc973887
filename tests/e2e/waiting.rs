//! Tasks from scripts: `dsh --detach` and `dsh wait`.

use serde_json::{Value, json};

use crate::harness::{Gate, Reply, Rig, assert_has, wait_for};
use crate::host::{allow, escalation, host_with, hosts};

pub fn detach(rig: &Rig, args: &[&str]) -> String {
    rig.run(&[&["--detach"], args].concat()).succeeded().stdout.trim().to_owned()
}

#[test]
fn a_detached_task_works_at_once_and_its_answer_outlives_its_host() {
    let gate = Gate::default();
    let rig = Rig::new([Reply::stream().waits(&gate).says("Counted.").finish("stop")]);
    let id = detach(&rig, &["count them"]);
    let [host] = &hosts(&rig)[..] else { panic!("there should be one host") };
    assert_eq!((&host["id"], &host["state"]), (&json!(id), &json!("working")));
    assert_eq!(host["attached"], false);
    let waiting = rig.spawn(&["wait", &id]);
    gate.open();
    assert_eq!(waiting.finish().succeeded().stdout, "Counted.\n");

    let session = hosts(&rig)[0]["session"].as_str().unwrap().to_owned();
    rig.run(&["kill", &id]).succeeded();
    for name in [&id, &session] {
        assert_eq!(rig.run(&["wait", name]).succeeded().stdout, "Counted.\n");
    }
}

#[test]
fn waiting_for_several_prints_each_in_order_and_fails_if_one_did() {
    let rig = Rig::new([]);
    rig.model.script_for("good", [Reply::text("Fine.")]);
    rig.model.script_for("bad", [Reply::status(400, json!({"error": {"message": "refused"}}))]);
    let bad = detach(&rig, &["bad"]);
    let good = detach(&rig, &["good"]);
    assert_eq!(rig.run(&["wait", &bad, &good]).failed(1, &[&bad, "refused"]).stdout, "Fine.\n");
    let printed = rig.run(&["wait", "--json", &good, &bad]).failed(1, &[]).stdout;
    let outcomes: Value = serde_json::from_str(&printed).unwrap();
    assert_eq!((&outcomes[0]["answer"], &outcomes[0]["error"]), (&json!("Fine."), &Value::Null));
    assert_has(outcomes[1]["error"].as_str().unwrap(), "refused");
}

#[test]
fn a_question_keeps_a_task_waiting_until_it_is_answered() {
    let rig = Rig::calling([escalation("touch ../made")]);
    let id = detach(&rig, &["go"]);
    host_with(&rig, "state", json!("waiting"));
    let waiting = rig.spawn(&["wait", &id]);
    let mut tui = rig.tui(&["attach"], 80, 24);
    allow(&mut tui).wait_for("Done.");
    assert_eq!(waiting.finish().succeeded().stdout, "Done.\n");
    assert!(rig.root.join("made").exists());
}

#[test]
fn a_task_that_is_killed_or_misses_its_goal_is_a_failure() {
    let rig = Rig::new([Reply::stream().stalls()]);
    let id = detach(&rig, &["never ends"]);
    rig.model.request(0);
    let waiting = rig.spawn(&["wait", &id]);
    rig.run(&["kill", &id]).succeeded();
    waiting.finish().failed(1, &["interrupted"]);

    rig.model.script((0..4).map(|_| Reply::text("Tried.")));
    let id = detach(&rig, &["--check", "false", "--max-rounds", "1", "pass"]);
    rig.run(&["wait", &id]).failed(1, &["the goal was not reached"]);
}

#[test]
fn nothing_is_asked_as_a_detached_task_starts() {
    let rig = Rig::saying(["Went on."]);
    let hook =
        json!({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "touch ran"}]}]}});
    rig.file(".claude/settings.json", hook.to_string());
    assert_eq!(rig.run(&["wait", &detach(&rig, &["go"])]).succeeded().stdout, "Went on.\n");
    assert!(!rig.workspace.join("ran").exists());

    let mut rig = Rig::new([]);
    rig.env.remove("MOCK_KEY");
    rig.run(&["wait", &detach(&rig, &["go"])]).failed(1, &["MOCK_KEY"]);
}

#[test]
fn a_task_that_cannot_start_says_why_and_leaves_nothing() {
    let rig = Rig::new([]);
    rig.run(&["--detach"]).failed(2, &["needs a prompt"]);
    rig.run(&["run", "--detach", "go"]).failed(2, &["leave out `run`"]);
    assert_eq!(rig.run(&["--detach", "--mode", "nope", "go"]).failed(1, &["nope"]).stdout, "");
    rig.run(&["wait", "abc123"]).failed(1, &["`abc123`", "dsh ps"]);
    rig.run(&["wait", "../../x"]).failed(1, &["no task or session"]);
    rig.settings("host: {enabled: false}");
    rig.run(&["--detach", "go"]).failed(1, &["host.enabled"]);
    wait_for("every process to end", || rig.processes().is_empty());
}

#[test]
fn a_detached_prompt_is_never_a_shell_command_or_one_of_the_screens() {
    for prompt in ["!touch ran", "/quit now"] {
        let rig = Rig::saying(["Heard."]);
        assert_eq!(rig.run(&["wait", &detach(&rig, &[prompt])]).succeeded().stdout, "Heard.\n");
        assert_eq!(rig.prompts(0), [prompt]);
        assert!(!rig.workspace.join("ran").exists());
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_resting_task_ends_its_checkpoints_worker_and_can_still_undo() {
    let rig = Rig::calling([Reply::bash("echo new >a.txt")]);
    rig.file("a.txt", "old\n");
    rig.run(&["wait", &detach(&rig, &["go"])]).succeeded();
    let keeps_checkpoints = |pid: &rustix::process::Pid| {
        let line = std::fs::read_to_string(format!("/proc/{}/cmdline", pid.as_raw_nonzero()));
        line.is_ok_and(|line| line.contains(r#""store":true"#))
    };
    wait_for("the worker to end", || !rig.processes().iter().any(keeps_checkpoints));
    rig.model.script([Reply::bash("echo newer >a.txt"), Reply::text("Again.")]);
    let mut tui = rig.tui(&["attach"], 100, 30);
    tui.idle().turn("more", "Again.");
    assert!(rig.processes().iter().any(keeps_checkpoints));
    tui.quit();
    let session = rig.logs()[0][0]["id"].as_str().unwrap().to_owned();
    rig.run(&["session", "rewind", &session, "--turn", "1"]).succeeded();
    assert_eq!(rig.read("a.txt"), "old\n");
}
