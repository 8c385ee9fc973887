//! `dsh session delete`

use crate::cli::commands::Invocation;
use crate::seams::launch::Exit;
use crate::seams::retention::Retention;
use crate::seams::worktrees::Removal;
use crate::support::text::visible;

/// Delete sessions for good, with all that belongs to them. Their forks stay whole
#[derive(clap::Args)]
pub struct Delete {
    /// An id, or the start of one
    #[arg(value_name = "ID", required = true)]
    ids: Vec<String>,
}

impl Delete {
    pub async fn run(self, with: &Invocation) -> anyhow::Result<Exit> {
        delete(with, self.ids, Removal::EvenWithWork).await?;
        Ok(Exit::Success)
    }
}

pub async fn delete(with: &Invocation, ids: Vec<String>, removal: Removal) -> anyhow::Result<()> {
    let (deleted, outcome) = with.need::<dyn Retention>()?.delete(ids, removal).await;
    for id in deleted {
        with.print(format!("deleted {}\n", visible(&id.0))).await?;
    }
    outcome
}
