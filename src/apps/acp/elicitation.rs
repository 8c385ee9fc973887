//! Puts an MCP server's form to the client.

use std::sync::Arc;

use agent_client_protocol::v1::schema::{
    CreateElicitationRequest, PermissionOption, PermissionOptionKind, RequestPermissionOutcome,
    RequestPermissionRequest, ToolCallUpdate, ToolCallUpdateFields,
};
use serde_json::json;

use super::Acp;
use super::sessions::AcpSession;
use crate::seams::mcp::{Elicit, Elicited};
use crate::support::text::fenced;

const ACCEPT: &str = "accept";

pub async fn ask(acp: Arc<Acp>, form: Arc<Elicit>) -> Option<Elicited> {
    let session = acp.session_of(&form.step.agent)?;
    let message = format!("MCP server {} asks: {}", form.server, form.message);
    if session.abilities.shows_forms {
        as_form(&session, &form, &message).await
    } else {
        as_permission(&session, &form, &message).await
    }
}

async fn as_form(session: &AcpSession, form: &Elicit, message: &str) -> Option<Elicited> {
    // The two protocols spell a form and its answer alike.
    let request = json!({
        "mode": "form",
        "sessionId": session.id(),
        "toolCallId": form.call_id,
        "message": message,
        "requestedSchema": form.schema,
    });
    let request: CreateElicitationRequest = serde_json::from_value(request).ok()?;
    let answer = json!(session.client.send_request(request).block_task().await.ok()?);
    Some(match answer["action"].as_str() {
        Some(ACCEPT) => {
            Elicited::Accepted(answer["content"].as_object().cloned().unwrap_or_default())
        }
        Some("decline") => Elicited::Declined,
        _ => Elicited::Cancelled,
    })
}

/// A client with no forms can still say yes or no to one that needs nothing filled in.
async fn as_permission(session: &AcpSession, form: &Elicit, message: &str) -> Option<Elicited> {
    let text = format!("{message}\n\n{}", form.ready_answer.as_ref()?);
    let fields = ToolCallUpdateFields::new()
        .title(format!("MCP server {} asks", form.server))
        .content(vec![fenced("text", text.trim_end()).into()]);
    let options = vec![
        PermissionOption::new(ACCEPT, "Accept", PermissionOptionKind::AllowOnce),
        PermissionOption::new("decline", "Decline", PermissionOptionKind::RejectOnce),
    ];
    let call = ToolCallUpdate::new(form.call_id.0.clone(), fields);
    let question = RequestPermissionRequest::new(session.id(), call, options);
    Some(match session.client.send_request(question).block_task().await.ok()?.outcome {
        RequestPermissionOutcome::Selected(chosen) if &*chosen.option_id.0 == ACCEPT => {
            Elicited::Accepted(Default::default())
        }
        RequestPermissionOutcome::Selected(_) => Elicited::Declined,
        _ => Elicited::Cancelled,
    })
}
