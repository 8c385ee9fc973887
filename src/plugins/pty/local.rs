//! The terminals seam, served by shells on the subprocess seam.

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use async_trait::async_trait;
use futures::future::ok;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::emulator::Emulator;
use super::terminal::{LocalPty, Pump, Starting};
use crate::core::agent::{Agent, AgentWork, HandOver, Queue};
use crate::kernel::{Context, Live, Plugin, Service};
use crate::log::Message;
use crate::seams::host::Busy;
use crate::seams::launch::Launch;
use crate::seams::sandbox::{Confinement, SandboxMode, SandboxPolicy};
use crate::seams::subprocess::{Process, Spec, Subprocess, Terminal, TerminalOwner, locate};
use crate::seams::terminal::Size;
use crate::seams::terminals::{Info, Owner, Pty, Terminals};
use crate::seams::tools::ToolError;
use crate::support::words::counted;

/// Until it is shown somewhere.
const SIZE: Size = Size { columns: 120, rows: 40 };
const GRACE: Duration = Duration::from_secs(1);
const TERM: (&str, &str) = ("TERM", "xterm-256color");

/// A short prompt, no pager to get stuck in, and nothing added to the user's history.
const FOR_AGENT: [(&str, &str); 7] = [
    TERM,
    ("DSH_SHELL", "1"),
    ("PS1", "$ "),
    ("PROMPT_COMMAND", ""),
    ("HISTFILE", "/dev/null"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
];

pub struct LocalTerminals {
    ctx: Context,
    subprocess: Arc<dyn Subprocess>,
    policy: Arc<dyn SandboxPolicy>,
    launch: Arc<Launch>,
    config: Live<Config>,
    open: Mutex<Vec<Weak<LocalPty>>>,
    /// Those that an agent drives, which can be handed over.
    driven: Mutex<Vec<(Weak<LocalPty>, Weak<AgentWork>)>>,
    /// How many the agents have ever opened, and how many the user has.
    agents: AtomicUsize,
    users: AtomicUsize,
}

#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Config {
    /// How many rows that have left the screen each terminal keeps.
    scrollback_lines: u16,
    /// How many terminals an agent may have open.
    max_per_agent: usize,
    /// What your own terminals run, if not $SHELL.
    shell: Option<String>,
}

impl Default for Config {
    fn default() -> Self {
        Self { scrollback_lines: 5000, max_per_agent: 8, shell: None }
    }
}

impl Plugin for LocalTerminals {
    const NAME: &str = "terminals-local";
    const ABOUT: &str = "Runs and emulates the agent's terminals and your own";
    const PROVIDES: &[&str] = &[<dyn Terminals>::NAME];
    type Inject = (Arc<dyn Subprocess>, Arc<dyn SandboxPolicy>, Arc<Launch>);
    type Config = Config;

    async fn apply(ctx: &Context, services: Self::Inject, config: Config) -> anyhow::Result<()> {
        let ((subprocess, policy, launch), config) = (services, ctx.live(config));
        let (open, driven, agents, users) = Default::default();
        let this = Self {
            ctx: ctx.clone(),
            subprocess,
            policy,
            launch,
            config,
            open,
            driven,
            agents,
            users,
        };
        let this = Arc::new(this);
        ctx.provide::<dyn Terminals>(this.clone())?;
        let asked = this.clone();
        ctx.on(move |busy: &Busy| {
            // A persistent shell is at work only during a turn.
            let counts =
                |pty: &&Arc<dyn Pty>| pty.is_running() && !matches!(pty.owner(), Owner::Shell(_));
            if let count @ 1.. = asked.all().iter().filter(counts).count() {
                busy.with(counted(count, ["terminal", "terminals"]));
            }
        });
        let listener = this.clone();
        ctx.on(move |hand_over: &HandOver| listener.hand_over(hand_over));
        ctx.defer(async move {
            for pty in this.all() {
                pty.close();
            }
        });
        Ok(())
    }
}

#[async_trait]
impl Terminals for LocalTerminals {
    async fn open(
        &self,
        agent: &Arc<Agent>,
        name: Option<String>,
        cwd: Option<&str>,
    ) -> Result<Arc<dyn Pty>, ToolError> {
        let (owner, most) = (Owner::Agent(agent.session().id().clone()), self.config.get());
        if self.owned_by(&owner).count() >= most.max_per_agent {
            let most = counted(most.max_per_agent, ["terminal", "terminals"]);
            let message = format!("you may have {most} open; end one with terminal_close");
            return Err(ToolError::new("TERMINAL_LIMIT", message));
        }
        let (within, home) = (self.policy.confinement(agent), self.launch.home.to_string_lossy());
        let ours = [("DSH_HOME", &*home), ("DSH_SESSION_ID", &agent.session().id().0)];
        let cwd = cwd.map_or_else(|| agent.here(), |cwd| locate(&agent.here(), cwd));
        let spec = Spec {
            // Without `+H`, a `!` in double quotes would be taken for history.
            args: ["--noprofile", "--norc", "+H", "-i"].map(str::to_owned).into(),
            ..spec("bash", cwd, &[&FOR_AGENT[..], &ours].concat(), TerminalOwner::Agent)
        };
        let process = self.subprocess.spawn(&within, spec).await?;
        let id = format!("pty-{}", self.agents.fetch_add(1, Ordering::Relaxed) + 1);
        let name = name.unwrap_or_else(|| id.clone());
        let pump = self.pump(Info { id, name, mode: within.mode }, owner);
        let pty = pump.pty();
        let work = AgentWork::new(agent);
        work.start(pump.run(ok(process)));
        self.open.lock().push(Arc::downgrade(&pty));
        let mut driven = self.driven.lock();
        driven.retain(|(pty, _)| pty.strong_count() > 0);
        driven.push((Arc::downgrade(&pty), Arc::downgrade(&work)));
        Ok(pty)
    }

