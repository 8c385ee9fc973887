//! Subagents that are other programs. One process does one task, and our sandbox does not hold it.

mod acp;
mod claude;
mod codex;
mod sdk;

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, anyhow, ensure};
use async_trait::async_trait;
use futures::StreamExt;
use futures::stream::BoxStream;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::process::{ChildStdin, ChildStdout, Command};

pub use self::acp::Acp;
pub use self::claude::Claude;
pub use self::codex::Codex;
pub use self::sdk::Sdk;
use crate::core::agent::{Agent, AgentLoop, Turn};
use crate::core::llm::Purpose;
use crate::kernel::{Context, Plugin};
use crate::log::{
    Aborter, AssistantMessage, Block, EndReason, Failure, FailureCode, Message, Record, Role,
    Source, StepEnd, StepStart, UserMessage,
};
use crate::seams::cost::{Billed, Dollars};
use crate::seams::launch::Launch;
use crate::seams::mcp::Word;
use crate::seams::sandbox::{SandboxMode, SandboxPolicy};
use crate::seams::subagents::{DEPTH_VARIABLE, SubagentProvider, Subagents};
use crate::support::child::{self, Child};
use crate::support::lines;
use crate::support::path::ConfigPath;
use crate::support::task;
use crate::support::text::shortened;

const ANSWER_BYTES: usize = 1 << 20;

/// How to talk to one kind of program. The type is its part of the row's config.
pub trait Peer: DeserializeOwned + JsonSchema + Send + Sync + 'static {
    /// The provider's name. The plugin's is `subagent-` and this.
    const PROVIDER: &str;
    const PLUGIN: &str;
    const ABOUT: &str;
    /// What to do about a program that is not there.
    const IF_MISSING: &str;

    /// The command when the row names none.
    fn program() -> Option<String>;

    /// Adds arguments, and whatever secrets are the program's own.
    fn prepare(&self, command: &mut Command, delegated: &DelegatedTask);

    /// Returns its last words.
    fn talk(
        &self,
        delegated: &DelegatedTask,
        input: ChildStdin,
        heard: OutputStream,
    ) -> impl Future<Output = anyhow::Result<String>> + Send;
}

/// What it prints. Silence for too long is an error.
pub type OutputStream = BoxStream<'static, io::Result<Value>>;

pub struct DelegatedTask {
    agent: Arc<Agent>,
    launch: Arc<Launch>,
    task: String,
    mode: SandboxMode,
    /// The row names no command.
    is_usual: bool,
}

/// A call that the other program has made.
#[derive(Serialize, Deserialize)]
pub struct OutsideActed {
    pub name: String,
    pub title: String,
}

impl Record for OutsideActed {
    const TYPE: &str = "subagent/outside-call";
}

impl DelegatedTask {
    fn act(&self, name: &str, title: &str) {
        self.agent
            .session()
            .append(&OutsideActed { name: shortened(name, 100), title: shortened(title, 1000) });
    }

    fn bill(&self, usd: Option<f64>) {
        if let Some(usd) = usd.filter(|usd| *usd > 0.0).map(Dollars) {
            let agent = self.agent.clone();
            self.agent.ctx().emit(&Billed { agent, purpose: Purpose::Subagent, usd });
        }
    }

