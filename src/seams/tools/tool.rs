//! A tool is declared once, with typed arguments. Its schema is derived from them.

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::schema::parameters_of;
use super::{Execution, Outcome, ToolError};
use crate::log::{Body, ToolSchema};
use crate::support::schema::violations;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    /// Changes nothing by itself, so several such calls may run at once.
    Read,
    /// May change files or run commands.
    Write,
    /// May write through a process that outlives the call and keeps the rights it started with.
    Attached,
    /// May write through another agent's program. Several such calls may run at once.
    Outsourced,
    /// Touches only the session or the user.
    Session,
}

impl Access {
    pub fn writes(self) -> bool {
        matches!(self, Self::Write | Self::Attached | Self::Outsourced)
    }

    pub fn overlaps(self) -> bool {
        matches!(self, Self::Read | Self::Outsourced)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exposure {
    /// Its schema is in every request.
    Everyday,
    /// Only its name is in every request. It is reached through the gateway.
    Listed,
    /// It is reached through the gateway, and its plugin tells the model of it in a message.
    Unlisted,
    /// The model is never told of it. It is there for one that calls it out of habit.
    Hidden,
}

/// What a tool's schema says about the arguments that it takes.
#[derive(Clone, Copy)]
pub enum Parameters {
    /// It reads only the declared ones, so the registry may rename others and must report the rest.
    Closed {
        /// These are taken, but are left out of the schema that is sent.
        unsent: &'static [&'static str],
    },
    /// It is given whatever the model wrote, and judges that itself.
    Open,
}

/// Commands that a call gives to a shell.
pub struct Script {
    pub text: String,
    /// Where they start, if not in the agent's folder.
    pub folder: Option<String>,
    pub dialect: Dialect,
}

#[derive(Clone, Copy)]
pub enum Dialect {
    Bash,
    Other,
    /// Part of a line, or keys that edit one.
    Keystrokes,
}

#[async_trait]
pub trait Tool: Send + Sync + 'static {
    const NAME: &'static str;
    /// Every byte is paid for in every request.
    const DESCRIPTION: &'static str;
    const ACCESS: Access;
    const EXPOSURE: Exposure = Exposure::Everyday;
    /// Parameters that are not worth their bytes in every request.
    const UNSENT: &'static [&'static str] = &[];

    /// Field docs become the parameters' descriptions.
    type Args: DeserializeOwned + JsonSchema + Send;

    /// What the call acts on, for its card.
    fn title(args: &Self::Args) -> String;

    /// For a tool of which some calls need less than [`Self::ACCESS`].
    fn access_of(_args: &Self::Args) -> Access {
        Self::ACCESS
    }

    /// The schema of its [`Output::value`](super::Output::value), if it gives one.
    fn returns() -> Option<Value> {
        None
    }

    /// A tool that runs commands says which, so that the user's rules can judge them.
    fn script(_args: Self::Args) -> Option<Script> {
        None
    }

    /// Exactly what would happen, for a user who is asked to approve it.
    async fn preview(&self, _args: Self::Args, _call: &Execution) -> Option<Body> {
        None
    }

    /// Must return soon after `call.step.cancel` fires, and leave nothing running.
    async fn run(&self, args: Self::Args, call: &Execution) -> Outcome;
}

/// A [`Tool`] behind a pointer.
#[async_trait]
pub trait AnyTool: Send + Sync {
    fn schema(&self) -> ToolSchema;
    /// The most that any call needs.
    fn access(&self) -> Access;
    fn access_for(&self, _arguments: &Value) -> Access {
        self.access()
    }
    fn exposure(&self) -> Exposure;
    fn parameters(&self) -> Parameters {
        Parameters::Open
    }
    fn returns(&self) -> Option<Value> {
        None
    }
    /// Whether it says of itself that it may destroy something outside the sandbox.
    fn is_destructive(&self) -> bool {
        false
    }
    /// Whether `null` may mean more than an argument that was left out.
    fn takes_null(&self) -> bool {
        false
    }
    /// What the call acts on. This is also the check that the arguments are valid.
    fn title(&self, arguments: &Value) -> Result<String, ToolError>;
    fn script(&self, _arguments: &Value) -> Option<Script> {
        None
    }
    async fn preview(&self, call: &Execution) -> Option<Body>;
    async fn run(&self, call: &Execution) -> Outcome;
}

#[async_trait]
impl<T: Tool> AnyTool for T {
    fn schema(&self) -> ToolSchema {
        ToolSchema {
            name: T::NAME.to_owned(),
            description: T::DESCRIPTION.to_owned(),
            parameters: parameters_of::<T::Args>(),
        }
    }

    fn access(&self) -> Access {
        T::ACCESS
    }

    fn access_for(&self, arguments: &Value) -> Access {
        parse(arguments).map_or(T::ACCESS, |args| T::access_of(&args))
    }

    fn exposure(&self) -> Exposure {
        T::EXPOSURE
    }

    fn parameters(&self) -> Parameters {
        Parameters::Closed { unsent: T::UNSENT }
    }

    fn returns(&self) -> Option<Value> {
        T::returns()
    }

    fn title(&self, arguments: &Value) -> Result<String, ToolError> {
        parse(arguments).map(|args| T::title(&args))
    }

    fn script(&self, arguments: &Value) -> Option<Script> {
        T::script(parse(arguments).ok()?)
    }

    async fn preview(&self, call: &Execution) -> Option<Body> {
        Tool::preview(self, parse(&call.arguments).ok()?, call).await
    }

    async fn run(&self, call: &Execution) -> Outcome {
        Tool::run(self, parse(&call.arguments)?, call).await
    }
}

pub fn parse<A: DeserializeOwned>(arguments: &Value) -> Result<A, ToolError> {
    crate::support::json_value::read(arguments)
        .map_err(|error| ToolError::invalid_args(format!("invalid arguments: {error}")))
}

/// For a tool whose parameters are a schema and not a type.
pub fn check(parameters: &Value, arguments: &Value) -> Result<(), ToolError> {
    let problems = violations(parameters, arguments, "");
    if problems.is_empty() {
        return Ok(());
    }
    Err(ToolError::invalid_args(format!("invalid arguments: {}", problems.join("; "))))
}
