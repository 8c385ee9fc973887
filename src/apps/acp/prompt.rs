//! Answers `session/prompt`.

use std::sync::Arc;

use agent_client_protocol::v1::Responder;
use agent_client_protocol::v1::schema::{
    ContentBlock, ContentChunk, PromptResponse, SessionUpdate, StopReason,
};
use agent_client_protocol::{Error, ErrorCode};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::commands::objection;
use super::content::message_of;
use super::sessions::AcpSession;
use super::{Acp, failed, invalid};
use crate::log::{EndReason, Failure, FailureCode, History, TurnEnd};
use crate::seams::commands;

pub async fn answer(
    acp: Arc<Acp>,
    session: Arc<AcpSession>,
    prompt: Vec<ContentBlock>,
    cancel: CancellationToken,
    responder: Responder,
) {
    acp.deliver_notices();
    let outcome = run(&session, prompt, &cancel).await;
    // Such as why the turn was blocked. A client may stop listening once it has the answer.
    acp.deliver_notices();
    *session.prompting.lock() = None;
    session.list_commands();
    // If the client has gone, the process is about to end.
    let _ = responder.respond_with_result(outcome.map(|reason| json!(PromptResponse::new(reason))));
}

async fn run(
    session: &AcpSession,
    prompt: Vec<ContentBlock>,
    cancel: &CancellationToken,
) -> Result<StopReason, Error> {
    let agent = &session.agent;
    let turns = || agent.session().history(History::count::<TurnEnd>);
    let before = turns();
    let message = message_of(session, prompt).await.map_err(invalid)?;
    let working = async {
        let told = match objection(agent, &message.text()).await {
            Some(objection) => Some(objection),
            None => commands::submit(agent, message).await.map_err(failed)?,
        };
        session.send(told.map(|text| {
            SessionUpdate::AgentMessageChunk(ContentChunk::new((text + "\n\n").into()))
        }));
        agent.settled().await;
        Ok::<_, Error>(())
    };
    if cancel.run_until_cancelled(working).await.transpose()?.is_none() || cancel.is_cancelled() {
        agent.cancel();
        agent.settled().await;
        return Ok(StopReason::Cancelled);
    }
    match agent.session().latest::<TurnEnd>().filter(|_| turns() > before).map(|end| end.reason) {
        None | Some(EndReason::Completed) => Ok(StopReason::EndTurn),
        Some(EndReason::MaxTokens) => Ok(StopReason::MaxTokens),
        Some(EndReason::Aborted { .. }) => Ok(StopReason::Cancelled),
        Some(EndReason::Blocked) => Ok(StopReason::Refusal),
        Some(EndReason::Error { error }) if is_about_the_key(&error) => {
            // Some clients go by these words as well as by the code.
            Err(Error::new(ErrorCode::AUTH_REQUIRED, format!("Authentication required: {error}")))
        }
        Some(reason) => Err(failed(reason.trouble().unwrap_or_default())),
    }
}

fn is_about_the_key(failure: &Failure) -> bool {
    match failure.code {
        FailureCode::MissingCredential | FailureCode::InvalidCredential => true,
        // A 403 refuses a key that is known, as for its region, and no sign-in mends that.
        FailureCode::Auth => failure.status != Some(403),
        _ => false,
    }
}
