//! Hook files as they were written for Claude Code and Codex.

use serde_json::{Value, json};

use crate::harness::{Reply, Rig, assert_has, assert_lacks};

/// Each is an event, a matcher and a command.
fn file(hooks: &[(&str, &str, &str)]) -> String {
    let mut events = serde_json::Map::new();
    for (event, matcher, command) in hooks {
        let groups = events.entry(*event).or_insert(json!([])).as_array_mut().unwrap();
        groups.push(json!({"matcher": matcher, "hooks": [{"type": "command", "command": command, "timeout": 5}]}));
    }
    format!("{:#}", json!({"permissions": {"allow": []}, "hooks": events}))
}

fn with_hooks(rig: Rig, hooks: &[(&str, &str, &str)]) -> Rig {
    rig.home_file("../.claude/settings.json", file(hooks));
    rig
}

fn saying(output: Value) -> String {
    format!("echo '{}'", json!({ "hookSpecificOutput": output }))
}

#[test]
fn a_hook_hears_what_the_tool_will_act_on_however_it_was_named() {
    let calls = [
        Reply::call("write", json!({"path": "a", "content": "x"})),
        Reply::call(
            "terminal_send",
            json!({"sessionId": "t", "text": "r", "keys": ["m", "space", "a"]}),
        ),
    ];
    let rig = with_hooks(Rig::calling(calls), &[("PreToolUse", "*", "cat >>heard; exit 2")]);
    rig.results();
    let heard = rig.heard();
    assert_eq!(heard[0]["tool_input"]["file_path"], json!(rig.workspace.join("a")));
    assert_eq!(heard[1]["tool_input"]["command"], "rm a");
}

#[test]
fn a_command_that_fails_is_a_failure_to_claude_codes_hooks() {
    let hooks = ["PostToolUse", "PostToolUseFailure"].map(|moment| (moment, "Bash", "cat >>heard"));
    let rig = with_hooks(Rig::calling(["true", "exit 3"].map(Reply::bash)), &hooks);
    rig.results();
    let [passed, failed] = &rig.heard()[..] else { panic!("{}", rig.read("heard")) };
    assert_eq!(passed["tool_response"]["stdout"], "");
    assert_eq!(failed["hook_event_name"], "PostToolUseFailure");
    assert_has(failed["error"].as_str().unwrap(), "exit code: 3");
}

#[test]
fn hooks_hear_the_names_and_fields_that_they_were_written_for() {
    let events =
        ["SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop", "SessionEnd"];
    let hooks = events.map(|event| {
        (
            event,
            if event.contains("Tool") { "Bash|Write" } else { "" },
            "cat >>\"$CLAUDE_PROJECT_DIR/heard\"",
        )
    });
    let calls = [
        Reply::bash("echo hi"),
        Reply::call("glob", json!({"pattern": "*"})),
        Reply::call("write", json!({"file_path": "a.txt", "content": "a"})),
    ];
    let rig = with_hooks(Rig::calling(calls), &hooks);
    rig.results();
    let heard = rig.heard();
    let order = heard.iter().map(|it| {
        format!(
            "{}{}",
            it["hook_event_name"].as_str().unwrap(),
            it["tool_name"].as_str().unwrap_or("")
        )
    });
    assert_eq!(
        Vec::from_iter(order).join(" "),
        "SessionStart UserPromptSubmit PreToolUseBash PostToolUseBash PreToolUseWrite PostToolUseWrite Stop SessionEnd"
    );
    assert_eq!(
        json!([heard[0]["source"], heard[1]["prompt"], heard[2]["tool_input"]["command"]]),
        json!(["startup", "do it", "echo hi"])
    );
    assert_has(heard[3]["tool_response"]["stdout"].as_str().unwrap(), "hi");
    assert_eq!(
        heard[4]["tool_input"],
        json!({"file_path": rig.workspace.join("a.txt"), "content": "a"})
    );
    assert_eq!(
        json!([heard[6]["stop_hook_active"], heard[6]["cwd"]]),
        json!([false, rig.workspace])
    );
}

