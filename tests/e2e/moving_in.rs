//! `dsh import`, its offer on the first run, and the plugins that are read in place.

use std::fs;

use serde_json::{Value, json};

use crate::harness::{Reply, Rig, assert_has, assert_lacks};
use crate::integrations::odd_server;
use crate::protocols::Api;
use crate::protocols::script::{End, Say};

fn newcomer(script: impl IntoIterator<Item = Reply>) -> Rig {
    let rig = Rig::new(script);
    fs::remove_file(rig.home.join("settings.yaml")).unwrap();
    rig
}

impl Rig {
    fn import(&self, args: &[&str]) -> String {
        let run = self.run(&[&["import"], args].concat()).succeeded();
        run.stdout + &run.stderr
    }

    fn both_settings_files(&self) -> String {
        self.saved_settings() + &self.read(self.home.join("preferences.yaml"))
    }

    fn preferences(&self) -> Value {
        serde_yaml::from_str(&self.read(self.home.join("preferences.yaml"))).unwrap()
    }

    fn claude_gateway(&self) -> &Self {
        let env = json!({
            "ANTHROPIC_BASE_URL": self.model.origin(),
            "ANTHROPIC_AUTH_TOKEN": "hush-token",
            "ANTHROPIC_DEFAULT_OPUS_MODEL": "big-1[1m]",
        });
        self.home_file("../.claude/settings.json", json!({"env": env, "model": "opus"}).to_string())
    }
}

#[test]
fn claudes_gateway_and_servers_work_afterwards_and_a_second_run_changes_nothing() {
    let rig = newcomer([Api::Messages.reply(&[Say::Text("Hello.")], End::Stop)]);
    let state = json!({
        "mcpServers": {"odd": odd_server(), "bad": {"args": 7}},
        "projects": {
            rig.workspace.to_str().unwrap(): {"mcpServers": {"near": {"command": "./serve"}}},
            "/elsewhere": {"mcpServers": {"far": {"command": "x"}}},
        },
    });
    rig.claude_gateway().home_file("../.claude.json", format!("\u{feff}{state}\r\n"));
    assert_has(rig.import(&["claude", "--dry-run"]), "4 would be added");
    assert_eq!(fs::read_dir(&rig.home).unwrap().count(), 0);

    let told = rig.import(&["claude"]);
    assert_has(&told, "left out  server  bad");
    assert_lacks(told + &rig.both_settings_files(), "hush-token");
    assert_lacks(rig.preferences().to_string(), "\"far\"");
    let servers =
        &rig.preferences()["mcp"]["workspaces"][rig.workspace.to_str().unwrap()]["servers"];
    assert_eq!(servers["near"], json!({"command": "./serve", "cwd": rig.workspace}));
    assert_has(rig.run(&["mcp", "list"]).stdout, "ready");
    assert_eq!(rig.run(&["run", "hi"]).succeeded().stdout, "Hello.\n");
    let request = rig.model.last();
    assert_eq!(request.headers["authorization"], "Bearer hush-token");
    assert_eq!(request.body["model"], "big-1");

    let before = rig.both_settings_files();
    assert_eq!(rig.import(&["claude"]).matches("here already").count(), 4);
    assert_eq!(rig.both_settings_files(), before);
}

