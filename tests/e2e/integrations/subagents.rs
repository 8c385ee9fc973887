//! Subagents in this process.

use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{delegate, of_type};
use crate::harness::{Gate, Reply, Rig, assert_has, assert_lacks, wait_for};
use crate::panes::changes::commit;
use crate::tui::driver::escalated;

fn spawn(prompt: &str) -> Reply {
    delegate("subagent", prompt, json!({"description": "Look around"}))
}

fn in_background(prompt: &str) -> Reply {
    delegate("subagent", prompt, json!({"run_in_background": true}))
}

fn results(rig: &Rig) -> Vec<String> {
    rig.run(&["run", "lead"]).succeeded();
    rig.model.last().tool_results()
}

#[test]
fn a_child_reports_and_its_calls_and_cost_are_in_the_parents_log() {
    let rig = Rig::calling([delegate("subagent", "child", json!({"model": "mock/mock-2"}))]);
    let settings = rig
        .saved_settings()
        .replace("{id: mock-2}", "{id: mock-2, cost: {input: 1000, output: 0}}");
    rig.home_file("settings.yaml", settings)
        .model
        .script_for("child", [Reply::bash("echo hi >made"), Reply::text("I made it.")]);
    let run = rig.run(&["run", "--json", "lead"]).succeeded();
    assert_eq!(
        rig.model.last().tool_results(),
        ["I made it.\n\n[from agent-1; send_message goes on with it]\n\
            [tool {name: \"send_message\", arguments: {agent_id: string, message: string}}]"]
    );
    let child = rig.model.last_for("child");
    assert_eq!((&child.body["model"], rig.read("made")), (&json!("mock-2"), "hi\n".to_owned()));
    assert_lacks(child.told(), "lead");

    let [parent, child] = rig.logs().try_into().unwrap();
    assert_eq!(child[0]["parentSession"], parent[0]["id"]);
    assert_eq!(
        of_type(&parent, "subagent/acted"),
        [json!({"agent": "agent-1", "act": "bash echo hi >made"})]
    );
    assert_eq!(of_type(&parent, "subagent/finished")[0]["usd"], 2.0);
    assert_eq!(of_type(&parent, "usage/cost").last().unwrap()["totalUsd"], 2.0);
    assert_eq!(run.stdout.lines().count(), parent.len() - 1, "--json prints one log");
}

#[test]
fn a_fork_has_the_finished_turns_and_not_the_one_under_way() {
    let rig = Rig::new([Reply::text("Noted.")]);
    rig.run(&["run", "the word is plum"]).succeeded();
    rig.model.script([delegate("subagent_fork", "child", json!({})), Reply::text("Done.")]);
    rig.model.script_for("child", [Reply::text("Plum.")]);
    rig.run(&["run", "-c", "lead"]).succeeded();
    let child = rig.model.last_for("child");
    child.assert_sendable();
    assert_has(child.told(), "the word is plum");
    assert_lacks(child.told(), "lead");
    assert_eq!(
        child.messages()[..3],
        rig.model.last().messages()[..3],
        "the cached prefix is shared"
    );
}

#[test]
fn calls_in_one_reply_run_together_up_to_the_limit() {
    let gate = Gate::default();
    let three = ["one", "two", "three"]
        .into_iter()
        .fold(Reply::stream(), |it, prompt| it.calls("subagent", json!({ "prompt": prompt })));
    let rig = Rig::calling([three.finish("tool_calls")]);
    for prompt in ["one", "two"] {
        rig.model.script_for(prompt, [Reply::stream().waits(&gate).says(prompt).finish("stop")]);
    }
    let running = rig.settings("subagent: {maxRunning: 2}").spawn(&["run", "lead"]);
    rig.model.last_for("one");
    rig.model.last_for("two");
    gate.open();
    running.finish().succeeded();
    let results = rig.model.last().tool_results();
    assert!(results[0].starts_with("one") && results[1].starts_with("two"), "{results:?}");
    assert_has(&results[2], "only 2 subagents may work at once");
}

