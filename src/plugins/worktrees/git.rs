//! Runs git in the sandbox, since a repository names hooks, filters and merge drivers to run.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, ensure};

use crate::core::agent::Agent;
use crate::seams::sandbox::{Confinement, RanBetweenCalls};
use crate::seams::subprocess::{Activity, Exit, Spec, Stream, Subprocess};
use crate::support::text::{printable, shortened};

/// Nothing may go on in the background, or be put aside and come back in conflict.
const SETTINGS: [&str; 5] = [
    "gc.auto=0",
    "maintenance.auto=false",
    "merge.autoStash=false",
    "submodule.recurse=false",
    "core.fsmonitor=false",
];
const COMPLAINT_BYTES: usize = 4000;

#[derive(Clone)]
pub struct Git {
    agent: Arc<Agent>,
    subprocess: Arc<dyn Subprocess>,
    /// Its workspace is the top of the repository.
    within: Confinement,
    /// The submodule that the commands are for. It is empty for the repository itself.
    pub below: PathBuf,
}

pub struct Printed {
    pub succeeded: bool,
    pub output: String,
    errors: String,
}

impl Printed {
    pub fn complaint(&self) -> String {
        let all = format!("{}{}", self.output, self.errors);
        shortened(printable(&all).trim(), COMPLAINT_BYTES)
    }
}

/// One entry of `git status`.
pub struct FileStatus {
    /// Two letters, such as `??` or `UU`.
    pub code: String,
    pub path: String,
}

impl FileStatus {
    pub fn is_unmerged(&self) -> bool {
        self.code.contains('U') || self.code == "AA" || self.code == "DD"
    }
}

impl Git {
    pub fn at(agent: &Arc<Agent>, within: &Confinement, top: &str) -> anyhow::Result<Self> {
        Ok(Self {
            agent: agent.clone(),
            subprocess: agent.ctx().need()?,
            within: Confinement { workspace: top.into(), ..within.clone() },
            below: PathBuf::new(),
        })
    }

    pub fn in_submodule(&self, path: &str) -> Self {
        Self { below: self.below.join(path), ..self.clone() }
    }

    /// The same, with a folder that the sandbox would hide.
    pub fn reaching(&self, folder: &str) -> Self {
        let mut wider = self.clone();
        wider.within.added.push(folder.into());
        wider
    }

    pub fn folder(&self) -> String {
        let folder: PathBuf = self.within.workspace.iter().chain(&self.below).collect();
        folder.to_string_lossy().into_owned()
    }

    /// `Err` means that git could not be run at all.
    pub async fn with_hooks(&self, arguments: &[&str]) -> anyhow::Result<Printed> {
        let mut args = vec!["--no-optional-locks".to_owned(), "-C".to_owned(), self.folder()];
        args.extend(SETTINGS.iter().flat_map(|setting| ["-c", setting]).map(str::to_owned));
        args.extend(arguments.iter().map(|&argument| argument.to_owned()));
        let spec = Spec {
            program: "git".to_owned(),
            args,
            cwd: self.within.workspace.clone(),
            unattended: true,
            grace: Duration::from_secs(1),
            ..Spec::default()
        };
        let mut process = self.subprocess.spawn(&self.within, spec).await?;
        let mut output = Vec::new();
        let mut errors = Vec::new();
        loop {
            match process.next().await.context("cannot run git")? {
                Activity::Output(Stream::Stdout, bytes) => output.extend(bytes),
                Activity::Output(Stream::Stderr, bytes) => errors.extend(bytes),
                Activity::Exited(exit) => {
                    return Ok(Printed {
                        succeeded: exit == Exit::Code(0),
                        output: String::from_utf8_lossy(&output).into_owned(),
                        errors: String::from_utf8_lossy(&errors).into_owned(),
                    });
                }
            }
        }
    }

    pub async fn attempt(&self, arguments: &[&str]) -> anyhow::Result<Printed> {
        self.with_hooks(&[&["-c", "core.hooksPath=/dev/null"], arguments].concat()).await
    }

    /// What it printed, if it succeeded.
    pub async fn ask(&self, arguments: &[&str]) -> anyhow::Result<Option<String>> {
        let printed = self.attempt(arguments).await?;
        Ok(printed.succeeded.then(|| printed.output.trim_end().to_owned()))
    }

    pub async fn holds(&self, arguments: &[&str]) -> anyhow::Result<bool> {
        Ok(self.attempt(arguments).await?.succeeded)
    }

    pub async fn run(&self, arguments: &[&str]) -> anyhow::Result<String> {
        let printed = self.attempt(arguments).await?;
        ensure!(printed.succeeded, "git: {}", printed.complaint());
        Ok(printed.output.trim_end().to_owned())
    }

    /// For a command that prints names, each ended by a zero byte.
    pub async fn names(&self, arguments: &[&str]) -> anyhow::Result<Vec<String>> {
        Ok(self.run(arguments).await?.split_terminator('\0').map(str::to_owned).collect())
    }

    pub async fn status(&self, options: &[&str]) -> anyhow::Result<Vec<FileStatus>> {
        let command = ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal"];
        let entries = self.names(&[&command, options].concat()).await?;
        let read = |entry: &String| {
            Some(FileStatus { code: entry.get(..2)?.to_owned(), path: entry.get(3..)?.to_owned() })
        };
        Ok(entries.iter().filter_map(read).collect())
    }

    pub async fn commit_of(&self, name: &str) -> anyhow::Result<Option<String>> {
        self.ask(&["rev-parse", "-q", "--verify", &format!("{name}^{{commit}}")]).await
    }

    /// `None` if HEAD is detached.
    pub async fn branch(&self) -> anyhow::Result<Option<String>> {
        let reference = self.ask(&["symbolic-ref", "-q", "HEAD"]).await?;
        Ok(reference.and_then(|it| Some(it.strip_prefix("refs/heads/")?.to_owned())))
    }

    pub async fn is_ancestor(&self, earlier: &str, later: &str) -> anyhow::Result<bool> {
        self.holds(&["merge-base", "--is-ancestor", earlier, later]).await
    }

    /// `arguments` after those that give git an author, if it knows of none.
    pub async fn with_author<'a>(&self, arguments: &[&'a str]) -> anyhow::Result<Vec<&'a str>> {
        if self.holds(&["var", "GIT_COMMITTER_IDENT"]).await? {
            return Ok(arguments.to_vec());
        }
        Ok([&["-c", "user.name=dsh", "-c", "user.email=dsh@localhost"], arguments].concat())
    }

    /// Only git itself has run, so the sandbox is not to put back what it checked out.
    pub async fn accept_changes(&self) -> anyhow::Result<()> {
        self.tell_sandbox(true).await
    }

    /// A hook has run, which may be the agent's own code.
    pub async fn inspect_changes(&self) -> anyhow::Result<()> {
        self.tell_sandbox(false).await
    }

    async fn tell_sandbox(&self, is_users_doing: bool) -> anyhow::Result<()> {
        let agent = self.agent.clone();
        let ran = RanBetweenCalls { agent, within: self.within.clone(), is_users_doing };
        self.agent.ctx().parallel(ran).await
    }
}
