//! Codex, by `codex exec`.

use anyhow::bail;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::process::{ChildStdin, Command};

use super::{DelegatedTask, OutputStream, Peer, feed, next, text_at};
use crate::seams::sandbox::SandboxMode;
use crate::support::file::read_plain;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Codex {
    /// In a read-only sandbox it is always `plan`.
    #[serde(default)]
    permission_mode: Mode,
    /// In Codex's own terms.
    model: Option<String>,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Mode {
    #[default]
    Never,
    Plan,
    ApproveForMe,
    DangerouslyBypassApprovalsAndSandbox,
}

impl Peer for Codex {
    const PROVIDER: &str = "codex";
    const PLUGIN: &str = "subagent-codex";
    const ABOUT: &str = "Subagents that are your own Codex";
    const IF_MISSING: &str = "run `npm install -g @openai/codex`, then `codex login`";

    fn program() -> Option<String> {
        Some("codex".to_owned())
    }

    fn prepare(&self, command: &mut Command, delegated: &DelegatedTask) {
        command.args(["exec", "--json", "--ephemeral", "--skip-git-repo-check"]);
        command.arg(
            match if delegated.mode == SandboxMode::ReadOnly {
                Mode::Plan
            } else {
                self.permission_mode
            } {
                Mode::Plan => "--sandbox=read-only",
                Mode::Never => "--sandbox=workspace-write",
                Mode::ApproveForMe => "--approve-for-me",
                Mode::DangerouslyBypassApprovalsAndSandbox => {
                    "--dangerously-bypass-approvals-and-sandbox"
                }
            },
        );
        command.args(self.model.iter().flat_map(|model| ["--model", model])).arg("-");
        // Its settings name the key of any other provider, as `env_key`.
        let settings = read_plain(&delegated.launch.codex_home().join("config.toml"))
            .ok()
            .flatten()
            .unwrap_or_default();
        let is_named = |name: &str| settings.split(['"', '\'']).any(|word| word == name);
        delegated.share(command, |name| {
            name.starts_with("OPENAI_") || name.starts_with("CODEX_") || is_named(name)
        });
    }

    async fn talk(
        &self,
        delegated: &DelegatedTask,
        input: ChildStdin,
        mut heard: OutputStream,
    ) -> anyhow::Result<String> {
        feed(delegated, input);
        let mut answer = String::new();
        loop {
            let event = next(&mut heard).await?;
            let text = |pointer| text_at(&event, pointer);
            match (text("/type"), text("/item/type")) {
                ("turn.completed", _) => return Ok(answer),
                ("turn.failed", _) => bail!("{}", text("/error/message")),
                ("item.completed", "agent_message") => text("/item/text").clone_into(&mut answer),
                ("item.started", "command_execution") => {
                    delegated.act("shell", text("/item/command"))
                }
                ("item.started", "mcp_tool_call") => delegated.act(text("/item/tool"), ""),
                ("item.completed", "file_change") => {
                    delegated.act("apply_patch", text("/item/changes/0/path"))
                }
                _ => {}
            }
        }
    }
}