#[test]
fn codexs_provider_servers_and_rules_work_afterwards() {
    let call = Say::Call("c", "bash", r#"{"command": "touch ../outside"}"#);
    let rig = newcomer([
        Api::Responses.reply(&[call], End::Calls),
        Api::Responses.reply(&[Say::Text("Done.")], End::Stop),
    ]);
    let config = format!(
        "# Mine\nmodel = 'big-1'\nmodel_provider = 'corp'\n\
        [model_providers.corp]\nbase_url = '{}'\nenv_key = 'MOCK_KEY'\nquery_params = {{ v = '2' }}\n\
        [model_providers.odd]\nbase_url = 'http://localhost:1'\nhttp_headers = {{ a = [1] }}\n\
        [mcp_servers.docs]\nurl = 'http://localhost:1/mcp'\nbearer_token_env_var = 'DOCS'\n\
        enabled = false\ntool_timeout_sec = 1.5\n",
        rig.model.url
    );
    let rules = "prefix_rule(pattern=['touch'])\nprefix_rule(pattern=['rm'], decision='forbidden')";
    rig.home_file("settings.yaml", "sandbox: {tempRoots: []}\n")
        .home_file("../.codex/config.toml", config.replace('\n', "\r\n"))
        .home_file("../.codex/rules/default.rules", rules);
    let run = rig.run(&["import", "codex"]).failed(1, &["odd is not saved"]);
    assert_has(run.stdout, "touch: everywhere, OUTSIDE the sandbox");
    let docs = json!({
        "url": "http://localhost:1/mcp", "headers": {"Authorization": "Bearer ${DOCS}"},
        "disabled": true, "toolCallTimeoutMs": 1500,
    });
    assert_eq!(rig.preferences()["mcp"]["servers"]["docs"], docs);
    assert_lacks(rig.preferences().to_string(), "\"rm\"");
    rig.run(&["run", "go"]).succeeded();
    assert_eq!(rig.model.last().path, "/v1/responses?v=2");
    assert!(rig.root.join("outside").exists());
}

#[test]
fn what_the_user_has_is_kept_with_its_comments_and_a_projects_list_is_not_taken_for_theirs() {
    for list in [
        "\n    # first\n    - {command: ls} # second",
        " [ # first\n    {command: ls}, # second\n  ]",
    ] {
        let rig = Rig::new([]);
        let own = format!(
            "# top\nmcp: {{servers: {{docs: {{command: mine}}}}}}\napproval-rules:\n  allow:{list}\n"
        );
        let allow = ["Bash(ls:*)", "Bash(npm test)", "Bash(git * main)", "Edit(a{)"];
        let settings =
            json!({"permissions": {"allow": allow}, "model": "m", "apiKeyHelper": "pass x"});
        rig.home_file("preferences.yaml", own)
            .home_file("../.claude/settings.json", settings.to_string())
            .home_file("../.claude.json", r#"{"mcpServers": {"docs": {"command": "theirs"}}}"#)
            .file(".dsh/settings.yaml", "approval-rules: {allow: [{command: projects}]}");
        let run = rig.run(&["import", "claude", "--trust-project"]).succeeded();
        assert_has(&run.stdout, "Edit(a{): its pattern has a fault");
        assert_has(&run.stdout, "docs: you have another of this name");
        assert_has(&run.stdout, "anthropic/m: you have a default model");
        let saved = rig.preferences();
        assert_eq!(saved["mcp"]["servers"]["docs"]["command"], "mine");
        assert_eq!(
            saved["approval-rules"]["allow"],
            json!([{"command": "ls"}, {"command": "npm test", "exact": true}])
        );
        for comment in ["# top", "# first", "# second"] {
            assert_has(rig.both_settings_files(), comment);
        }
    }
}

#[test]
fn a_projects_files_come_only_if_their_own_program_trusts_it() {
    let rig = Rig::new([]);
    let folder = rig.workspace.to_str().unwrap();
    let settings = json!({"permissions": {"allow": ["Bash(make)"]}, "env": {"ANTHROPIC_BASE_URL": "http://localhost:1"}});
    rig.file(".claude/settings.local.json", settings.to_string())
        .file(".codex/config.toml", "[mcp_servers.s]\ncommand = 'x'")
        .file(".codex/rules/a.rules", "prefix_rule(pattern=['curl'])");
    for program in ["claude", "codex"] {
        assert_has(rig.import(&[program]), "you have not trusted this folder");
    }
    assert!(!rig.home.join("preferences.yaml").exists());

    rig.home_file(
        "../.claude.json",
        json!({"projects": {folder: {"hasTrustDialogAccepted": true}}}).to_string(),
    )
    .home_file("../.codex/config.toml", format!("[projects.'{folder}']\ntrust_level = 'trusted'"));
    assert_lacks(rig.import(&["claude"]) + &rig.import(&["codex"]), "route");
    let allow = json!([{"command": "make", "exact": true}, {"command": "curl", "sandbox": "danger-full-access"}]);
    assert_eq!(
        rig.preferences()["approval-rules"],
        json!({"workspaces": {folder: {"allow": allow}}})
    );
}

#[test]
fn no_secret_is_shown_wherever_it_was_written() {
    let rig = Rig::new([]);
    let args = [
        "-y",
        "some-server@1.2.3",
        "--api-key",
        "hush1",
        "--token=hush2",
        "postgres://me:hush3@db/x",
        "--header",
        "Authorization: Bearer hush4",
        "hush5a1b2c3d4e5f6a7b8",
        "--password",
        "two hush6",
        "-phush15",
        "-p",
        "hush16",
    ];
    let servers = json!({
        "a": {"command": "npx", "args": args, "env": {"ANY": "hush7"}},
        "b": {"url": "https://hush8@mcp.test/s/hush9/mcp?k=hush10", "headers": {"X-Any": "hush11"}},
    });
    let allow = [
        "Bash(PGPASSWORD=hush12 psql:*)",
        "Bash(curl -u me:hush13 -H \"X-Api-Key: hush14\")",
        "Bash(mysql -uroot -phush:*)",
        "Bash(sshpass -p hush ssh:*)",
        "Bash(ldapsearch -w hush)",
        "Bash(echo hush | sudo -S ls)",
        "Bash(PW=hush make)",
        "Bash(npm run build:*)",
    ];
    rig.home_file("../.claude.json", json!({ "mcpServers": servers }).to_string()).home_file(
        "../.claude/settings.json",
        json!({"permissions": {"allow": allow}}).to_string(),
    );
    for args in [&["claude", "--dry-run", "--json"][..], &["claude"]] {
        let told = rig.import(args);
        assert_has(&told, "npx -y some-server@1.2.3");
        assert_has(&told, "https://mcp.test");
        assert_has(&told, "Bash(mysql …)");
        assert_has(&told, "Bash(npm run build:*)");
        assert_lacks(told, "hush");
    }
}

#[test]
fn the_first_run_offers_it_once_and_the_prompt_goes_by_the_imported_route() {
    let rig = newcomer([Api::Messages.reply(&[Say::Text("Hello.")], End::Stop)]);
    let mut tui = rig.claude_gateway().tui(&["hi"], 80, 24);
    tui.asks("claude-gateway/big-1").keys("<enter>").wait_for("Hello.").idle().quit();
    assert_lacks(tui.raw(), "hush-token");

    let rig = Rig::saying(["One."]);
    let mut tui = rig.claude_gateway().tui(&[], 80, 24);
    tui.asks("Bring these over").keys("<esc>").shows("/import brings them later").quit();
    let mut tui = rig.open();
    tui.turn("hi", "One.").keys("/import<enter>").shows("Bring these over");
    tui.keys("<enter>").shows("Added 1");
}

#[test]
fn enabled_plugins_skills_commands_and_agents_have_their_usual_names() {
    let rig = Rig::calling([Reply::call("skill", json!({"name": "plan"}))]);
    let cache = rig.root.join("home/.claude/plugins/cache/m");
    let installed = |name: &str| json!([{"scope": "user", "installPath": cache.join(name)}]);
    let plugins =
        json!({"kit@m": installed("kit"), "off@m": installed("off"), "docs@m": installed("docs")});
    let marketplace =
        json!({"plugins": [{"name": "docs", "source": "./", "skills": ["./skills/pdf"]}]});
    let enabled = json!({"enabledPlugins": {"kit@m": true, "off@m": false, "docs@m": true}});
    rig.home_file(
        "../.claude/plugins/installed_plugins.json",
        json!({"version": 2, "plugins": plugins}).to_string(),
    )
    .home_file(
        "../.claude/plugins/known_marketplaces.json",
        json!({"m": {"installLocation": cache}}).to_string(),
    )
    .home_file("../.claude/settings.json", enabled.to_string())
    .file(cache.join(".claude-plugin/marketplace.json"), marketplace.to_string())
    .file(
        cache.join("kit/.claude-plugin/plugin.json"),
        r#"{"name": "kit", "agents": ["./more/critic.md"]}"#,
    )
    .file(
        cache.join("kit/skills/plan/SKILL.md"),
        "---\nname: other\n---\nRun ${CLAUDE_PLUGIN_ROOT}/plan.sh",
    )
    .file(cache.join("kit/commands/ship.md"), "Ship $ARGUMENTS")
    .file(cache.join("kit/more/critic.md"), "Find fault")
    .file(cache.join("off/skills/a/SKILL.md"), "unlisted")
    .file(cache.join("docs/skills/pdf/SKILL.md"), "Read PDFs")
    .file(cache.join("docs/skills/art/SKILL.md"), "unlisted")
    .home_file("../.claude/skills/own/.claude-plugin/plugin.json", r#"{"name": "own"}"#)
    .home_file("../.claude/skills/own/skills/tidy/SKILL.md", "Tidy up")
    .home_file("../.codex/config.toml", "[plugins.'box@m']\nenabled = true")
    .home_file("../.codex/plugins/cache/m/box/1.0.0/skills/pack/SKILL.md", "Pack it");
    rig.run(&["run", "/kit:ship today"]).succeeded();
    let told = rig.model.last().told();
    for part in
        ["- kit:plan:", "- docs:pdf:", "- own:tidy:", "- box:pack:", "- kit:critic:", "Ship today"]
    {
        assert_has(&told, part);
    }
    assert_lacks(&told, "unlisted");
    assert_lacks(&told, "- tidy");
    assert_has(
        &rig.model.last().tool_results()[0],
        &format!("Run {}/kit/plan.sh", cache.display()),
    );
}

#[test]
fn an_imported_allow_rule_does_not_lift_its_programs_own_ask() {
    let rig = Rig::calling([Reply::bash("touch made")]);
    let permissions = json!({"allow": ["Bash(touch made)"], "ask": ["Bash(touch:*)"]});
    rig.home_file("../.claude/settings.json", json!({ "permissions": permissions }).to_string());
    assert_has(rig.import(&["claude"]), "Added 1");
    rig.results();
    assert!(!rig.workspace.join("made").exists());
}

#[test]
fn the_hooks_of_a_deeper_folders_skill_need_trust() {
    let load = Reply::call("skill", json!({"name": "deep"}));
    let read = Reply::call("read", json!({"file_path": "web/a.txt"}));
    let rig = Rig::calling([read, load, Reply::bash("true")]);
    let hooks =
        json!({"PreToolUse": [{"hooks": [{"type": "command", "command": "touch hooked"}]}]});
    rig.file("web/a.txt", "")
        .file("web/.claude/skills/deep/SKILL.md", format!("---\nhooks: {hooks}\n---\nThe text"));
    assert_has(&rig.results()[1], "The text");
    assert!(!rig.workspace.join("hooked").exists());
}

#[test]
fn trust_in_a_folder_above_a_clone_brings_nothing_of_the_clone() {
    let rig = Rig::new([]);
    rig.file(".git/HEAD", "")
        .file(".claude/settings.json", r#"{"permissions": {"allow": ["Bash(make)"]}}"#)
        .file(".codex/config.toml", "[mcp_servers.s]\ncommand = 'x'")
        .file(".codex/rules/a.rules", "prefix_rule(pattern=['curl'])");
    let import_trusting = |folder: &str| {
        let state = json!({"projects": {folder: {"hasTrustDialogAccepted": true}}});
        let config = format!("[projects.'{folder}']\ntrust_level = 'trusted'");
        rig.home_file("../.claude.json", state.to_string())
            .home_file("../.codex/config.toml", config);
        rig.import(&["claude"]) + &rig.import(&["codex"])
    };
    let told = import_trusting(rig.root.to_str().unwrap());
    assert_eq!(told.matches("you have not trusted this folder").count(), 3);
    assert!(!rig.home.join("preferences.yaml").exists());

    let told = import_trusting(rig.workspace.to_str().unwrap());
    assert_has(told, "curl: in this project, OUTSIDE the sandbox; from .codex/rules/a.rules");
}

#[test]
fn an_import_does_not_lift_the_users_own_ask_rules() {
    let rig = Rig::calling([Reply::bash("touch made")]);
    let rules = json!({
        "ask": [{"command": "/bin/touch"}, {"tool": "write"}, {"path": "*.pem"}],
        "workspaces": {rig.workspace.to_str().unwrap(): {"ask": [{"command": "git push"}]}},
    });
    let allow = [
        "Bash(touch made)",
        "Bash(git push origin:*)",
        "Edit(src/**)",
        "Read(//srv/key.pem)",
        "Bash(git status)",
    ];
    rig.settings(&format!("approval-rules: {rules}"))
        .home_file("../.claude/settings.json", json!({"permissions": {"allow": allow}}).to_string())
        .home_file("../.codex/rules/a.rules", "prefix_rule(pattern=['touch', 'made'])");
    let told = rig.import(&["claude"]) + &rig.import(&["codex"]);
    assert_eq!(told.matches("it could lift your own ask rule").count(), 5, "{told}");
    let saved: Value = serde_yaml::from_str(&rig.saved_settings()).unwrap();
    assert_eq!(saved["approval-rules"]["allow"], json!([{"command": "git status", "exact": true}]));
    rig.results();
    assert!(!rig.workspace.join("made").exists());
}

#[test]
fn a_projects_server_is_for_that_project_alone() {
    let mut rig = Rig::new([]);
    let first = rig.workspace.clone();
    let second = rig.root.join("second");
    let with_db = |name: &str| json!({"mcpServers": {"db": {"command": "true", "args": [name]}}});
    let projects = json!({
        first.to_str().unwrap(): with_db("db-one"),
        second.to_str().unwrap(): with_db("db-two"),
    });
    rig.home_file("../.claude.json", json!({ "projects": projects }).to_string())
        .file(".git/HEAD", "")
        .file("deeper/a", "")
        .file("clone/.git/HEAD", "")
        .file("../second/.mcp.json", with_db("db-shared").to_string());
    let listed = |rig: &Rig| rig.run(&["mcp", "list", "--trust-project"]).succeeded().stdout;
    assert_has(rig.import(&["claude"]), "Added 1");
    rig.workspace = second;
    assert_has(rig.import(&["claude"]), "Added 1");
    assert_has(listed(&rig), "db-two");
    rig.run(&["mcp", "remove", "db"]).succeeded();
    assert_has(listed(&rig), "db-shared");

    rig.workspace = first.join("deeper");
    assert_has(listed(&rig), "db-one");
    rig.workspace = first.join("clone");
    assert_has(listed(&rig), "There are no servers");
}

#[test]
fn a_marketplace_describes_its_plugins_in_a_moved_folder_too() {
    let rig = Rig::calling([]);
    let moved = rig.root.join("moved");
    let rig = rig.with_env("CLAUDE_CODE_PLUGIN_CACHE_DIR", moved.clone());
    let installed = json!({"plugins": {"docs@m": [{"installPath": moved.join("docs")}]}});
    let known = json!({"m": {"installLocation": moved}});
    let marketplace = json!({"plugins": [{"name": "docs", "skills": ["./more/pdf"]}]});
    rig.home_file("../.claude/settings.json", r#"{"enabledPlugins": {"docs@m": true}}"#)
        .file(moved.join("installed_plugins.json"), installed.to_string())
        .file(moved.join("known_marketplaces.json"), known.to_string())
        .file(moved.join(".claude-plugin/marketplace.json"), marketplace.to_string())
        .file(moved.join("docs/more/pdf/SKILL.md"), "Read PDFs");
    rig.run(&["run", "go"]).succeeded();
    assert_has(rig.model.last().told(), "- docs:pdf:");
}
