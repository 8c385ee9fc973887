//! Answers `session/prompt`.

use std::sync::Arc;

use agent_client_protocol::Error;
use agent_client_protocol::v1::Responder;
use agent_client_protocol::v1::schema::{
    ContentBlock, ContentChunk, EmbeddedResourceResource, PromptResponse, SessionUpdate, StopReason,
};
use anyhow::{bail, ensure};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::sessions::AcpSession;
use super::{failed, invalid};
use crate::core::agent::Agent;
use crate::log::{EndReason, History, Message, TurnEnd};
use crate::seams::attachments::add_base64;
use crate::seams::commands;

pub async fn answer(
    session: Arc<AcpSession>,
    prompt: Vec<ContentBlock>,
    cancel: CancellationToken,
    responder: Responder,
) {
    let outcome = run(&session, prompt, &cancel).await;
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
    let (before, message) = (turns(), message_of(agent, prompt).await.map_err(invalid)?);
    let working = async {
        let told = commands::submit(agent, message).await.map_err(failed)?;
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
        Some(reason) => Err(failed(reason.trouble().unwrap_or_default())),
    }
}

async fn message_of(agent: &Agent, prompt: Vec<ContentBlock>) -> anyhow::Result<Message> {
    let (mut text, mut attached, mut images) = (String::new(), String::new(), Vec::new());
    for block in prompt {
        match block {
            ContentBlock::Text(block) => text += &block.text,
            ContentBlock::ResourceLink(link) => text += &place(&link.uri),
            ContentBlock::Image(image) => images.push(add_base64(agent.ctx(), &image.data).await?),
            ContentBlock::Resource(embedded) => match embedded.resource {
                EmbeddedResourceResource::TextResourceContents(it) => {
                    text += &place(&it.uri);
                    attached +=
                        &format!("\n\n<attached uri={:?}>\n{}\n</attached>", it.uri, it.text);
                }
                EmbeddedResourceResource::BlobResourceContents(it) => {
                    images.push(add_base64(agent.ctx(), &it.blob).await?)
                }
                _ => bail!("that kind of resource cannot be read"),
            },
            _ => bail!("a prompt may hold text, images and resources"),
        }
    }
    ensure!(!text.trim().is_empty() || !images.is_empty(), "the prompt is empty");
    let mut message = Message::user(text + &attached);
    message.attach(images);
    Ok(message)
}

fn place(uri: &str) -> String {
    let path = reqwest::Url::parse(uri)
        .ok()
        .filter(|url| url.scheme() == "file")
        .and_then(|url| url.to_file_path().ok());
    format!(" {} ", path.map_or_else(|| uri.to_owned(), |path| path.display().to_string()))
}
