//! Keeps one server connected: starts it, follows its lists, and brings it back when it goes.

use std::ops::Deref;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::anyhow;
use async_trait::async_trait;
use rmcp::service::{Peer, RoleClient, ServiceError};
use serde_json::Value;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::http::HttpError;
use super::listing::{ServerListing, pages};
use super::oauth::{Challenge, SignIn};
use super::requests::{Asker, Requests};
use super::{McpHub, link};
use crate::kernel::Context;
use crate::seams::launch::{Launch, Notices};
use crate::seams::mcp::{self, Login, McpStatus, Spec};
use crate::seams::tools::ToolError;
use crate::support::child::Child;
use crate::support::task;
use crate::support::text::shortened;

const USUAL_TIMEOUT_MS: u64 = 60_000;
/// A connection that lasted this long starts the count of attempts afresh.
const STEADY: Duration = Duration::from_mins(1);
/// A server whose input has closed gets this long before TERM, and as long again before KILL.
const PARTING: Duration = Duration::from_millis(200);

#[derive(Debug, thiserror::Error)]
#[error("it did not answer within {} ms (its `startupTimeoutMs`)", .0.as_millis())]
struct TimedOut(Duration);

/// The server stops when this is dropped.
pub struct Lease {
    pub server: Arc<Server>,
    _stop: DropGuard,
}

impl Deref for Lease {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.server
    }
}

pub struct Server {
    pub name: String,
    pub spec: Spec,
    pub folder: PathBuf,
    pub began: Instant,
    pub ctx: Context,
    pub launch: Arc<Launch>,
    pub requests: Arc<Requests>,
    notices: Arc<Notices>,
    /// A request was refused for want of a sign-in, though others may be answered without.
    was_refused: AtomicBool,
    state: watch::Sender<ServerState>,
    retry: Notify,
    changed: watch::Sender<()>,
}

#[derive(Clone)]
struct ServerState {
    status: McpStatus,
    /// It outlasts a connection, so that a call meanwhile finds its tool and brings the server back.
    listing: Arc<ServerListing>,
    peer: Option<Peer<RoleClient>>,
    /// Somebody waits for the next connection, so the end of this one is not their answer.
    is_asked_again: bool,
}

impl Server {
    pub(super) fn start(hub: &McpHub, name: String, spec: Spec, folder: PathBuf) -> Lease {
        let state = ServerState {
            status: McpStatus::Starting,
            listing: Arc::default(),
            peer: None,
            is_asked_again: false,
        };
        let limit = Duration::from_millis(spec.tool_call_timeout_ms.unwrap_or(USUAL_TIMEOUT_MS));
        let server = Arc::new(Self {
            requests: Arc::new(Requests::new(&name, limit, hub.notices.clone())),
            was_refused: AtomicBool::new(false),
            name,
            spec,
            folder,
            began: Instant::now(),
            ctx: hub.ctx.clone(),
            launch: hub.launch.clone(),
            notices: hub.notices.clone(),
            state: watch::Sender::new(state),
            retry: Notify::new(),
            changed: hub.changed.clone(),
        });
        let (stop, unloading) = (hub.unloading.child_token(), hub.unloading.clone());
        let task = task::spawn(server.clone().supervise(stop.clone()));
        // All are told at once, so that their partings overlap.
        hub.ctx.defer(async move {
            unloading.cancel();
            let _ = task.await;
        });
        Lease { server, _stop: stop.drop_guard() }
    }

    pub fn status(&self) -> McpStatus {
        self.state.borrow().status.clone()
    }

    pub fn listing(&self) -> Arc<ServerListing> {
        self.state.borrow().listing.clone()
    }

    pub async fn started(&self) -> McpStatus {
        // The sender is a field of `self`, so the channel cannot close.
        let _ = self.state.subscribe().wait_for(|state| state.status != McpStatus::Starting).await;
        self.status()
    }

    pub fn reconnect(&self) {
        let is_news = self.state.send_if_modified(|state| {
            let is_news =
                std::mem::replace(&mut state.status, McpStatus::Starting) != McpStatus::Starting;
            state.is_asked_again |= is_news;
            state.peer = None;
            is_news
        });
        if is_news {
            self.changed.send_replace(());
            self.retry.notify_one();
        }
    }

    pub fn wants_sign_in(&self) -> bool {
        self.status() == McpStatus::NeedsLogin || self.was_refused.load(Ordering::Relaxed)
    }

