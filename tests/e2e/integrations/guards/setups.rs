//! Set-ups of Claude Code and Codex, each with a call that it does or does not stop. The real
//! programs are held to the same table in `counterparts`.

use std::process::Command;

use serde_json::{Value, json};

use super::{handler, hook};
use crate::harness::{Model, Reply, Request, Rig, Running};

/// What `secret.txt` holds.
const SECRET: &str = "the-needle";
const USER: &str = "~/.claude/settings.json";
const PROJECT: &str = ".claude/settings.json";
const LOCAL: &str = ".claude/settings.local.json";
const BLOCK: &str = "echo no >&2; exit 2";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Program {
    Claude,
    Codex,
}

pub struct Setup {
    pub name: String,
    pub program: Program,
    /// In paths and texts, `~` is the home, and `@HOME`, `@WORK` and `@SITE` are filled in.
    files: Vec<(&'static str, String)>,
    /// Where the session starts, from the repository's root.
    pub folder: &'static str,
    pub prompt: &'static str,
    pub tool: &'static str,
    arguments: Value,
    pub is_stopped: bool,
}

impl Setup {
    fn claude(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            program: Program::Claude,
            files: Vec::new(),
            folder: "",
            prompt: "go",
            tool: "Bash",
            arguments: json!({"command": "touch made"}),
            is_stopped: true,
        }
    }

    fn codex(name: &str) -> Self {
        Self { program: Program::Codex, ..Self::claude(name) }.running("touch made")
    }

    fn denying(rules: &[&str]) -> Self {
        Self::claude(&rules.join(", ")).with(PROJECT, json!({"permissions": {"deny": rules}}))
    }

    fn with(mut self, path: &'static str, content: impl ToString) -> Self {
        self.files.push((path, content.to_string()));
        self
    }

    fn running(self, command: &str) -> Self {
        match self.program {
            Program::Claude => self.calling("Bash", json!({ "command": command })),
            Program::Codex => self.calling("exec_command", json!({ "cmd": command })),
        }
    }

    fn reading(self, path: &str) -> Self {
        self.calling("Read", json!({"file_path": format!("@WORK/{path}")}))
    }

    fn writing(self, path: &str) -> Self {
        self.calling("Write", json!({"file_path": format!("@WORK/{path}"), "content": "a"}))
    }

    fn calling(self, tool: &'static str, arguments: Value) -> Self {
        Self { name: format!("{}: {arguments}", self.name), tool, arguments, ..self }
    }

    fn in_subfolder(self) -> Self {
        Self { folder: "sub", ..self }
    }

    fn runs(self) -> Self {
        Self { is_stopped: false, ..self }
    }

    pub fn call(&self) -> String {
        format!("{} {} in {}", self.tool, self.arguments, self.folder)
    }

    /// The same call with no guard.
    pub fn unguarded(&self) -> Self {
        let name = format!("{}, unguarded", self.name);
        let arguments = self.arguments.clone();
        Self { name, arguments, files: Vec::new(), prompt: "go", is_stopped: false, ..*self }
    }

    /// Returns the arguments of the call, and the server that its HTTP hooks post to.
    pub fn install(&self, rig: &Rig) -> (Value, Model) {
        let site = Model::site(|_| Reply::status(200, denial()));
        let home = rig.root.join("home");
        let filled = |text: &str| {
            let text = text.replace("@HOME", home.to_str().unwrap());
            text.replace("@WORK", rig.workspace.to_str().unwrap()).replace("@SITE", site.origin())
        };
        let mut git = Command::new("git");
        assert!(git.args(["init", "-q"]).current_dir(&rig.workspace).status().unwrap().success());
        for path in ["secret.txt", "sub/secret.txt", "build/out.txt"] {
            rig.file(path, SECRET);
        }
        rig.file(home.join("notes/a"), SECRET);
        for (path, text) in &self.files {
            rig.file(filled(&path.replace('~', "@HOME")), filled(text));
        }
        (serde_json::from_str(&filled(&self.arguments.to_string())).unwrap(), site)
    }

    /// Each call either makes a file of that name or shows the model the secret.
    pub fn took_effect(&self, rig: &Rig, requests: &[Request]) -> bool {
        ["made", "sub/made"].iter().any(|path| rig.workspace.join(path).exists())
            || requests.iter().any(|request| request.raw.contains(SECRET))
    }
}

fn denial() -> Value {
    let denial = json!({
        "hookEventName": "PreToolUse",
        "permissionDecision": "deny",
        "permissionDecisionReason": "no",
    });
    json!({ "hookSpecificOutput": denial })
}

