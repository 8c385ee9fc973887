//! A script's own thread and QuickJS runtime. Only JSON passes in and out.
//!
//! We call the handlers that the script's entry module sets up, and it calls a [`Port`]. Work is
//! done in stretches: one message, then every promise job that follows from it.

mod bytes;
mod commonjs;
mod explain;
mod loading;
mod modules;
mod natives;
mod node_modules;
pub mod resolve;
mod state;
mod strip;
mod thread;
mod urls;

use std::sync::{Arc, mpsc};
use std::time::Duration;

use serde_json::Value;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

pub use self::modules::{INLINE, JsonImports, Modules, Snapshot, Stored};
pub use self::strip::strip;
use crate::seams::scripts::{ScriptError, ScriptFault, ScriptLimits, Thrown};

/// Names whoever made a call. What the script starts for that call, and all that follows from
/// that, has the same owner.
pub type Owner = u64;

/// What a script can call. Each method runs on the script's thread.
pub trait Port: Send + Sync + 'static {
    fn now(self: Arc<Self>, owner: Owner, name: &str, arguments: Value) -> Result<Value, Thrown>;

    /// Must not block.
    fn later(self: Arc<Self>, request: HostRequest);

    /// Something went wrong that is no call's result.
    fn trouble(&self, error: ScriptError);
}

pub struct HostRequest {
    pub owner: Owner,
    pub name: String,
    pub arguments: Value,
    pub answer: PendingAnswer,
}

pub struct PendingAnswer {
    op: u32,
    inbox: mpsc::Sender<EngineMessage>,
}

impl PendingAnswer {
    pub fn send(self, outcome: Result<Value, Thrown>) {
        // A script that has ended wants no answer.
        let _ = self.inbox.send(EngineMessage::Settle { op: self.op, outcome });
    }
}

type ReplySender = oneshot::Sender<Result<Value, ScriptError>>;

enum EngineMessage {
    Call { owner: Owner, name: &'static str, arguments: Value, reply: Option<ReplySender> },
    Settle { op: u32, outcome: Result<Value, Thrown> },
    Close,
}

pub struct EngineSetup {
    /// The built-in module that sets up the handlers.
    pub entry: &'static str,
    pub modules: Arc<Modules>,
    pub limits: ScriptLimits,
    /// How long calls may stay open while the script waits for nothing.
    pub patience: Duration,
}

/// Dropping it stops the script, even in the middle of a loop.
pub struct Machine {
    handle: Handle,
    ended: Option<oneshot::Receiver<()>>,
}

#[derive(Clone)]
pub struct Handle {
    inbox: mpsc::Sender<EngineMessage>,
    closed: CancellationToken,
}

impl Machine {
    pub fn start<P: Port>(
        setup: EngineSetup,
        port: impl FnOnce(Handle) -> P,
    ) -> Result<(Self, Arc<P>), ScriptError> {
        let ((inbox, messages), (alive, ended)) = (mpsc::channel(), oneshot::channel());
        let handle = Handle { inbox, closed: CancellationToken::new() };
        let port = Arc::new(port(handle.clone()));
        let shared = state::EngineShared::new(setup, handle.clone(), port.clone());
        let serve = move || {
            thread::serve(shared, messages);
            drop::<oneshot::Sender<()>>(alive);
        };
        let builder = std::thread::Builder::new().name("script".to_owned());
        builder.stack_size(thread::STACK_BYTES).spawn(serve).map_err(|error| {
            ScriptError::new(ScriptFault::Memory, format!("cannot start a thread for it: {error}"))
        })?;
        Ok((Self { handle, ended: Some(ended) }, port))
    }

    pub fn handle(&self) -> &Handle {
        &self.handle
    }

    /// Returns once the runtime has been freed.
    pub async fn close(mut self) {
        let ended = self.ended.take();
        drop(self);
        if let Some(ended) = ended {
            let _ = ended.await;
        }
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        self.handle.close();
    }
}

impl Handle {
    /// The call is queued at once. Dropping the future stops a loop that it is stuck in.
    pub fn call(
        &self,
        owner: Owner,
        name: &'static str,
        arguments: Value,
    ) -> impl Future<Output = Result<Value, ScriptError>> + use<> {
        let (reply, result) = oneshot::channel();
        let _ = self.inbox.send(EngineMessage::Call { owner, name, arguments, reply: Some(reply) });
        let unloaded = || ScriptError::new(ScriptFault::Cancelled, "the script was unloaded");
        async move { result.await.unwrap_or_else(|_| Err(unloaded())) }
    }

    /// A call whose result nobody waits for. Its failure goes to [`Port::trouble`].
    pub fn tell(&self, owner: Owner, name: &'static str, arguments: Value) {
        let _ = self.inbox.send(EngineMessage::Call { owner, name, arguments, reply: None });
    }

    pub fn close(&self) {
        self.closed.cancel();
        let _ = self.inbox.send(EngineMessage::Close);
    }

    pub fn closed(&self) -> &CancellationToken {
        &self.closed
    }
}