    pub fn signed_in(&self) {
        self.was_refused.store(false, Ordering::Relaxed);
        self.reconnect();
    }

    /// What to tell the user about a server that is not ready.
    pub fn trouble(&self) -> Option<String> {
        self.trouble_in(&self.status())
    }

    fn trouble_in(&self, status: &McpStatus) -> Option<String> {
        let name = &self.name;
        match status {
            McpStatus::NeedsLogin => Some(self.how_to_sign_in("")),
            McpStatus::Failed { reason } => Some(format!("MCP server `{name}` failed: {reason}")),
            McpStatus::Starting | McpStatus::Ready { .. } => None,
        }
    }

    fn how_to_sign_in(&self, purpose: &str) -> String {
        let name = &self.name;
        let headers = if self.spec.headers.is_empty() { "" } else { " (or check its `headers`)" };
        format!("MCP server `{name}` needs a sign-in{purpose}: dsh mcp login {name}{headers}")
    }

    /// Makes one request, after connecting again if need be. Dropping this cancels it.
    pub async fn ask(
        &self,
        method: &str,
        params: Value,
        asker: Option<&Arc<Asker>>,
    ) -> Result<Value, ToolError> {
        let peer = self.peer().await?;
        match self.requests.send(&peer, method, params, asker).await {
            Ok(result) => Ok(result),
            Err(error) => Err(self.explain_request(error).await),
        }
    }

    /// Its resources, and then its templates for more.
    pub async fn resources(&self) -> Result<Vec<Value>, ToolError> {
        let peer = self.peer().await?;
        if !self.listing().has_resources {
            return Ok(Vec::new());
        }
        let listing = async {
            let mut all = pages(&peer, "resources/list", "resources").await?;
            let templates = pages(&peer, "resources/templates/list", "resourceTemplates").await;
            all.extend(templates.unwrap_or_default());
            Ok(all)
        };
        let limit = self.requests.limit();
        match timeout(limit, listing).await.unwrap_or(Err(ServiceError::Timeout { timeout: limit }))
        {
            Ok(all) => Ok(all),
            Err(error) => Err(self.explain_request(error).await),
        }
    }

    async fn peer(&self) -> Result<Peer<RoleClient>, ToolError> {
        if self.trouble().is_some() {
            self.reconnect();
        }
        self.started().await;
        let peer = self.state.borrow().peer.clone();
        peer.ok_or_else(|| match self.trouble() {
            Some(trouble) => ToolError::new("MCP_UNAVAILABLE", trouble),
            None => self.went_away(),
        })
    }

    fn went_away(&self) -> ToolError {
        let name = &self.name;
        let message =
            format!("MCP server `{name}` went away before it answered; it is being started again");
        ToolError::new("MCP_UNAVAILABLE", message)
    }

    async fn explain_request(&self, error: ServiceError) -> ToolError {
        let name = &self.name;
        let error = match error {
            ServiceError::McpError(error) => return ToolError::new("MCP_ERROR", error.message),
            ServiceError::Timeout { timeout } => {
                let limit = timeout.as_millis();
                let message = format!(
                    "MCP server `{name}` did not answer within {limit} ms (its `toolCallTimeoutMs`)"
                );
                return ToolError::new("TOOL_TIMEOUT", message);
            }
            other => anyhow::Error::new(other),
        };
        if let Some(scopes) = self.note_refusal(&error).await {
            self.was_refused.store(true, Ordering::Relaxed);
            let purpose = format!(" for {}", shortened(&scopes.join(" "), 200));
            let advice = self.how_to_sign_in(if scopes.is_empty() { "" } else { &purpose });
            self.notices.post_again(advice.clone());
            return ToolError::new(
                "MCP_UNAVAILABLE",
                format!("{advice}. Only the user can do that."),
            );
        }
        let is_closed = matches!(error.downcast_ref(), Some(ServiceError::TransportClosed));
        let unsent = link::http_error(&error);
        // A session that the server has lost may show as any failure to send.
        if is_closed || unsent.is_some() {
            self.reconnect();
        }
        if is_closed || matches!(unsent, Some(HttpError::Io(_) | HttpError::Client(_))) {
            return self.went_away();
        }
        let cause = shortened(&link::cause(&error), 400);
        ToolError::new("MCP_ERROR", format!("MCP server `{name}`: {cause}"))
    }