#[test]
fn depth_is_limited_and_a_failed_child_is_an_error_of_the_call() {
    let rig = Rig::calling([spawn("child"), spawn("doomed")]);
    rig.model
        .script_for("child", [spawn("grandchild"), Reply::text("Alone.")])
        .script_for("doomed", []);
    assert_has(
        &results(rig.settings("subagent: {maxDepth: 1}"))[1],
        "agent-2 did not finish: INVALID_REQUEST",
    );
    assert_has(&rig.model.last_for("child").tool_results()[0], "subagents go only 1 deep");
}

#[test]
fn a_run_waits_for_the_background_and_a_child_can_be_steered_listed_and_resumed() {
    let gate = Gate::default();
    let send = |text| Reply::call("send_message", json!({"agent_id": "agent-1", "message": text}));
    let rig = Rig::new([
        in_background("child"),
        Reply::call("list_agents", json!({})),
        send("also this"),
        Reply::text("Waiting."),
        send("once more"),
        Reply::stream().says("Waiting again.").finish("stop"),
        Reply::text("All in."),
    ]);
    let late = Gate::default();
    let held = |gate, text| Reply::stream().waits(gate).says(text).finish("stop");
    rig.model
        .script_for("child", [held(&gate, "Half."), Reply::text("Whole."), held(&late, "More.")]);
    let running = rig.spawn(&["run", "lead"]);
    let turns = |count| {
        wait_for("the parent to rest", || {
            rig.logs().first().is_some_and(|log| of_type(log, "turn/end").len() == count)
        })
    };
    turns(1);
    gate.open();
    turns(2);
    late.open();
    assert_eq!(running.finish().succeeded().stdout, "All in.\n");
    let parent = rig.model.last();
    assert_eq!(parent.tool_results()[1], "agent-1 (child): running");
    assert_has(
        parent.told(),
        "agent-1 (child) has finished:\nWhole.\nagent-1 (child) has finished:\nMore.",
    );
    assert_has(rig.model.last_for("child").told(), "also this\nonce more");
}

#[test]
fn an_interrupt_ends_one_child_and_a_signal_ends_them_all() {
    let gate = Gate::default();
    let interrupt = Reply::stream()
        .waits(&gate)
        .calls("interrupt_agent", json!({"agent_id": "agent-1"}))
        .finish("tool_calls");
    let rig =
        Rig::new([in_background("first"), in_background("second"), interrupt, spawn("third")]);
    for prompt in ["first", "second", "third"] {
        rig.model.script_for(prompt, [Reply::bash(&format!("touch {prompt}; sleep 600"))]);
    }
    let (running, began) = (rig.spawn(&["run", "lead"]), |name: &str| {
        wait_for(name, || rig.workspace.join(name).exists())
    });
    for name in ["first", "second"] {
        began(name);
    }
    gate.open();
    began("third");
    running.signal(Signal::INT);
    running.finish().failed(130, &[]);
    let logs = rig.logs();
    assert_eq!(of_type(&logs[0], "subagent/finished")[0]["agent"], "agent-1");
    assert!(
        logs.iter().all(|log| of_type(log, "turn/end")[0]["reason"]["kind"] == "aborted")
            && logs.len() == 4
    );
    rig.leaves_no_process();
}

#[test]
fn a_child_is_as_confined_as_its_parent_is_now_and_its_approvals_reach_the_user() {
    let gate = Gate::default();
    let rig = Rig::calling([spawn("child")]);
    let touch = Reply::stream()
        .waits(&gate)
        .calls("bash", json!({"command": "touch denied"}))
        .finish("tool_calls");
    rig.model.script_for("child", [touch, escalated("touch agreed"), Reply::text("Reported.")]);
    let mut tui = rig.tui(&["--sandbox", "workspace-write"], 110, 30);
    tui.idle().keys("lead<enter>");
    rig.model.last_for("child");
    tui.shows("1 agent").keys("/sandbox read-only<enter>").shows("Sandbox: Read Only");
    gate.open();
    tui.asks("agent-1 (Look around): Allow bash?").keys("1").shows("Done.").idle();
    assert!(!rig.workspace.join("denied").exists() && rig.workspace.join("agreed").exists());

    tui.keys("<ctrl+x>a").shows("agent-1 Look around").shows("done").shows("bash touch agreed");
    tui.keys("<enter>")
        .shows("Subagent")
        .shows("touch denied")
        .keys("<esc>")
        .shows("x stop")
        .keys("<esc>")
        .idle();
    tui.keys("<ctrl+t>").shows("agent-1  bash touch agreed");
}

