//! Tools: how one is declared, and the pipeline that every call goes through.

mod aliases;
mod events;
mod front;
mod inner;
mod schema;
mod scope;
mod tool;

use std::sync::Arc;

use async_trait::async_trait;
use serde::Serialize;
use serde_json::Value;

pub use self::aliases::aliases;
pub use self::events::*;
pub use self::front::{Declared, Front, Presentation};
pub use self::inner::InnerCalls;
pub use self::schema::parameters_of as schema_of;
pub use self::scope::{CallScope, Caller, FileChange};
pub use self::tool::{Access, AnyTool, Dialect, Exposure, Parameters, Script, Tool, check, parse};
use crate::core::agent::{Agent, Step};
use crate::kernel::{Context, Service};
use crate::log::{Activity, Body, CallId, Card, ToolCall, ToolSchema};
use crate::support::text::shortened;

/// The tool through which the rarely used ones are reached.
pub const GATEWAY: &str = "tool";
/// The tool that runs a program, which calls the others.
pub const RUN_CODE: &str = "run_code";
/// The tool that takes a patch as Codex writes them.
pub const APPLY_PATCH: &str = "apply_patch";

const CARD_BYTES: usize = 4000;

#[async_trait]
pub trait Tools: Send + Sync {
    /// The tool is offered in `ctx`'s scope until its plugin unloads.
    fn add(&self, ctx: &Context, tool: Arc<dyn AnyTool>) -> anyhow::Result<()>;

    /// Gives every tool with that `access` more optional parameters, which the caller reads from
    /// the pipeline. `properties` maps their names to their schemas.
    fn extend(&self, ctx: &Context, access: Access, properties: Value) -> anyhow::Result<()>;

    /// In `ctx`'s scope there are only the tools whose names pass.
    fn restrict(&self, ctx: &Context, passes: Filter) -> anyhow::Result<()>;

    /// Sets the tool through which the model reaches the others. The nearest scope's front counts.
    fn set_front(&self, ctx: &Context, front: Front) -> anyhow::Result<()>;

    /// What a request from `ctx` carries, sorted by name.
    fn schemas(&self, ctx: &Context) -> Vec<Arc<ToolSchema>>;

    /// Whether a tool of exactly that name can be called from `ctx`.
    fn has(&self, ctx: &Context, name: &str) -> bool;

    /// Every tool that is offered in `ctx`, sent or not, in the order added.
    fn all(&self, ctx: &Context) -> Vec<Arc<ToolSchema>>;

    /// Finds the tool and reads the arguments. What is wrong with either is the call's result.
    fn resolve(&self, step: &Step, call: &ToolCall) -> Execution;

    /// Takes the call through guards and approval only. `Ok` if it could run.
    async fn admit(&self, call: Arc<Execution>) -> Result<(), ToolError>;

    /// Takes the call through guards, approval and its body. Logging is left to the caller.
    async fn execute(&self, call: Arc<Execution>) -> Outcome;
}

impl Service for dyn Tools {
    const NAME: &str = "tools";
}

pub type Filter = Arc<dyn Fn(&str) -> bool + Send + Sync>;

/// One call on its way through the pipeline. Its name and arguments never change.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Execution {
    #[serde(flatten)]
    pub step: Step,
    pub call_id: CallId,
    pub name: String,
    pub arguments: Value,
    /// What the call acts on, for people.
    pub title: String,
    pub access: Access,
    #[serde(skip)]
    pub target: Target,
    #[serde(skip)]
    pub caller: Caller,
    /// A call that is revised and resolved again keeps its scope.
    #[serde(skip)]
    pub scope: Arc<CallScope>,
}

pub enum Target {
    Run(Arc<dyn AnyTool>),
    /// No body runs: the call is malformed, or only asks for a tool's description.
    Answer(Outcome),
}

impl Execution {
    /// For a command that the user or a plugin runs, which goes through no pipeline.
    pub fn of_command(step: Step, name: &str, script: &str) -> Self {
        Self {
            step,
            call_id: CallId(uuid::Uuid::new_v4().to_string()),
            name: name.to_owned(),
            arguments: serde_json::json!({ "command": script }),
            title: script.to_owned(),
            access: Access::Write,
            target: Target::Answer(Ok(Output::default())),
            caller: Caller::Model,
            scope: Arc::default(),
        }
    }

    /// For a body that puts a question about its own call.
    pub fn copy_for_approval(&self) -> Self {
        Self {
            call_id: self.call_id.clone(),
            arguments: self.arguments.clone(),
            access: self.access,
            ..Self::of_command(self.step.clone(), &self.name, &self.title)
        }
    }

    pub fn agent(&self) -> &Arc<Agent> {
        &self.step.agent
    }

    /// The commands that the call gives to a shell, if it does.
    pub fn script(&self) -> Option<Script> {
        match &self.target {
            Target::Run(tool) => tool.script(&self.arguments),
            Target::Answer(_) => None,
        }
    }

    pub fn is_from_program(&self) -> bool {
        self.caller == Caller::Program
    }

    /// An [`Output::value`], which is made only if a program or a listener is there to read it.
    pub fn value<T: Serialize>(&self, make: impl FnOnce() -> T) -> Option<Value> {
        if !self.is_from_program() && !self.scope.is_value_wanted() {
            return None;
        }
        serde_json::to_value(make()).ok()
    }

    /// Shows output while the call runs. It is not logged.
    pub fn progress(&self, text: String) {
        self.agent().ctx().emit(&Progress { call_id: self.call_id.clone(), text });
    }
}

pub type Outcome = Result<Output, ToolError>;

/// What the model is told, however the call ended.
pub fn text_mut(outcome: &mut Outcome) -> &mut String {
    match outcome {
        Ok(output) => &mut output.text,
        Err(error) => &mut error.message,
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Output {
    /// For the model.
    pub text: String,
    /// For the user.
    pub card: Card,
    /// For a program, which otherwise gets the text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<Value>,
}

impl Output {
    pub fn new(text: impl Into<String>, summary: impl Into<String>) -> Self {
        let card = Card { summary: summary.into(), ..Card::default() };
        Self { text: text.into(), card, ..Self::default() }
    }

    pub fn with_activity(mut self, activity: Activity) -> Self {
        self.card.activity = Some(activity);
        self
    }

    /// Puts the start of the text on the card.
    pub fn shown(mut self) -> Self {
        self.card.body = Some(Body::Output { text: shortened(&self.text, CARD_BYTES) });
        self
    }
}

/// The model reads `message`, so it says what to do next.
#[derive(Clone, Debug, Serialize, thiserror::Error)]
#[error("{message}")]
pub struct ToolError {
    /// Each family has its own: `FS_NOT_FOUND`, `SEARCH_TIMEOUT`.
    pub code: &'static str,
    pub message: String,
}

impl ToolError {
    pub fn new(code: &'static str, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }

    pub fn invalid_args(message: impl Into<String>) -> Self {
        Self::new("INVALID_ARGS", message)
    }

    pub fn aborted() -> Self {
        Self::new("ABORTED", "the user interrupted the call")
    }
}
