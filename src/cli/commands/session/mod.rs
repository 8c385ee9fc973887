//! `dsh session`: a file to each verb.

mod delete;
mod export;
mod fork;
mod import;
mod list;
mod prune;
mod replay;
mod rewind;
mod search;
mod show;
mod verify;

use async_trait::async_trait;

use super::{Command, Invocation};
use crate::core::session::SessionStore;
use crate::seams::launch::Exit;
use crate::support::task;

/// List, search, show, export, fork, replay, rewind, import and delete sessions
#[derive(clap::Args)]
pub struct SessionCommand {
    #[command(subcommand)]
    verb: SessionVerb,
}

/// Each verb's help is the doc comment of its type.
#[derive(clap::Subcommand)]
enum SessionVerb {
    List(list::ListCommand),
    Show(show::Show),
    Search(search::SearchCommand),
    Export(export::Export),
    Fork(fork::Fork),
    Import(import::Import),
    Verify(verify::Verify),
    Replay(replay::ReplayCommand),
    Rewind(rewind::Rewind),
    Delete(delete::Delete),
    Prune(prune::Prune),
}

#[async_trait]
impl Command for SessionCommand {
    const WORD: &str = "session";

    async fn run(self, with: &Invocation) -> anyhow::Result<Exit> {
        match self.verb {
            SessionVerb::List(verb) => verb.run(with).await,
            SessionVerb::Show(verb) => verb.run(with).await,
            SessionVerb::Search(verb) => verb.run(with).await,
            SessionVerb::Export(verb) => verb.run(with).await,
            SessionVerb::Fork(verb) => verb.run(with).await,
            SessionVerb::Import(verb) => verb.run(with).await,
            SessionVerb::Verify(verb) => verb.run(with).await,
            SessionVerb::Replay(verb) => verb.run(with).await,
            SessionVerb::Rewind(verb) => verb.run(with).await,
            SessionVerb::Delete(verb) => verb.run(with).await,
            SessionVerb::Prune(verb) => verb.run(with).await,
        }
    }
}

/// Does `work` off the runtime's threads, since a store blocks.
async fn in_store<T: Send + 'static>(
    with: &Invocation,
    work: impl FnOnce(&dyn SessionStore) -> anyhow::Result<T> + Send + 'static,
) -> anyhow::Result<T> {
    let store = with.need::<dyn SessionStore>()?;
    task::spawn_blocking(move || work(&*store)).await?
}
