//! The shell seam, on the subprocess seam: all that does not depend on which shell it is.

mod background;
mod bash;
mod commands;
mod denial;
mod foreground;
mod pwsh;
mod session;
mod watch;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

pub use self::bash::BashSandbox;
use self::commands::asks_to_detach;
use self::foreground::Patience;
pub use self::pwsh::PwshSandbox;
use super::protocol::MAX_DATA;
use crate::kernel::{Context, Live};
use crate::seams::launch::Launch;
use crate::seams::sandbox::{Confinement, SandboxMode, SandboxPolicy};
use crate::seams::shell::{
    Bounds, Command, End, Language, Place, Ran, Shell, ShellSession, Streams,
};
use crate::seams::subprocess::{Process, Spec, Subprocess, locate};
use crate::seams::tools::{Execution, ToolError};
use crate::support::capture::{Capture, Limits, MAX_LINE};
use crate::support::path::ConfigPath;
use crate::support::secrets::Redactor;

/// A longer script goes through a pipe, since Linux takes at most 128 KiB in one argument.
const MAX_ARGUMENT: usize = 64 << 10;

/// How one shell is started. Each function gives a program and its arguments.
#[derive(Clone, Copy)]
struct Interpreter {
    language: Language,
    /// Runs a script.
    once: fn(String) -> Vec<String>,
    /// Runs the script that it reads from its input, which the script's commands do not get.
    piped: fn() -> Vec<String>,
    /// Runs the loop of a [`session`], given its mark.
    lasting: fn(&str) -> Vec<String>,
    env: &'static [(&'static str, &'static str)],
}

type Services = (Arc<dyn Subprocess>, Arc<dyn SandboxPolicy>, Arc<Launch>);

#[derive(Clone)]
pub struct ShellRow {
    interpreter: Interpreter,
    subprocess: Arc<dyn Subprocess>,
    policy: Arc<dyn SandboxPolicy>,
    launch: Arc<Launch>,
    config: Live<Config>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Config {
    /// How long a command runs before it becomes a job, unless the call gives a timeout.
    timeout_ms: u32,
    /// The longest that a call may wait for its command.
    max_timeout_ms: u32,
    /// How much output the model gets: half from its start and half from its end.
    max_output_bytes: usize,
    /// How much of a longer output is saved in a file.
    max_spill_bytes: u64,
    /// The time between TERM and KILL.
    grace_ms: u32,
    /// Where commands start, if not in the workspace.
    cwd: Option<ConfigPath>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            timeout_ms: 120_000,
            max_timeout_ms: 600_000,
            max_output_bytes: 24_000,
            max_spill_bytes: 64 << 20,
            grace_ms: 1000,
            cwd: None,
        }
    }
}

#[async_trait]
impl Shell for ShellRow {
    fn language(&self) -> Language {
        self.interpreter.language
    }

    async fn run(&self, call: &Execution, command: Command) -> Result<Ran, ToolError> {
        let config = self.config.get();
        let started = self.start(call, &command).await?;
        let jobs = match command.place {
            Place::Foreground => None,
            Place::Movable(jobs) => Some(jobs),
            Place::Background(jobs) => {
                let unread = started.capture();
                let job = jobs.start(call.agent(), started.into_work(unread, ""));
                return Ok(Ran::new(String::new(), End::Background(job)));
            }
        };
        let ceiling = millis(config.max_timeout_ms.max(config.timeout_ms));
        let wait = command.timeout.unwrap_or(millis(config.timeout_ms)).min(ceiling);
        let patience = if jobs.is_none() || command.timeout == Some(wait) {
            Patience::KillAfter(wait)
        } else {
            Patience::MoveAfter(wait)
        };
        foreground::attend(call, started, command.streams, patience, jobs).await
    }

    fn session(&self, bounds: Bounds) -> Box<dyn ShellSession> {
        Box::new(session::Session::new(self.clone(), bounds))
    }
}

impl ShellRow {
    fn mount(
        ctx: &Context,
        (subprocess, policy, launch): Services,
        config: Config,
        interpreter: Interpreter,
    ) -> anyhow::Result<()> {
        let row = Self { interpreter, subprocess, policy, launch, config: ctx.live(config) };
        Ok(ctx.provide::<dyn Shell>(Arc::new(row))?)
    }

    async fn start(&self, call: &Execution, command: &Command) -> Result<Started, ToolError> {
        let script = command.script.clone();
        if script.len() > MAX_DATA {
            let message = format!("the command is over {} MiB; split it", MAX_DATA >> 20);
            return Err(ToolError::invalid_args(message));
        }
        let is_piped = script.len() > MAX_ARGUMENT;
        let words = if is_piped {
            (self.interpreter.piped)()
        } else {
            (self.interpreter.once)(script.clone())
        };
        let is_job = matches!(command.place, Place::Background(_));
        let spec = Spec {
            piped_input: is_piped,
            merged_output: is_job || command.streams == Streams::Interleaved,
            detaches: asks_to_detach(&script),
            ..self.spec(call, words, command.workdir.as_deref())
        };
        let within = self.policy.confinement_of(call);
        // Another machine may be slow to answer.
        let process = call.step.unless_cancelled(self.subprocess.spawn(&within, spec)).await??;
        if is_piped {
            process.write(script.clone().into());
            process.end_input();
        }
        let limits = self.limits(self.config.get().max_output_bytes);
        Ok(Started { process, script, within, limits, redactor: call.agent().ctx().get() })
    }

    fn spec(&self, call: &Execution, mut words: Vec<String>, workdir: Option<&str>) -> Spec {
        let (agent, config) = (call.agent(), self.config.get());
        let folders = config.cwd.as_deref().into_iter().chain(workdir.map(AsRef::as_ref));
        let cwd = folders.fold(agent.here(), |cwd, next| locate(&cwd, next));
        let home = self.launch.home.to_string_lossy();
        let session = &*agent.session().id().0;
        let ours = [("DSH_SHELL", "1"), ("DSH_HOME", &*home), ("DSH_SESSION_ID", session)];
        let env = ours.into_iter().chain(self.interpreter.env.iter().copied());
        Spec {
            program: words.remove(0),
            args: words,
            cwd,
            env: env.map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
            unattended: true,
            grace: millis(config.grace_ms),
            ..Spec::default()
        }
    }

    fn limits(&self, inline: usize) -> Limits {
        Limits { inline, line: MAX_LINE, saved: self.config.get().max_spill_bytes }
    }
}

/// A command whose shell is running.
struct Started {
    process: Box<dyn Process>,
    script: String,
    within: Confinement,
    limits: Limits,
    redactor: Option<Arc<Redactor>>,
}

impl Started {
    fn capture(&self) -> Capture {
        Capture::new(self.limits, self.redactor.clone())
    }

    /// Once it has ended: whether it detached a process that will not outlive `dsh`.
    fn has_detached_in_vain(&self) -> bool {
        self.process.has_detached() && self.within.mode != SandboxMode::DangerFullAccess
    }
}

fn millis(count: u32) -> Duration {
    Duration::from_millis(count.into())
}