    /// Passes on the variables whose names `is_its_own`.
    fn share(&self, command: &mut Command, is_its_own: impl Fn(&str) -> bool) {
        command.envs(self.launch.env.process.iter().filter(|(name, _)| is_its_own(name)));
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Outside<P> {
    /// What a `tool-subagent` row calls it.
    provider_name: Option<String>,
    /// The program to start.
    command: Option<String>,
    /// They come first.
    #[serde(default)]
    args: Vec<Word>,
    /// More variables for it.
    #[serde(default)]
    env: BTreeMap<String, Word>,
    cwd: Option<ConfigPath>,
    /// How long it may print nothing, in milliseconds (900000).
    idle_timeout_ms: Option<u64>,
    /// How long it gets to end by itself after its answer, in milliseconds (3000).
    dispose_eof_grace_ms: Option<u64>,
    /// How long it gets between TERM and KILL, in milliseconds (3000).
    dispose_grace_ms: Option<u64>,
    #[serde(flatten)]
    peer: P,
}

impl<P: Peer> Plugin for Outside<P> {
    const NAME: &str = P::PLUGIN;
    const ABOUT: &str = P::ABOUT;
    type Inject = Arc<Subagents>;
    type Config = Self;

    async fn apply(ctx: &Context, subagents: Arc<Subagents>, this: Self) -> anyhow::Result<()> {
        ensure!(this.command.is_some() || P::program().is_some(), "give the agent's `command`");
        let name = this.provider_name.clone().unwrap_or_else(|| P::PROVIDER.to_owned());
        Ok(subagents.providers.add(ctx, &name, SubagentProvider::Outside(Arc::new(this)))?)
    }
}

#[async_trait]
impl<P: Peer> AgentLoop for Outside<P> {
    async fn run(&self, turn: &Turn, input: Vec<Message>) -> Result<(), EndReason> {
        let (session, at) = (turn.agent.session(), turn.step(1).at);
        let task = Vec::from_iter(input.iter().map(Message::text)).join("\n\n");
        session.append(&StepStart(at));
        for message in input {
            session.append(&UserMessage(message));
        }
        session.checkpoint()?;
        let failure = |error| {
            Failure::new(
                FailureCode::Other("SUBAGENT".to_owned()),
                format!("{}: {error:#}", P::PROVIDER),
            )
        };
        let answer = self
            .work(turn, task)
            .await
            .map_err(failure)?
            .ok_or(EndReason::Aborted { reason: Aborter::User })?;
        let source = Source::Model {
            provider: P::PROVIDER.to_owned(),
            model: P::PROVIDER.to_owned(),
            replay_state: None,
        };
        let message = Message::new(
            Role::Assistant,
            vec![Block::text(shortened(&answer, ANSWER_BYTES))],
            source,
        );
        session.append(&AssistantMessage {
            at,
            message,
            usage: None,
            stream: Vec::new(),
            interrupted: false,
            cut_off: false,
        });
        session.append(&StepEnd(at));
        Ok(())
    }
}

impl<P: Peer> Outside<P> {
    /// `None` if the turn is cancelled.
    async fn work(&self, turn: &Turn, task: String) -> anyhow::Result<Option<String>> {
        let (agent, ctx) = (turn.agent.clone(), turn.agent.ctx());
        ensure!(
            agent.machine().is_none(),
            "it would run on this machine, and the workspace is on another"
        );
        let mode = ctx
            .get::<dyn SandboxPolicy>()
            .map_or(SandboxMode::ReadOnly, |policy| policy.mode(&agent));
        let launch = ctx.get().context("dsh is closing")?;
        let delegated =
            DelegatedTask { agent, launch, task, mode, is_usual: self.command.is_none() };
        let (mut child, input, output) = self.start(&delegated)?;
        let millis = |set: Option<u64>, usual| Duration::from_millis(set.unwrap_or(usual));
        let heard = listen(output, millis(self.idle_timeout_ms, 900_000));
        let outcome =
            match turn.cancel.run_until_cancelled(self.peer.talk(&delegated, input, heard)).await {
                Some(Err(error)) => Err(child
                    .fate()
                    .await
                    .map_or(anyhow!("{error:#}"), |fate| anyhow!("{error:#}; {fate}"))),
                other => other.transpose(),
            };
        let quiet = if matches!(outcome, Ok(Some(_))) {
            millis(self.dispose_eof_grace_ms, 3000)
        } else {
            Duration::ZERO
        };
        child.end(quiet, millis(self.dispose_grace_ms, 3000)).await;
        outcome
    }

    fn start(&self, delegated: &DelegatedTask) -> anyhow::Result<(Child, ChildStdin, ChildStdout)> {
        let program = self.command.clone().or_else(P::program).unwrap_or_default();
        let folder = delegated.agent.local_cwd().join(self.cwd.as_deref().unwrap_or("".as_ref()));
        ensure!(folder.is_dir(), "there is no folder {}", folder.display());
        let mut command = child::without_secrets(&program);
        command.args(self.args.iter().map(|word| &word.0)).current_dir(folder);
        self.peer.prepare(&mut command, delegated);
        command.env("DSH_PERMISSION_MODE", delegated.mode.to_string());
        command
            .env(DEPTH_VARIABLE, delegated.agent.session().header().delegation_depth.to_string());
        Child::spawn(command.envs(self.env.iter().map(|(name, value)| (name, &value.0)))).map_err(
            |error| match error.kind() {
                ErrorKind::NotFound => {
                    anyhow!("`{program}` is not installed, or not on the PATH; {}", P::IF_MISSING)
                }
                _ => anyhow!("cannot run `{program}`: {error}"),
            },
        )
    }
}

fn listen(output: ChildStdout, patience: Duration) -> OutputStream {
    let next = move |mut messages: OutputStream| async move {
        let silent = || {
            io::Error::other(format!(
                "it said nothing for {} ms (its `idleTimeoutMs`)",
                patience.as_millis()
            ))
        };
        let message = tokio::time::timeout(patience, messages.next())
            .await
            .unwrap_or_else(|_| Some(Err(silent())))?;
        Some((message, messages))
    };
    futures::stream::unfold(lines::messages(output).boxed(), next).boxed()
}

/// Gives it the task and the end of its input, without waiting for it to read them.
fn feed(delegated: &DelegatedTask, mut input: ChildStdin) {
    let task = delegated.task.clone();
    // One that does not read has its own reason, which its output gives.
    task::spawn(async move { drop(lines::write(&mut input, task).await) });
}

async fn next(heard: &mut OutputStream) -> anyhow::Result<Value> {
    Ok(heard.next().await.context("it gave no answer")??)
}

fn text_at<'a>(value: &'a Value, pointer: &str) -> &'a str {
    value.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}
