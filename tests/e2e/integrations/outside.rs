//! Subagents that are other programs: this binary by both protocols, and stand-ins that misbehave.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::delegate;
use crate::harness::{Reply, Rig, assert_has, assert_lacks};
use crate::tui::driver::escalated;

/// A rig whose model hands `child` to that provider, by the tool `outside`.
pub fn delegating(provider: &str, config: Value) -> Rig {
    let rig = Rig::calling([delegate("outside", "child", json!({}))]);
    let rows = json!([
        {"id": format!("subagent-{provider}"), "name": format!("@deepseek-ai/dsh-subagent-{provider}"), "config": config},
        {"name": "@deepseek-ai/dsh-tool-subagent", "config": {"provider": provider, "toolName": "outside", "maxDepth": "provider-managed"}},
    ]);
    rig.home_file("cordis.patch.yml", format!("- insert: {rows}"));
    rig
}

fn scripted(provider: &str, script: &str, mut config: Value) -> Rig {
    (config["command"], config["args"]) = ("bash".into(), json!(["-c", script, "peer"]));
    delegating(provider, config)
}

#[test]
fn another_dsh_works_by_the_sdk_and_by_acp_under_the_same_mode() {
    let acp = json!({"command": env!("CARGO_BIN_EXE_dsh"), "args": ["--profile", "acp"], "permission": "allow", "env": {"MOCK_KEY": "given"}});
    for (provider, config) in [("dsh-sdk", json!({})), ("acp", acp)] {
        let rig = delegating(provider, config);
        rig.model.script_for(
            "child",
            [Reply::bash("touch made"), escalated("touch made"), Reply::text("Tried twice.")],
        );
        let run = rig.run(&["run", "--sandbox", "read-only", "lead"]).succeeded();
        assert_eq!(rig.model.last().tool_results(), ["Tried twice."], "{provider}");
        assert_has(run.stderr, "agent-1: bash touch made");
        assert!(!rig.workspace.join("made").exists());
        rig.leaves_no_process();
    }
}

#[test]
fn an_acp_agents_questions_get_the_answer_that_the_row_gives() {
    for (permission, is_made) in [("allow", true), ("reject", false)] {
        let rig = delegating(
            "acp",
            json!({"command": env!("CARGO_BIN_EXE_dsh"), "args": ["--profile", "acp"], "permission": permission, "env": {"MOCK_KEY": "given"}}),
        );
        rig.model.script_for("child", [escalated("touch made"), Reply::text("Asked.")]);
        assert_eq!(
            (rig.results(), rig.workspace.join("made").exists()),
            (vec!["Asked.".to_owned()], is_made)
        );
    }
}

#[test]
fn the_permission_mode_is_passed_on_and_narrowed_by_the_sandbox() {
    let claude = r#"echo '{"type":"result","result":"ok","total_cost_usd":0.5}'"#;
    let codex = r#"echo '{"type":"item.completed","item":{"type":"agent_message","text":"ok"}}'; echo '{"type":"turn.completed"}'"#;
    for (provider, ending, mode, sandbox, flag) in [
        ("claude-code", claude, "plan", "workspace-write", "--permission-mode plan"),
        ("claude-code", claude, "acceptEdits", "workspace-write", "--permission-mode acceptEdits"),
        ("claude-code", claude, "bypassPermissions", "read-only", "--permission-mode plan"),
        ("codex", codex, "plan", "workspace-write", "--sandbox=read-only"),
        ("codex", codex, "approve-for-me", "read-only", "--sandbox=read-only"),
        ("codex", codex, "never", "workspace-write", "--sandbox=workspace-write"),
    ] {
        let rig = scripted(
            provider,
            &format!("echo junk; {{ echo \"$*\"; cat; env; }} >seen; {ending}"),
            json!({ "permissionMode": mode }),
        );
        rig.run(&["run", "--sandbox", sandbox, "lead"]).succeeded();
        assert_eq!(rig.model.last().tool_results(), ["ok"]);
        assert_has(rig.read("seen"), flag);
        assert_has(rig.read("seen"), "\nchild\n");
        assert_lacks(rig.read("seen"), "MOCK_KEY");
    }
}

#[test]
fn a_peer_that_hangs_dies_or_floods_gives_a_named_error_and_is_gone() {
    let faults = [
        ("trap '' TERM; sleep 600 & sleep 601", "said nothing for 1500 ms"),
        ("echo not signed in >&2; exit 7", "(exit status: 7): not signed in"),
        ("yes", "lines that are not JSON"),
    ];
    for provider in ["claude-code", "codex", "acp", "dsh-sdk"] {
        for (script, words) in faults {
            let rig =
                scripted(provider, script, json!({"idleTimeoutMs": 1500, "disposeGraceMs": 50}));
            let result = rig.results().remove(0);
            assert_has(&result, &format!("SUBAGENT: {provider}: "));
            assert_has(result, words);
            rig.leaves_no_process();
        }
    }
}

#[test]
fn a_missing_program_says_how_to_get_it_and_an_installed_one_is_found() {
    let call = || [delegate("subagent_codex", "child", json!({})), Reply::text("Done.")];
    let rig = Rig::new(call());
    let bin = rig.root.join("bin");
    let rig = rig.with_env("PATH", &bin);
    assert_has(
        &rig.home_file("cordis.patch.yml", "- {id: tool-subagent-codex, disabled: false}")
            .results()[0],
        "npm install -g @openai/codex",
    );

    rig.file(
        bin.join("codex"),
        "#!/bin/sh\necho '{\"type\":\"turn.failed\",\"error\":{\"message\":\"no credit\"}}'",
    )
    .model
    .script(call());
    std::fs::set_permissions(bin.join("codex"), PermissionsExt::from_mode(0o755)).unwrap();
    assert_has(&rig.results()[0], "codex: no credit");
}
