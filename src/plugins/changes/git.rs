//! Runs `snapshots.sh` in the execution world, and reads what git says there.
//!
//! The agent can write `.git/config`, and git runs programs named in it. So git gets the rights
//! that the agent has at that moment, and never more.

use std::fmt::Write;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, anyhow, bail};
use async_trait::async_trait;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::Config;
use crate::seams::agent::Agent;
use crate::seams::changes::{FileChange, Kind, Lines, Patch};
use crate::seams::sandbox::{Confinement, SandboxPolicy};
use crate::seams::subprocess::{Activity, Exit, Spec, Stream, Subprocess};

const SCRIPT: &str = include_str!("snapshots.sh");
const MOST_OUTPUT: usize = 4 << 20;

pub struct Git {
    pub subprocess: Arc<dyn Subprocess>,
    pub policy: Arc<dyn SandboxPolicy>,
    pub agent: Arc<Agent>,
    pub config: Config,
    /// Names the private folder.
    pub id: Uuid,
    pub closing: CancellationToken,
}

/// Whose doing the changes since the last snapshot are.
#[derive(Clone, Copy)]
pub enum Snapshot {
    First,
    Others,
    Session,
}

struct Output {
    bytes: Vec<u8>,
    /// There was more.
    cut: bool,
}

impl Git {
    pub fn confinement(&self) -> Confinement {
        self.policy.confinement(&self.agent)
    }

    pub async fn snapshot(&self, which: Snapshot) -> anyhow::Result<()> {
        let verb = match which {
            Snapshot::First => "start",
            Snapshot::Others => "disown",
            Snapshot::Session => "record",
        };
        let Config { max_files, max_file_bytes, .. } = self.config;
        self.run(&[verb, &max_files.to_string(), &max_file_bytes.to_string()]).await.map(drop)
    }

    pub async fn list(self: &Arc<Self>) -> anyhow::Result<Vec<FileChange>> {
        let Output { bytes, cut: false } = self.run(&["list"]).await? else {
            bail!("too many files have changed");
        };
        let listing = spelled(&bytes);
        let entries = parse(&listing).context("git's list of changes cannot be read")?;
        let change = |Entry { path, kind, lines, modes, blobs }| {
            let patch = Blobs {
                git: self.clone(),
                modes: modes.map(str::to_owned),
                ids: lines.map(|_| blobs.map(str::to_owned)),
            };
            FileChange { path: path.to_owned(), kind, lines, patches: vec![Arc::new(patch)] }
        };
        Ok(entries.into_iter().map(change).collect())
    }

    /// Those of `paths` that git passes over: ignored, in a submodule, or outside the folder.
    pub async fn unseen(&self, paths: &[&str]) -> anyhow::Result<Vec<String>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let Output { bytes, .. } = self.run(&[&["unseen"], paths].concat()).await?;
        Ok(spelled(&bytes).split_terminator('\0').map(str::to_owned).collect())
    }

    /// Runs no git, so it may have the rights with which the folder was made.
    pub async fn remove(&self, within: &Confinement) -> anyhow::Result<()> {
        self.run_within(within, &["remove"], &CancellationToken::new()).await.map(drop)
    }

    async fn run(&self, words: &[&str]) -> anyhow::Result<Output> {
        self.run_within(&self.confinement(), words, &self.closing).await
    }

    /// The script has ended by the time that this returns.
    async fn run_within(
        &self,
        within: &Confinement,
        words: &[&str],
        cancel: &CancellationToken,
    ) -> anyhow::Result<Output> {
        anyhow::ensure!(!cancel.is_cancelled(), "the session has closed");
        let id = self.id.simple().to_string();
        let args = ["-c", SCRIPT, "dsh-changes", &id].into_iter().chain(words.iter().copied());
        let spec = Spec {
            program: "bash".to_owned(),
            args: args.map(str::to_owned).collect(),
            cwd: self.agent.cwd().to_owned(),
            // A partial clone must not go to the network for this.
            env: vec![("GIT_NO_LAZY_FETCH".to_owned(), "1".to_owned())],
            terminal: None,
            grace: Duration::from_secs(1),
        };
        let mut process =
            self.subprocess.spawn(within, spec).await.map_err(|it| anyhow!(it.message))?;
        let limit = Duration::from_millis(self.config.timeout_ms);
        let mut overdue = std::pin::pin!(tokio::time::timeout(limit, cancel.cancelled()));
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
            (Exit::Code(0), _) => Ok(Output { cut: bytes.len() > MOST_OUTPUT, bytes }),
            _ if stopped => bail!("git took more than {limit:?}"),
            (_, Some(reason)) => bail!("{reason:.200}"),
            (_, None) => bail!("git failed"),
        }
    }
}

struct Blobs {
    git: Arc<Git>,
    modes: [String; 2],
    /// `None` unless they are text.
    ids: Option<[String; 2]>,
}

#[async_trait]
impl Patch for Blobs {
    async fn unified(&self) -> anyhow::Result<String> {
        let mut unified = match self.modes.each_ref().map(String::as_str) {
            ["100644", "100755"] => "\\ Made executable\n",
            ["100755", "100644"] => "\\ No longer executable\n",
            [_, "120000"] => "\\ A symbolic link\n",
            _ => "",
        }
        .to_owned();
        let Some([old, new]) = &self.ids else {
            return Ok(unified + "\\ Binary, or too large to compare\n");
        };
        let Output { bytes, cut } = self.git.run(&["show", old, new]).await?;
        let text = spelled(&bytes);
        unified.push_str(text.find("\n@@").map_or("", |header| &text[header + 1..]));
        if cut {
            unified.push_str("\n\\ The rest is too long to show\n");
        }
        Ok(unified)
    }
}

struct Entry<'a> {
    path: &'a str,
    kind: Kind,
    lines: Option<Lines>,
    modes: [&'a str; 2],
    blobs: [&'a str; 2],
}

/// Reads `diff-tree -z --raw --numstat`: a record for each file, and then the counts of each.
fn parse(listing: &str) -> Option<Vec<Entry<'_>>> {
    let mut fields = listing.split_terminator('\0').peekable();
    let mut entries = Vec::new();
    while let Some(record) = fields.next_if(|field| field.starts_with(':')) {
        let [old_mode, new_mode, old, new, status] =
            record[1..].split(' ').collect::<Vec<_>>().try_into().ok()?;
        let kind = match status.chars().next()? {
            'A' => Kind::Added,
            'D' => Kind::Deleted,
            'R' => Kind::Renamed { from: fields.next()?.to_owned() },
            _ => Kind::Modified,
        };
        let (path, modes, blobs) = (fields.next()?, [old_mode, new_mode], [old, new]);
        entries.push(Entry { path, kind, lines: None, modes, blobs });
    }
    for entry in &mut entries {
        let mut counts = fields.next()?.split('\t').map(|count| count.parse().ok());
        entry.lines =
            counts.next()?.zip(counts.next()?).map(|(added, removed)| Lines { added, removed });
        if matches!(entry.kind, Kind::Renamed { .. }) {
            // The two names come again.
            fields.nth(1)?;
        }
    }
    Some(entries)
}

/// With `\xe9` for a byte that is not UTF-8, so that a change from one to another shows.
fn spelled(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        // Writing to a string cannot fail.
        let _ = write!(text, "{}", chunk.invalid().escape_ascii());
    }
    text
}
