//! Puts approvals to the client, a subagent's in the session of the agent above it.

use std::sync::Arc;

use agent_client_protocol::v1::schema::{
    PermissionOption, PermissionOptionKind, RequestPermissionOutcome, RequestPermissionRequest,
    ToolCallUpdate, ToolCallUpdateFields,
};

use super::Acp;
use super::updates::{content_of, heading, kind_of};
use crate::kernel::Next;
use crate::seams::approval::{ApprovalRequest, Verdict};

const ONCE: &str = "allow-once";
const ALWAYS: &str = "allow-always";

pub async fn ask(acp: Arc<Acp>, request: ApprovalRequest, next: Next<ApprovalRequest>) -> Verdict {
    let (call, agent) = (&request.call, request.call.agent());
    let Some(session) = acp.session_of(agent) else {
        return next.run(request).await;
    };
    let mut content = vec![request.question.reason.clone().into()];
    content.extend(request.preview.iter().flat_map(|body| content_of(body, agent.cwd())));
    let who = agent.label().map(|label| format!("{label}: ")).unwrap_or_default();
    let fields = ToolCallUpdateFields::new()
        .title(who + &heading(&call.name, &call.title))
        .kind(kind_of(&call.name))
        .raw_input(call.arguments.clone())
        .content(content);
    let options = vec![
        PermissionOption::new(ONCE, "Allow once", PermissionOptionKind::AllowOnce),
        PermissionOption::new(
            ALWAYS,
            format!("Allow {} for this session", request.question.grant_label),
            PermissionOptionKind::AllowAlways,
        ),
        PermissionOption::new("reject-once", "Deny", PermissionOptionKind::RejectOnce),
    ];
    let question = RequestPermissionRequest::new(
        session.id(),
        ToolCallUpdate::new(call.call_id.0.clone(), fields),
        options,
    );
    match session.client.send_request(question).block_task().await.map(|answer| answer.outcome) {
        Ok(RequestPermissionOutcome::Selected(chosen)) => match &*chosen.option_id.0 {
            ONCE => Verdict::AllowedOnce,
            ALWAYS => Verdict::AllowedForSession,
            _ => Verdict::Rejected(None),
        },
        Ok(_) => Verdict::Cancelled,
        Err(_) => Verdict::Unavailable,
    }
}
