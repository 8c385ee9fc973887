//! What outlives a summariser that keeps nothing.

use serde_json::{Value, json};

use super::{forgetful, printing, uncounted, working};
use crate::harness::{Reply, assert_has, assert_lacks};

const WINDOW: u64 = 20_000;

fn call(name: &str, arguments: Value) -> Reply {
    uncounted(Reply::stream().calls(name, arguments))
}

fn load(skill: &str) -> Reply {
    call("tool", json!({"name": "skill", "arguments": {"name": skill}}))
}

/// Enough to fill the window once, in results that are too short to prune.
fn fill() -> impl Iterator<Item = Reply> {
    (0..9).map(|_| printing('A', 7500))
}

#[test]
fn prompts_todos_skills_and_saved_output_outlive_several_summaries_and_a_resume() {
    let done = || uncounted(Reply::stream().says("Done."));
    let mut steps = vec![
        call("todo_write", json!({"todos": [{"content": "Mend the gate", "status": "pending"}]})),
        load("ship"),
        call("bash", json!({"command": "seq 20000"})),
        done(),
        done(),
    ];
    steps.extend(fill().chain([done()]).chain(fill()));
    let rig = working(WINDOW, steps, forgetful);
    rig.file(".agents/skills/ship/SKILL.md", "Release\nNever tag first.")
        .file(".agents/skills/style/SKILL.md", "Style\nIndent with $1.");
    // This is 5% of the window.
    let task: String = (0..200).map(|rule| format!("Rule {rule:03} must hold. ")).collect();
    rig.run(&["run", &task]).succeeded();
    let path = regex::Regex::new(r"/\S*dsh-output-\w+").unwrap();
    let path = path.find(&rig.model.last().tool_results()[2]).unwrap().as_str().to_owned();
    for prompt in ["/style tabs", "go on", "go on"] {
        rig.run(&["run", "-c", prompt]).succeeded();
    }

    assert!(rig.logged("compaction/summary").len() >= 2);
    let told = rig.model.last().told();
    for kept in
        [task.trim(), "[pending] Mend the gate", "Never tag first.", "Indent with tabs.", &path]
    {
        assert_eq!(told.matches(kept).count(), 1, "{kept} in {told}");
    }
    assert_has(&told, "seq 20000");
}

#[test]
fn only_jobs_and_terminals_that_still_run_are_named() {
    let gateway = |name, arguments| call("tool", json!({"name": name, "arguments": arguments}));
    let job = |command| call("bash", json!({"command": command, "run_in_background": true}));
    let mut steps = vec![
        job("sleep 601"),
        job("sleep 602"),
        gateway("job_kill", json!({"job_id": "bash-2"})),
        gateway("terminal_open", json!({"name": "debugger"})),
    ];
    steps.extend(fill());
    steps.push(gateway("job_kill", json!({"job_id": "bash-1"})));
    let rig = working(WINDOW, steps, forgetful);
    rig.run(&["run", "go"]).succeeded();
    let told = rig.model.last().told();
    assert_has(&told, "- bash-1: sleep 601");
    assert_has(&told, "- pty-1: debugger");
    assert_lacks(&told, "sleep 602");
}

#[test]
fn a_skill_that_is_too_long_to_repeat_is_named_with_its_file() {
    let rig = working(WINDOW, [load("tome")].into_iter().chain(fill()), forgetful);
    rig.file(".agents/skills/tome.md", format!("Tome\n{}", "A wise line.\n".repeat(600)));
    rig.run(&["run", "go"]).succeeded();
    assert_has(rig.model.last().told(), ".agents/skills/tome.md");
    assert_lacks(rig.model.last().raw, "A wise line.");
}

#[test]
fn a_loaded_skill_is_not_pruned() {
    let steps = [load("tome")].into_iter().chain((0..4).map(|_| printing('A', 23_000)));
    let rig = working(30_000, steps, forgetful);
    rig.file(".agents/skills/tome.md", format!("Tome\n{}", "A wise line.\n".repeat(700)));
    rig.run(&["run", "go"]).succeeded();
    assert!(!rig.logged("compaction/prune").is_empty());
    assert_eq!(rig.model.last().tool_results()[0].matches("A wise line.").count(), 700);
}
