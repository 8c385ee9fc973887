//! `--profile acp`: an editor drives `dsh` by the Agent Client Protocol, on standard streams.

mod commands;
mod content;
mod elicitation;
mod notices;
mod options;
mod permission;
mod prompt;
mod sessions;
mod updates;

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::{
    AgentCapabilities, AuthMethod, AuthMethodTerminal, CancelNotification, ClientCapabilities,
    ClientRequest, Implementation, InitializeResponse, McpCapabilities, PromptCapabilities,
    SessionCapabilities, SessionCloseCapabilities, SessionId, SessionListCapabilities,
    SessionResumeCapabilities,
};
use agent_client_protocol::v1::{ConnectionTo, Responder};
use agent_client_protocol::{
    Client, Error, ErrorCode, Lines, on_receive_notification, on_receive_request,
};
use async_trait::async_trait;
use futures::SinkExt;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use self::notices::Undelivered;
use self::sessions::AcpSession;
use crate::core::agent::{Agent, AgentLoop, Agents};
use crate::kernel::{Context, Definition, Plugin, Service};
use crate::seams::launch::{App, Exit, Notices};
use crate::support::lines;
use crate::support::task;

pub static PLUGINS: &[Definition] =
    &[Definition::of::<Acp>(), Definition::of::<commands::EditorCommand>()];

#[derive(Deserialize, JsonSchema)]
pub struct Config {
    /// The provider of `model`.
    provider: Option<String>,
    /// What new sessions use in place of the default: its id at that provider, or PROVIDER/MODEL.
    model: Option<String>,
}

pub struct Acp {
    ctx: Context,
    agents: Arc<dyn Agents>,
    notices: Arc<Notices>,
    config: Config,
    sessions: Mutex<HashMap<String, Arc<AcpSession>>>,
    abilities: Mutex<ClientAbilities>,
    undelivered: Mutex<Undelivered>,
}

/// What the client said that it can do.
#[derive(Clone, Copy, Default)]
pub struct ClientAbilities {
    shows_notices: bool,
    shows_forms: bool,
}

impl ClientAbilities {
    fn of(client: &ClientCapabilities) -> Self {
        Self {
            shows_notices: client.session.as_ref().is_some_and(|it| it.notices.is_some()),
            shows_forms: client.elicitation.as_ref().is_some_and(|it| it.form.is_some()),
        }
    }
}

impl Plugin for Acp {
    const NAME: &str = "acp";
    const ABOUT: &str = "Serves an editor by the Agent Client Protocol";
    const PROVIDES: &[&str] = &[<dyn App>::NAME];
    type Inject = (Arc<dyn Agents>, Arc<Notices>, Arc<dyn AgentLoop>);
    type Config = Config;

    async fn apply(
        ctx: &Context,
        (agents, notices, _): Self::Inject,
        config: Config,
    ) -> anyhow::Result<()> {
        let this = Arc::new(Self {
            ctx: ctx.clone(),
            agents,
            notices,
            config,
            sessions: Mutex::default(),
            abilities: Mutex::default(),
            undelivered: Mutex::default(),
        });
        ctx.intercept(this.clone(), permission::ask);
        ctx.on_serial(this.clone(), elicitation::ask);
        Ok(ctx.provide::<dyn App>(this)?)
    }
}

#[async_trait]
impl App for Acp {
    async fn run(self: Arc<Self>, stop: CancellationToken) -> anyhow::Result<Exit> {
        // Updates follow some answers, so a client that leaves once it is answered can meet one.
        let client_left = CancellationToken::new();
        let output = lines::sink(tokio::io::stdout()).sink_map_err({
            let client_left = client_left.clone();
            move |error: io::Error| {
                if error.kind() == io::ErrorKind::BrokenPipe {
                    client_left.cancel();
                }
                error
            }
        });
        let serving = agent_client_protocol::Agent
            .v1()
            .on_receive_request(
                async |request: ClientRequest, responder, client| {
                    self.receive(request, responder, client).await
                },
                on_receive_request!(),
            )
            .on_receive_notification(
                async |cancel: CancelNotification, _| {
                    if let Ok(session) = self.session(&cancel.session_id) {
                        session.cancel();
                    }
                    Ok(())
                },
                on_receive_notification!(),
            )
            .connect_to(Lines::new(output, lines::read(tokio::io::stdin())));
        let outcome = tokio::select! {
            outcome = serving => if client_left.is_cancelled() { Ok(()) } else { outcome },
            () = stop.cancelled() => Ok(()),
            never = self.relay_notices() => never,
        };
        let sessions = std::mem::take(&mut *self.sessions.lock());
        task::join_all(sessions.values().map(|session| session.agent.close())).await;
        Ok(outcome.map(|()| Exit::Success)?)
    }
}

