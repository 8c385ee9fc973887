//! One occasion on which a plugin is called, and what it may reach meanwhile.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::adapter::Upstream;
use super::agent_loop::TurnProgress;
use super::bridge::{PluginBridge, read};
use crate::core::agent::{Agent, Step};
use crate::log::{CallId, Failure, FailureCode, StepId};
use crate::plugins::script::engine::{Handle, Owner};
use crate::seams::commands::User;
use crate::seams::sandbox::SandboxMode;
use crate::seams::scripts::{ScriptError, ScriptFault};
use crate::seams::tools::Execution;

/// How long a script gets to answer its abort signal before it is left behind.
const GRACE: Duration = Duration::from_millis(300);

/// What the script's own calls act on. So `ctx.shell.run` needs to be told no agent.
#[derive(Default)]
pub struct CallContext {
    pub agent: Option<Arc<Agent>>,
    pub at: StepId,
    /// In a [`CallFrame`], it also fires when the plugin unloads or the caller goes away.
    pub cancel: CancellationToken,
    pub role: CallbackRole,
}

#[derive(Default)]
pub enum CallbackRole {
    #[default]
    Listener,
    Tool {
        call_id: CallId,
        /// A wider mode that the user agreed to for this call.
        sandbox: Option<SandboxMode>,
    },
    Command(Arc<dyn User>),
    Stream(tokio::sync::Mutex<Upstream>),
    Loop(Arc<tokio::sync::Mutex<TurnProgress>>),
}

impl CallContext {
    pub fn of(agent: Option<&Arc<Agent>>) -> Self {
        Self { agent: agent.cloned(), ..Self::default() }
    }

    pub fn during(Step { agent, at, cancel }: &Step) -> Self {
        Self { agent: Some(agent.clone()), at: *at, cancel: cancel.clone(), ..Self::default() }
    }

    pub fn running(call: &Execution) -> Self {
        let role = CallbackRole::Tool {
            call_id: call.call_id.clone(),
            sandbox: call.scope.sandbox_granted(),
        };
        Self { role, ..Self::during(&call.step) }
    }
}

#[derive(Default)]
pub struct CallFrames {
    open: watch::Sender<HashMap<Owner, Arc<CallContext>>>,
    /// Owner 0 is the plugin's loading.
    entered: AtomicU64,
}

impl CallFrames {
    /// What a timer does after its call frame has ended has a bare context.
    pub fn call_context(&self, owner: Owner, handle: &Handle) -> Arc<CallContext> {
        let bare =
            || Arc::new(CallContext { cancel: handle.closed().clone(), ..CallContext::default() });
        self.open.borrow().get(&owner).cloned().unwrap_or_else(bare)
    }

    pub async fn emptied(&self) {
        let _ = self.open.subscribe().wait_for(HashMap::is_empty).await;
    }
}

/// Something that the script registered: an object of its own, whose methods we call.
#[derive(Clone)]
pub struct Callback {
    pub bridge: Arc<PluginBridge>,
    pub id: u32,
}

impl Callback {
    pub fn enter(&self, call_context: CallContext) -> CallFrame {
        let PluginBridge { call_frames, handle, .. } = &*self.bridge;
        let (outer, cancel) = (call_context.cancel.clone(), handle.closed().child_token());
        let call_context = Arc::new(CallContext { cancel, ..call_context });
        let owner = call_frames.entered.fetch_add(1, Ordering::Relaxed) + 1;
        call_frames.open.send_modify(|open| _ = open.insert(owner, call_context.clone()));
        CallFrame {
            callback: self.clone(),
            owner,
            call_context,
            outer,
            unanswered: AtomicBool::new(false),
        }
    }

    pub async fn call<T: DeserializeOwned>(
        &self,
        call_context: CallContext,
        method: &str,
        arguments: Value,
    ) -> Result<T, ScriptError> {
        self.enter(call_context).call(method, arguments).await
    }

    /// The script hears these in order. A failure is a notice that names `what`.
    pub fn notify(&self, call_context: CallContext, what: &str, arguments: Value) {
        let (call_frame, what) = (self.enter(call_context), what.to_owned());
        let heard = call_frame.send("hear", arguments);
        self.bridge.runtime.spawn(async move {
            if let Err(error) = heard.await {
                call_frame.callback.bridge.report(&what, &error);
            }
        });
    }

    pub fn blame(&self, what: &str, error: &ScriptError) -> String {
        format!("{what} of plugin `{}` failed: {error}", self.bridge.id)
    }

    /// A script chooses the code, and so whether a request is retried, by the `code` that it throws.
    pub fn failure(&self, what: &str, error: &ScriptError) -> Failure {
        let code = serde_json::from_value(json!(error.code)).unwrap_or(FailureCode::Plugin);
        Failure::new(code, self.blame(what, error))
    }
}

pub struct CallFrame {
    callback: Callback,
    owner: Owner,
    pub call_context: Arc<CallContext>,
    outer: CancellationToken,
    unanswered: AtomicBool,
}

impl CallFrame {
    pub async fn call<T: DeserializeOwned>(
        &self,
        method: &str,
        arguments: Value,
    ) -> Result<T, ScriptError> {
        self.unanswered.store(true, Ordering::Relaxed);
        let answered = self.send(method, arguments);
        let interrupted = async {
            self.outer.cancelled().await;
            self.abort();
            tokio::time::sleep(GRACE).await;
        };
        let answer = tokio::select! {
            answer = answered => answer?,
            () = interrupted => return Err(ScriptError::new(ScriptFault::Cancelled, "it was interrupted")),
        };
        self.unanswered.store(false, Ordering::Relaxed);
        understood(answer)
    }

    fn send(
        &self,
        method: &str,
        arguments: Value,
    ) -> impl Future<Output = Result<Value, ScriptError>> + use<> {
        let Callback { bridge, id } = &self.callback;
        bridge.handle.call(self.owner, "invoke", json!([self.owner, id, method, arguments]))
    }

    fn abort(&self) {
        self.call_context.cancel.cancel();
        self.callback.bridge.handle.tell(self.owner, "abort", json!([self.owner]));
    }
}

impl Drop for CallFrame {
    fn drop(&mut self) {
        if *self.unanswered.get_mut() {
            self.abort();
        }
        let PluginBridge { call_frames, handle, .. } = &*self.callback.bridge;
        handle.tell(self.owner, "leave", json!([self.owner]));
        call_frames.open.send_modify(|open| _ = open.remove(&self.owner));
    }
}

pub fn understood<T: DeserializeOwned>(answer: Value) -> Result<T, ScriptError> {
    read(answer).map_err(|thrown| {
        ScriptError::new(
            ScriptFault::Exception,
            format!("what it returned is wrong: {}", thrown.message),
        )
    })
}
