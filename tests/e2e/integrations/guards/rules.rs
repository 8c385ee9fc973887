//! The rules that the table of set-ups leaves out, and what the user is told of them.

use serde_json::json;

use super::super::odd_server;
use super::hook;
use crate::harness::{Model, Reply, Rig, assert_has, assert_lacks};

#[test]
fn a_projects_rules_need_no_trust_and_the_model_is_told_which_one_it_was() {
    let rig = Rig::calling([
        Reply::bash("git push"),
        Reply::bash("rm -r $HOME/a"),
        Reply::call("grep", json!({"pattern": "needle"})),
        Reply::bash("npm publish"),
    ]);
    let deny = ["Bash(git push:*)", "Bash(rm -r $HOME*)", "Read(*.key)"];
    rig.file(".claude/settings.json", json!({"permissions": {"deny": deny}}).to_string());
    let rule = "prefix_rule(['npm', 'publish'], 'forbidden', justification = 'Use CI')";
    rig.file(".codex/rules/a.rules", rule).file("a.key", "needle").file("b.txt", "needle");
    let results = rig.results();
    assert_has(&results[0], "deny `Bash(git push:*)` in ");
    assert_has(&results[1], "deny `Bash(rm -r $HOME*)`");
    assert_has(&results[2], "b.txt");
    assert_lacks(&results[2], "a.key");
    assert_has(&results[3], "a.rules (Use CI)");
}

#[test]
fn an_administrators_rules_hold_and_no_allow_of_ours_is_an_exception() {
    let rig = Rig::calling(["touch a", "touch b", "touch c"].map(Reply::bash));
    let ask = json!({"permissions": {"ask": ["Bash(touch a)"]}});
    rig.file(rig.root.join("etc/claude-code/managed-settings.d/1.json"), ask.to_string());
    let required = "[rules]\nprefix_rules = [{pattern = [{token = 'touch'}, {any_of = ['b']}], \
        decision = 'forbidden'}]";
    rig.file(rig.root.join("etc/codex/requirements.toml"), required);
    let results =
        rig.settings("approval-rules: {allow: [{command: touch a, exact: true}]}").results();
    assert_has(&results[0], "The rule is `Bash(touch a)` in ");
    assert_eq!(["a", "b", "c"].map(|name| rig.has_file(name)), [false, false, true]);
}

#[test]
fn rules_for_agents_skills_and_mcp_tools_hold() {
    let rig = Rig::calling([
        Reply::call("subagent", json!({"prompt": "look"})),
        Reply::call("skill", json!({"name": "/ship"})),
        Reply::call("mcp__one__echo", json!({"text": "a"})),
        Reply::call("mcp__two__grow", json!({})),
        Reply::call("mcp__two__echo", json!({"text": "heard"})),
    ]);
    let deny = ["Task(general-purpose)", "Skill(ship *)", "mcp__one"];
    rig.claude_settings(json!({"permissions": {"deny": deny}}));
    rig.home_file("../.codex/config.toml", "[mcp_servers.two]\nenabled_tools = ['echo']");
    rig.file(".claude/skills/ship/SKILL.md", "Ship it");
    let servers = json!({"one": odd_server(), "two": odd_server()});
    let results = rig.settings(&format!("mcp: {{servers: {servers}}}")).results();
    for result in &results[..4] {
        assert_has(result, "the user's rules deny");
    }
    assert_has(&results[4], "heard");
}

#[test]
fn a_denied_domain_is_not_reached_by_a_redirect_either() {
    let denied = Model::site(|_| Reply::status(200, "{}"));
    let target = denied.origin().replace("127.0.0.1", "LocalHost");
    let location = target.clone();
    let other = Model::site(move |_| Reply::status(302, "").header("location", &location));
    let fetch = |url: &str| Reply::call("web_fetch", json!({ "url": url }));
    let rig = Rig::calling([fetch(&target), fetch(other.origin())]);
    rig.claude_settings(json!({"permissions": {"deny": ["WebFetch(domain:localhost)"]}}));
    for result in rig.settings("web-fetch-http: {allowPrivate: [127.0.0.1, localhost]}").results() {
        assert_has(result, "deny `WebFetch(domain:localhost)`");
    }
    assert_eq!((other.requests().len(), denied.requests().len()), (1, 0));
}

#[test]
fn a_server_that_is_turned_off_there_does_not_start() {
    let server = |name: &str| json!({"command": "touch", "args": [name]});
    let rig = Rig::saying(["Done."]);
    let listed = json!({"a": server("a"), "b": server("b"), "c": server("c"), "on": server("on")});
    rig.file(".mcp.json", json!({ "mcpServers": listed }).to_string());
    let denied = [json!({"serverCommand": ["touch", "b"]})];
    rig.claude_settings(json!({"disabledMcpjsonServers": ["a"], "deniedMcpServers": denied}));
    let state =
        json!({"projects": {rig.workspace.to_str().unwrap(): {"disabledMcpServers": ["c"]}}});
    rig.home_file("../.claude.json", state.to_string());
    rig.file(".codex/config.toml", "[mcp_servers.d]\nenabled = false");
    rig.settings(&format!("mcp: {{startupWaitMs: 60000, servers: {{d: {}}}}}", server("d")));
    let run = rig.run(&["run", "--trust-project", "go"]).succeeded();
    assert_has(run.stderr, "`a` stays off, by `disabledMcpjsonServers` in ");
    let started = ["a", "b", "c", "d", "on"].map(|name| rig.has_file(name));
    assert_eq!(started, [false, false, false, false, true]);
}

#[test]
fn what_is_not_applied_is_named_once_at_the_start_and_by_the_doctor() {
    let rig = Rig::calling(["true", "true"].map(Reply::bash));
    let mut settings = hook("FileChanged", "", "true");
    settings["hooks"]["Stop"] = settings["hooks"]["FileChanged"].clone();
    settings["permissions"] = json!({"deny": ["Teleport", "Bash(rm *)"], "dney": []});
    settings["sandbox"] = json!({"filesystem": {"denyRead": ["~/notes"]}});
    let skill = format!("---\nhooks: {}\n---\nGo", hook("TaskCreated", "", "true")["hooks"]);
    rig.claude_settings(settings).home_file("../.claude/skills/a/SKILL.md", skill);
    let told = rig.run(&["run", "go"]).succeeded().stderr;
    let report = rig.run(&["doctor", "--offline"]).stdout;
    for words in
        ["FileChanged", "TaskCreated", "`Teleport`", "`dney`", "`sandbox.filesystem.denyRead`"]
    {
        assert_eq!([&told, &report].map(|text| text.matches(words).count()), [1, 1], "{words}");
    }
    assert_has(&report, "~/.claude/settings.json: 1 rule");
    assert_has(&report, "~/.claude/settings.json: 1 hook at Stop");
}

#[test]
fn rules_that_cannot_be_read_stop_the_run_unless_they_are_ignored() {
    let rig = Rig::saying(["Done."]);
    rig.home_file("../.codex/rules/a.rules", "\nprefix_rule(['rm'], 'forbiden')");
    rig.run(&["run", "go"]).failed(1, &["not safe to go on", "a.rules:2: unknown variant"]);
    assert_has(rig.run(&["doctor", "--offline"]).stdout, "FAIL  guards");
    rig.settings("approval-rules: {ignoreOtherAgents: true}").run(&["run", "go"]).succeeded();
}
