//! `--profile sdk`: the JSON-RPC server that upstream's Python and TypeScript packages drive.

mod minimal;
mod sessions;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context as _;
use async_trait::async_trait;
use futures::StreamExt;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::core::agent::{Agent, AgentLoop, Agents};
use crate::kernel::{Context, Definition, NoConfig, Plugin, Service};
use crate::log::{Effort, SessionId};
use crate::seams::launch::{App, Exit, Launch, Notices};
use crate::support::json_rpc::{Malformed, Message, RpcError, read_params};
use crate::support::lines;
use crate::support::task;

pub static PLUGINS: &[Definition] =
    &[Definition::of::<Sdk>(), Definition::of::<minimal::ShellOnly>()];

pub struct Sdk {
    ctx: Context,
    agents: Arc<dyn Agents>,
    launch: Arc<Launch>,
    notices: Arc<Notices>,
    options: Mutex<Option<Terms>>,
    sessions: Mutex<HashMap<SessionId, Arc<Agent>>>,
    outbox: Outbox,
    unsent: tokio::sync::Mutex<mpsc::UnboundedReceiver<String>>,
    /// Held to queue a prompt and to announce idleness, so that one cannot slip inside the other.
    order: Arc<Mutex<()>>,
}

/// What `initialize` sets for every session.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Terms {
    cwd: PathBuf,
    provider: String,
    model: String,
    reasoning_effort: Option<Effort>,
    max_tokens: Option<u64>,
}

#[derive(Clone)]
struct Outbox(mpsc::UnboundedSender<String>);

impl Outbox {
    fn notify(&self, method: &str, params: Value) {
        self.send(Message::notification(method, params));
    }

    fn answer(&self, id: Value, outcome: Result<Value, RpcError>) {
        self.send(Message::Response { id, outcome });
    }

    fn send(&self, message: Message) {
        // The receiver is a field of the app, which outlives every sender's use.
        let _ = self.0.send(message.encode());
    }
}

impl Plugin for Sdk {
    const NAME: &str = "sdk-jsonrpc-server";
    const ABOUT: &str = "Serves the SDK's protocol on standard streams";
    const PROVIDES: &[&str] = &[<dyn App>::NAME];
    type Inject = (Arc<dyn Agents>, Arc<Launch>, Arc<Notices>, Arc<dyn AgentLoop>);
    type Config = NoConfig;

    async fn apply(
        ctx: &Context,
        (agents, launch, notices, _): Self::Inject,
        _: NoConfig,
    ) -> anyhow::Result<()> {
        let ((sender, unsent), (options, sessions, order)) =
            (mpsc::unbounded_channel(), Default::default());
        let (outbox, unsent) = (Outbox(sender), unsent.into());
        let this = Arc::new(Self {
            ctx: ctx.clone(),
            agents,
            launch,
            notices,
            options,
            sessions,
            outbox,
            unsent,
            order,
        });
        this.relay_events();
        Ok(ctx.provide::<dyn App>(this)?)
    }
}

#[async_trait]
impl App for Sdk {
    async fn run(self: Arc<Self>, stop: CancellationToken) -> anyhow::Result<Exit> {
        let (mut unsent, mut stdout, done) =
            (self.unsent.lock().await, tokio::io::stdout(), CancellationToken::new());
        let serving = async {
            let _done = done.drop_guard_ref();
            let outcome = tokio::select! {
                outcome = self.serve() => outcome,
                () = stop.cancelled() => Ok(()),
                never = self.notices.relay_to_stderr() => never,
            };
            self.close_all().await;
            outcome
        };
        let writing = async {
            loop {
                tokio::select! {
                    biased;
                    Some(line) = unsent.recv() => lines::write(&mut stdout, line).await.context("cannot write to standard output")?,
                    () = done.cancelled() => return Ok(()),
                }
            }
        };
        tokio::try_join!(serving, writing).map(|_| Exit::Success)
    }
}

impl Sdk {
    /// Requests are answered in order, but for `session/wait`.
    async fn serve(&self) -> anyhow::Result<()> {
        let mut input = Box::pin(lines::read(tokio::io::stdin()));
        while let Some(line) =
            input.next().await.transpose().context("cannot read standard input")?
        {
            let (id, method, params) = match Message::parse(line.as_bytes()) {
                Ok(Message::Request { id, method, params }) => (id, method, params),
                Ok(Message::Notification { .. } | Message::Response { .. }) => continue,
                Err(Malformed { id, error }) => {
                    self.outbox.answer(id, Err(error));
                    continue;
                }
            };
            match method.as_str() {
                "shutdown" => {
                    self.close_all().await;
                    self.outbox.answer(id, Ok(json!({})));
                    break;
                }
                "session/wait" => self.wait(id, &params),
                method => self.outbox.answer(id, self.answer(method, &params).await),
            }
        }
        Ok(())
    }

    async fn answer(&self, method: &str, params: &Value) -> Result<Value, RpcError> {
        Ok(match method {
            "initialize" => self.initialize(read_params(params)?)?,
            "session/prompt" => self.prompt(read_params(params)?).await?,
            "session/resume" => self.resume(read_params(params)?).await?,
            "session/working-directory/get" => self.folder(read_params(params)?, None).await?,
            "session/working-directory/set" => {
                self.folder(read_params(params)?, Some(read_params(&params["path"])?)).await?
            }
            _ => return Err(RpcError::no_such_method(method)),
        })
    }

    fn wait(&self, id: Value, params: &Value) {
        let open = read_params(params)
            .map(|sessions::Which { session_id }| self.sessions.lock().get(&session_id).cloned());
        let outbox = self.outbox.clone();
        self.ctx.spawn(async move {
            if let Ok(Some(agent)) = &open {
                agent.settled().await;
            }
            outbox.answer(id, open.map(|_| json!({})));
        });
    }

    async fn close_all(&self) {
        let sessions = std::mem::take(&mut *self.sessions.lock());
        task::join_all(sessions.values().map(|agent| agent.close())).await;
    }
}
