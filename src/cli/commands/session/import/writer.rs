//! Writes another program's conversation as a log of ours, in turns and steps.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Value, json};
use uuid::Uuid;

use super::conversation::{Call, Conversation, EntryKind, Part, Reply};
use super::draft::{DraftLog, title_of_call};
use crate::core::agent::FolderEntered;
use crate::core::session::now;
use crate::log::{
    Aborter, AssistantMessage, Block, Body, CallConfig, CallId, Card, CheckItem, EndReason, Event,
    Failure, FailureCode, Header, HeaderChanged, HeaderReason, Image, Message, Repair, Replace,
    RequestHeader, Role, Seq, Source, StepEnd, StepId, StepStart, SurfaceOp, SystemMessage, Titled,
    ToolCall, ToolCalled, ToolFinished, ToolResult, TurnStart, UserMessage, repairs, text_of,
};
use crate::seams::compaction::{
    CompactionEnd, CompactionStart, CompactionSummary, Shadowed, Trigger,
};
use crate::seams::todos::Todos;
use crate::support::secrets::{Redactor, each_string};
use crate::support::text::shortened;

const SOURCE: &str = "import";
/// The last event of an imported log starts so.
const HANDOVER: &str = "The conversation so far took place in";
const CARD_BYTES: usize = 4000;
const INTERRUPTED: EndReason = EndReason::Aborted { reason: Aborter::User };

/// Stores an image that is given in Base64.
pub type StoreImage<'a> = &'a dyn Fn(&str) -> anyhow::Result<Image>;

pub fn write(
    conversation: Conversation,
    workspace: PathBuf,
    redactor: &Redactor,
    store_image: StoreImage,
) -> anyhow::Result<DraftLog> {
    let Conversation { program, id, folder, title, entries, .. } = conversation;
    let created_at = entries.iter().find_map(|entry| entry.time).unwrap_or_else(now);
    let mut writer = Writer {
        log: DraftLog::new(Header { id, ..Header::new(workspace.clone(), created_at) }),
        provider: format!("{}{}", CallConfig::IMPORTED, program.to_lowercase().replace(' ', "-")),
        redactor,
        store_image,
        at: StepId::default(),
        is_answered: false,
        entry_starts: HashMap::new(),
    };
    writer.keep_place_of_system_prompt()?;
    for (place, entry) in entries.into_iter().enumerate() {
        writer.log.time = writer.log.time.max(entry.time.unwrap_or_default());
        writer.entry_starts.insert(place, writer.log.history.next_seq());
        writer.add(entry.kind)?;
    }
    writer.end_turn(if writer.is_answered { EndReason::Completed } else { INTERRUPTED })?;

    let mut log = writer.log;
    if let Some(title) = title.and_then(|it| Titled::new(&redactor.mask(&it))) {
        log.append(&title)?;
    }
    if let Some(cwd) = folder.filter(|it| *it != workspace) {
        log.append(&FolderEntered { cwd, workspace: Some(workspace) })?;
    }
    let handover = format!(
        "{HANDOVER} {program}. Use only the tools that you have now. \
        Commands and subagents that were running there are out of reach, and files may have changed."
    );
    log.append(&UserMessage(Message::context(SOURCE, handover)))?;
    Ok(log)
}

/// Whether the event ends what was imported. It has the time of the newest entry.
pub fn is_handover(event: &Event) -> bool {
    let Some(UserMessage(message)) = event.read::<UserMessage>() else { return false };
    message.is_from(SOURCE) && message.text().starts_with(HANDOVER)
}

struct Writer<'a> {
    log: DraftLog,
    provider: String,
    redactor: &'a Redactor,
    store_image: StoreImage<'a>,
    at: StepId,
    /// The newest reply made no call, and so ended its turn.
    is_answered: bool,
    /// The first event of each entry, by the entry's place.
    entry_starts: HashMap<usize, Seq>,
}

