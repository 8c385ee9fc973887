//! Any agent that speaks the Agent Client Protocol.

use std::sync::Arc;

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::{
    ContentBlock, ContentChunk, InitializeRequest, NewSessionRequest, PermissionOptionKind,
    PromptRequest, RequestPermissionOutcome, RequestPermissionRequest, RequestPermissionResponse,
    SelectedPermissionOutcome, SessionNotification, SessionUpdate, StopReason,
};
use agent_client_protocol::{Client, Lines, on_receive_notification, on_receive_request};
use anyhow::{anyhow, ensure};
use futures::TryStreamExt;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::process::{ChildStdin, Command};

use super::{ANSWER_BYTES, DelegatedTask, OutputStream, Peer};
use crate::seams::sandbox::SandboxMode;
use crate::support::lines;

#[derive(Deserialize, JsonSchema)]
pub struct Acp {
    /// The answer to whatever it asks to do. In a read-only sandbox it is always `reject`.
    #[serde(default)]
    permission: Permission,
}

#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Permission {
    #[default]
    Reject,
    Allow,
}

#[derive(Default)]
struct AcpReply {
    /// Since its last call.
    words: String,
    usd: Option<f64>,
    /// Why its output could not be read.
    trouble: Option<String>,
}

impl Peer for Acp {
    const PROVIDER: &str = "acp";
    const PLUGIN: &str = "subagent-acp";
    const ABOUT: &str = "Subagents that are any ACP agent";
    const IF_MISSING: &str = "correct the row's `command`";

    fn program() -> Option<String> {
        None
    }

    fn prepare(&self, _: &mut Command, _: &DelegatedTask) {}

    async fn talk(
        &self,
        delegated: &DelegatedTask,
        input: ChildStdin,
        heard: OutputStream,
    ) -> anyhow::Result<String> {
        let allows =
            self.permission == Permission::Allow && delegated.mode != SandboxMode::ReadOnly;
        let wanted =
            if allows { PermissionOptionKind::AllowOnce } else { PermissionOptionKind::RejectOnce };
        let said = Arc::new(Mutex::new(AcpReply::default()));
        let troubled = said.clone();
        let heard = heard
            .map_ok(|it| it.to_string())
            .inspect_err(move |it| troubled.lock().trouble = Some(it.to_string()));
        let talking = Client
            .v1()
            .on_receive_notification(
                async |notification: SessionNotification, _| {
                    hear(delegated, &mut said.lock(), notification.update);
                    Ok(())
                },
                on_receive_notification!(),
            )
            .on_receive_request(
                async move |request: RequestPermissionRequest, responder, _| {
                    let chosen = request.options.into_iter().find(|option| option.kind == wanted);
                    responder.respond(RequestPermissionResponse::new(chosen.map_or(
                        RequestPermissionOutcome::Cancelled,
                        |it| {
                            RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(
                                it.option_id,
                            ))
                        },
                    )))
                },
                on_receive_request!(),
            )
            .connect_with(Lines::new(lines::sink(input), heard), async |agent| {
                agent
                    .send_request(InitializeRequest::new(ProtocolVersion::V1))
                    .block_task()
                    .await?;
                let session = agent
                    .send_request(NewSessionRequest::new(delegated.agent.local_cwd()))
                    .block_task()
                    .await?;
                let prompt =
                    PromptRequest::new(session.session_id, vec![delegated.task.clone().into()]);
                agent.send_request(prompt).block_task().await
            });
        let outcome = talking.await;
        let AcpReply { words, usd, trouble } = std::mem::take(&mut *said.lock());
        delegated.bill(usd);
        let reason =
            outcome.map_err(|error| anyhow!(trouble.unwrap_or(error.message)))?.stop_reason;
        ensure!(reason == StopReason::EndTurn, "it stopped early ({})", serde_json::json!(reason));
        Ok(words)
    }
}

fn hear(delegated: &DelegatedTask, said: &mut AcpReply, update: SessionUpdate) {
    match update {
        SessionUpdate::AgentMessageChunk(ContentChunk {
            content: ContentBlock::Text(chunk),
            ..
        }) if said.words.len() < ANSWER_BYTES => {
            said.words += &chunk.text;
        }
        SessionUpdate::ToolCall(call) => {
            said.words.clear();
            delegated.act(&call.title, "");
        }
        SessionUpdate::UsageUpdate(usage) => {
            said.usd = usage.cost.filter(|it| it.currency == "USD").map(|it| it.amount)
        }
        _ => {}
    }
}
