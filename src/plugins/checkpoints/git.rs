//! Runs the scripts in this folder in the execution world.
//!
//! Git runs programs that are named in the repository's configuration. So it gets the rights that
//! the agent has at that moment, and may write without them only when the user asks for that.

use std::fmt::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, anyhow, bail};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::Config;
use crate::core::agent::Agent;
use crate::core::session::now;
use crate::seams::checkpoints::{Checkpoint, TreeId};
use crate::seams::sandbox::{Confinement, SandboxMode, SandboxPolicy};
use crate::seams::subprocess::{Activity, Exit, Spec, Stream, Subprocess};

/// Its arguments name one of its functions, and are passed on to that.
const SCRIPT: &str = concat!(
    include_str!("store.sh"),
    include_str!("snapshot.sh"),
    include_str!("restore.sh"),
    include_str!("worktree.sh"),
    r#"[[ $1 == leave || $1 == discard ]] || enter; "$@""#,
);
const MOST_OUTPUT: usize = 4 << 20;
const DAY: i64 = 24 * 60 * 60 * 1000;

#[derive(Clone)]
pub struct Git {
    pub subprocess: Arc<dyn Subprocess>,
    pub policy: Arc<dyn SandboxPolicy>,
    /// Whose rights it has.
    pub agent: Arc<Agent>,
    /// The narrowest mode to run in.
    pub least: SandboxMode,
    pub cwd: PathBuf,
    pub config: Arc<Config>,
    /// Names the private index.
    pub id: Uuid,
    pub closing: CancellationToken,
}

pub struct GitOutput {
    pub bytes: Vec<u8>,
    /// There was more.
    pub cut: bool,
}

impl Git {
    /// For what the user asked for, which has to write even in a read-only session.
    pub fn writing(&self) -> Self {
        Self { least: SandboxMode::WorkspaceWrite, ..self.clone() }
    }

    /// Another folder, with an index of its own.
    pub fn at(&self, cwd: PathBuf) -> Self {
        Self { cwd, id: Uuid::new_v4(), ..self.clone() }
    }

    pub fn confinement(&self) -> Confinement {
        let own = self.policy.confinement(&self.agent);
        Confinement { mode: own.mode.max(self.least), ..own }
    }

    pub async fn checkpoint(&self) -> anyhow::Result<Checkpoint> {
        let mut lines = self.lines(&["checkpoint"]).await?.into_iter();
        let tree = lines.next().context("git made no tree")?.try_into()?;
        let commit = lines.next().and_then(|line| line.try_into().ok());
        let branch = lines.next().filter(|name| name.starts_with("refs/heads/"));
        Ok(Checkpoint { tree, commit, branch })
    }

    /// Runs a function that prints `N` trees.
    pub async fn trees<const N: usize>(&self, words: &[&str]) -> anyhow::Result<[TreeId; N]> {
        let trees = self.lines(words).await?.into_iter().map(TreeId::try_from);
        let trees: Vec<_> = trees.collect::<Result<_, _>>()?;
        trees.try_into().ok().context("git's answer cannot be read")
    }

    pub async fn lines(&self, words: &[&str]) -> anyhow::Result<Vec<String>> {
        Ok(spelled(&self.run(words).await?.bytes).lines().map(str::to_owned).collect())
    }

    /// Removes the private index, and snapshots that are too old.
    pub async fn leave(&self) {
        self.clean_up(&["leave", &(now() / DAY).to_string()]).await;
    }

    /// For a function that reads no file through git. It runs even once the session is closing.
    pub async fn clean_up(&self, words: &[&str]) {
        let git = Self { closing: CancellationToken::new(), ..self.writing() };
        if let Err(error) = git.run(words).await {
            tracing::warn!(%error, ?words, "not cleaned up");
        }
    }

    /// The script has ended by the time that this returns.
    pub async fn run(&self, words: &[&str]) -> anyhow::Result<GitOutput> {
        anyhow::ensure!(!self.closing.is_cancelled(), "the session has closed");
        let args = ["-c", SCRIPT, "dsh-checkpoints"].iter().chain(words);
        let spec = Spec {
            program: "bash".to_owned(),
            args: args.map(|&word| word.to_owned()).collect(),
            cwd: self.cwd.clone(),
            env: self.environment(),
            grace: Duration::from_secs(1),
            ..Spec::default()
        };
        let within = self.confinement();
        let mut process =
            self.subprocess.spawn(&within, spec).await.map_err(|it| anyhow!(it.message))?;
        let limit = Duration::from_millis(self.config.timeout_ms);
        let mut overdue = std::pin::pin!(tokio::time::timeout(limit, self.closing.cancelled()));
        let (mut bytes, mut errors, mut stopped) = (Vec::new(), Vec::new(), false);
        let exit = loop {
            tokio::select! {
                activity = process.next() => match activity.map_err(|it| anyhow!(it.message))? {
                    Activity::Exited(exit) => break exit,
                    Activity::Output(stream, data) => {
                        let kept = if stream == Stream::Stdout { &mut bytes } else { &mut errors };
                        if kept.len() <= MOST_OUTPUT {
                            kept.extend(data);
                        }
                    }
                },
                _ = &mut overdue, if !stopped => {
                    process.terminate();
                    stopped = true;
                }
            }
        };
        match (exit, spelled(&errors).lines().next_back()) {
            (Exit::Code(0), _) => Ok(GitOutput { cut: bytes.len() > MOST_OUTPUT, bytes }),
            _ if stopped => bail!("git took more than {limit:?}"),
            (_, Some(reason)) => bail!("{reason:.200}"),
            (_, None) => bail!("git failed"),
        }
    }

    fn environment(&self) -> Vec<(String, String)> {
        let config = &self.config;
        let variables = [
            ("RUN", self.id.simple().to_string()),
            ("CHECKPOINTS", config.folder.clone().unwrap_or_default()),
            ("MAX_FILES", config.max_files.to_string()),
            ("MAX_FILE_BYTES", config.max_file_bytes.to_string()),
            ("MAX_BYTES", config.max_bytes.to_string()),
            ("KEEP_DAYS", config.keep_days.to_string()),
            // A partial clone must not go to the network for this.
            ("GIT_NO_LAZY_FETCH", "1".to_owned()),
        ];
        variables.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
    }
}

/// With `\xe9` for a byte that is not UTF-8, so that a change from one to another shows.
pub fn spelled(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        // Writing to a string cannot fail.
        let _ = write!(text, "{}", chunk.invalid().escape_ascii());
    }
    text
}