impl Writer<'_> {
    /// A system prompt comes first in the list, and the next turn puts ours there.
    fn keep_place_of_system_prompt(&mut self) -> anyhow::Result<()> {
        let source = Source::Plugin { plugin: "system-prompt".to_owned() };
        let message = Message::new(Role::System, Vec::new(), source);
        self.log.append(&SystemMessage { at: self.at, message })?;
        Ok(())
    }

    fn add(&mut self, kind: EntryKind) -> anyhow::Result<()> {
        match kind {
            EntryKind::Prompt(parts) => {
                if self.is_answered {
                    self.end_turn(EndReason::Completed)?;
                }
                self.begin_turn()?;
                let message = Message::new(Role::User, self.blocks(parts), Source::User);
                self.log.append(&UserMessage(message))?;
            }
            EntryKind::Context(text) => {
                let message = Message::context(SOURCE, self.redactor.mask(&text));
                self.log.append(&UserMessage(message))?;
            }
            EntryKind::Reply(reply) => self.step(reply)?,
            EntryKind::Summary { text, kept } => self.summary(&text, &kept)?,
            EntryKind::Interrupted => self.end_turn(INTERRUPTED)?,
            EntryKind::Failed(message) => {
                let failure = Failure::new(
                    FailureCode::Other("IMPORTED".to_owned()),
                    self.redactor.mask(&message),
                );
                self.end_turn(failure.into())?;
            }
        }
        Ok(())
    }

    fn begin_turn(&mut self) -> anyhow::Result<()> {
        if !self.log.history.is_in_turn() {
            self.at = StepId { turn: self.at.turn + 1, step: 0 };
            self.log.append(&TurnStart { turn: self.at.turn })?;
        }
        Ok(())
    }

    fn end_turn(&mut self, reason: EndReason) -> anyhow::Result<()> {
        self.is_answered = false;
        for repair in repairs(&self.log.history, reason) {
            match repair {
                Repair::Answer(answer) => self.log.append(&*answer)?,
                Repair::EndStep(end) => self.log.append(&end)?,
                Repair::EndTurn(end) => self.log.append(&end)?,
            };
        }
        Ok(())
    }

    fn step(&mut self, mut reply: Reply) -> anyhow::Result<()> {
        let mut content = self.blocks(reply.parts);
        if content.is_empty() && reply.calls.is_empty() {
            return Ok(());
        }
        self.begin_turn()?;
        self.at = self.at.next();
        self.log.append(&StepStart(self.at))?;
        self.note_model(&reply.model)?;

        let mut ids = HashSet::new();
        for call in &mut reply.calls {
            let is_taken = self.log.history.has_call(&CallId(call.id.clone()));
            if call.id.is_empty() || is_taken || !ids.insert(call.id.clone()) {
                call.id = format!("call_{}", Uuid::new_v4().simple());
            }
            if !call.arguments.is_object() {
                call.arguments = json!({ "input": call.arguments });
            }
            // Unlike ours, that model was shown the secrets, and may have written them out.
            each_string("", &mut call.arguments, &mut |_, text| {
                _ = self.redactor.mask_in_place(text)
            });
            content.push(Block::ToolCall(ToolCall {
                id: CallId(call.id.clone()),
                name: call.name.clone(),
                arguments: call.arguments.to_string(),
            }));
        }
        let source = Source::Model {
            provider: self.provider.clone(),
            model: reply.model,
            replay_state: None,
        };
        self.log.append(&AssistantMessage {
            at: self.at,
            message: Message::new(Role::Assistant, content, source),
            usage: None,
            stream: Vec::new(),
            interrupted: false,
            cut_off: false,
        })?;

        self.is_answered = reply.calls.is_empty();
        let was_cut_short = reply.calls.iter().any(|call| call.result.is_none());
        for call in reply.calls {
            self.call(call)?;
        }
        if was_cut_short {
            return self.end_turn(INTERRUPTED);
        }
        self.log.append(&StepEnd(self.at))?;
        Ok(())
    }

    fn note_model(&mut self, model: &str) -> anyhow::Result<()> {
        let reason = match self.log.history.header() {
            Some(header) if header.config.model == model => return Ok(()),
            Some(_) => HeaderReason::Change,
            None => HeaderReason::Initial,
        };
        let config = CallConfig {
            provider: self.provider.clone(),
            model: model.to_owned(),
            max_tokens: None,
            reasoning_effort: None,
        };
        let header = RequestHeader { config, tools: Vec::new(), wire: Value::Null };
        self.log.append(&HeaderChanged { header, reason })?;
        Ok(())
    }

    fn call(&mut self, call: Call) -> anyhow::Result<()> {
        let call_id = CallId(call.id);
        self.log.append(&ToolCalled {
            at: self.at,
            call_id: call_id.clone(),
            name: call.name.clone(),
            arguments: call.arguments.to_string(),
            title: title_of_call(&call.arguments).unwrap_or_default().to_owned(),
        })?;
        let Some(result) = call.result else { return Ok(()) };
        let content = self.blocks(result.parts);
        let text = shortened(&text_of(&content), CARD_BYTES);
        let mut body = (!text.is_empty()).then_some(Body::Output { text });
        if let Some(todos) = todos_in(&call.name, &call.arguments).filter(|_| !result.is_error) {
            self.log.append(&Todos { todos: todos.clone() })?;
            body = Some(Body::Checklist { items: todos });
        }
        let meta = Card { failed: result.is_error, body, ..Card::default() };
        let result =
            ToolResult { tool_call_id: call_id.clone(), content, is_error: result.is_error };
        let message =
            Message::new(Role::User, vec![Block::ToolResult(result)], Source::Tool { call_id });
        self.log.append(&ToolFinished { at: self.at, message, error: None, meta })?;
        Ok(())
    }

    fn summary(&mut self, text: &str, kept: &[usize]) -> anyhow::Result<()> {
        let events_of = |place: &usize| {
            Some(*self.entry_starts.get(place)?..*self.entry_starts.get(&(place + 1))?)
        };
        let kept: Vec<_> = kept.iter().filter_map(events_of).collect();
        let leaves = |seq: &Seq| !kept.iter().any(|events| events.contains(seq));
        let old: Vec<_> = self.log.history.placed().filter(|(seq, _)| leaves(seq)).collect();
        let text = self.redactor.mask(text);
        let message = UserMessage(Message::context(SOURCE, text.clone()));
        let (Some(&(start_seq, _)), Some(&(end_seq, _))) = (old.first(), old.last()) else {
            self.log.append(&message)?;
            return Ok(());
        };

        // The next summary of ours carries the user's own words on from here.
        let earlier = self.log.history.latest::<CompactionSummary>();
        let mut prompts = earlier.map(|it| it.prompts).unwrap_or_default();
        prompts.extend(
            old.iter().filter(|(_, it)| it.source == Source::User).map(|(_, it)| it.text()),
        );
        let shadowed = Shadowed {
            shadowed_seqs: old.iter().map(|(seq, _)| *seq).collect(),
            shadowed_token_count: old.iter().map(|(_, message)| message.tokens()).sum(),
        };
        let compaction_id = Uuid::new_v4().to_string();
        let end = CompactionEnd {
            compaction_id: compaction_id.clone(),
            summarised: old.len(),
            tokens_before: self.log.history.estimated_tokens(),
            ..CompactionEnd::default()
        };
        self.log.append(&CompactionStart {
            compaction_id: compaction_id.clone(),
            trigger: Trigger::Unknown,
        })?;
        self.log.append(&CompactionSummary {
            compaction_id,
            summary: vec![Block::text(text)],
            shadowed,
            provider: self.provider.clone(),
            model: self.log.history.header().map(|it| it.config.model.clone()).unwrap_or_default(),
            task: prompts.last().cloned(),
            prompts,
            saved_output: Vec::new(),
        })?;
        self.log.place(&message, SurfaceOp::Replace(Replace { start_seq, end_seq }))?;
        self.log
            .append(&CompactionEnd { tokens_after: self.log.history.estimated_tokens(), ..end })?;
        Ok(())
    }

    fn blocks(&self, parts: Vec<Part>) -> Vec<Block> {
        let mut blocks = Vec::new();
        for part in parts {
            let block = match part {
                Part::Text(text) | Part::Thought(text) if text.trim().is_empty() => continue,
                Part::Text(text) => Block::text(self.redactor.mask(&text)),
                Part::Thought(text) => {
                    Block::Reasoning { text: self.redactor.mask(&text).into_owned() }
                }
                Part::Image(data) => match (self.store_image)(&data) {
                    Ok(attachment) => Block::Image { attachment },
                    Err(error) => {
                        Block::text(format!("[an image, which was not imported: {error}]"))
                    }
                },
            };
            // Our texts are joined with nothing between them.
            match (blocks.last_mut(), block) {
                (Some(Block::Text { text }), Block::Text { text: more }) => {
                    *text += &format!("\n\n{more}")
                }
                (_, block) => blocks.push(block),
            }
        }
        blocks
    }
}

/// The task list that a call of either program sets.
fn todos_in(tool: &str, arguments: &Value) -> Option<Vec<CheckItem>> {
    let (list, key) = match tool {
        "TodoWrite" => ("todos", "content"),
        "update_plan" => ("plan", "step"),
        _ => return None,
    };
    let item = |it: &Value| {
        CheckItem::deserialize(json!({"content": it[key], "status": it["status"]})).ok()
    };
    arguments[list].as_array()?.iter().map(item).collect()
}