#[test]
fn a_definition_gives_a_prompt_and_takes_tools_away() {
    let rig = Rig::calling([
        delegate("subagent", "child", json!({"subagent_type": "critic"})),
        delegate("subagent", "x", json!({"agent": "critc"})),
    ]);
    rig.file(".claude/agents/critic.md", "---\nname: critic\ndescription: Use when: reviewing\ntools: Read, Grep\nmodel: sonnet\n---\nFind {{faults}}.");
    rig.model.script_for("child", [Reply::bash("touch no"), Reply::text("Fine.")]);
    assert_has(&results(&rig)[1], "did you mean `critic`");
    assert_has(rig.model.request(0).told(), "- critic: Use when: reviewing");
    let child = rig.model.last_for("child");
    assert_has(&child.contents("system")[0], "Find {{faults}}.");
    assert!(child.tool_names().contains(&"grep") && !child.tool_names().contains(&"bash"));
    assert_has(&child.tool_results()[0], "there is no tool `bash`");
}

#[test]
fn a_definition_binds_the_subagents_of_its_subagent_and_names_it_to_hooks() {
    let rig = Rig::calling([delegate("subagent", "child", json!({"agent": "critic"}))]);
    rig.file(
        ".claude/agents/critic.md",
        "---\ndescription: Reviews\ndisallowedTools: Bash\n---\nLook.",
    );
    let hook = json!([{"matcher": "critic", "hooks": [{"command": "cat >>heard"}]}]);
    rig.home_file("../.claude/settings.json", json!({"hooks": {"SubagentStop": hook}}).to_string());
    rig.model
        .script_for("child", [delegate("subagent", "helper", json!({})), Reply::text("Fine.")]);
    rig.model.script_for("helper", [Reply::bash("touch no"), Reply::text("Could not.")]);
    results(&rig);
    assert_has(&rig.model.last_for("helper").tool_results()[0], "there is no tool `bash`");
    let heard: serde_json::Value = serde_json::from_str(&rig.read("heard")).unwrap();
    assert_eq!(heard["agent_type"], "critic");
}

#[test]
fn work_in_a_worktree_stays_there_until_it_is_applied() {
    let apply = Reply::call("apply_agent", json!({"agent_id": "agent-1"}));
    let rig = Rig::calling([
        delegate("subagent", "child", json!({"worktree": true})),
        Reply::bash("cat a.txt"),
        apply,
    ]);
    commit(rig.file("a.txt", "old\n"));
    rig.model.script_for("child", [Reply::bash("echo new >a.txt"), Reply::text("Changed.")]);
    let results = results(&rig);
    assert_has(&results[0], "It changed a.txt in its worktree");
    assert_eq!(
        [results[1].trim(), &results[2], &rig.read("a.txt")],
        ["old", "Changed 1 file.", "new\n"]
    );
    assert!(!std::path::Path::new(rig.logs()[1][0]["cwd"].as_str().unwrap()).exists());
}

#[test]
fn work_that_was_not_applied_outlives_the_process_and_is_applied_whole_after_a_resume() {
    let rig = Rig::calling([delegate("subagent", "child", json!({"worktree": true}))]);
    commit(rig.file("a.txt", "old\n").file(".gitignore", "*.db\n"));
    let work = "echo new >a.txt; echo rows >made.db; head -c 5000000 /dev/urandom >large.bin";
    rig.model.script_for("child", [Reply::bash(work), Reply::text("Changed.")]);
    assert_has(rig.run(&["run", "lead"]).succeeded().stderr, "was not applied, and stays in");

    rig.model.script([
        Reply::call("apply_agent", json!({"agent_id": "agent-1"})),
        Reply::text("Applied."),
    ]);
    rig.run(&["run", "-c", "apply it"]).succeeded();
    assert_eq!(rig.model.last().tool_results().last().unwrap(), "Changed 3 files.");
    assert_eq!([rig.read("a.txt"), rig.read("made.db")], ["new\n", "rows\n"]);
    assert_eq!(rig.workspace.join("large.bin").metadata().unwrap().len(), 5_000_000);
    assert!(!std::path::Path::new(rig.logs()[1][0]["cwd"].as_str().unwrap()).exists());
}

