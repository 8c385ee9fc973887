//! The methods that concern sessions, and the notifications about them.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context as _, bail, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Sdk, Terms};
use crate::core::agent::{Agent, AgentStatus, Created, Queue, Routed};
use crate::core::llm::{Llm, ModelSelected};
use crate::core::session::{Logged, SessionStore, Start, now};
use crate::kernel::Next;
use crate::log::{
    Block, Header, Message, ModelChoice, Role, SessionId, Source, TurnEnd, TurnStart,
};
use crate::seams::attachments::add_base64;
use crate::seams::subagents::{ChildFinished, ChildStarted, DEPTH_VARIABLE};
use crate::support::task;

/// It becomes part of a file's name.
const LONGEST_ID: usize = 80;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Which {
    pub session_id: SessionId,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Prompt {
    session_id: SessionId,
    content_blocks: Vec<Value>,
}

#[derive(PartialEq)]
enum IfMissing {
    Create,
    Fail,
}

impl Terms {
    fn choice(&self) -> ModelChoice {
        ModelChoice {
            provider: self.provider.clone(),
            model: self.model.clone(),
            reasoning_effort: self.reasoning_effort,
        }
    }
}

impl Sdk {
    pub(super) fn initialize(&self, mut options: Terms) -> anyhow::Result<Value> {
        let folder =
            self.launch.cwd.join(&options.cwd).canonicalize().ok().filter(|it| it.is_dir());
        options.cwd =
            folder.with_context(|| format!("there is no folder {}", options.cwd.display()))?;
        if let Some(llm) = self.ctx.get::<Llm>() {
            llm.adapter(&self.ctx, &options.provider)?.resolve(&options.choice())?;
        }
        *self.options.lock() = Some(options);
        Ok(
            json!({"serverInfo": {"name": "deepseek-harness-sdk-runtime", "version": env!("CARGO_PKG_VERSION")}}),
        )
    }

    pub(super) async fn prompt(
        &self,
        Prompt { session_id, content_blocks }: Prompt,
    ) -> anyhow::Result<Value> {
        let mut content = Vec::new();
        for block in content_blocks {
            content.push(match (Block::deserialize(&block)?, block["data"].as_str()) {
                (known @ (Block::Text { .. } | Block::Image { .. }), _) => known,
                (_, Some(data)) if block["type"] == "image" => {
                    Block::Image { attachment: add_base64(&self.ctx, data).await? }
                }
                _ => bail!("a block must be text with `text`, or an image with `data`"),
            });
        }
        ensure!(!content.is_empty(), "`contentBlocks` is empty");
        let (agent, message) = (
            self.agent(session_id, IfMissing::Create).await?,
            Message::new(Role::User, content, Source::User),
        );
        let (receipt, _order) = (json!({ "messageId": message.id }), self.order.lock());
        agent.send(Queue::NextTurn, message);
        Ok(receipt)
    }

    pub(super) async fn resume(&self, Which { session_id }: Which) -> anyhow::Result<Value> {
        self.agent(session_id, IfMissing::Fail).await.map(|_| json!({}))
    }

    /// A folder that has gone gives way to the workspace.
    pub(super) async fn folder(
        &self,
        Which { session_id }: Which,
        wanted: Option<PathBuf>,
    ) -> anyhow::Result<Value> {
        let agent = self.agent(session_id, IfMissing::Create).await?;
        let is_there = |folder: &PathBuf| agent.machine().is_some() || folder.is_dir();
        let mut cwd = Some(agent.here()).filter(is_there).unwrap_or_else(|| agent.cwd().to_owned());
        if let Some(path) = wanted {
            cwd.push(path);
            ensure!(is_there(&cwd), "there is no folder {}", cwd.display());
            cwd = cwd.canonicalize().ok().filter(|_| agent.machine().is_none()).unwrap_or(cwd);
        }
        agent.enter(cwd.clone());
        Ok(json!({ "cwd": cwd }))
    }

    /// The open one, or else the stored one, or else a new one by that id.
    async fn agent(&self, id: SessionId, if_missing: IfMissing) -> anyhow::Result<Arc<Agent>> {
        if let Some(open) = self.sessions.lock().get(&id) {
            return Ok(open.clone());
        }
        let options = self.options.lock().clone().context("call `initialize` first")?;
        ensure!(
            (1..=LONGEST_ID).contains(&id.0.len()) && id.0.trim() == id.0,
            "a session's id has 1 to {LONGEST_ID} bytes, and no space at either end"
        );
        let (store, sought) = (self.ctx.get::<dyn SessionStore>(), id.clone());
        let start = if task::spawn_blocking(move || store.is_some_and(|it| it.has(&sought))).await?
        {
            Start::Resume(id.0.clone())
        } else {
            ensure!(if_missing == IfMissing::Create, "there is no session {id}");
            let delegation_depth = self
                .launch
                .env
                .in_process(DEPTH_VARIABLE)
                .and_then(|it| it.parse().ok())
                .unwrap_or(0);
            Start::As(
                Header {
                    id: id.clone(),
                    delegation_depth,
                    ..Header::new(options.cwd.clone(), now())
                }
                .into(),
            )
        };
        let agent = self.agents.open(start, self.launch.flags.agent.clone()).await?;
        agent.session().append(&ModelSelected(options.choice()));
        if let Some(most) = options.max_tokens {
            agent.ctx().intercept(
                most,
                |most, mut routed: Routed, next: Next<Routed>| async move {
                    routed.route.config.max_tokens = Some(most);
                    next.run(routed).await
                },
            );
        }
        self.sessions.lock().insert(id, agent.clone());
        Ok(agent)
    }

    pub(super) fn relay_events(&self) {
        let outbox = self.outbox.clone();
        self.ctx.on(move |Logged { session, event }: &Logged| {
            if event.is::<TurnStart>() {
                outbox.notify(
                    "session.status",
                    json!({"sessionId": session, "status": AgentStatus::Running}),
                );
            }
            outbox.notify("session.event", json!({"sessionId": session, "event": event}));
            let started = event.read::<ChildStarted>().map(|it| ("subagent.started", json!(it)));
            if let Some((method, mut params)) = started
                .or_else(|| Some(("subagent.finished", json!(event.read::<ChildFinished>()?))))
            {
                params["parentSessionId"] = json!(session);
                outbox.notify(method, params);
            }
        });
        self.ctx.on_parallel(
            (self.outbox.clone(), self.order.clone()),
            |(outbox, order), created: Arc<Created>| async move {
                let (agent, ended) = (created.agent.clone(), Arc::new(tokio::sync::Notify::new()));
                let heard = ended.clone();
                agent.ctx().on(move |logged: &Logged| {
                    if logged.event.is::<TurnEnd>() {
                        heard.notify_one();
                    }
                });
                created.agent.ctx().spawn(async move {
                    loop {
                        ended.notified().await;
                        agent.idle().await;
                        let _order = order.lock();
                        if agent.is_idle() {
                            outbox.notify(
                                "session.status",
                                json!({"sessionId": agent.session().id(), "status": AgentStatus::Idle}),
                            );
                        }
                    }
                });
                Ok(())
            },
        );
    }
}
