//! `dsh session delete`

use super::in_store;
use crate::cli::commands::Invocation;
use crate::core::session::Deleted;
use crate::seams::launch::Exit;
use crate::support::text::visible;

/// Delete sessions for good. Their forks stay whole
#[derive(clap::Args)]
pub struct Delete {
    /// An id, or the start of one
    #[arg(value_name = "ID", required = true)]
    ids: Vec<String>,
}

impl Delete {
    pub async fn run(self, with: &Invocation) -> anyhow::Result<Exit> {
        for id in self.ids {
            let id = in_store(with, move |store| store.delete(&id)).await?;
            with.ctx.parallel(Deleted { session: id.clone() }).await?;
            with.print(format!("deleted {}\n", visible(&id.0))).await?;
        }
        Ok(Exit::Success)
    }
}