#[test]
fn work_that_only_a_worktree_has_keeps_it_wherever_that_lies() {
    let commit_and_leave = "echo x >new; git add new
        git -c user.name=T -c user.email=t@example.com commit -qm work; git checkout -q HEAD~";
    for work in ["echo new >fixtures/node_modules/x.js", commit_and_leave] {
        let rig = Rig::calling([delegate("subagent", "child", json!({"worktree": true}))]);
        commit(rig.file("fixtures/node_modules/x.js", "old\n"));
        rig.model.script_for("child", [Reply::bash(work), Reply::text("Changed.")]);
        assert_has(rig.run(&["run", "lead"]).succeeded().stderr, "was not applied, and stays in");
    }
}

/// Delegates `work` to a worktree, runs `meanwhile` in the workspace, and applies the work.
fn applying(work: &str, meanwhile: &str) -> Rig {
    let rig = Rig::calling([
        delegate("subagent", "child", json!({"worktree": true})),
        Reply::bash(meanwhile),
        Reply::call("apply_agent", json!({"agent_id": "agent-1"})),
    ]);
    rig.model.script_for("child", [Reply::bash(work), Reply::text("Changed.")]);
    rig
}

#[test]
fn files_of_the_project_are_applied_even_in_a_new_node_modules() {
    let add = "mkdir -p new/node_modules; cp old/node_modules/x.js new/node_modules; git add new";
    for work in ["git mv old new", "mv old new", add] {
        let rig = applying(&format!("{work}; mkdir node_modules; touch node_modules/y.js"), "true");
        commit(rig.file("old/node_modules/x.js", "mine\n").file(".gitignore", "/node_modules\n"));
        results(&rig);
        assert_eq!(rig.read("new/node_modules/x.js"), "mine\n", "{work}");
        assert!(!rig.workspace.join("node_modules").exists(), "{work}");
    }
}

#[test]
fn a_renamed_file_keeps_its_old_name_if_the_new_one_is_taken() {
    let rig = applying("mv a b; mv c d; mv e f", "echo another >b; touch f");
    commit(rig.file("a", "first\n").file("c", "second\n").file("e/x", "third\n"));
    assert_has(&results(&rig)[2], ": a, b, e/x");
    assert_eq!(rig.read("e/x"), "third\n");
    assert_eq!(["a", "b", "d"].map(|name| rig.read(name)), ["first\n", "another\n", "second\n"]);
    assert!(!rig.workspace.join("c").exists());
}

#[test]
fn deleting_a_session_that_only_saw_a_worktree_leaves_that_alone() {
    let rig = Rig::calling([delegate("subagent", "child", json!({"worktree": true}))]);
    commit(rig.file("a.txt", "old\n"));
    rig.model.script_for("child", [Reply::bash("echo new >a.txt"), Reply::text("Changed.")]);
    results(&rig);
    let changed = std::path::Path::new(rig.logs()[1][0]["cwd"].as_str().unwrap()).join("a.txt");
    assert_has(rig.run(&["session", "prune", "--older-than", "0h"]).succeeded().stderr, "it stays");

    rig.model.script([Reply::bash("git worktree list"), Reply::text("Seen.")]);
    assert_has(&results(&rig)[0], "/dsh-");
    assert_has(rig.run(&["session", "delete", &rig.session_id()]).succeeded().stderr, "it stays");
    assert_eq!(std::fs::read_to_string(changed).unwrap(), "new\n");
}

