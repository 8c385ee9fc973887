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
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::core::agent::{Agent, AgentLoop, Agents};
use crate::kernel::{Context, Definition, NoConfig, Plugin, Service};
use crate::log::{Effort, SessionId};
use crate::seams::launch::{App, Exit, Launch, Notices};
use crate::support::lines;

pub const PLUGINS: &[Definition] =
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

#[derive(Serialize)]
struct Refusal {
    code: i32,
    message: String,
}

impl From<anyhow::Error> for Refusal {
    fn from(error: anyhow::Error) -> Self {
        Self { code: -32603, message: format!("{error:#}") }
    }
}

impl Outbox {
    fn notify(&self, method: &str, params: Value) {
        self.send(json!({"jsonrpc": "2.0", "method": method, "params": params}));
    }

    fn answer(&self, id: &Value, outcome: Result<Value, Refusal>) {
        self.send(match outcome {
            Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
            Err(error) => json!({"jsonrpc": "2.0", "id": id, "error": error}),
        });
    }

    fn send(&self, message: Value) {
        // The receiver is a field of the app, which outlives every sender's use.
        let _ = self.0.send(message.to_string());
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
            let request = match serde_json::from_str::<Value>(&line) {
                Ok(request) if request["method"].is_string() && request["id"].is_null() => continue,
                Ok(request) => request,
                Err(error) => {
                    self.outbox.answer(
                        &Value::Null,
                        Err(Refusal { code: -32700, message: format!("not JSON: {error}") }),
                    );
                    continue;
                }
            };
            let (id, params) = (request["id"].clone(), &request["params"]);
            match request["method"].as_str() {
                Some("shutdown") => {
                    self.close_all().await;
                    self.outbox.answer(&id, Ok(json!({})));
                    break;
                }
                Some("session/wait") => self.wait(id, params),
                Some(method) => self.outbox.answer(&id, self.answer(method, params).await),
                None => self.outbox.answer(
                    &id,
                    Err(Refusal { code: -32600, message: "a request needs a `method`".to_owned() }),
                ),
            }
        }
        Ok(())
    }

    async fn answer(&self, method: &str, params: &Value) -> Result<Value, Refusal> {
        Ok(match method {
            "initialize" => self.initialize(read(params)?)?,
            "session/prompt" => self.prompt(read(params)?).await?,
            "session/resume" => self.resume(read(params)?).await?,
            "session/working-directory/get" => self.folder(read(params)?, None).await?,
            "session/working-directory/set" => {
                self.folder(read(params)?, Some(read(&params["path"])?)).await?
            }
            _ => {
                return Err(Refusal {
                    code: -32601,
                    message: format!("there is no method `{method}`"),
                });
            }
        })
    }

    fn wait(&self, id: Value, params: &Value) {
        let open = read(params)
            .map(|sessions::Which { session_id }| self.sessions.lock().get(&session_id).cloned());
        let outbox = self.outbox.clone();
        self.ctx.spawn(async move {
            if let Ok(Some(agent)) = &open {
                agent.settled().await;
            }
            outbox.answer(&id, open.map(|_| json!({})));
        });
    }

    async fn close_all(&self) {
        let sessions = std::mem::take(&mut *self.sessions.lock());
        futures::future::join_all(sessions.values().map(|agent| agent.close())).await;
    }
}

fn read<T: DeserializeOwned>(params: &Value) -> Result<T, Refusal> {
    serde_path_to_error::deserialize(params)
        .map_err(|error| Refusal { code: -32602, message: format!("invalid params: {error}") })
}
