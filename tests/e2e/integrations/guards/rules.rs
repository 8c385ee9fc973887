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
fn a_project_cannot_turn_on_a_server_that_the_user_has_turned_off() {
    let codex = |rest: &str| format!("[mcp_servers.x]\n{rest}");
    let claude = |list| json!({ "allowedMcpServers": list }).to_string();
    for (path, users, projects) in [
        (".codex/config.toml", codex("enabled = false"), codex("enabled = true")),
        (".codex/config.toml", codex("enabled = false"), codex("command = 'other'")),
        (".claude/settings.json", claude(json!([])), claude(json!([{"serverName": "x"}]))),
    ] {
        let rig = Rig::saying(["Done."]);
        rig.home_file(&format!("../{path}"), users).file(path, projects);
        rig.settings("mcp: {startupWaitMs: 60000, servers: {x: {command: touch, args: [x]}}}");
        assert_has(rig.run(&["run", "go"]).succeeded().stderr, "`x` stays off");
        assert!(!rig.has_file("x"));
    }
}

#[test]
fn a_script_that_cannot_be_made_out_is_a_question_only_if_it_names_what_a_rule_is_about() {
    const DENIED: &str = "the user's rules deny";
    const ASKED: &str = "could not tell what it runs";
    let table = [
        ("e=echo; $e fine os.environ", "fine"),
        (r#"d=$(mktemp -d ./a.XXXX); rm -r "$d" && echo fine"#, "fine"),
        (r#"eval "$(echo echo fine)""#, "fine"),
        (r#""$(which cat)" .env"#, ASKED),
        (r#""$(which rm)" -r kept"#, ASKED),
        ("for d in kept; do rm -r $d; done", DENIED),
        ("for f in a .env; do cat $f; done", DENIED),
        (r#"for f in kept/*; do echo >"$f"; done"#, DENIED),
        (r#"for word in fine .env; do echo "$word"; done"#, "fine"),
        ("d=kept; rm -r $d", DENIED),
        (r#"export f="$(pwd)/.env"; bash -c "cat $f""#, DENIED),
        ("cat ${HOME}/notes/$name", DENIED),
        ("cd $HOME && cat notes/*", DENIED),
        ("f=kept/a; echo >$f; f=b", DENIED),
        ("git -C ~ -c a.b=c diff --no-index /dev/null notes/a", DENIED),
        ("cp -t kept a", DENIED),
        ("cp -r other/a kept/", DENIED),
        ("mv --target-directory=kept other/a", DENIED),
        ("mv kept/a b", DENIED),
        ("cp .env b", DENIED),
        ("command rm -r kept", DENIED),
    ];
    let rig = Rig::calling(table.map(|(script, _)| Reply::bash(script)));
    let deny = ["Read(./.env)", "Read(~/notes/**)", "Edit(./kept/a)", "Bash(rm -r kept)"];
    rig.claude_settings(json!({"permissions": {"deny": deny}})).file("kept/a", "");
    let results = rig.results();
    assert_eq!(results.len(), table.len());
    for ((script, expected), result) in table.iter().zip(results) {
        assert!(result.contains(expected), "{script}: {result}");
    }
}

#[test]
fn our_own_rules_see_through_variables_and_a_dash_before_a_here_document() {
    let scripts = ["cat $HOME/notes/a", "cat - <<'EOF'\nfine\nEOF", "bash - <<'EOF'\nls\nEOF"];
    let rig = Rig::calling(scripts.map(Reply::bash));
    let results = rig.settings("approval-rules: {deny: [{path: ~/notes}]}").results();
    assert_has(&results[0], "the user's rules deny");
    assert_has(&results[1], "fine");
    assert_has(&results[2], "could not tell what it runs");
}

#[test]
fn a_web_search_that_is_off_in_codex_is_denied() {
    let site = Model::site(|_| Reply::status(200, "{}"));
    let rig = Rig::calling([Reply::call("web_search", json!({"queries": ["a"]}))])
        .with_env("SEARXNG_URL", site.origin());
    rig.home_file("../.codex/config.toml", "web_search = 'disabled'");
    assert_has(&rig.results()[0], "the user's rules deny `web_search = ");
    assert!(site.requests().is_empty());
}

#[test]
fn what_is_not_applied_is_named_once_at_the_start_and_by_the_doctor() {
    let rig = Rig::calling(["true", "true"].map(Reply::bash));
    let mut settings = hook("FileChanged", "", "true");
    settings["hooks"]["Stop"] = settings["hooks"]["FileChanged"].clone();
    settings["hooks"]["PermissionRequest"] = settings["hooks"]["FileChanged"].clone();
    rig.home_file("../.codex/config.toml", "[shell_environment_policy]\nexclude = ['A*']");
    settings["permissions"] = json!({"deny": ["Teleport", "Bash(rm *)"], "dney": []});
    settings["sandbox"] = json!({"filesystem": {"denyRead": ["~/notes"]}});
    let skill = format!("---\nhooks: {}\n---\nGo", hook("TaskCreated", "", "true")["hooks"]);
    rig.claude_settings(settings).home_file("../.claude/skills/a/SKILL.md", skill);
    let told = rig.run(&["run", "go"]).succeeded().stderr;
    let report = rig.run(&["doctor", "--offline"]).stdout;
    for words in [
        "FileChanged",
        "TaskCreated",
        "`Teleport`",
        "`dney`",
        "`sandbox.filesystem.denyRead`",
        "only when dsh would ask",
        "`shell_environment_policy.exclude`",
    ] {
        assert_eq!([&told, &report].map(|text| text.matches(words).count()), [1, 1], "{words}");
    }
    assert_has(&report, "~/.claude/settings.json: 1 rule");
    assert_has(&report, "~/.claude/settings.json: 2 hooks at Stop, PermissionRequest");
}

#[test]
fn rules_that_cannot_be_read_stop_the_run_unless_they_are_ignored() {
    let rig = Rig::saying(["Done."]);
    rig.home_file("../.codex/rules/a.rules", "\nprefix_rule(['rm'], 'forbiden')");
    rig.run(&["run", "go"]).failed(1, &["not safe to go on", "a.rules:2: unknown variant"]);
    assert_has(rig.run(&["doctor", "--offline"]).stdout, "FAIL  guards");
    rig.settings("approval-rules: {ignoreOtherAgents: true}").run(&["run", "go"]).succeeded();
}