#[test]
fn a_worktree_has_nothing_hidden_and_opens_no_repository_that_a_command_pointed_to() {
    let mut rig = Rig::calling([delegate("subagent", "child", json!({"worktree": true}))]);
    commit(rig.file("app/a.txt", "").file("secrets/key", "quince"));
    let hidden = format!("sandbox: {{hidden: [{:?}], ", rig.workspace.join("secrets"));
    rig.home_file("settings.yaml", rig.saved_settings().replace("sandbox: {", &hidden));
    rig.model.script_for("child", [Reply::bash("ls ..; cat ../secrets/key"), Reply::text("Seen.")]);
    rig.run(&["run", "--cwd", "app", "lead"]).succeeded();
    let seen = rig.model.last_for("child").tool_results().remove(0);
    assert!(seen.starts_with("app\n") && !seen.contains("quince"), "{seen}");

    let other = rig.workspace.join(".git");
    rig.workspace = rig.root.join("plain");
    rig.file("a.txt", "").model.script([
        Reply::bash(&format!("echo gitdir: {} >.git", other.display())),
        delegate("subagent", "second", json!({"worktree": true})),
        Reply::text("Done."),
    ]);
    let touch = Reply::bash(&format!("touch {}/by-child", other.display()));
    rig.model.script_for("second", [touch, Reply::text("Tried.")]);
    rig.run(&["run", "lead"]).succeeded();
    assert_has(&rig.model.last().tool_results()[1], "Tried.");
    assert!(!other.join("by-child").exists());
}

#[test]
fn a_slow_worktree_holds_up_no_other_child() {
    let both = Reply::stream()
        .calls("subagent", json!({"prompt": "slow", "worktree": true}))
        .calls("subagent", json!({"prompt": "quick"}));
    let rig = Rig::calling([both.finish("tool_calls")]);
    let (bin, released) = (rig.workspace.join("bin"), rig.workspace.join("released"));
    let git = format!(
        r#"#!/bin/sh
        case "$*" in *"read-tree HEAD"*) until [ -e {released:?} ]; do sleep 0.02; done; esac
        PATH=${{PATH#*:}} exec git "$@""#
    );
    commit(rig.file("bin/git", git));
    std::fs::set_permissions(bin.join("git"), PermissionsExt::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", bin.display(), std::env::var("PATH").unwrap());
    let rig = rig.with_env("PATH", path);
    rig.model
        .script_for("slow", [Reply::text("Late.")])
        .script_for("quick", [Reply::text("Soon.")]);
    let running = rig.spawn(&["run", "lead"]);
    rig.model.last_for("quick");
    rig.file("released", "");
    running.finish().succeeded();
    assert_has(&rig.model.last().tool_results()[0], "Late.");
}

#[test]
fn a_childs_edits_are_in_its_parents_checkpoints() {
    let rig = Rig::calling([spawn("child")]);
    commit(rig.file("a.txt", "old\n"));
    rig.model.script_for("child", [Reply::bash("echo new >a.txt"), Reply::text("Changed.")]);
    results(&rig);
    let moves: Vec<Vec<Value>> =
        rig.logs().iter().map(|log| of_type(log, "checkpoint/moved")).collect();
    assert!(moves[0][0]["from"] != moves[0][0]["to"] && moves[1].is_empty(), "{moves:?}");
}

#[test]
fn the_workers_of_finished_children_do_not_pile_up() {
    let (batches, gates) = ([18, 6], [Gate::default(), Gate::default()]);
    let rig = Rig::new([]);
    for (count, gate) in batches.into_iter().zip(&gates) {
        for _ in 0..count {
            rig.model.script([spawn("child")]);
            rig.model.script_for("child", [Reply::bash("true"), Reply::text("Ran.")]);
        }
        let look = Reply::stream().waits(gate).calls("list_agents", json!({}));
        rig.model.script([look.finish("tool_calls")]);
    }
    rig.model.script([Reply::text("Done.")]);
    // Under `ask`, each agent has a worker of its own.
    let running = rig.spawn(&["run", "--network=ask", "lead"]);
    // Three requests for each child, and one for each gate. Each gets a wait of its own.
    let reach = |last: usize| (0..=last).for_each(|index| drop(rig.model.request(index)));
    reach(18 * 3);
    let before = rig.processes().len();
    gates[0].open();
    reach(24 * 3 + 1);
    wait_for("idle workers to end", || rig.processes().len() <= before);
    gates[1].open();
    running.finish().succeeded();
}
