//! Opens and lists sessions, and keeps the client up with each.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use agent_client_protocol::v1::ConnectionTo;
use agent_client_protocol::v1::schema::{
    AvailableCommand, AvailableCommandInput, AvailableCommandsUpdate, HttpHeader,
    ListSessionsRequest, ListSessionsResponse, McpServer, NewSessionRequest, NoticeSeverity,
    SessionId, SessionInfo, SessionNotification, SessionUpdate, UnstructuredCommandInput,
};
use agent_client_protocol::{Client, Error};
use anyhow::Context as _;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::updates::UpdateTranslator;
use super::{Acp, ClientAbilities, failed, invalid, options};
use crate::core::agent::{Agent, AgentOptions, Streamed};
use crate::core::llm::ModelSelected;
use crate::core::session::{Flow, Logged, SessionStore, Start};
use crate::log::{ModelChoice, TurnStart};
use crate::seams::commands::Commands;
use crate::seams::compaction::CompactionEnd;
use crate::seams::launch::Launch;
use crate::seams::mcp::{Mcp, Spec, Word};
use crate::support::task;

const PAGE: usize = 100;

pub struct AcpSession {
    pub agent: Arc<Agent>,
    pub client: ConnectionTo<Client>,
    /// That of the prompt that is being answered.
    pub prompting: Mutex<Option<CancellationToken>>,
    pub abilities: ClientAbilities,
    /// The notices about held-back files that it has had.
    pub told_of_files: Mutex<HashSet<String>>,
    /// The client has been given its id.
    is_announced: AtomicBool,
}

impl AcpSession {
    pub fn id(&self) -> SessionId {
        self.agent.session().id().0.clone().into()
    }

    pub fn send(&self, updates: impl IntoIterator<Item = SessionUpdate>) {
        for update in updates {
            // If the client has gone, the process is about to end.
            let _ = self.client.send_notification(SessionNotification::new(self.id(), update));
        }
    }

    /// Done as the prompt is read, so that a cancel right behind it finds something to cancel.
    pub fn claim(self: Arc<Self>) -> Result<(Arc<Self>, CancellationToken), Error> {
        let cancel = match &mut *self.prompting.lock() {
            Some(_) => {
                return Err(invalid("a prompt is being answered; wait for it, or cancel it"));
            }
            free => free.insert(CancellationToken::new()).clone(),
        };
        Ok((self, cancel))
    }

    pub fn cancel(&self) {
        if let Some(token) = self.prompting.lock().as_ref() {
            token.cancel();
        }
        self.agent.cancel();
    }

    pub fn announce(&self) {
        self.is_announced.store(true, Ordering::Relaxed);
        self.list_commands();
    }

    pub fn is_announced(&self) -> bool {
        self.is_announced.load(Ordering::Relaxed)
    }

    pub fn list_commands(&self) {
        let ctx = self.agent.ctx();
        let commands =
            ctx.get::<Commands>().into_iter().flat_map(|table| table.all(ctx)).map(|command| {
                let hint = Some(&command.hint)
                    .filter(|hint| !hint.is_empty())
                    .map(UnstructuredCommandInput::new);
                AvailableCommand::new(&command.name, &command.about)
                    .input(hint.map(AvailableCommandInput::Unstructured))
            });
        self.send([SessionUpdate::AvailableCommandsUpdate(AvailableCommandsUpdate::new(
            commands.collect(),
        ))]);
    }

    fn follow(self: &Arc<Self>) {
        let (ctx, narrator) =
            (self.agent.ctx(), Arc::new(Mutex::new(UpdateTranslator::live(&self.agent))));
        let (this, streaming) = (self.clone(), narrator.clone());
        ctx.on(move |streamed: &Streamed| this.send(streaming.lock().chunk(&streamed.chunk)));
        let this = self.clone();
        ctx.on(move |Logged { event, .. }: &Logged| {
            this.send(narrator.lock().event(event));
            this.send(options::change_in(event, &this.agent));
            if let Some(end) = event.read::<CompactionEnd>() {
                let severity =
                    if end.went_well() { NoticeSeverity::Info } else { NoticeSeverity::Warning };
                this.notify(severity, &end.news());
            }
        });
    }

    async fn replay(self: &Arc<Self>, store: Arc<dyn SessionStore>) -> anyhow::Result<()> {
        let (this, mut narrator) = (self.clone(), UpdateTranslator::of_the_past(&self.agent));
        let replaying = task::spawn_blocking(move || {
            store.read(this.agent.session().id(), &mut |event| {
                this.send(narrator.event(&event));
                Flow::Continue(())
            })
        });
        replaying.await?
    }
}

