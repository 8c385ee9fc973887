//! Keeps one server connected: starts it, follows its lists, and brings it back when it goes.

use std::ops::Deref;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use async_trait::async_trait;
use rmcp::service::{Peer, RoleClient, ServiceError};
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::listing::ServerListing;
use super::{McpHub, link, oauth};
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
    notices: Arc<Notices>,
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
        let server = Arc::new(Self {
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

    /// What to tell the user about a server that is not ready.
    pub fn trouble(&self) -> Option<String> {
        self.trouble_in(&self.status())
    }

    fn trouble_in(&self, status: &McpStatus) -> Option<String> {
        let name = &self.name;
        match status {
            McpStatus::NeedsLogin => {
                Some(format!("MCP server `{name}` needs a sign-in: dsh mcp login {name}"))
            }
            McpStatus::Failed { reason } => Some(format!("MCP server `{name}` failed: {reason}")),
            McpStatus::Starting | McpStatus::Ready { .. } => None,
        }
    }

    /// Makes one request, after connecting again if need be. Dropping this cancels it.
    pub async fn ask<T, F>(
        &self,
        request: impl FnOnce(Peer<RoleClient>) -> F,
    ) -> Result<T, ToolError>
    where
        F: Future<Output = Result<T, ServiceError>>,
    {
        if self.trouble().is_some() {
            self.reconnect();
        }
        self.started().await;
        let (name, peer) = (&self.name, self.state.borrow().peer.clone());
        let unavailable = |message| ToolError::new("MCP_UNAVAILABLE", message);
        let gone = || {
            format!("MCP server `{name}` went away before it answered; it is being started again")
        };
        let peer = peer.ok_or_else(|| unavailable(self.trouble().unwrap_or_else(gone)))?;
        let limit = self.spec.tool_call_timeout_ms.unwrap_or(USUAL_TIMEOUT_MS);
        match timeout(Duration::from_millis(limit), request(peer)).await {
            Ok(Ok(answer)) => Ok(answer),
            Ok(Err(ServiceError::McpError(error))) => {
                Err(ToolError::new("MCP_ERROR", error.message))
            }
            Ok(Err(ServiceError::TransportClosed | ServiceError::TransportSend(_))) => {
                self.reconnect();
                Err(unavailable(gone()))
            }
            Ok(Err(error)) => {
                Err(ToolError::new("MCP_ERROR", format!("MCP server `{name}`: {error}")))
            }
            Err(_) => {
                let message = format!(
                    "MCP server `{name}` did not answer within {limit} ms (its `toolCallTimeoutMs`)"
                );
                Err(ToolError::new("TOOL_TIMEOUT", message))
            }
        }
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
        if link::wants_login(&error) {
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
        Ok(Box::new(oauth::SignIn::begin(self.server.clone()).await?))
    }
}
