//! A helper program on this machine, outside any sandbox, that leaves nothing behind.

use std::io;
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, anyhow, bail, ensure};
use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{ChildStdin, ChildStdout, Command};
use tokio::time::timeout;

use super::processes;
use super::secrets::{EnvironmentRules, WITHHELD_VARIABLE};
use super::text::{one_line, printable};
use crate::support::task;

const COMPLAINT_BYTES: usize = 16 << 10;
const OUTPUT_BYTES: u64 = 1 << 20;
/// A pipe stays open for as long as anything that the program left in the background.
const DRAINING: Duration = Duration::from_millis(250);

pub fn without_secrets(program: &str) -> Command {
    let mut command = Command::new(program);
    command.env_clear().envs(EnvironmentRules::default().apply()).env_remove(WITHHELD_VARIABLE);
    command
}

/// What a program prints, if it succeeds in time. It keeps the user's terminal, on which it may ask
/// for a passphrase.
pub async fn output(command: &mut Command, patience: Duration) -> anyhow::Result<String> {
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    let program = command.as_std().get_program().display().to_string();
    let mut process =
        command.spawn().map_err(|error| anyhow!("cannot run `{program}`: {error}"))?;
    let (stdout, stderr) =
        process.stdout.take().zip(process.stderr.take()).context("it has no pipes")?;
    let run = async {
        let (mut printed, mut complaint) = (Vec::new(), Tail::of(stderr, COMPLAINT_BYTES));
        stdout.take(OUTPUT_BYTES).read_to_end(&mut printed).await?;
        ensure!((printed.len() as u64) < OUTPUT_BYTES, "it printed 1 MiB or more");
        let status = process.wait().await?;
        if !status.success() {
            let said = complaint.text().await;
            bail!("{status}: {}", printable(said.lines().last().unwrap_or_default()));
        }
        Ok(String::from_utf8_lossy(&printed).into_owned())
    };
    timeout(patience, run).await.map_err(|_| anyhow!("no answer in {patience:?}"))?
}

/// Dropping it kills the program and all that it started.
pub struct Child {
    process: tokio::process::Child,
    /// It leads a session of its own. `None` once it has been let go.
    leader: Option<Pid>,
    stderr: Tail,
}

impl Child {
    pub fn spawn(command: &mut Command) -> io::Result<(Self, ChildStdin, ChildStdout)> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // SAFETY: it makes two system calls, and neither allocates nor locks.
        let mut process = unsafe { command.pre_exec(set_apart) }.spawn()?;
        let leader = process.id().and_then(|id| Pid::from_raw(id.cast_signed()));
        let (Some(stdin), Some(stdout), Some(stderr)) =
            (process.stdin.take(), process.stdout.take(), process.stderr.take())
        else {
            return Err(io::Error::other("it has no pipes"));
        };
        Ok((Self { process, leader, stderr: Tail::of(stderr, COMPLAINT_BYTES) }, stdin, stdout))
    }

    /// Cancel safe.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.process.wait().await
    }

    /// The end of its standard error.
    pub async fn complaint(&mut self) -> String {
        self.stderr.text().await
    }

    /// How it ended, if it has or is about to, with its last words.
    pub async fn fate(&mut self) -> Option<String> {
        let status = timeout(DRAINING, self.wait()).await.ok()?.ok()?;
        let complaint = self.complaint().await;
        let words = one_line(
            &complaint[complaint.ceil_char_boundary(complaint.len().saturating_sub(400))..],
        );
        Some(if words.is_empty() {
            format!("it ended ({status})")
        } else {
            format!("it ended ({status}): {words}")
        })
    }

    /// Waits `quiet` for it to end by itself, and `grace` after asking it to.
    pub async fn end(mut self, quiet: Duration, grace: Duration) {
        if timeout(quiet, self.wait()).await.is_err() {
            self.signal(Signal::TERM);
            let _ = timeout(grace, self.wait()).await;
        }
    }

    /// For one that has ended: what it left in the background runs on.
    pub fn let_go(mut self) {
        self.leader = None;
    }

    fn signal(&self, signal: Signal) {
        let Some(leader) = self.leader else { return };
        let below = processes::below(leader).into_iter().map(|entry| entry.pid);
        let all = Vec::from_iter(below.chain(processes::in_session(leader)));
        // Any of them may have gone already.
        let _ = kill_process_group(leader, signal);
        for pid in all {
            let _ = kill_process(pid, signal);
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
    }
}

/// With no controlling terminal it cannot draw on the user's screen.
fn set_apart() -> io::Result<()> {
    rustix::process::setsid()?;
    #[cfg(target_os = "linux")]
    rustix::process::set_parent_process_death_signal(Some(Signal::TERM))?;
    Ok(())
}

/// The last bytes that came through a pipe.
pub struct Tail {
    kept: Arc<Mutex<Vec<u8>>>,
    reading: task::Task<()>,
}

impl Tail {
    pub fn of(mut pipe: impl AsyncRead + Send + Unpin + 'static, most: usize) -> Self {
        let kept = Arc::new(Mutex::new(Vec::new()));
        let filled = kept.clone();
        let reading = task::spawn(async move {
            let mut chunk = vec![0; 8 << 10];
            while let Ok(count @ 1..) = pipe.read(&mut chunk).await {
                let mut kept = filled.lock();
                kept.extend(&chunk[..count]);
                let excess = kept.len().saturating_sub(most);
                kept.drain(..excess);
            }
        });
        Self { kept, reading }
    }

    pub async fn text(&mut self) -> String {
        if !self.reading.is_finished() {
            let _ = timeout(DRAINING, &mut self.reading).await;
        }
        String::from_utf8_lossy(&self.kept.lock()).trim().to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_helper_gives_its_output_or_its_last_words_and_cannot_flood() {
        for (script, expected) in [
            ("echo key", "key\n"),
            ("echo one >&2; echo two >&2; exit 3", "exit status: 3: two"),
            ("exec yes", "it printed 1 MiB or more"),
        ] {
            let ran = output(Command::new("sh").args(["-c", script]), Duration::from_mins(1)).await;
            assert_eq!(ran.unwrap_or_else(|error| error.to_string()), expected);
        }
    }
}
