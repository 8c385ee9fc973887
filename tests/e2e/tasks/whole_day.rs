//! All of it together: worktrees, the board, and a machine behind a real sshd.

use serde_json::json;

use crate::harness::{Reply, Rig, Speed, Sshd, Tui};
use crate::host::{allow, escalation, hosts};
use crate::machines::through_ssh;
use crate::worktrees::{project, sh};

/// From the board, which then shows again.
fn start_in_worktree(tui: &mut Tui, prompt: &str, on_box: bool) {
    tui.keys("<ctrl+w>").shows("Prompt").keys(prompt);
    if on_box {
        tui.keys("<up><right>").shows("Machine  box").keys("<enter>");
    }
    tui.keys("<enter>").wait_until_gone("New task").points_at(prompt);
}

fn select<'a>(tui: &'a mut Tui, title: &str) -> &'a mut Tui {
    tui.keys("<ctrl+u>").keys(title).points_at(title)
}

#[test]
#[ignore = "needs sshd"]
fn three_tasks_on_two_machines_are_answered_cut_off_and_merged() {
    let far = project(&[]);
    let sshd = Sshd::start(&far, Speed::FULL);
    let mut machine = through_ssh(&far, &sshd);
    machine["workspace"] = json!(far.workspace);
    let laptop: Rig = project(&[]);
    laptop.settings(&format!("host: {}", json!({"machines": {"box": machine}})));
    let says = |word: &str| [Reply::bash(&format!("echo {word} >a.txt")), Reply::text("Written.")];
    laptop.model.script_for("say left", says("left"));
    laptop.model.script_for("say right", says("right"));
    laptop
        .model
        .script_for("say right", [Reply::bash("echo both >a.txt"), Reply::text("Resolved.")]);
    let deploy = escalation(&format!("touch {}/deployed", far.root.display()));
    far.model.script_for("deploy", [deploy, Reply::text("Deployed."), Reply::text("Still here.")]);

    let mut tui = laptop.open_at(120, 40);
    tui.keys("<f5>").shows("ctrl+w");
    start_in_worktree(&mut tui, "say left", false);
    start_in_worktree(&mut tui, "say right", false);
    start_in_worktree(&mut tui, "deploy", true);
    tui.lists(&["Needs you", "dsh/deploy", "Done", "dsh/say-"])
        .points_at("deploy")
        .shows("dsh/deploy · box")
        .keys("<ctrl+o>");
    allow(&mut tui).wait_until_gone("Needs you").wait_until_gone("Working");
    assert!(far.root.join("deployed").exists());

    select(&mut tui, "deploy").keys("<enter>").shows("Deployed.").idle().keys("are you ");
    sshd.cut();
    tui.keys("there<enter>").shows("Still here.").idle();
    assert_eq!(far.model.last_for("deploy").contents("user").last().unwrap(), "are you there");

    tui.keys("<f5>").shows("dsh/say-left");
    select(&mut tui, "say left").keys("<ctrl+f>").picks("Merge into main");
    tui.shows("This is a new session").keys("<f5>").shows("dsh/say-right");
    assert_eq!(laptop.read("a.txt"), "left\n");
    select(&mut tui, "say right").keys("<ctrl+f>").picks("Merge into main");
    tui.picks("Have the agent resolve it").shows("Resolved.").idle();
    tui.keys("/finish<enter>").picks("Merge into main").shows("This is a new session");
    assert_eq!(sh(&laptop, "git status --short; git branch --list 'dsh/*'; cat a.txt"), "both");
    assert_eq!(hosts(&far)[0]["branch"], "dsh/deploy");
}
