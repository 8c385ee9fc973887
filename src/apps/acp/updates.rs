//! The log and the stream as `session/update`s.

use std::path::{Path, PathBuf};

use agent_client_protocol::v1::schema::{
    ContentChunk, Cost as Price, Diff, Plan, PlanEntry, PlanEntryPriority, PlanEntryStatus,
    SessionInfoUpdate, SessionUpdate, ToolCall, ToolCallContent, ToolCallLocation, ToolCallStatus,
    ToolCallUpdate, ToolCallUpdateFields, ToolKind, UsageUpdate,
};
use serde_json::Value;

use crate::core::agent::Agent;
use crate::core::llm::Chunk;
use crate::log::{
    AssistantAttempt, AssistantMessage, Body, CallId, Card, CheckItem, CheckState, Event,
    InnerCalled, InnerFinished, RequestContext, Source, Titled, ToolCalled, ToolFinished,
    UserMessage,
};
use crate::seams::cost::Cost;
use crate::support::text::{fenced, shortened};

const RESULT_BYTES: usize = 16_000;

pub struct UpdateTranslator {
    cwd: PathBuf,
    /// The client has not seen the user's messages.
    is_replay: bool,
    /// The reply under way has gone out as chunks.
    streamed: bool,
    used: u64,
    window: u64,
    usd: Option<f64>,
}

impl UpdateTranslator {
    pub fn of_the_past(agent: &Agent) -> Self {
        Self {
            cwd: agent.cwd().to_owned(),
            is_replay: true,
            streamed: false,
            used: 0,
            window: 0,
            usd: None,
        }
    }

    pub fn live(agent: &Agent) -> Self {
        let window = agent.session().latest::<RequestContext>().map_or(0, |it| it.context_window);
        let usd = agent.session().latest::<Cost>().map(|cost| cost.total_usd.0);
        Self { is_replay: false, window, usd, ..Self::of_the_past(agent) }
    }

    pub fn chunk(&mut self, chunk: &Chunk) -> Option<SessionUpdate> {
        self.streamed = true;
        match chunk {
            Chunk::TextDelta { text } => words(text.clone()).map(SessionUpdate::AgentMessageChunk),
            Chunk::ReasoningDelta { text } => {
                words(text.clone()).map(SessionUpdate::AgentThoughtChunk)
            }
            _ => None,
        }
    }

    pub fn event(&mut self, event: &Event) -> Vec<SessionUpdate> {
        let mut updates = Vec::new();
        if event.replaces() {
            return updates;
        }
        if let Some(UserMessage(message)) = event.read().filter(|_| self.is_replay) {
            let said = Some(message)
                .filter(|it| it.source == Source::User)
                .and_then(|it| words(it.text()));
            updates.extend(said.map(SessionUpdate::UserMessageChunk));
        } else if let Some(AssistantMessage { message, usage, .. }) = event.read() {
            if !std::mem::take(&mut self.streamed) {
                updates.extend(words(message.reasoning()).map(SessionUpdate::AgentThoughtChunk));
                updates.extend(words(message.text()).map(SessionUpdate::AgentMessageChunk));
            }
            self.used = usage.map_or(self.used, |usage| usage.context_tokens());
            updates.push(self.usage());
        } else if event.is::<AssistantAttempt>() && std::mem::take(&mut self.streamed) {
            updates.extend(
                words("\n\n[the reply broke off]\n\n".to_owned())
                    .map(SessionUpdate::AgentMessageChunk),
            );
        } else if let Some(RequestContext { context_window, .. }) = event.read() {
            self.window = context_window;
        } else if let Some(Cost { total_usd, .. }) = event.read() {
            self.usd = Some(total_usd.0);
            updates.push(self.usage());
        } else if let Some(ToolCalled { call_id, name, arguments, title, .. }) = event.read() {
            updates.push(self.call(
                call_id,
                &name,
                &title,
                serde_json::from_str(&arguments).unwrap_or_default(),
            ));
        } else if let Some(InnerCalled { sub_call_id, name, arguments, title, .. }) = event.read() {
            updates.push(self.call(sub_call_id, &name, &title, arguments));
        } else if let Some(finished) = event.read::<ToolFinished>() {
            // The client never heard of a call that did not begin.
            let result = finished.message.result().filter(|_| finished.has_begun());
            updates.extend(result.into_iter().flat_map(|it| {
                self.result(&it.tool_call_id, &it.text(), it.is_error, &finished.meta)
            }));
        } else if let Some(inner) = event.read::<InnerFinished>() {
            updates.extend(self.result(
                &inner.call.sub_call_id,
                &inner.text(),
                inner.is_error,
                &inner.meta,
            ));
        } else if let Some(Titled { title, .. }) = event.read() {
            updates.push(SessionUpdate::SessionInfoUpdate(SessionInfoUpdate::new().title(title)));
        }
        updates
    }

