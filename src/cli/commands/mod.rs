//! The subcommands. Each runs on a profile's rows in place of that profile's app.

mod demo;
mod doctor;
pub mod hosts;
mod import;
mod login;
mod logout;
pub mod manual;
mod mcp;
mod models;
pub mod plugin;
mod session;
mod wait;
mod worktree;

use std::io::{self, ErrorKind};
use std::sync::Arc;

use anyhow::Context as _;
use async_trait::async_trait;
use clap::ArgMatches;
use tokio::io::AsyncWriteExt;
use tokio_util::sync::CancellationToken;

use crate::kernel::{Context, Service};
use crate::seams::launch::{Exit, Launch};

pub const COMMANDS: &[SubcommandEntry] = &[
    SubcommandEntry::of::<demo::Demo>(),
    SubcommandEntry::of::<doctor::Doctor>(),
    SubcommandEntry::of::<import::Import>(),
    SubcommandEntry::of::<login::Login>(),
    SubcommandEntry::of::<logout::Logout>(),
    SubcommandEntry::of::<mcp::Mcp>(),
    SubcommandEntry::of::<models::Models>(),
    SubcommandEntry::of::<session::SessionCommand>(),
    SubcommandEntry::of::<wait::Wait>(),
    SubcommandEntry::of::<worktree::WorktreeCommand>(),
];

/// The type's doc comment is its help. `--cwd`, `--profile`, `--patch`, `--json` and `--model`
/// come with every command, and arrive in [`Invocation::launch`].
#[async_trait]
pub trait Command: clap::Args + Send + 'static {
    const WORD: &str;
    /// It runs on the built-in rows alone, and `--profile` means what it likes.
    const STANDS_ALONE: bool = false;

    /// An `Err` is printed, and is status 1.
    async fn run(self, with: &Invocation) -> anyhow::Result<Exit>;
}

pub struct Invocation {
    pub ctx: Context,
    pub launch: Arc<Launch>,
    /// Fires on a signal. The command is then dropped where it waits.
    pub stop: CancellationToken,
}

impl Invocation {
    /// A service, or the reason why no row provides it.
    pub fn need<S: Service + ?Sized>(&self) -> anyhow::Result<Arc<S>> {
        self.ctx.need()
    }

    /// Writes to standard output as it is. Pass the error on: a closed pipe ends a command quietly.
    pub async fn print(&self, text: impl AsRef<[u8]>) -> io::Result<()> {
        let mut stdout = tokio::io::stdout();
        let written = async { stdout.write_all(text.as_ref()).await.and(stdout.flush().await) };
        written.await.map_err(|error| {
            io::Error::new(error.kind(), format!("cannot write to standard output: {error}"))
        })
    }
}

pub struct SubcommandEntry {
    pub word: &'static str,
    pub stands_alone: bool,
    pub grammar: fn() -> clap::Command,
    pub parse: fn(&ArgMatches) -> Result<Parsed, clap::Error>,
}

impl SubcommandEntry {
    pub const fn of<C: Command>() -> Self {
        Self {
            word: C::WORD,
            stands_alone: C::STANDS_ALONE,
            grammar: || C::augment_args(clap::Command::new(C::WORD)),
            parse: |matches| Ok(Parsed(Box::new(C::from_arg_matches(matches)?))),
        }
    }
}

/// A command with its arguments, ready to run.
pub struct Parsed(Box<dyn Erased>);

impl Parsed {
    pub async fn run(self, ctx: Context, stop: CancellationToken) -> anyhow::Result<Exit> {
        let launch = ctx.get().context("the rows are not mounted")?;
        let with = Invocation { ctx, launch, stop };
        let is_closed_pipe = |error: &anyhow::Error| {
            error.downcast_ref::<io::Error>().is_some_and(|it| it.kind() == ErrorKind::BrokenPipe)
        };
        match with.stop.run_until_cancelled(self.0.run(&with)).await {
            Some(Err(error)) if is_closed_pipe(&error) => Ok(Exit::BrokenPipe),
            Some(outcome) => outcome,
            None => Ok(Exit::Failure),
        }
    }
}

#[async_trait]
trait Erased: Send {
    async fn run(self: Box<Self>, with: &Invocation) -> anyhow::Result<Exit>;
}

#[async_trait]
impl<C: Command> Erased for C {
    async fn run(self: Box<Self>, with: &Invocation) -> anyhow::Result<Exit> {
        Command::run(*self, with).await
    }
}
