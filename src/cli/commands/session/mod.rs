//! `dsh session`: a file to each verb.

mod delete;
mod export;
mod fork;
mod import;
mod list;
mod replay;
mod search;
mod show;
mod verify;

use async_trait::async_trait;

use super::{Command, Invocation};
use crate::core::session::SessionStore;
use crate::seams::launch::Exit;

/// List, search, show, export, fork, replay, import and delete sessions
#[derive(clap::Args)]
pub struct Session {
    #[command(subcommand)]
    verb: Verb,
}

/// Each verb's help is the doc comment of its type.
#[derive(clap::Subcommand)]
enum Verb {
    List(list::List),
    Show(show::Show),
    Search(search::Search),
    Export(export::Export),
    Fork(fork::Fork),
    Import(import::Import),
    Verify(verify::Verify),
    Replay(replay::Replay),
    Delete(delete::Delete),
}

#[async_trait]
impl Command for Session {
    const WORD: &str = "session";

    async fn run(self, with: &Invocation) -> anyhow::Result<Exit> {
        match self.verb {
            Verb::List(verb) => verb.run(with).await,
            Verb::Show(verb) => verb.run(with).await,
            Verb::Search(verb) => verb.run(with).await,
            Verb::Export(verb) => verb.run(with).await,
            Verb::Fork(verb) => verb.run(with).await,
            Verb::Import(verb) => verb.run(with).await,
            Verb::Verify(verb) => verb.run(with).await,
            Verb::Replay(verb) => verb.run(with).await,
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
