//! Another `dsh`, ours or upstream's, by the SDK's protocol.

use anyhow::bail;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::process::{ChildStdin, Command};

use super::{DelegatedTask, OutputStream, Peer, next};
use crate::core::llm::ModelSelected;
use crate::log::{AssistantMessage, Event, ToolCalled, TurnEnd, WholeText};
use crate::seams::sandbox::{Network, SandboxPolicy};
use crate::support::json_rpc::Message;
use crate::support::lines;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Sdk {
    /// By default, the provider that a subagent in this process would have.
    provider: Option<String>,
    /// By default, the model that a subagent in this process would have.
    model: Option<String>,
    max_tokens: Option<u64>,
}

impl Peer for Sdk {
    const PROVIDER: &str = "dsh-sdk";
    const PLUGIN: &str = "subagent-dsh-sdk";
    const ABOUT: &str = "Subagents that are another dsh process";
    const IF_MISSING: &str = "correct the row's `command`, or leave it out to use this dsh";

    fn program() -> Option<String> {
        std::env::current_exe().ok()?.into_os_string().into_string().ok()
    }

    fn prepare(&self, command: &mut Command, delegated: &DelegatedTask) {
        if !delegated.is_usual {
            return;
        }
        if command.as_std().get_args().all(|word| word != "--profile") {
            command.args(["--profile", "sdk"]);
        }
        let policy = delegated.agent.ctx().get::<dyn SandboxPolicy>();
        if policy.is_some_and(|policy| policy.network(&delegated.agent).network != Network::On) {
            command.args(["--network", "off"]);
        }
        // It keeps them from its own commands, as we do.
        delegated.share(command, |_| true);
    }

    async fn talk(
        &self,
        delegated: &DelegatedTask,
        mut input: ChildStdin,
        mut heard: OutputStream,
    ) -> anyhow::Result<String> {
        let (session, id) = (delegated.agent.session(), uuid::Uuid::new_v4().to_string());
        let usual =
            session.latest().map(|ModelSelected(choice)| (choice.provider, choice.model)).unzip();
        let mut hello = json!({
            "cwd": delegated.agent.local_cwd(),
            "provider": self.provider.clone().or(usual.0),
            "model": self.model.clone().or(usual.1),
        });
        self.max_tokens.inspect(|most| hello["maxTokens"] = (*most).into());
        let prompt =
            json!({"sessionId": id, "contentBlocks": [{"type": "text", "text": delegated.task}]});
        let request = |method: &str, params| Message::request(method, method, params).encode();
        lines::write(&mut input, request("initialize", hello)).await?;
        let (mut answer, mut prompt) = (String::new(), Some(prompt));
        let mut whole_text = WholeText::default();
        loop {
            let event = match Message::from_value(next(&mut heard).await?) {
                Ok(Message::Response { outcome, .. }) => {
                    outcome?;
                    // The first answer is the one to `initialize`.
                    if let Some(prompt) = prompt.take() {
                        lines::write(&mut input, request("session/prompt", prompt)).await?;
                    }
                    continue;
                }
                Ok(Message::Notification { method, params }) if method == "session.event" => {
                    event_in(&params, &id)
                }
                _ => None,
            };
            let Some(event) = event else { continue };
            if let Some(reply) = event.read::<AssistantMessage>() {
                answer = whole_text.add(&reply);
            } else if let Some(ToolCalled { name, title, .. }) = event.read() {
                delegated.act(&name, &title);
            } else if let Some(cost) = event.read::<crate::seams::cost::Cost>() {
                delegated.bill(Some(cost.usd.0));
            } else if let Some(TurnEnd { reason, .. }) = event.read() {
                return reason.trouble().map_or(Ok(answer), |trouble| bail!("{trouble}"));
            }
        }
    }
}

fn event_in(params: &Value, session: &str) -> Option<Event> {
    if params["sessionId"] != session {
        return None;
    }
    serde_json::from_str(&params["event"].to_string()).ok()
}
