//! The way of one call: pre-execute, approval, guards, the body, post-execute.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;

use crate::seams::approval::{
    ApprovalRequest, Approvals, NOBODY_TO_ASK, Question, REJECTED, Rules, Verdict,
};
use crate::seams::tools::{
    AnyTool, Decision, Execute, Execution, Guard, Outcome, PostExecute, PreExecute, Target,
    ToolError,
};

/// How long a body may take to stop after a cancel. It leaves room for TERM, then KILL.
const GRACE: Duration = Duration::from_secs(10);

/// `so_far` is what was decided as the call was revised.
pub async fn run(call: Arc<Execution>, so_far: Decision) -> Outcome {
    let outcome = match &call.target {
        Target::Answer(outcome) => outcome.clone(),
        Target::Run(tool) => admit_and_run(tool, &call, so_far).await,
    };
    let ctx = call.agent().ctx().clone();
    ctx.waterfall(PostExecute { call, outcome }, async |event| event.outcome).await
}

/// `Ok` if the call may run.
pub async fn admit(
    tool: &Arc<dyn AnyTool>,
    call: &Arc<Execution>,
    so_far: Decision,
) -> Result<(), ToolError> {
    let ctx = call.agent().ctx();
    let decision = match so_far {
        Decision::Deny(_) => so_far,
        _ => {
            let event = PreExecute(call.clone());
            let from_listeners = ctx.waterfall(event, async |_| Decision::Allow).await;
            so_far.and(from_listeners)
        }
    };
    match decision {
        Decision::Allow => {}
        Decision::Ask(question) => ask(&**tool, call, question).await?,
        Decision::Deny(error) => return Err(error),
    }
    // Guards come last, so that they can refuse even a call that the user approved.
    match ctx.bail(&Guard(call.clone())) {
        Some(refusal) => Err(refusal),
        None => Ok(()),
    }
}

async fn admit_and_run(
    tool: &Arc<dyn AnyTool>,
    call: &Arc<Execution>,
    so_far: Decision,
) -> Outcome {
    admit(tool, call, so_far).await?;
    let ctx = call.agent().ctx();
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
    let verdict = match call.agent().ctx().get::<dyn Approvals>() {
        Some(approvals) => {
            let preview = tool.preview(call).await;
            let offers = match call.agent().ctx().get::<dyn Rules>() {
                Some(rules) => rules.offers(call).await,
                None => Vec::new(),
            };
            approvals
                .request(ApprovalRequest { call: call.clone(), question, preview, offers })
                .await
        }
        None => Verdict::Unavailable,
    };
    let (code, message) = match verdict {
        Verdict::AllowedOnce | Verdict::AllowedForSession => return Ok(()),
        Verdict::Cancelled => return Err(ToolError::aborted()),
        Verdict::Rejected(Some(words)) => {
            (REJECTED, format!("the user rejected this call and said: {words}"))
        }
        Verdict::Rejected(None) => {
            (REJECTED, "the user rejected this call; do not repeat it".to_owned())
        }
        Verdict::Forbidden => (
            REJECTED,
            "the approval policy, `never`, rejected this call; do not repeat it".to_owned(),
        ),
        Verdict::Unavailable => (
            NOBODY_TO_ASK,
            "denied: this call needs approval, and nobody is there to give it".to_owned(),
        ),
    };
    Err(ToolError::new(code, message))
}

#[cfg(test)]
mod tests {
    use async_trait::async_trait;
    use serde_json::json;

    use super::*;
    use crate::core::agent::{Agent, Step};
    use crate::core::session::{Reopened, Session, Unstored};
    use crate::kernel::{Context, Next, NoConfig};
    use crate::log::{Header, History, StepId};
    use crate::seams::tools::{Access, Output, Tool};

    struct Body;

    #[async_trait]
    impl Tool for Body {
        const NAME: &str = "body";
        const DESCRIPTION: &str = "";
        const ACCESS: Access = Access::Write;
        type Args = NoConfig;

        fn title(_: &NoConfig) -> String {
            String::new()
        }

        async fn run(&self, _: NoConfig, _: &Execution) -> Outcome {
            Ok(Output::new("body", ""))
        }
    }

    struct Yes;

    #[async_trait]
    impl Approvals for Yes {
        async fn request(&self, _: ApprovalRequest) -> Verdict {
            Verdict::AllowedOnce
        }
    }

    /// Asks for approval, and wraps the body and the outcome in the names of their stages.
    fn staged() -> Context {
        let ctx = Context::root();
        ctx.intercept((), |(), _, _: Next<PreExecute>| async {
            Decision::Ask(Question {
                reason: Default::default(),
                grant_label: Default::default(),
                grant_key: Default::default(),
            })
        });
        ctx.intercept((), |(), event, next: Next<Execute>| async move {
            Ok(Output::new(format!("execute({})", next.run(event).await?.text), ""))
        });
        ctx.intercept((), |(), event: PostExecute, _: Next<PostExecute>| async move {
            let inner = event.outcome.map_or_else(|error| error.code.to_owned(), |it| it.text);
            Ok(Output::new(format!("post({inner})"), ""))
        });
        ctx
    }

    async fn call(ctx: &Context) -> String {
        let header = Header::new("/".into(), 0);
        let history = History::default();
        let session = Session::new(ctx, Reopened { header, history, sink: Box::new(Unstored) });
        let agent = Arc::new(Agent::new(ctx.clone(), session));
        let call = Execution {
            step: Step { agent, at: StepId::default(), cancel: Default::default() },
            call_id: Default::default(),
            name: "body".to_owned(),
            arguments: json!({}),
            title: String::new(),
            access: Access::Write,
            target: Target::Run(Arc::new(Body)),
            caller: crate::seams::tools::Caller::Model,
            scope: Arc::default(),
        };
        run(Arc::new(call), Decision::Allow).await.unwrap().text
    }

    #[tokio::test]
    async fn approval_fails_closed_and_a_guard_overrules_it() {
        let ctx = staged();
        assert_eq!(call(&ctx).await, "post(APPROVAL_UNAVAILABLE)");
        ctx.provide::<dyn Approvals>(Arc::new(Yes)).unwrap();
        assert_eq!(call(&ctx).await, "post(execute(body))");
        ctx.on_bail(|_: &Guard| Some(ToolError::new("GUARDED", "no")));
        assert_eq!(call(&ctx).await, "post(GUARDED)");
    }
}
