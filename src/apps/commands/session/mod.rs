//! `dsh session`: a file to each verb.

mod delete;
mod fork;
mod list;

use async_trait::async_trait;

use super::{Command, Invocation};
use crate::seams::launch::Exit;
use crate::seams::sessions::SessionStore;

/// List, search, show, export, fork, import and delete sessions
#[derive(clap::Args)]
pub struct Session {
    #[command(subcommand)]
    verb: Verb,
}

/// Each verb's help is the doc comment of its type.
#[derive(clap::Subcommand)]
enum Verb {
    List(list::List),
    Fork(fork::Fork),
    Delete(delete::Delete),
}

#[async_trait]
impl Command for Session {
    const WORD: &str = "session";

    async fn run(self, with: &Invocation) -> anyhow::Result<Exit> {
        match self.verb {
            Verb::List(verb) => verb.run(with).await,
            Verb::Fork(verb) => verb.run(with).await,
            Verb::Delete(verb) => verb.run(with).await,
        }
    }
}

/// Does `work` off the runtime's threads, since a store blocks.
async fn in_store<T: Send + 'static>(
    with: &Invocation,
    work: impl FnOnce(&dyn SessionStore) -> anyhow::Result<T> + Send + 'static,
) -> anyhow::Result<T> {
    let store = with.need::<dyn SessionStore>()?;
    tokio::task::spawn_blocking(move || work(&*store)).await?
}