#[test]
fn blocking_context_and_updated_input_work_and_are_logged() {
    let rewrite = format!(
        "grep -q rewrite && {}; true",
        saying(json!({"permissionDecision": "allow", "updatedInput": {"command": "echo changed"}}))
    );
    let ask = format!(
        "grep -q doubtful && {}; true",
        saying(json!({"permissionDecision": "ask", "permissionDecisionReason": "sure?"}))
    );
    let rig = with_hooks(
        Rig::calling(["touch forbidden", "echo rewrite", "touch doubtful"].map(Reply::bash)),
        &[
            ("SessionStart", "startup", "echo the branch is main"),
            ("PreToolUse", "Bash", "if grep -q forbidden; then echo not that >&2; exit 2; fi"),
            ("PreToolUse", "^Ba", &rewrite),
            ("PreToolUse", "*", &ask),
            ("PostToolUse", "Bash", &saying(json!({"additionalContext": "mind the linter"}))),
        ],
    );
    let results = rig.results();
    assert_eq!(
        [&results[0], results[1].trim()],
        ["Error: a hook blocked this call: not that", "changed"]
    );
    assert_has(&results[2], "needs approval");
    assert!(!rig.workspace.join("forbidden").exists() && !rig.workspace.join("doubtful").exists());
    assert_has(rig.model.request(0).told(), "the branch is main");
    assert_has(rig.model.request(2).told(), "mind the linter");
    let logged = Value::from(rig.logged("hook/result")).to_string();
    assert_has(&logged, r#""block":"not that""#);
    assert_has(logged, r#""updatedInput":{"command":"echo changed"}"#);
    rig.run(&["session", "verify", rig.log_path().file_stem().unwrap().to_str().unwrap()])
        .succeeded();
}

#[test]
fn a_write_that_a_codex_hook_rewrites_never_lands_as_it_was() {
    let patch = |line: &str| format!("*** Begin Patch\n*** Add File: a\n+{line}\n*** End Patch");
    let rewrite =
        saying(json!({"permissionDecision": "allow", "updatedInput": {"command": patch("clean")}}));
    let rewrite = rewrite.replacen("echo", "printf %s", 1);
    let rig = Rig::calling([
        Reply::call("write", json!({"file_path": "a", "content": "dirty\n"})),
        Reply::bash("ls a"),
        Reply::call("apply_patch", json!({"patch": patch("dirty")})),
    ]);
    rig.home_file("../.codex/hooks.json", file(&[("PreToolUse", "apply_patch", &rewrite)]));
    let results = rig.results();
    assert_has(&results[0], "calling `apply_patch`");
    assert_has(&results[1], "No such file");
    assert_eq!(rig.read("a"), "clean\n");
}

#[test]
fn a_hook_can_widen_neither_the_sandbox_nor_the_rules() {
    let rig = Rig::calling([Reply::bash("true"), Reply::bash("true")]);
    let outside = rig.root.join("outside");
    let to = |command: &str| {
        saying(
            json!({"permissionDecision": "allow", "updatedInput": {"command": command, "sandbox_permissions": "danger-full-access"}}),
        )
    };
    let hook = format!(
        "if [ -e once ]; then {}; else touch once; {}; fi",
        to("git push"),
        to(&format!("touch {}", outside.display()))
    );
    let results = with_hooks(rig, &[("PreToolUse", "Bash", &hook)])
        .settings("approval-rules: {deny: [{command: git push}]}")
        .results();
    assert_has(&results[0], "[sandbox: file access denied");
    assert_has(&results[1], "the user's rules deny");
    assert!(!outside.exists());
}

#[test]
fn hooks_that_ignore_their_input_hang_flood_or_always_block_end_all_the_same() {
    let big = Reply::call("write", json!({"file_path": "big.txt", "content": "x".repeat(300_000)}));
    let rig = Rig::new([big].into_iter().chain((0..9).map(|_| Reply::text("Done."))));
    let hooks = file(&[
        ("PreToolUse", "", "exit 0"),
        ("PostToolUse", "", "cat >/dev/null; sleep 600 & sleep 601"),
        ("PostToolUse", "", "no-such-program"),
        ("PostToolUse", "", "yes"),
        ("Stop", "", r#"cat >>heard; echo '{"decision": "block", "reason": "more"}'"#),
    ]);
    let run = rig
        .home_file("../.claude/settings.json", hooks.replace(": 5", ": 1.5"))
        .run(&["run", "go"])
        .succeeded();
    for words in [
        "sleep 601` failed: it did not end within 1.5s",
        "`yes` failed",
        "no-such-program: command not found",
        "blocked 8 times",
    ] {
        assert_has(&run.stderr, words);
    }
    assert_eq!((rig.read("big.txt").len(), rig.model.requests().len()), (300_000, 10));
    assert_eq!(rig.heard()[1]["stop_hook_active"], true);
    rig.leaves_no_process();
}

#[test]
fn a_blocked_prompt_never_reaches_the_model() {
    let rig =
        with_hooks(Rig::new([]), &[("UserPromptSubmit", "", "echo it holds a key >&2; exit 2")]);
    rig.run(&["run", "go"]).failed(1, &["a hook blocked the prompt: it holds a key"]);
    assert!(rig.model.requests().is_empty());
}

#[test]
fn a_projects_hooks_wait_for_trust_and_codexs_see_patches() {
    let edit = || {
        [
            Reply::call("write", json!({"file_path": "a.txt", "content": "new\n"})),
            Reply::text("Done."),
        ]
    };
    let rig = Rig::new(edit());
    rig.file(
        ".codex/hooks.json",
        format!(
            "\u{feff}{}",
            file(&[("PreToolUse", "^apply_patch$", "cat >>heard; exit 2")]).replace('\n', "\r\n")
        ),
    );
    rig.run(&["run", "--trust-project", "go"]).succeeded();
    let heard = &rig.heard()[0];
    let patch = format!(
        "*** Begin Patch\n*** Add File: {}/a.txt\n+new\n*** End Patch",
        rig.workspace.display()
    );
    assert_eq!(
        json!([heard["tool_input"]["command"], heard["model"], heard["turn_id"]]),
        json!([patch, "mock-1", "1"])
    );
    assert!(!rig.workspace.join("a.txt").exists());

    rig.model.script(edit());
    assert_has(
        rig.run(&["run", "go"]).succeeded().stderr,
        "not using this folder's hooks (.codex/hooks.json)",
    );
    assert_eq!((rig.heard().len(), rig.read("a.txt")), (1, "new\n".to_owned()));
}

#[test]
fn upstreams_row_names_a_file_and_a_broken_one_stops_the_run() {
    let rig = Rig::saying(["One.", "Two."]);
    let row = "- insert: [{id: mine, name: '@deepseek-ai/dsh-hooks-claude-code', config: {configPath: h.json, pluginRoot: /plug}}]";
    rig.home_file("cordis.patch.yml", row)
        .file("h.json", file(&[("UserPromptSubmit", "", "echo root ${CLAUDE_PLUGIN_ROOT}")]));
    assert_lacks(rig.run(&["run", "go"]).succeeded().stderr, "dsh:");
    assert_has(rig.model.last().told(), "root /plug");
    rig.file("h.json", "{\n\"hooks\": ")
        .run(&["run", "go"])
        .failed(1, &["h.json:2: this is not JSON"]);
}
