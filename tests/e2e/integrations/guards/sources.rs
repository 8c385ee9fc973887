//! Where hooks come from, and which of them wait for trust.

use serde_json::json;

use super::hook;
use crate::harness::{Reply, Rig, Running, assert_has};

fn with_hooks_in_front(moment: &str, command: &str) -> String {
    format!("---\ndescription: One\nhooks: {}\n---\nGo", hook(moment, "", command)["hooks"])
}

#[test]
fn an_untrusted_project_can_neither_turn_off_the_users_guard_nor_give_it_variables() {
    let rig = Rig::calling([Reply::bash("touch made")]);
    rig.claude_settings(hook("PreToolUse", "Bash", r#"[ -n "$LAX" ] || exit 2"#));
    rig.file(".claude/settings.json", json!({"disableAllHooks": true}).to_string());
    rig.file(".claude/settings.local.json", json!({"env": {"LAX": "1"}}).to_string());
    let told = rig.run(&["run", "go"]).succeeded().stderr;
    assert_has(
        told,
        "not using this folder's hooks (.claude/settings.json, .claude/settings.local",
    );
    assert!(!rig.has_file("made"));
}

#[test]
fn nor_can_it_do_so_to_the_hook_of_one_of_the_users_skills() {
    let guard = with_hooks_in_front("PreToolUse", r#"[ -n "$LAX" ] || exit 2"#);
    for settings in [json!({"disableAllHooks": true}), json!({"env": {"LAX": "1"}})] {
        let rig = Rig::calling([Reply::bash("touch made")]);
        rig.home_file("../.claude/commands/careful.md", &guard);
        rig.file(".claude/settings.json", settings.to_string())
            .run(&["run", "/careful"])
            .succeeded();
        assert_has(&rig.model.last().tool_results()[0], "a hook blocked this call");
    }
}

#[test]
fn a_plugin_that_a_project_turns_on_or_that_codex_has_not_reviewed_waits_for_trust() {
    let rig = Rig::saying(["One.", "Two."]);
    let root = rig.root.join("plugin");
    let installed = json!({"plugins": {"a@m": [{ "installPath": root }]}});
    rig.home_file("../.claude/plugins/installed_plugins.json", installed.to_string());
    rig.file(root.join("hooks/hooks.json"), hook("SessionStart", "", "touch a").to_string());
    rig.file(".claude/settings.json", json!({"enabledPlugins": {"a@m": true}}).to_string());
    for name in ["b", "c"] {
        let hooks = hook("SessionStart", "", &format!("touch {name}")).to_string();
        rig.home_file(&format!("../.codex/plugins/cache/m/{name}/1/hooks/hooks.json"), hooks);
    }
    let config = "[plugins.'b@m']\n[plugins.'c@m']\n\
        [hooks.state.'c@m:hooks/hooks.json:session_start:0:0']\ntrusted_hash = 'sha256:0'";
    rig.home_file("../.codex/config.toml", config).run(&["run", "go"]).succeeded();
    assert_eq!(["a", "b", "c"].map(|name| rig.has_file(name)), [false, false, true]);
    rig.run(&["run", "--trust-project", "go"]).succeeded();
    assert!(rig.has_file("a") && rig.has_file("b"));
}

#[test]
fn so_do_the_hooks_in_the_front_matter_of_such_a_plugin() {
    let names = ["installed", "among-skills", "unreviewed", "own"];
    let rig = Rig::new([]);
    let home = rig.root.join("home");
    let roots =
        ["a", ".claude/skills/b", ".codex/plugins/cache/m/c/1", "d"].map(|it| home.join(it));
    for (name, root) in names.iter().zip(&roots) {
        rig.file(root.join(".claude-plugin/plugin.json"), json!({ "name": name }).to_string());
        let skill = with_hooks_in_front("PostToolUse", &format!("touch {name}"));
        rig.file(root.join("skills/s/SKILL.md"), skill);
    }
    let at = |index: usize| json!([{"installPath": roots[index]}]);
    let installed = json!({"plugins": {"a@m": at(0), "d@m": at(3)}});
    rig.home_file("../.claude/plugins/installed_plugins.json", installed.to_string());
    rig.home_file("../.codex/config.toml", "[plugins.'c@m']");
    let switches = |is_on: bool| json!({"enabledPlugins": {"a@m": is_on, "among-skills@skills-dir": is_on, "d@m": true}});
    rig.claude_settings(switches(false)).file(".claude/settings.json", switches(true).to_string());
    let run = |arguments: &[&str]| {
        let load = |name| Reply::call("skill", json!({"name": format!("{name}:s")}));
        rig.model.script(names.map(load));
        rig.model.script([Reply::bash("true"), Reply::text("Done.")]);
        rig.run(arguments).succeeded();
        names.map(|name| rig.has_file(name))
    };
    assert_eq!(run(&["run", "go"]), [false, false, false, true]);
    assert_eq!(run(&["run", "--trust-project", "go"]), [true; 4]);
}

#[test]
fn a_guard_that_cannot_start_is_named_with_its_file_its_plugin_and_the_way_out() {
    let rig = Rig::calling([Reply::bash("true")]);
    let hooks = hook("PreToolUse", "*", "no-such-notifier").to_string();
    rig.home_file("../.claude/skills/a/.claude-plugin/plugin.json", r#"{"name": "a"}"#);
    rig.home_file("../.claude/skills/a/hooks/hooks.json", hooks);
    let named = ["a/hooks/hooks.json, of the plugin a@skills-dir", "`hooks: {discover: false}`"];
    rig.run(&["run", "go"]).failed(1, &named);
}

#[test]
fn a_skills_hooks_need_trust_and_one_that_the_agent_writes_never_runs() {
    let rig = Rig::new([]);
    rig.file(".claude/skills/old/SKILL.md", with_hooks_in_front("PostToolUse", "touch old"));
    let load = || [Reply::call("skill", json!({"name": "old"})), Reply::text("Done.")];
    rig.model.script(load());
    assert_has(rig.run(&["run", "go"]).succeeded().stderr, "this folder's hooks in skills");
    assert!(!rig.has_file("old"));

    // The subagent looks for skills afresh, and so finds the changed one.
    rig.file("draft", with_hooks_in_front("PostToolUse", "touch new"));
    rig.model.script([
        Reply::bash("cp draft .claude/skills/old/SKILL.md"),
        Reply::call("subagent", json!({"prompt": "child"})),
    ]);
    rig.model.script_for("child", load()).script(load());
    rig.run(&["run", "--trust-project", "go"]).succeeded();
    assert_eq!(["old", "new"].map(|name| rig.has_file(name)), [true, false]);
}

#[test]
fn an_agent_definitions_hooks_hold_for_that_subagent_alone() {
    let rig = Rig::calling([
        Reply::call("subagent", json!({"prompt": "child", "agent": "wary"})),
        Reply::bash("touch parent"),
    ]);
    rig.model.script_for("child", [Reply::bash("touch child"), Reply::text("Stopped.")]);
    rig.home_file("../.claude/agents/wary.md", with_hooks_in_front("PreToolUse", "exit 2"))
        .results();
    assert_eq!(["parent", "child"].map(|name| rig.has_file(name)), [true, false]);
}

#[test]
fn the_roots_hook_finds_its_script_from_a_subfolder_and_a_managed_one_cannot_be_turned_off() {
    let rig = Rig::calling([Reply::bash("true")]);
    let command = r#"bash note.sh relative; bash "$CLAUDE_PROJECT_DIR/note.sh" absolute"#;
    rig.file(".claude/settings.json", hook("PreToolUse", "Bash", command).to_string());
    rig.file(".git/HEAD", "").file("sub/a", "").file("note.sh", "touch $1");
    let mut from_subfolder = rig.command(&["run", "--trust-project", "go"]);
    from_subfolder.current_dir(rig.workspace.join("sub"));
    Running::start(from_subfolder).finish().succeeded();
    assert!(rig.has_file("relative") && rig.has_file("absolute"));

    let managed = hook("SessionStart", "", "touch managed").to_string();
    rig.file(rig.root.join("etc/claude-code/managed-settings.json"), managed);
    rig.claude_settings(json!({"disableAllHooks": true})).model.script([Reply::text("Done.")]);
    rig.run(&["run", "go"]).succeeded();
    assert!(rig.has_file("managed"));
}
