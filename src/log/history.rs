//! The fold from events to what the model sees. One event costs the same however long the log is.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::event::{Event, Record, Seq, SurfaceOp};
use super::message::{CallId, Message, Role};
use super::records::{
    AssistantMessage, HeaderChanged, StepEnd, StepId, StepStart, SystemMessage, ToolCalled,
    ToolFinished, TurnEnd, TurnStart, UserMessage,
};
use super::request::{Request, RequestHeader};

#[derive(Debug, thiserror::Error)]
pub enum FoldError {
    #[error("expected event {expected} and found event {found}")]
    Gap { expected: Seq, found: Seq },
    #[error("malformed event: {0}")]
    Malformed(#[from] serde_json::Error),
    #[error("the event replaces messages that are not in the history")]
    NoSuchSpan,
}

#[derive(Clone, Default)]
pub struct History {
    next_seq: Seq,
    nodes: Vec<HistoryNode>,
    header: Option<Arc<RequestHeader>>,
    /// The newest event of each type, which is all that most state needs, and their number.
    latest: HashMap<String, (Arc<Event>, u64)>,
    call_ids: HashSet<CallId>,
    pub(super) open: OpenWork,
}

#[derive(Clone)]
struct HistoryNode {
    seq: Seq,
    message: Arc<Message>,
}

/// What has begun and not ended.
#[derive(Clone, Default)]
pub(super) struct OpenWork {
    pub turn: Option<u32>,
    pub step: Option<StepId>,
    pub calls: Vec<OpenCall>,
}

#[derive(Clone)]
pub(super) struct OpenCall {
    pub at: StepId,
    pub id: CallId,
    pub started: bool,
}

impl History {
    /// On `Err` nothing has changed.
    pub fn apply(&mut self, event: &Arc<Event>) -> Result<(), FoldError> {
        if event.seq != self.next_seq {
            return Err(FoldError::Gap { expected: self.next_seq, found: event.seq });
        }
        match event.kind.as_str() {
            TurnStart::TYPE => self.open.turn = Some(event.decode::<TurnStart>()?.turn),
            TurnEnd::TYPE => self.open.turn = None,
            StepStart::TYPE => self.open.step = Some(event.decode::<StepStart>()?.0),
            StepEnd::TYPE => self.open.step = None,
            HeaderChanged::TYPE => {
                self.header = Some(Arc::new(event.decode::<HeaderChanged>()?.header));
            }
            SystemMessage::TYPE => self.place(event, event.decode::<SystemMessage>()?.message)?,
            UserMessage::TYPE => self.place(event, event.decode::<UserMessage>()?.0)?,
            AssistantMessage::TYPE => self.reply(event)?,
            ToolCalled::TYPE => {
                let id = event.decode::<ToolCalled>()?.call_id;
                if let Some(call) = self.open.calls.iter_mut().find(|call| call.id == id) {
                    call.started = true;
                }
            }
            ToolFinished::TYPE => self.answer(event)?,
            _ => {}
        }
        self.next_seq += 1;
        match self.latest.get_mut(&event.kind) {
            Some((newest, count)) => {
                *newest = event.clone();
                *count += 1;
            }
            None => {
                self.latest.insert(event.kind.clone(), (event.clone(), 1));
            }
        }
        Ok(())
    }

    fn reply(&mut self, event: &Event) -> Result<(), FoldError> {
        let AssistantMessage { at, message, .. } = event.decode()?;
        let ids: Vec<_> = message.calls().map(|call| call.id.clone()).collect();
        self.place(event, message)?;
        self.call_ids.extend(ids.iter().cloned());
        self.open.calls.extend(ids.into_iter().map(|id| OpenCall { at, id, started: false }));
        Ok(())
    }

    /// A result that answers no open call would make every later request invalid, so it is dropped.
    fn answer(&mut self, event: &Event) -> Result<(), FoldError> {
        let message = event.decode::<ToolFinished>()?.message;
        if !event.replaces() {
            let id = message.result().map(|result| &result.tool_call_id);
            let Some(index) = self.open.calls.iter().position(|call| Some(&call.id) == id) else {
                return Ok(());
            };
            self.open.calls.remove(index);
        }
        self.place(event, message)
    }

    fn place(&mut self, event: &Event, message: Message) -> Result<(), FoldError> {
        let node = HistoryNode { seq: event.seq, message: Arc::new(message) };
        let Some(SurfaceOp::Replace(span)) = event.surface_op else {
            self.nodes.push(node);
            return Ok(());
        };
        let position = |seq| self.nodes.iter().position(|node| node.seq == seq);
        match (position(span.start_seq), position(span.end_seq)) {
            (Some(start), Some(end)) if start <= end => {
                self.nodes.splice(start..=end, [node]);
                Ok(())
            }
            _ => Err(FoldError::NoSuchSpan),
        }
    }

    pub fn next_seq(&self) -> Seq {
        self.next_seq
    }

    /// What the model sees, oldest first.
    pub fn messages(&self) -> impl DoubleEndedIterator<Item = &Arc<Message>> {
        self.placed().map(|(_, message)| message)
    }

    /// The same messages as [`Self::messages`], each with the event that put it there.
    pub fn placed(&self) -> impl DoubleEndedIterator<Item = (Seq, &Arc<Message>)> {
        let seen = self.nodes.iter().filter(|node| !node.message.content.is_empty());
        seen.map(|node| (node.seq, &node.message))
    }

    pub fn is_in_turn(&self) -> bool {
        self.open.turn.is_some()
    }

    /// The system prompt in force, and the event that a new one must replace.
    pub fn system_prompt(&self) -> Option<(Seq, &Message)> {
        let node = self.nodes.first().filter(|node| node.message.role == Role::System)?;
        Some((node.seq, &node.message))
    }

    pub fn header(&self) -> Option<&RequestHeader> {
        self.header.as_deref()
    }

    /// The request that the log stands for. There is none before the first header.
    pub fn request(&self) -> Option<Request> {
        Some(Request { header: self.header.clone()?, messages: self.messages().cloned().collect() })
    }

    /// The newest record of a type.
    pub fn latest<R: Record>(&self) -> Option<R> {
        let (event, _) = self.latest.get(R::TYPE)?;
        event.read()
    }

    /// Like [`Self::latest`], for a limit that must not lapse because its event cannot be read.
    pub fn latest_or<R: Record>(&self, if_unreadable: R) -> Option<R> {
        let (event, _) = self.latest.get(R::TYPE)?;
        Some(event.read().unwrap_or(if_unreadable))
    }

    /// Where the newest record of a type is.
    pub fn latest_seq<R: Record>(&self) -> Option<Seq> {
        self.latest.get(R::TYPE).map(|(event, _)| event.seq)
    }

    /// How many records of a type there have been.
    pub fn count<R: Record>(&self) -> u64 {
        self.latest.get(R::TYPE).map_or(0, |(_, count)| *count)
    }

    pub fn has_call(&self, id: &CallId) -> bool {
        self.call_ids.contains(id)
    }
}