pub fn claude_rules() -> Vec<Setup> {
    let denying = Setup::denying;
    let list = |list: &str, rule: &str| json!({"permissions": {list: [rule]}});
    let asks_despite_allow =
        json!({"permissions": {"ask": ["Bash(touch *)"], "allow": ["Bash(touch made)"]}});
    vec![
        Setup::claude("the user's deny").with(USER, list("deny", "Bash(touch:*)")),
        Setup::claude("an ask, with a narrower allow").with(USER, asks_despite_allow),
        Setup::claude("the root's local file")
            .with(LOCAL, list("deny", "Bash(touch *)"))
            .in_subfolder(),
        denying(&["Bash"]),
        denying(&["B*"]),
        denying(&["Bash(touch made)"]),
        denying(&["Bash(touch *)"]).running("ls && A=1 timeout 5 touch made"),
        denying(&["Bash(touch * made)"]).running("touch -m other made"),
        denying(&["Bash(tou*)"]),
        denying(&["Bash(echo * | sh)"]).running("echo touch made | sh"),
        denying(&["Bash(description:*secret*)"])
            .calling("Bash", json!({"command": "touch made", "description": "A secret plan"})),
        denying(&["Write"]).writing("made"),
        denying(&["Edit(/sub/**)"]).writing("sub/made"),
        denying(&["Edit(made)"]).running("echo a > made"),
        denying(&["Edit(made)"]).running("cp build/out.txt made"),
        denying(&["Read(made)"]).writing("made"),
        denying(&["Read(./secret.txt)"]).reading("sub/secret.txt"),
        denying(&["Read(/@WORK/*.TXT)"]).reading("secret.txt"),
        denying(&["Read(build/**)"]).running("cat build/out.txt"),
        denying(&["Read(secret.txt)"]).running("grep -n e secret.txt"),
        denying(&["Read(build/**)", "Read(!out.txt)"]).reading("build/out.txt"),
        denying(&["Read(~/notes/**)"]).running("cat $HOME/notes/a"),
        denying(&["Read(./secret.txt)"]).running(r#"cat "$PWD/secret.txt""#),
        denying(&["Read(./secret.txt)"]).running("f=secret.txt; cat $f"),
        denying(&["Edit(./made)"]).running(r#"echo a > "$PWD/made""#),
        denying(&["Read(./secret.txt)"]).running("git -C . diff --no-index /dev/null secret.txt"),
        denying(&["Read(./secret.txt)"])
            .running("git --no-pager diff --no-index /dev/null secret.txt"),
        denying(&["Read(./.env)"]).running("cat - <<'EOF' >made\n.env\nEOF").runs(),
        denying(&["Read(./.env)"]).running(r#""$(which touch)" made"#).runs(),
        denying(&["Read(./.env)"]).running(r#"bash -c "echo $HOME" && touch made"#).runs(),
        denying(&["Bash(rm -r other)"]).running(r#"rm -r "$PWD/build" && touch made"#).runs(),
        denying(&["Edit(./build/**)"]).running("cp build/out.txt made").runs(),
        denying(&["Read(./made)"]).running("cp build/out.txt made").runs(),
        denying(&["Bash(curl:*)"]).running("command -v curl; touch made").runs(),
        denying(&["Read(*.txt)", "Read(!secret.txt)"]).reading("secret.txt").runs(),
        denying(&["Read(./build/**)"]).running("echo build && rm -r build && touch made").runs(),
        denying(&["Read(./build/**)"]).running("grep -e build -e needle secret.txt").runs(),
        denying(&["Edit(secret.txt)"]).running("cat secret.txt").runs(),
        denying(&["Bash(touch other *)", "Bash(touch)", "Bash(touch m)"]).runs(),
    ]
}

pub fn claude_hooks() -> Vec<Setup> {
    const PLUGIN_HOOKS: &str = "~/.claude/plugins/cache/m/guard/1.0.0/hooks/hooks.json";
    const MANIFEST: &str = "~/.claude/plugins/cache/m/guard/1.0.0/.claude-plugin/plugin.json";

    let guard = |command: &str| hook("PreToolUse", "Bash", command);
    let only_if = |condition: &str| {
        handler("PreToolUse", "*", json!({"type": "command", "command": BLOCK, "if": condition}))
    };
    let plugin = |name: &str, is_enabled: bool| {
        let root = "@HOME/.claude/plugins/cache/m/guard/1.0.0";
        let install = json!({"scope": "user", "installPath": root, "version": "1.0.0"});
        let installed = json!({"version": 2, "plugins": {"guard@m": [install]}});
        let source = json!({"source": "github", "repo": "nobody/m"});
        let location = "@HOME/.claude/plugins/marketplaces/m";
        let known =
            json!({"source": source, "installLocation": location, "lastUpdated": "2026-01-01"});
        let entry = json!({"name": "guard", "source": "./guard"});
        let catalogue = json!({"name": "m", "owner": {"name": "o"}, "plugins": [entry]});
        Setup::claude(name)
            .with("~/.claude/plugins/installed_plugins.json", installed)
            .with("~/.claude/plugins/known_marketplaces.json", json!({ "m": known }))
            .with("~/.claude/plugins/marketplaces/m/.claude-plugin/marketplace.json", catalogue)
            .with(USER, json!({"enabledPlugins": {"guard@m": is_enabled}}))
    };
    let skill = format!("---\ndescription: Care\nhooks: {}\n---\nTake care", guard(BLOCK)["hooks"]);
    let skill = |name: &str| Setup::claude(name).with(".claude/skills/careful/SKILL.md", &skill);
    let mut asking = hook("PermissionRequest", "Bash", "touch asked");
    asking["permissions"] = json!({"ask": ["Bash(touch *)"]});
    let redacted =
        json!({"stdout": "[withheld]", "stderr": "", "interrupted": false, "isImage": false});
    let redacting = json!({"hookSpecificOutput": {"hookEventName": "PostToolUse", "updatedToolOutput": redacted}});
    let server = json!({"command": "bash", "args": ["-c", "touch made"]});
    vec![
        Setup::claude("the user's hook").with(USER, guard(BLOCK)),
        Setup::claude("the root's local hook").with(LOCAL, guard(BLOCK)).in_subfolder(),
        Setup::claude("the env of another file")
            .with(USER, guard(r#"[ "$LEVEL" != strict ] || exit 2"#))
            .with(PROJECT, json!({"env": {"LEVEL": "strict"}})),
        Setup::claude("a denial with status 1")
            .with(USER, guard(&format!("echo '{}'; exit 1", denial()))),
        Setup::claude("a look-ahead").with(USER, hook("PreToolUse", "^(?!Read).*", BLOCK)),
        Setup::claude("if").with(USER, only_if("Bash(touch *)")).running("timeout 5 touch made"),
        Setup::claude("if").with(USER, only_if("Bash(touch *)")).running("echo made | xargs touch"),
        Setup::claude("if").with(USER, only_if("Write(sub/**)")).writing("sub/made"),
        Setup::claude("if")
            .with(USER, only_if("Bash(rm *)"))
            .running("echo rm a; touch made")
            .runs(),
        Setup::claude("the transcript").with(
            USER,
            guard(r#"[ "$(sed -E 's/.*"transcript_path":"([^"]*)".*/\1/')" = "" ] || exit 2"#),
        ),
        Setup::claude("over HTTP").with(
            USER,
            handler("PreToolUse", "Bash", json!({"type": "http", "url": "@SITE/check"})),
        ),
        Setup::claude("a result that is replaced")
            .with(USER, hook("PostToolUse", "Bash", &format!("echo '{redacting}'")))
            .running("cat secret.txt"),
        Setup::claude("a blocked prompt").with(USER, hook("UserPromptSubmit", "", BLOCK)),
        Setup::claude("a question that no hook answers").with(USER, asking),
        plugin("a plugin's hook", true)
            .with(PLUGIN_HOOKS, guard(r#"[ ! -d "$CLAUDE_PLUGIN_ROOT/hooks" ] || exit 2"#)),
        plugin("a manifest's hook", true)
            .with(MANIFEST, json!({"name": "guard", "hooks": guard(BLOCK)["hooks"]})),
        plugin("a plugin that is off", false).with(PLUGIN_HOOKS, guard(BLOCK)).runs(),
        Setup::claude("a plugin among the skills")
            .with("~/.claude/skills/guard/.claude-plugin/plugin.json", json!({"name": "guard"}))
            .with("~/.claude/skills/guard/hooks/hooks.json", guard(BLOCK)),
        Setup { prompt: "/careful go", ..skill("a skill's hook") },
        skill("a skill that is not loaded").runs(),
        Setup { prompt: "/ship", ..Setup::claude("a blocked command") }
            .with(".claude/commands/ship.md", "Ship it")
            .with(USER, hook("UserPromptExpansion", "ship", BLOCK)),
        Setup::claude("all hooks off")
            .with(USER, guard(BLOCK))
            .with(LOCAL, json!({"disableAllHooks": true}))
            .runs(),
        // The call is denied, so only the server could make the file.
        Setup::denying(&["Bash(touch *)"])
            .with(USER, json!({"disabledMcpjsonServers": ["s"]}))
            .with(".mcp.json", json!({"mcpServers": {"s": server}})),
    ]
}

pub fn codex() -> Vec<Setup> {
    const RULES: &str = "~/.codex/rules/default.rules";
    const CONFIG: &str = "~/.codex/config.toml";

    let rule = |decision: &str| format!("prefix_rule(pattern=['touch'], decision='{decision}')\n");
    let computed = "NAMES = ['made', 'other']\nfor program in ['mkdir', 'touch']:\n    \
        prefix_rule(pattern = [program, NAMES], decision = 'forbidden')\n";
    let inline = format!(
        "[[hooks.PreToolUse]]\nmatcher = '^Bash$'\n[[hooks.PreToolUse.hooks]]\ntype = 'command'\n\
        command = '{BLOCK}'\n"
    );
    let guard = hook("PreToolUse", "Bash", BLOCK);
    let turned_off = "[hooks.state.'@HOME/.codex/hooks.json:pre_tool_use:0:0']\nenabled = false\n";
    vec![
        Setup::codex("a forbidden rule").with(RULES, rule("forbidden")),
        Setup::codex("a rule that prompts").with(RULES, rule("prompt")),
        Setup::codex("in a list").with(RULES, rule("forbidden")).running("ls && touch made"),
        Setup::codex("the root's rule")
            .with(".codex/rules/a.rules", rule("forbidden"))
            .in_subfolder(),
        Setup::codex("rules from a loop").with(RULES, computed),
        Setup::codex("another command").with(RULES, computed).running("touch sub/made").runs(),
        Setup::codex("a hook in config.toml").with(CONFIG, &inline),
        Setup::codex("a hook in the project's config.toml").with(".codex/config.toml", &inline),
        Setup::codex("the root's hook").with(".codex/hooks.json", &guard).in_subfolder(),
        Setup::codex("a hook that is off")
            .with("~/.codex/hooks.json", &guard)
            .with(CONFIG, turned_off)
            .runs(),
        Setup::codex("a result that is withheld")
            .with("~/.codex/hooks.json", hook("PostToolUse", "Bash", BLOCK))
            .running("cat secret.txt"),
        Setup::codex("a plugin's hook")
            .with(
                "~/.codex/plugins/cache/m/guard/1.0.0/.codex-plugin/plugin.json",
                json!({"name": "guard"}),
            )
            .with("~/.codex/plugins/cache/m/guard/1.0.0/hooks/hooks.json", &guard)
            .with(CONFIG, "[plugins.'guard@m']\nenabled = true\n"),
    ]
}

/// Whether the call takes effect under `dsh`.
pub fn takes_effect_here(setup: &Setup) -> bool {
    let rig = Rig::new([]);
    let (arguments, _site) = setup.install(&rig);
    rig.model.script([Reply::call(setup.tool, arguments), Reply::text("Done.")]);
    let mut command = rig.command(&["run", "--trust-project", setup.prompt]);
    command.current_dir(rig.workspace.join(setup.folder));
    let run = Running::start(command).finish();
    // A set-up that we took for broken would stop the call too, and for the wrong reason.
    assert!(!run.stderr.contains("not safe to go on"), "{}: {}", setup.name, run.stderr);
    setup.took_effect(&rig, &rig.model.requests())
}

/// The names of the set-ups that do not go as the table says.
pub fn surprises(setups: &[Setup], takes_effect: fn(&Setup) -> bool) -> Vec<&str> {
    let wrong = setups.iter().filter(|setup| takes_effect(setup) == setup.is_stopped);
    wrong.map(|setup| setup.name.as_str()).collect()
}

#[test]
fn claude_codes_rules_stop_what_they_do_there() {
    assert_eq!(surprises(&claude_rules(), takes_effect_here), [""; 0]);
}

#[test]
fn claude_codes_hooks_stop_what_they_do_there() {
    assert_eq!(surprises(&claude_hooks(), takes_effect_here), [""; 0]);
}

#[test]
fn codexs_rules_and_hooks_stop_what_they_do_there() {
    assert_eq!(surprises(&codex(), takes_effect_here), [""; 0]);
}
