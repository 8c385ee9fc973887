//! `dsh import`

use async_trait::async_trait;
use serde_json::json;

use super::{Command, Invocation};
use crate::core::setup_import::{ItemStatus, Program, SetupImport};
use crate::seams::launch::Exit;
use crate::support::table::table;

/// Bring over the MCP servers, routes and allow rules of Claude Code or Codex
#[derive(clap::Args)]
pub struct Import {
    program: Program,
    /// Only show what would be added
    #[arg(long)]
    dry_run: bool,
}

#[async_trait]
impl Command for Import {
    const WORD: &str = "import";

    async fn run(self, with: &Invocation) -> anyhow::Result<Exit> {
        let mut import = SetupImport::find(&with.ctx, vec![self.program]).await?;
        let saved = if self.dry_run { Ok(()) } else { import.save().await };
        if with.launch.flags.json {
            with.print(format!("{}\n", json!(import.items))).await?;
            return saved.map(|()| Exit::Success);
        }
        let rows = import.items.iter().map(|item| {
            [
                item.status.to_string(),
                item.kind.to_owned(),
                format!("{}: {}", item.name, item.detail),
            ]
        });
        let outcome = match (import.count(ItemStatus::New), import.count(ItemStatus::Added)) {
            _ if import.items.is_empty() => {
                format!("{} has no servers, routes or allow rules to bring.", self.program.name())
            }
            (0, 0) => "Nothing was added.".to_owned(),
            (0, added) => {
                format!("Added {added} to your settings. To try them: dsh doctor; dsh mcp list")
            }
            (new, _) => format!("Nothing was written. Without --dry-run, {new} would be added."),
        };
        let table = table(["STATUS", "KIND", "WHAT"], rows);
        with.print(format!("{table}{outcome}\nFor this folder's sessions: dsh session import\n"))
            .await?;
        saved.map(|()| Exit::Success)
    }
}