    fn usage(&self) -> SessionUpdate {
        SessionUpdate::UsageUpdate(
            UsageUpdate::new(self.used, self.window)
                .cost(self.usd.map(|usd| Price::new(usd, "USD"))),
        )
    }

    fn call(&self, id: CallId, name: &str, title: &str, arguments: Value) -> SessionUpdate {
        let line = arguments["offset"].as_u64().and_then(|line| u32::try_from(line).ok());
        let path = arguments["file_path"].as_str().or(arguments["path"].as_str());
        let locations =
            Vec::from_iter(path.map(|path| ToolCallLocation::new(self.cwd.join(path)).line(line)));
        let call =
            ToolCall::new(id.0, heading(name, title)).name(name.to_owned()).kind(kind_of(name));
        SessionUpdate::ToolCall(
            call.status(ToolCallStatus::InProgress).locations(locations).raw_input(arguments),
        )
    }

    fn result(&self, id: &CallId, text: &str, is_error: bool, card: &Card) -> Vec<SessionUpdate> {
        let content = match &card.body {
            Some(diff @ Body::Diff { .. }) => content_of(diff, &self.cwd),
            _ => vec![shortened(text, RESULT_BYTES).into()],
        };
        let status = if is_error || card.failed {
            ToolCallStatus::Failed
        } else {
            ToolCallStatus::Completed
        };
        let fields = ToolCallUpdateFields::new().status(status).content(content);
        let mut updates =
            vec![SessionUpdate::ToolCallUpdate(ToolCallUpdate::new(id.0.clone(), fields))];
        if let Some(Body::Checklist { items }) = &card.body {
            updates.push(SessionUpdate::Plan(Plan::new(items.iter().map(entry_of).collect())));
        }
        updates
    }
}

fn words(text: String) -> Option<ContentChunk> {
    (!text.is_empty()).then(|| ContentChunk::new(text.into()))
}

fn entry_of(item: &CheckItem) -> PlanEntry {
    let status = match item.status {
        CheckState::Pending => PlanEntryStatus::Pending,
        CheckState::InProgress => PlanEntryStatus::InProgress,
        CheckState::Completed => PlanEntryStatus::Completed,
    };
    PlanEntry::new(&item.content, PlanEntryPriority::Medium, status)
}

pub fn heading(name: &str, title: &str) -> String {
    format!("{name} {}", shortened(title.lines().next().unwrap_or_default(), 200))
        .trim_end()
        .to_owned()
}

pub fn kind_of(tool: &str) -> ToolKind {
    match tool {
        "read" | "read_image" | "outline" | "mcp_read" | "skill" => ToolKind::Read,
        "write" | "edit" | "str_replace_editor" | "apply_agent" => ToolKind::Edit,
        "glob" | "grep" | "lsp" | "session_search" => ToolKind::Search,
        "bash" | "pwsh" | "run_code" | "terminal_send" => ToolKind::Execute,
        "web_fetch" | "web_search" => ToolKind::Fetch,
        "todo_write" => ToolKind::Think,
        "exit_plan_mode" => ToolKind::SwitchMode,
        _ => ToolKind::Other,
    }
}

pub fn content_of(body: &Body, cwd: &Path) -> Vec<ToolCallContent> {
    match body {
        Body::Diff { path, unified } => {
            let hunks = unified.split("\n@@").map(|hunk| {
                let side = |mark: char| -> String {
                    let kept =
                        hunk.lines().skip(1).filter_map(|line| line.strip_prefix([' ', mark]));
                    kept.flat_map(|line| [line, "\n"]).collect()
                };
                Diff::new(cwd.join(path), side('+'))
                    .old_text(Some(side('-')).filter(|old| !old.is_empty()))
                    .into()
            });
            hunks.collect()
        }
        Body::Code { language, text } if language != "markdown" => {
            vec![fenced(language, text).into()]
        }
        Body::Code { text, .. } | Body::Output { text } => vec![text.clone().into()],
        Body::Checklist { .. } => Vec::new(),
    }
}
