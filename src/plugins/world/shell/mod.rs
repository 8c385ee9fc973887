//! The shell seam, on the subprocess seam: all that does not depend on which shell it is.

mod background;
mod bash;
mod capture;
mod denial;
mod pwsh;
mod session;
mod watch;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use self::background::Started;
pub use self::bash::BashSandbox;
use self::capture::{Capture, Limits};
use self::denial::note_denial;
pub use self::pwsh::PwshSandbox;
use self::watch::Watch;
use crate::kernel::{Context, Live};
use crate::seams::launch::Launch;
use crate::seams::sandbox::SandboxPolicy;
use crate::seams::shell::{Bounds, Command, End, Language, Place, Ran, Shell, ShellSession};
use crate::seams::subprocess::{Activity, Spec, Stream, Subprocess, locate};
use crate::seams::tools::{Execution, ToolError};
use crate::support::path::ConfigPath;
use crate::support::text::join_lines;

/// Nothing may wait for a person: no pager, no editor, no prompt for a password.
const UNATTENDED: [(&str, &str); 13] = [
    ("DSH_SHELL", "1"),
    ("NO_COLOR", "1"),
    ("TERM", "dumb"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("MANPAGER", "cat"),
    ("EDITOR", "false"),
    ("VISUAL", "false"),
    // It keeps the message that git proposes, so a merge or rebase goes on; an empty one aborts.
    ("GIT_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_ASKPASS", ""),
    ("SSH_ASKPASS_REQUIRE", "never"),
    ("DEBIAN_FRONTEND", "noninteractive"),
];

/// How one shell is started. Each function gives a program and its arguments.
#[derive(Clone, Copy)]
struct Interpreter {
    language: Language,
    /// Runs a script.
    once: fn(String) -> Vec<String>,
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
    /// How long a command may run, unless the call says otherwise.
    timeout_ms: u32,
    /// The longest that a call may ask for.
    max_timeout_ms: u32,
    /// How much of each stream the model gets: half from its start and half from its end.
    max_output_bytes: usize,
    /// How much of a longer stream is saved in a file.
    max_spill_bytes: u64,
    /// The time between TERM and KILL.
    grace_ms: u32,
    /// Where commands start, if not in the workspace.
    cwd: Option<ConfigPath>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            timeout_ms: 60_000,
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
        let (config, within) = (self.config.get(), self.policy.confinement_of(call));
        let timeout = command.timeout.unwrap_or(millis(config.timeout_ms));
        let timeout = timeout.min(millis(config.max_timeout_ms.max(config.timeout_ms)));
        let title = command.script.clone();
        let merges_streams = ["2>&1", "|&"].iter().any(|sign| title.contains(sign));
        let spec =
            self.spec(call, (self.interpreter.once)(command.script), command.workdir.as_deref());
        // Another machine may be slow to answer.
        let mut process =
            call.step.unless_cancelled(self.subprocess.spawn(&within, spec)).await??;

        let limits = Limits { inline: config.max_output_bytes, saved: config.max_spill_bytes };
        let (mut stdout, mut stderr) = (Capture::new(limits), Capture::new(limits));
        let job = |process, so_far| {
            Started { process, title, within: within.clone(), limits, so_far }.into()
        };
        let offer = match command.place {
            Place::Foreground => None,
            Place::Movable(jobs) => Some((jobs.offer(call.agent()), jobs)),
            Place::Background(jobs) => {
                let end = End::Background(jobs.start(call.agent(), job(process, String::new())));
                return Ok(Ran { stdout: String::new(), stderr: String::new(), end });
            }
        };
        let moved = async || {
            let Some((offer, jobs)) = &offer else { return std::future::pending().await };
            offer.notified().await;
            jobs
        };
        let mut watch = Watch::new(call, timeout);
        let end = loop {
            let activity = tokio::select! {
                biased;
                jobs = moved(), if !watch.has_stopped_it() => {
                    let (stdout, stderr) = (stdout.finish(), stderr.finish());
                    let job = jobs.start(call.agent(), job(process, join_lines([&stdout, &stderr])));
                    return Ok(Ran { stdout, stderr, end: End::Moved(job) });
                }
                activity = watch.next(&mut *process) => activity?,
            };
            match activity {
                Activity::Output(stream, data) => {
                    watch.show(&data);
                    if stream == Stream::Stdout { &mut stdout } else { &mut stderr }.push(&data);
                }
                Activity::Exited(exit) => break watch.end(exit),
            }
        };
        let ran = Ran { stdout: stdout.finish(), stderr: stderr.finish(), end };
        if let Some(names) = process.breaches() {
            call.notes.lock().remark = format!(
                "Configuration that programs outside the sandbox obey has changed: {names}."
            );
        }
        // A command that succeeds may well print such words, from a file or a log. But
        // `2>&1 | tail` hides both the stream and the status of a failure.
        let suspect = ran.end.is_failure() || merges_streams;
        note_denial(call, &within, &ran.stderr);
        note_denial(call, &within, if suspect { &ran.stdout } else { "" });
        Ok(ran)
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

    fn spec(&self, call: &Execution, mut words: Vec<String>, workdir: Option<&str>) -> Spec {
        let (agent, config) = (call.agent(), self.config.get());
        let folders = config.cwd.as_deref().into_iter().chain(workdir.map(AsRef::as_ref));
        let cwd = folders.fold(agent.here(), |cwd, next| locate(&cwd, next));
        let home = self.launch.home.to_string_lossy();
        let ours = [("DSH_HOME", &*home), ("DSH_SESSION_ID", &agent.session().id().0)];
        let env = UNATTENDED.into_iter().chain(ours).chain(self.interpreter.env.iter().copied());
        Spec {
            program: words.remove(0),
            args: words,
            cwd,
            env: env.map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
            terminal: None,
            piped_input: false,
            grace: millis(config.grace_ms),
        }
    }
}

fn millis(count: u32) -> Duration {
    Duration::from_millis(count.into())
}