    fn open_own(&self, beside: &Agent, name: String) -> Arc<dyn Pty> {
        let cwd = beside.cwd().to_owned();
        let config = self.config.get();
        // Never from a `.env` file: one that comes with a project must not choose what runs.
        let shell = config.shell.as_deref().or(self.launch.env.in_process("SHELL"));
        let mut spec = spec(shell.unwrap_or("bash"), cwd, &[TERM], TerminalOwner::User);
        if beside.machine().is_some() && config.shell.is_none() {
            spec.program = "sh".to_owned();
            spec.args = ["-c", r#"exec "${SHELL:-bash}""#].map(str::to_owned).into();
        }
        self.start_own(beside, name, spec)
    }

    fn run_own(&self, beside: &Agent, name: String, script: String) -> Arc<dyn Pty> {
        let cwd = beside.cwd().to_owned();
        let args = vec!["-c".to_owned(), script];
        self.start_own(
            beside,
            name,
            Spec { args, ..spec("bash", cwd, &[TERM], TerminalOwner::User) },
        )
    }

    fn share(
        &self,
        agent: &Agent,
        mode: SandboxMode,
        process: Box<dyn Process>,
    ) -> (Arc<dyn Pty>, Box<dyn Process>) {
        let session = agent.session().id();
        let (id, owner) = (format!("shell-{session}"), Owner::Shell(session.clone()));
        let earlier: Vec<_> = self.owned_by(&owner).collect();
        let mut pump = self.pump(Info { id, name: "bash".to_owned(), mode }, owner);
        let tap = pump.tap();
        let pty = self.start(agent.ctx(), pump, ok(process));
        // Only now, so that a pane which shows this id always finds a terminal.
        for pty in &earlier {
            pty.close();
        }
        (pty, tap)
    }

    fn all(&self) -> Vec<Arc<dyn Pty>> {
        let mut open = self.open.lock();
        open.retain(|pty| pty.upgrade().is_some_and(|pty| !pty.is_closed()));
        open.iter().filter_map(|pty| Some(pty.upgrade()? as Arc<dyn Pty>)).collect()
    }
}

impl LocalTerminals {
    fn start_own(&self, beside: &Agent, name: String, spec: Spec) -> Arc<dyn Pty> {
        let mode = SandboxMode::DangerFullAccess;
        let within = Confinement { mode, ..self.policy.confinement(beside) };
        let subprocess = self.subprocess.clone();
        let process = async move { subprocess.spawn(&within, spec).await };
        let id = format!("own-{}", self.users.fetch_add(1, Ordering::Relaxed) + 1);
        self.start(&self.ctx, self.pump(Info { id, name, mode }, Owner::User), process)
    }

    fn hand_over(&self, HandOver { from, to }: &HandOver) {
        let driven = self.driven.lock().clone();
        let mut names = Vec::new();
        for (pty, work) in driven.iter().filter_map(|(pty, work)| pty.upgrade().zip(work.upgrade()))
        {
            if pty.owner().is(from) && pty.is_running() {
                *pty.owner.lock() = Owner::Agent(to.session().id().clone());
                work.hand_to(to);
                names.push(pty.info().id.clone());
            }
        }
        if !names.is_empty() {
            let told = format!("These terminals of yours are open: {}.", names.join(", "));
            to.send(Queue::NextStep, Message::context(Self::NAME, told));
        }
    }

    fn owned_by(&self, owner: &Owner) -> impl Iterator<Item = Arc<dyn Pty>> {
        self.all().into_iter().filter(move |pty| pty.owner() == *owner)
    }

    fn pump(&self, info: Info, owner: Owner) -> Pump {
        Pump::new(
            &self.ctx,
            info,
            owner,
            Emulator::new(SIZE, self.config.get().scrollback_lines.into()),
        )
    }

    /// The terminal ends with `scope`.
    fn start(&self, scope: &Context, pump: Pump, process: impl Starting) -> Arc<dyn Pty> {
        let pty = pump.pty();
        self.open.lock().push(Arc::downgrade(&pty));
        scope.spawn(pump.run(process));
        pty
    }
}

fn spec(program: &str, cwd: PathBuf, env: &[(&str, &str)], owner: TerminalOwner) -> Spec {
    Spec {
        program: program.to_owned(),
        args: Vec::new(),
        cwd,
        env: env.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect(),
        terminal: Some(Terminal { rows: SIZE.rows, cols: SIZE.columns, echo: true, owner }),
        grace: GRACE,
        ..Spec::default()
    }
}
