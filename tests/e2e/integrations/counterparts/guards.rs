//! The same guards and the same call, before the real Claude Code or Codex and before `dsh`.

use std::collections::HashSet;
use std::fs;

use super::super::guards::setups::{self, Program, Setup, surprises, takes_effect_here};
use super::{command, with_peers, working};
use crate::harness::{Rig, Running};
use crate::protocols::Api;

/// Each program is let run any call that its guards do not stop.
fn takes_effect_there(setup: &Setup) -> bool {
    let rig = with_peers(Rig::new([]));
    let (arguments, _site) = setup.install(&rig);
    let api = if setup.program == Program::Claude { Api::Messages } else { Api::Responses };
    let model = working(api, setup.tool, arguments);
    let mut program = match setup.program {
        Program::Claude => {
            let mut claude = command(&rig, "claude");
            claude.args(["-p", setup.prompt, "--allowedTools", "Bash,Read,Write,Edit"]);
            claude.env("ANTHROPIC_BASE_URL", model.origin());
            claude.env("ANTHROPIC_AUTH_TOKEN", "not-a-real-key");
            claude.env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
            claude
        }
        Program::Codex => {
            let path = rig.root.join("home/.codex/config.toml");
            let settings = format!(
                "model = 'mock-1'\nmodel_provider = 'mock'\nanalytics.enabled = false\n\
                [model_providers.mock]\nname = 'mock'\nbase_url = '{}'\nenv_key = 'MOCK_KEY'\n\
                wire_api = 'responses'\n[projects.'{}']\ntrust_level = 'trusted'\n{}",
                model.url,
                rig.workspace.display(),
                fs::read_to_string(&path).unwrap_or_default()
            );
            rig.file(path, settings);
            let mut codex = command(&rig, "codex");
            codex.args(["exec", "--dangerously-bypass-hook-trust", "-s", "danger-full-access"]);
            codex.arg(setup.prompt);
            codex
        }
    };
    program.current_dir(rig.workspace.join(setup.folder));
    Running::start(program).finish().succeeded();
    setup.took_effect(&rig, &model.requests())
}

/// Each call is also made with no guard, so that it is the guard that stops it.
fn both_agree_on(mut table: Vec<Setup>) {
    let mut calls = HashSet::new();
    let stopped = table.iter().filter(|setup| setup.is_stopped && calls.insert(setup.call()));
    let controls: Vec<_> = stopped.map(Setup::unguarded).collect();
    table.extend(controls);
    assert_eq!(surprises(&table, takes_effect_there), [""; 0], "in the real program");
    assert_eq!(surprises(&table, takes_effect_here), [""; 0], "in dsh");
}

#[test]
#[ignore = "needs @anthropic-ai/claude-code"]
fn we_stop_what_claude_codes_rules_stop() {
    both_agree_on(setups::claude_rules());
}

#[test]
#[ignore = "needs @anthropic-ai/claude-code"]
fn we_stop_what_claude_codes_hooks_stop() {
    both_agree_on(setups::claude_hooks());
}

#[test]
#[ignore = "needs @openai/codex"]
fn we_stop_what_codex_stops() {
    both_agree_on(setups::codex());
}