impl Acp {
    pub(super) async fn create(
        &self,
        request: NewSessionRequest,
        client: ConnectionTo<Client>,
    ) -> Result<Arc<AcpSession>, Error> {
        let folder =
            request.cwd.canonicalize().ok().filter(|it| request.cwd.is_absolute() && it.is_dir());
        let folder = folder.ok_or_else(|| {
            invalid(format!(
                "`cwd` must be the absolute path of a folder, not {}",
                request.cwd.display()
            ))
        })?;
        let mut options = self.ctx.need::<Launch>().map_err(failed)?.flags.agent.clone();
        let has_flag = options.model.is_some();
        if !has_flag && self.config.provider.is_none() {
            options.model.clone_from(&self.config.model);
        }
        self.expect_new_session();
        let agent = self.agents.open(Start::NewIn(folder), options).await.map_err(failed)?;
        if let Some((provider, model)) =
            self.config.provider.clone().zip(self.config.model.clone()).filter(|_| !has_flag)
        {
            agent.session().append(&ModelSelected(ModelChoice {
                provider,
                model,
                reasoning_effort: None,
            }));
        }
        Ok(self.adopt(agent, request.mcp_servers, client))
    }

    pub(super) async fn reopen(
        &self,
        id: &SessionId,
        servers: Vec<McpServer>,
        client: ConnectionTo<Client>,
    ) -> Result<Arc<AcpSession>, Error> {
        if let Ok(open) = self.session(id) {
            return Ok(open);
        }
        self.expect_new_session();
        let agent = self
            .agents
            .open(Start::Resume(id.to_string()), AgentOptions::default())
            .await
            .map_err(invalid)?;
        Ok(self.adopt(agent, servers, client))
    }

    /// Reopens a session, and tells the client all that has happened in it.
    pub(super) async fn load(
        &self,
        id: &SessionId,
        servers: Vec<McpServer>,
        client: ConnectionTo<Client>,
    ) -> Result<Arc<AcpSession>, Error> {
        let session = self.reopen(id, servers, client).await?;
        if session.agent.session().latest::<TurnStart>().is_some() {
            session.replay(self.store().map_err(failed)?).await.map_err(failed)?;
        }
        Ok(session)
    }

    fn adopt(
        &self,
        agent: Arc<Agent>,
        servers: Vec<McpServer>,
        client: ConnectionTo<Client>,
    ) -> Arc<AcpSession> {
        for (name, spec) in servers.into_iter().filter_map(spec_of) {
            let hub = self.ctx.need::<dyn Mcp>();
            if let Err(error) = hub.and_then(|hub| hub.add(agent.ctx(), &name, spec)) {
                self.notices.post(format!("MCP server `{name}` is left out: {error:#}"));
            }
        }
        let session = Arc::new(AcpSession {
            agent,
            client,
            prompting: Mutex::default(),
            abilities: *self.abilities.lock(),
            told_of_files: Mutex::default(),
            is_announced: AtomicBool::new(false),
        });
        session.follow();
        self.sessions.lock().insert(session.id().to_string(), session.clone());
        session
    }

    fn store(&self) -> anyhow::Result<Arc<dyn SessionStore>> {
        self.ctx.need()
    }

    pub(super) async fn list(
        &self,
        request: ListSessionsRequest,
    ) -> anyhow::Result<ListSessionsResponse> {
        let (store, cwd) =
            (self.store()?, request.cwd.map(|cwd| cwd.canonicalize().unwrap_or(cwd)));
        let first = request
            .cursor
            .map_or(Ok(0), |it| it.parse::<usize>())
            .context("that is not a cursor of ours")?;
        let listing = task::spawn_blocking(move || {
            let mut all = store.list(cwd.as_deref())?;
            all.retain(|stored| !stored.header.is_subagent());
            let page = all.iter().skip(first).take(PAGE).map(|stored| {
                let used = jiff::Timestamp::from_millisecond(stored.used_at)
                    .ok()
                    .map(|time| time.to_string());
                SessionInfo::new(stored.id().0.clone(), &stored.header.cwd)
                    .title(store.title(stored.id()))
                    .updated_at(used)
            });
            let next = Some(first.saturating_add(PAGE)).filter(|next| *next < all.len());
            Ok(ListSessionsResponse::new(page.collect())
                .next_cursor(next.map(|next| next.to_string())))
        });
        listing.await?
    }
}

fn spec_of(server: McpServer) -> Option<(String, Spec)> {
    Some(match server {
        McpServer::Stdio(it) => {
            let (command, args) = (
                Some(it.command.to_string_lossy().into_owned()),
                it.args.into_iter().map(Word).collect(),
            );
            let env =
                it.env.into_iter().map(|variable| (variable.name, Word(variable.value))).collect();
            (it.name, Spec { command, args, env, ..Spec::default() })
        }
        McpServer::Http(it) => (it.name, at_address(it.url, it.headers)),
        McpServer::Sse(it) => {
            (it.name, Spec { transport: Some("sse".to_owned()), ..at_address(it.url, it.headers) })
        }
        _ => return None,
    })
}

fn at_address(url: String, headers: Vec<HttpHeader>) -> Spec {
    let headers = headers.into_iter().map(|header| (header.name, Word(header.value))).collect();
    Spec { url: Some(url), headers, ..Spec::default() }
}