    /// If a sign-in could mend the error, keeps what it will need, and returns the scopes asked for.
    async fn note_refusal(&self, error: &anyhow::Error) -> Option<Vec<String>> {
        let challenge = Challenge::in_error(error.as_ref())?;
        if self.spec.oauth.is_unattended() {
            return None;
        }
        let url = link::address(self).ok()?;
        challenge.remember(&self.launch.home, &url).await;
        Some(challenge.scopes(&url))
    }

    async fn supervise(self: Arc<Self>, stop: CancellationToken) {
        let (policy, mut attempts) = (&self.spec.reconnect, 0);
        // A command that cannot start will do no better a second later.
        let mut is_worth_retrying = self.spec.address().is_some();
        while !stop.is_cancelled() {
            let (mut child, since) = (None, Instant::now());
            self.state.send_modify(|state| state.is_asked_again = false);
            let ended =
                stop.run_until_cancelled(self.serve(&mut child, &mut is_worth_retrying)).await;
            let failure = match ended {
                Some(Err(error)) => Some(self.explain(error, child.as_mut()).await),
                _ => None,
            };
            if let Some(child) = child {
                child.end(PARTING, PARTING).await;
            }
            let Some(status) = failure else { continue };
            attempts = if since.elapsed() > STEADY { 0 } else { attempts };
            let retries = policy.enabled
                && is_worth_retrying
                && attempts < policy.max_attempts
                && status != McpStatus::NeedsLogin;
            if let Some(trouble) = self.trouble_in(&status) {
                self.notices.post(trouble);
            }
            self.set(|state| if state.is_asked_again { McpStatus::Starting } else { status });
            let delay = policy.initial_delay_ms.saturating_mul(1 << attempts.min(20));
            attempts += 1;
            tokio::select! {
                () = stop.cancelled() => {}
                () = self.retry.notified() => {}
                () = sleep(Duration::from_millis(delay.min(policy.max_delay_ms))), if retries => {}
            }
        }
        self.set(|_| McpStatus::Failed { reason: "it was stopped".to_owned() });
    }

    /// `Ok` means that a new connection was asked for.
    async fn serve(&self, child: &mut Option<Child>, was_ready: &mut bool) -> anyhow::Result<()> {
        let limit = self.spec.startup_timeout_ms.unwrap_or(USUAL_TIMEOUT_MS);
        let (limit, stale) = (Duration::from_millis(limit), Arc::new(Notify::new()));
        let connecting = timeout(limit, link::connect(self, child, &stale));
        let service = connecting.await.map_err(|_| TimedOut(limit))??;
        let peer = service.peer().clone();
        let following = async {
            loop {
                let listing = timeout(limit, ServerListing::fetch(&self.name, &peer))
                    .await
                    .map_err(|_| TimedOut(limit))??;
                let status =
                    McpStatus::Ready { tools: listing.tools.len(), prompts: listing.prompts.len() };
                self.state.send_replace(ServerState {
                    status,
                    listing: Arc::new(listing),
                    peer: Some(peer.clone()),
                    is_asked_again: false,
                });
                self.changed.send_replace(());
                *was_ready = true;
                stale.notified().await;
            }
        };
        tokio::select! {
            failed = following => failed,
            never = link::subscribe(&peer, &stale) => never,
            _ = service.waiting() => Err(anyhow!("it closed the connection")),
            () = self.retry.notified() => Ok(()),
        }
    }

    async fn explain(&self, error: anyhow::Error, child: Option<&mut Child>) -> McpStatus {
        if self.note_refusal(&error).await.is_some() {
            return McpStatus::NeedsLogin;
        }
        // If we gave up on it, it may have ended only because its pipes closed.
        let child = child.filter(|_| !error.is::<TimedOut>());
        let fate = futures::future::OptionFuture::from(child.map(Child::fate)).await.flatten();
        McpStatus::Failed { reason: fate.unwrap_or_else(|| shortened(&link::cause(&error), 400)) }
    }

    fn set(&self, status: impl FnOnce(&ServerState) -> McpStatus) {
        self.state.send_modify(|state| (state.status, state.peer) = (status(state), None));
        self.changed.send_replace(());
    }
}

#[async_trait]
impl mcp::Server for Lease {
    fn name(&self) -> &str {
        &self.name
    }

    fn spec(&self) -> &Spec {
        &self.spec
    }

    async fn settled(&self) -> McpStatus {
        self.started().await
    }

    async fn begin_login(&self) -> anyhow::Result<Box<dyn Login>> {
        Ok(Box::new(SignIn::begin(self.server.clone()).await?))
    }
}
