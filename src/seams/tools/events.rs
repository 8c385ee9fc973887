//! The stages of a call, in order: revise, pre-execute, approval, guard, execute, post-execute.

use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use super::{Execution, Outcome, ToolError};
use crate::kernel::{Bail, Emit, Event, Serial, Waterfall};
use crate::log::CallId;
use crate::seams::approval::Question;

/// A call names a tool that is not there. A listener that answers has added tools meanwhile.
#[derive(Serialize)]
pub struct UnknownTool(pub Arc<Execution>);

impl Event for UnknownTool {
    const NAME: &str = "tools/sought";
}

impl Serial for UnknownTool {
    type Answer = ();
}

/// May give a call other arguments. Every later stage judges it as it will run.
#[derive(Serialize)]
pub struct Revise {
    pub call: Arc<Execution>,
    pub arguments: Option<Value>,
    /// It adds to what [`PreExecute`] decides.
    #[serde(skip)]
    pub decision: Decision,
}

impl Event for Revise {
    const NAME: &str = "tools/revise";
}

impl Waterfall for Revise {
    type Output = Self;
}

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

impl Decision {
    /// The stricter of the two. The user is asked once, so the one answer must be to both.
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (denied @ Self::Deny(_), _) | (_, denied @ Self::Deny(_)) => denied,
            (Self::Ask(first), Self::Ask(second)) => Self::Ask(Question {
                reason: format!("{}\n{}", first.reason, second.reason),
                // Either label alone would promise more than the joint key covers.
                grant_label: "this call".to_owned(),
                grant_key: first.grant_key + &second.grant_key,
            }),
            (Self::Allow, only) | (only, Self::Allow) => only,
        }
    }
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