impl Acp {
    fn session(&self, id: &SessionId) -> Result<Arc<AcpSession>, Error> {
        let open = self.sessions.lock().get(&*id.0).cloned();
        open.ok_or_else(|| invalid(format!("session {id} is not open; load or resume it first")))
    }

    /// A subagent's questions are put in the session of the agent above it.
    fn session_of(&self, agent: &Arc<Agent>) -> Option<Arc<AcpSession>> {
        self.sessions.lock().get(&*agent.root().session().id().0).cloned()
    }

    /// Nothing else is read until this returns, so a prompt goes on as a task.
    async fn receive(
        self: &Arc<Self>,
        request: ClientRequest,
        responder: Responder,
        client: ConnectionTo<Client>,
    ) -> Result<(), Error> {
        let (answer, opened) = match request {
            ClientRequest::PromptRequest(request) => {
                match self.session(&request.session_id).and_then(AcpSession::claim) {
                    Ok((session, cancel)) => {
                        let blocks = request.prompt;
                        task::spawn(prompt::answer(
                            self.clone(),
                            session,
                            blocks,
                            cancel,
                            responder,
                        ));
                        return Ok(());
                    }
                    Err(error) => (Err(error), None),
                }
            }
            ClientRequest::NewSessionRequest(it) => opening(self.create(it, client).await),
            ClientRequest::LoadSessionRequest(it) => {
                opening(self.load(&it.session_id, it.mcp_servers, client).await)
            }
            ClientRequest::ResumeSessionRequest(it) => {
                opening(self.reopen(&it.session_id, it.mcp_servers, client).await)
            }
            other => (self.answer(other).await, None),
        };
        responder.respond_with_result(answer)?;
        // The client must know the session's id first.
        if let Some(session) = opened {
            session.announce();
            self.deliver_notices();
        }
        Ok(())
    }

    async fn answer(&self, request: ClientRequest) -> Result<Value, Error> {
        Ok(match request {
            ClientRequest::InitializeRequest(request) => {
                *self.abilities.lock() = ClientAbilities::of(&request.client_capabilities);
                json!(greeting(&request.client_capabilities))
            }
            ClientRequest::AuthenticateRequest(_) => json!({}),
            ClientRequest::ListSessionsRequest(request) => {
                json!(self.list(request).await.map_err(failed)?)
            }
            ClientRequest::CloseSessionRequest(request) => {
                let session = self.session(&request.session_id)?;
                self.sessions.lock().remove(&*request.session_id.0);
                session.cancel();
                session.agent.close().await;
                json!({})
            }
            ClientRequest::SetSessionModeRequest(request) => {
                options::set(
                    &self.session(&request.session_id)?.agent,
                    options::MODE,
                    &request.mode_id.0,
                )
                .map_err(invalid)?;
                json!({})
            }
            ClientRequest::SetSessionConfigOptionRequest(request) => {
                let agent = &self.session(&request.session_id)?.agent;
                let value = request
                    .value
                    .as_value_id()
                    .ok_or_else(|| invalid("every option takes one of its values"))?;
                options::set(agent, &request.config_id.0, &value.0).map_err(invalid)?;
                json!({ "configOptions": options::all(agent) })
            }
            _ => return Err(Error::method_not_found()),
        })
    }
}

fn greeting(client: &ClientCapabilities) -> InitializeResponse {
    let sessions = SessionCapabilities::new()
        .list(SessionListCapabilities::new())
        .resume(SessionResumeCapabilities::new())
        .close(SessionCloseCapabilities::new());
    let capabilities = AgentCapabilities::new()
        .load_session(true)
        .prompt_capabilities(PromptCapabilities::new().image(true).embedded_context(true))
        .mcp_capabilities(McpCapabilities::new().http(true).sse(true))
        .session_capabilities(sessions);
    // The client runs our own command line again, with these words after it.
    let login = AuthMethodTerminal::new("login", "Store an API key").args(vec!["login".to_owned()]);
    let methods = Vec::from_iter(client.auth.terminal.then(|| AuthMethod::Terminal(login)));
    InitializeResponse::new(ProtocolVersion::V1)
        .auth_methods(methods)
        .agent_capabilities(capabilities)
        .agent_info(
            Implementation::new("deepseek-harness-acp", env!("CARGO_PKG_VERSION")).title("dsh"),
        )
}

fn opening(
    opened: Result<Arc<AcpSession>, Error>,
) -> (Result<Value, Error>, Option<Arc<AcpSession>>) {
    let described = opened.clone().map(|session| {
        let agent = &session.agent;
        json!({"sessionId": agent.session().id(), "configOptions": options::all(agent), "modes": options::modes(agent)})
    });
    (described, opened.ok())
}

fn invalid(why: impl std::fmt::Display) -> Error {
    Error::new(ErrorCode::INVALID_PARAMS, format!("{why:#}"))
}

fn failed(why: impl std::fmt::Display) -> Error {
    Error::new(ErrorCode::INTERNAL_ERROR, format!("{why:#}"))
}
