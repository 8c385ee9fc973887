//! Claude Code, by its `--print` mode.

use anyhow::ensure;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::process::{ChildStdin, Command};

use super::{DelegatedTask, OutputStream, Peer, feed, next, text_at};
use crate::seams::sandbox::SandboxMode;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Claude {
    /// In a read-only sandbox it is always `plan`.
    #[serde(default)]
    permission_mode: Mode,
    /// In Claude Code's own terms.
    model: Option<String>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
enum Mode {
    #[default]
    DontAsk,
    AcceptEdits,
    Auto,
    Plan,
    BypassPermissions,
}

impl Peer for Claude {
    const PROVIDER: &str = "claude-code";
    const PLUGIN: &str = "subagent-claude-code";
    const ABOUT: &str = "Subagents that are your own Claude Code";
    const IF_MISSING: &str =
        "run `npm install -g @anthropic-ai/claude-code`, then `claude` to sign in";

    fn program() -> Option<String> {
        Some("claude".to_owned())
    }

    fn prepare(&self, command: &mut Command, delegated: &DelegatedTask) {
        let mode =
            if delegated.mode == SandboxMode::ReadOnly { Mode::Plan } else { self.permission_mode };
        command.args([
            "--print",
            "--verbose",
            "--output-format",
            "stream-json",
            "--no-session-persistence",
        ]);
        command.args(["--disallowedTools", "AskUserQuestion,ExitPlanMode"]);
        command.args(["--permission-mode", json!(mode).as_str().unwrap_or_default()]);
        command.args(self.model.iter().flat_map(|model| ["--model", model]));
        delegated.share(command, |name| {
            name.starts_with("ANTHROPIC_") || name.starts_with("CLAUDE_CODE_")
        });
    }

    async fn talk(
        &self,
        delegated: &DelegatedTask,
        input: ChildStdin,
        mut heard: OutputStream,
    ) -> anyhow::Result<String> {
        feed(delegated, input);
        loop {
            let message = next(&mut heard).await?;
            if message["type"] == "result" {
                delegated.bill(message["total_cost_usd"].as_f64());
                let words =
                    message["result"].as_str().unwrap_or(text_at(&message, "/subtype")).to_owned();
                ensure!(message["is_error"] != true, "{words}");
                return Ok(words);
            }
            let blocks = message.pointer("/message/content").and_then(Value::as_array);
            for call in blocks.into_iter().flatten().filter(|block| block["type"] == "tool_use") {
                let subject = ["command", "file_path", "pattern", "url"]
                    .iter()
                    .find_map(|it| call["input"][it].as_str());
                delegated.act(text_at(call, "/name"), subject.unwrap_or_default());
            }
        }
    }
}
