//! Runs git as the user would in a shell: outside the sandbox, on the machine that has the files, and
//! with their filters and settings. Inside the sandbox it would take in the masked copy of a secret.

use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context as _, ensure};

use crate::core::agent::Agent;
use crate::seams::fs::{Fs, Searched};
use crate::seams::sandbox::{Confinement, RanBetweenCalls, SandboxMode, SandboxPolicy};
use crate::seams::subprocess::{Activity, Exit, Spec, Stream, Subprocess};
use crate::support::path::tidy;
use crate::support::secrets::{is_env_file, is_key_file};

/// What git prints beyond this is dropped.
const MOST_OUTPUT: usize = 8 << 20;
/// So many paths fit on any system's command line.
const PATHS_AT_ONCE: usize = 200;

pub struct Git {
    agent: Arc<Agent>,
    subprocess: Arc<dyn Subprocess>,
    within: Confinement,
}

impl Git {
    pub fn of(agent: &Arc<Agent>) -> anyhow::Result<Self> {
        ensure_no_turn(agent)?;
        let sandbox = agent.ctx().need::<dyn SandboxPolicy>()?.confinement(agent);
        Ok(Self {
            subprocess: agent.ctx().need()?,
            within: Confinement { mode: SandboxMode::DangerFullAccess, ..sandbox },
            agent: agent.clone(),
        })
    }

    /// Comes before git runs a hook or a filter, since a job may have written one since the last call.
    pub async fn guard_hooks(&self) -> anyhow::Result<()> {
        ensure_no_turn(&self.agent)?;
        let ctx = self.agent.ctx();
        let within = ctx.need::<dyn SandboxPolicy>()?.confinement(&self.agent);
        if within.mode == SandboxMode::WorkspaceWrite {
            let ran = RanBetweenCalls { agent: self.agent.clone(), within, is_users_doing: false };
            // A sandbox that cannot start has run no job, and must not keep the user from committing.
            let _ = ctx.parallel(ran).await;
        }
        Ok(())
    }

    /// Returns what it printed.
    pub async fn run(&self, args: &[&str]) -> anyhow::Result<String> {
        let args = ["--literal-pathspecs", "-c", "core.fsmonitor=false"].iter().chain(args);
        let spec = Spec {
            program: "git".to_owned(),
            args: args.map(|word| (*word).to_owned()).collect(),
            cwd: self.agent.cwd().to_owned(),
            unattended: true,
            ..Spec::default()
        };
        let mut process = self.subprocess.spawn(&self.within, spec).await?;
        let mut output = Vec::new();
        let mut complaint = Vec::new();
        let exit = loop {
            match process.next().await.context("cannot run git")? {
                Activity::Output(stream, bytes) => {
                    let kept = if stream == Stream::Stdout { &mut output } else { &mut complaint };
                    if kept.len() < MOST_OUTPUT {
                        kept.extend_from_slice(&bytes);
                    }
                }
                Activity::Exited(exit) => break exit,
            }
        };
        ensure!(exit == Exit::Code(0), "git: {:.300}", String::from_utf8_lossy(&complaint).trim());
        Ok(String::from_utf8_lossy(&output).into_owned())
    }

    pub async fn run_on(&self, args: &[&str], paths: &[&str]) -> anyhow::Result<String> {
        let mut output = String::new();
        for some in paths.chunks(PATHS_AT_ONCE) {
            output += &self.run(&[args, &["--"], some].concat()).await?;
        }
        Ok(output)
    }

    /// `git add` would also take in all of a folder that now has a deleted file's name.
    pub async fn stage(&self, paths: &[&str]) -> anyhow::Result<()> {
        // Such a file has to leave the index before the folder's files enter it.
        let mut paths = paths.to_vec();
        paths.sort_unstable();
        self.guard_hooks().await?;
        self.run_on(&["update-index", "--add", "--remove", "--replace"], &paths).await.map(drop)
    }

    pub async fn unstage(&self, paths: &[&str]) -> anyhow::Result<()> {
        self.guard_hooks().await?;
        self.run_on(&["reset", "--quiet"], paths).await.map(drop)
    }

    /// Those of the partly staged files in which something staged has been changed again, or taken
    /// back. It is then in git's index alone, and the pane, which shows the files, has no sign of it.
    pub async fn with_outdated_staging<'a>(
        &self,
        partly_staged: Vec<&'a str>,
    ) -> anyhow::Result<Vec<&'a str>> {
        const HEADS: [&str; 5] =
            ["--patch", "--unified=0", "--text", "--no-ext-diff", "--no-textconv"];
        let mut outdated = Vec::new();
        if !partly_staged.is_empty() {
            // A comparison with the file runs its filter.
            self.guard_hooks().await?;
        }
        for path in partly_staged {
            let to_index = ["diff", "--cached", "--no-color", "--inter-hunk-context=0"];
            let staged = self.run_on(&[&to_index[..], &HEADS].concat(), &[path]).await?;
            let since = self.run_on(&[&["diff-files"][..], &HEADS].concat(), &[path]).await?;
            let since = hunk_places(&since, '-');
            let is_touched = |it: &RangeInclusive<usize>| {
                since.iter().any(|later| later.start() <= it.end() && it.start() <= later.end())
            };
            if hunk_places(&staged, '+').iter().any(is_touched) {
                outdated.push(path);
            }
        }
        Ok(outdated)
    }
}

/// Where the hunks of a diff lie on the side with that sign. Lines are even numbers, and the gaps
/// between them odd ones, so that a hunk with no line on this side has a place too.
fn hunk_places(diff: &str, sign: char) -> Vec<RangeInclusive<usize>> {
    let place = |line: &str| {
        let side = line.strip_prefix("@@ ")?.split(' ').find_map(|it| it.strip_prefix(sign))?;
        let (first, count) = side.split_once(',').unwrap_or((side, "1"));
        let first = 2 * first.parse::<usize>().ok()?;
        Some(match count.parse::<usize>().ok()? {
            0 => first + 1..=first + 1,
            count => first..=first + 2 * (count - 1),
        })
    };
    diff.lines().filter_map(place).collect()
}

/// A hook or a filter that a command has written is put back only when that call ends.
fn ensure_no_turn(agent: &Agent) -> anyhow::Result<()> {
    ensure!(agent.is_idle(), "a turn is running; let it end, or stop it first");
    Ok(())
}

pub fn is_named_as_secret(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    is_env_file(&name) || is_key_file(&name)
}

/// Those of the files whose lines no model is sent: they hold secrets, the sandbox hides them, or a
/// rule keeps them from being read.
pub async fn withheld_from_model(
    agent: &Arc<Agent>,
    files: &[PathBuf],
) -> anyhow::Result<HashSet<PathBuf>> {
    let ctx = agent.ctx();
    let sandbox = ctx.need::<dyn SandboxPolicy>()?.confinement(agent);
    let mut hidden = ctx.need::<dyn Fs>()?.restricted(&sandbox).await?;
    hidden.retain(|place| place.is_hidden);
    let is_secret = |file: &&PathBuf| {
        let lies_in = |place: &Path| file.starts_with(tidy(&sandbox.workspace.join(place)));
        is_named_as_secret(file) || hidden.iter().any(|place| lies_in(&place.path))
    };
    let searched =
        Searched { agent: agent.clone(), files: files.to_vec(), root: agent.cwd().to_owned() };
    let by_rules = ctx.serial(searched).await.unwrap_or_default();
    Ok(files.iter().filter(is_secret).cloned().chain(by_rules).collect())
}
