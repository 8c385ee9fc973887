//! The way of one call: pre-execute, approval, guards, the body, post-execute.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;

use crate::seams::approval::{ApprovalRequest, Approvals, Question, Verdict};
use crate::seams::tools::{
    AnyTool, Decision, Execute, Execution, Guard, Outcome, PostExecute, PreExecute, Target,
    ToolError,
};

/// How long a body may take to stop after a cancel. It leaves room for TERM, then KILL.
const GRACE: Duration = Duration::from_secs(10);

pub async fn run(call: Arc<Execution>) -> Outcome {
    let outcome = match &call.target {
        Target::Answer(outcome) => outcome.clone(),
        Target::Run(tool) => admit_and_run(tool, &call).await,
    };
    let ctx = call.agent().ctx().clone();
    ctx.waterfall(PostExecute { call, outcome }, async |event| event.outcome).await
}

async fn admit_and_run(tool: &Arc<dyn AnyTool>, call: &Arc<Execution>) -> Outcome {
    let ctx = call.agent().ctx();
    match ctx.waterfall(PreExecute(call.clone()), async |_| Decision::Allow).await {
        Decision::Allow => {}
        Decision::Ask(question) => ask(&**tool, call, question).await?,
        Decision::Deny(error) => return Err(error),
    }
    if let Some(denial) = ctx.bail(&Guard(call.clone())) {
        return Err(denial);
    }
    let tool = tool.clone();
    let body = ctx.waterfall(Execute(call.clone()), |Execute(call)| async move {
        let panicked = || ToolError::new("TOOL_FAILED", "the tool crashed; try another way");
        AssertUnwindSafe(tool.run(&call)).catch_unwind().await.unwrap_or_else(|_| Err(panicked()))
    });
    let overdue = async {
        call.step.cancel.cancelled().await;
        tokio::time::sleep(GRACE).await;
    };
    tokio::select! {
        outcome = body => outcome,
        () = overdue => Err(ToolError::aborted()),
    }
}

async fn ask(
    tool: &dyn AnyTool,
    call: &Arc<Execution>,
    question: Question,
) -> Result<(), ToolError> {
    let reason = question.reason.clone();
    let verdict = match call.agent().ctx().get::<dyn Approvals>() {
        Some(approvals) => {
            let preview = tool.preview(call).await;
            approvals.request(ApprovalRequest { call: call.clone(), question, preview }).await
        }
        None => Verdict::Unavailable,
    };
    let (code, message) = match verdict {
        Verdict::AllowedOnce | Verdict::AllowedForSession => return Ok(()),
        Verdict::Cancelled => return Err(ToolError::aborted()),
        Verdict::Rejected(Some(words)) => {
            ("APPROVAL_REJECTED", format!("the user rejected this call and said: {words}"))
        }
        Verdict::Rejected(None) => {
            ("APPROVAL_REJECTED", "the user rejected this call; do not repeat it".to_owned())
        }
        Verdict::Unavailable => (
            "APPROVAL_UNAVAILABLE",
            format!("denied: this needs approval ({reason}) and nobody is there to give it"),
        ),
    };
    Err(ToolError::new(code, message))
}
