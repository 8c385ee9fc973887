//! The stages of a call, in order: pre-execute, approval, guard, execute, post-execute.

use std::sync::Arc;

use serde::Serialize;

use super::{Execution, Outcome, ToolError};
use crate::kernel::{Bail, Emit, Event, Waterfall};
use crate::seams::approval::Question;
use crate::session::CallId;

#[derive(Serialize)]
pub struct PreExecute(pub Arc<Execution>);

impl Event for PreExecute {
    const NAME: &str = "tools/pre-execute";
}

impl Waterfall for PreExecute {
    type Output = Decision;
}

pub enum Decision {
    Allow,
    Ask(Question),
    Deny(ToolError),
}

/// An answer denies the call, whatever the user agreed to. A guard has no way to allow.
#[derive(Serialize)]
pub struct Guard(pub Arc<Execution>);

impl Event for Guard {
    const NAME: &str = "tools/guard";
}

impl Bail for Guard {
    type Answer = ToolError;
}

/// Wraps the tool's body. Only a call that was allowed gets here.
#[derive(Serialize)]
pub struct Execute(pub Arc<Execution>);

impl Event for Execute {
    const NAME: &str = "tools/execute";
}

impl Waterfall for Execute {
    type Output = Outcome;
}

/// May change what the model is told. Denials come here too.
#[derive(Serialize)]
pub struct PostExecute {
    pub call: Arc<Execution>,
    pub outcome: Outcome,
}

impl Event for PostExecute {
    const NAME: &str = "tools/post-execute";
}

impl Waterfall for PostExecute {
    type Output = Outcome;
}

/// More of a running call's output.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Progress {
    pub call_id: CallId,
    pub text: String,
}

impl Event for Progress {
    const NAME: &str = "tools/progress";
}

impl Emit for Progress {}
