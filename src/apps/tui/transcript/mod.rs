//! The conversation as the user sees it: a fold over the log, with what streams in between.

mod card;
mod changed;
mod detail;
mod heading;
mod looks;
mod pager;
mod printer;
mod replay;
mod turn;
mod view;
mod writing;

use std::collections::VecDeque;

pub use self::card::{ToolCard, body_rows};
use self::changed::{ChangedFiles, PendingChanges};
pub use self::detail::Detail;
pub use self::pager::{PagedEntries, PagerRequest, Reader, TranscriptDialog};
pub use self::printer::Printer;
pub use self::turn::RunningTurn;
use self::turn::TurnSummary;
pub use self::writing::CallBeingWritten;
use crate::core::agent::{InboxSpliced, Queue};
use crate::core::llm::{Chunk, RetryScheduled, RetryStarted};
use crate::log::{
    AssistantAttempt, AssistantMessage, CallId, Card, EndReason, Event, InnerCalled, InnerFinished,
    Message, Millis, Source, StepStart, ToolCalled, ToolFinished, TurnEnd, TurnStart, Usage,
    UserMessage,
};
use crate::seams::compaction::{CompactionEnd, CompactionStart};
use crate::seams::cost::Cost;

#[derive(Clone)]
pub enum TranscriptEntry {
    Banner {
        folder: String,
    },
    User(String),
    Reasoning(Passage),
    Answer(Passage),
    Tool(Box<ToolCard>),
    /// Changes that no card can be named for, such as a subagent's.
    Changed(ChangedFiles),
    Notice {
        tone: Tone,
        text: String,
    },
    Summary(TurnSummary),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Info,
    Warning,
    Error,
}

/// Text from the model.
#[derive(Clone)]
pub struct Passage {
    pub text: String,
    /// Unknown for one that is read back from the log.
    since: Option<Millis>,
    until: Option<Millis>,
    /// Its reply broke off, and was asked for again.
    pub retried: bool,
}

impl TranscriptEntry {
    /// Whether it may still change.
    fn is_open(&self) -> bool {
        match self {
            Self::Reasoning(passage) | Self::Answer(passage) => passage.until.is_none(),
            Self::Tool(card) => card.is_running(),
            _ => false,
        }
    }
}

#[derive(Default)]
pub struct Transcript {
    /// Tells a printer that this is not the transcript that it was printing.
    edition: u64,
    entries: VecDeque<TranscriptEntry>,
    /// How many older entries were let go, with one for all that were never read. An entry's number
    /// counts them too.
    dropped: usize,
    /// The number of the first entry worth printing. The earlier ones are for the pager.
    opening: usize,
    turn: Option<RunningTurn>,
    /// The reply under way has come as chunks, so its logged message is no news.
    streamed: bool,
    /// The number of the first entry of the reply that has streamed and is not logged as whole.
    reply_from: Option<usize>,
    /// The number of the notice that tells of the latest retry.
    retry_notice: Option<usize>,
    pending: PendingChanges,
    /// The last turn broke off after it had taken in what it was asked.
    can_try_again: bool,
    usage: Option<Usage>,
    waiting: Vec<(Queue, String)>,
}

impl Transcript {
    /// How many entries are kept in memory.
    const KEPT: usize = 2000;
    /// How many entries of a resumed session are printed again.
    const REPRINTED: usize = 40;

    pub fn replace_with(&mut self, next: Self) {
        *self = Self { edition: self.edition + 1, ..next };
    }

    pub fn edition(&self) -> u64 {
        self.edition
    }

    pub fn entries(&self) -> impl DoubleEndedIterator<Item = &TranscriptEntry> {
        self.entries.iter()
    }

    pub fn is_whole(&self) -> bool {
        self.dropped == 0
    }

    pub fn turn(&self) -> Option<&RunningTurn> {
        self.turn.as_ref()
    }

    /// Whether an entry is still growing.
    pub fn is_moving(&self) -> bool {
        self.entries.iter().rev().take(64).any(TranscriptEntry::is_open)
    }

    pub fn can_try_again(&self) -> bool {
        self.can_try_again
    }

    /// For when the turn has been asked for again, and has yet to start.
    pub fn forget_failure(&mut self) {
        self.can_try_again = false;
    }

    pub fn is_streaming(&self) -> bool {
        self.streamed
    }

    /// That of the last reply.
    pub fn usage(&self) -> Option<Usage> {
        self.usage
    }

    /// What the user has sent and the model has not yet seen.
    pub fn waiting(&self) -> impl Iterator<Item = (Queue, &str)> {
        let users = self.waiting.iter().filter(|(_, text)| !text.is_empty());
        users.map(|(queue, text)| (*queue, text.as_str()))
    }

    pub fn push(&mut self, entry: TranscriptEntry) {
        self.entries.push_back(entry);
    }

    /// Keeps memory flat however long the session runs.
    pub fn trim(&mut self) {
        self.keep_last(Self::KEPT);
    }

    fn keep_last(&mut self, count: usize) {
        let excess = self.entries.len().saturating_sub(count);
        self.entries.drain(..excess);
        self.dropped += excess;
    }

    pub fn card(&mut self, id: &CallId) -> Option<&mut ToolCard> {
        self.entries.iter_mut().rev().find_map(|entry| match entry {
            TranscriptEntry::Tool(card) => card.find(id),
            _ => None,
        })
    }

    /// For when nothing is left that could finish them.
    pub fn interrupt_cards(&mut self, now: Millis) {
        for entry in &mut self.entries {
            if let TranscriptEntry::Tool(card) = entry
                && card.is_running()
            {
                card.finish(Err("interrupted".to_owned()), now);
            }
        }
    }

    pub fn chunk(&mut self, chunk: &Chunk, now: Millis) {
        if !std::mem::replace(&mut self.streamed, true) {
            self.reply_from = Some(self.end());
        }
        let new = |text: &String| Passage {
            text: text.clone(),
            since: Some(now),
            until: None,
            retried: false,
        };
        let entry = match (chunk, self.open_passage()) {
            (Chunk::TextDelta { text }, Some(TranscriptEntry::Answer(open)))
            | (Chunk::ReasoningDelta { text }, Some(TranscriptEntry::Reasoning(open))) => {
                return open.text += text;
            }
            (Chunk::TextDelta { text } | Chunk::ReasoningDelta { text }, _)
                if text.trim().is_empty() =>
            {
                return;
            }
            (Chunk::TextDelta { text }, _) => TranscriptEntry::Answer(new(text)),
            (Chunk::ReasoningDelta { text }, _) => TranscriptEntry::Reasoning(new(text)),
            (Chunk::TextWasReasoning, _) => return self.close_passage(now),
            (Chunk::ToolCallDelta { index, call }, _) => {
                if let Some(turn) = &mut self.turn {
                    turn.writing.get_or_insert_default().add(*index, call);
                }
                if !call.name.is_empty() {
                    self.close_passage(now);
                }
                return;
            }
            _ => return,
        };
        self.close_passage(now);
        self.push(entry);
    }

    pub fn apply(&mut self, event: &Event) {
        if event.replaces() {
            return;
        }
        let time = event.time;
        self.follow_checkpoints(event);
        if let Some(TurnStart { turn }) = event.read() {
            self.pending = PendingChanges::default();
            self.can_try_again = false;
            self.turn = Some(RunningTurn::new(turn, time));
        } else if event.is::<StepStart>() || event.is::<AssistantAttempt>() {
            self.end_reply(time);
        } else if let Some(UserMessage(message)) = event.read() {
            if let Some(turn) = &mut self.turn {
                turn.has_input = true;
            }
            if message.source == Source::User {
                let images = message.images().map(|image| format!("\n[{image}]"));
                self.push(TranscriptEntry::User(message.text() + &images.collect::<String>()));
            }
        } else if let Some(AssistantMessage { message, usage, .. }) = event.read() {
            if !self.end_reply(time) {
                self.add_reply(&message, time);
            }
            self.reply_from = None;
            self.usage = usage.or(self.usage);
            if let Some(turn) = &mut self.turn {
                turn.has_reply = true;
            }
        } else if let Some(Cost { usd, .. }) = event.read() {
            if let Some(turn) = &mut self.turn {
                turn.add_cost(usd);
            }
        } else if let Some(ToolCalled { call_id, name, title, .. }) = event.read() {
            self.push(TranscriptEntry::Tool(Box::new(ToolCard::new(call_id, name, title, time))));
        } else if let Some(result) = event.read() {
            self.add_result(result, time);
        } else if let Some(InnerCalled { root_call_id, sub_call_id, name, title, .. }) =
            event.read()
        {
            if let Some(outer) = self.card(&root_call_id) {
                outer.nest(ToolCard::new(sub_call_id, name, title, time));
            }
        } else if let Some(inner) = event.read::<InnerFinished>() {
            let text = inner.text();
            self.finish_card(&inner.call.sub_call_id, (text, inner.is_error), inner.meta, time);
        } else if let Some(retry) = event.read() {
            self.add_retry(&retry, time);
        } else if event.is::<RetryStarted>() {
            if let Some(turn) = &mut self.turn {
                turn.retry_at = None;
            }
        } else if let Some(start) = event.read::<CompactionStart>() {
            self.push(TranscriptEntry::Notice { tone: Tone::Info, text: start.news().to_owned() });
        } else if let Some(end) = event.read() {
            self.add_compaction(&end);
        } else if let Some(splice) = event.read() {
            self.splice_waiting(splice);
        } else if let Some(TurnEnd { reason, .. }) = event.read() {
            self.end_turn(&reason, time);
        }
    }

    fn end(&self) -> usize {
        self.dropped + self.entries.len()
    }

    fn entry(&self, number: usize) -> Option<&TranscriptEntry> {
        self.entries.get(number.checked_sub(self.dropped)?)
    }

    /// Whether it is the notice of a retry, which the next retry would replace.
    fn is_latest_retry(&self, number: usize) -> bool {
        self.retry_notice == Some(number) && number + 1 == self.end() && self.turn.is_some()
    }

    fn end_turn(&mut self, reason: &EndReason, time: Millis) {
        self.end_reply(time);
        self.reply_from = None;
        let failed = matches!(reason, EndReason::Error { .. });
        let tone = if failed { Tone::Error } else { Tone::Warning };
        self.entries.extend(reason.trouble().map(|text| TranscriptEntry::Notice { tone, text }));
        let Some(turn) = self.turn.take() else { return };
        let crashed = *reason == EndReason::Interrupted;
        self.can_try_again = (failed || crashed) && turn.has_input;
        // Only a turn that was cut short has its last checkpoint logged after its end.
        if *reason == EndReason::Completed || crashed {
            self.pending = PendingChanges::default();
        }
        // The end of a turn that crashed is logged on resuming, so its time says nothing.
        if turn.has_reply && !crashed {
            self.pending.hold(self.end());
            self.push(TranscriptEntry::Summary(turn.summary(time)));
        }
    }

    fn open_passage(&mut self) -> Option<&mut TranscriptEntry> {
        let is_passage = |entry: &&mut TranscriptEntry| {
            matches!(entry, TranscriptEntry::Answer(_) | TranscriptEntry::Reasoning(_))
        };
        self.entries.iter_mut().rev().find(is_passage).filter(|entry| entry.is_open())
    }

    fn close_passage(&mut self, now: Millis) {
        if let Some(TranscriptEntry::Answer(passage) | TranscriptEntry::Reasoning(passage)) =
            self.open_passage()
        {
            passage.until = Some(now);
        }
    }

    /// Says whether the reply was shown as it streamed.
    fn end_reply(&mut self, now: Millis) -> bool {
        self.close_passage(now);
        if let Some(turn) = &mut self.turn {
            turn.writing = None;
        }
        std::mem::take(&mut self.streamed)
    }

    fn add_reply(&mut self, message: &Message, time: Millis) {
        let whole = |text: String| {
            (!text.trim().is_empty()).then_some(Passage {
                text,
                since: None,
                until: Some(time),
                retried: false,
            })
        };
        self.entries.extend(whole(message.reasoning()).map(TranscriptEntry::Reasoning));
        self.entries.extend(whole(message.text()).map(TranscriptEntry::Answer));
    }

    fn add_result(&mut self, finished: ToolFinished, time: Millis) {
        let Some(result) = finished.message.result() else { return };
        let id = &result.tool_call_id;
        // Nobody knows how long such a call ran.
        let began = self.card(id).filter(|_| finished.is_repair()).map(|card| card.since);
        let told = (result.text(), result.is_error);
        self.finish_card(id, told, finished.meta, began.unwrap_or(time));
    }

    fn finish_card(&mut self, id: &CallId, (text, failed): (String, bool), meta: Card, at: Millis) {
        if let Some(turn) = &mut self.turn {
            turn.add_card(&meta);
        }
        self.expect_changes(id, &meta);
        if let Some(card) = self.card(id) {
            card.note.clone_from(&meta.note);
            card.finish(if failed { Err(text) } else { Ok((text, meta)) }, at);
        }
    }

    fn add_retry(&mut self, retry: &RetryScheduled, time: Millis) {
        let broken = self.reply_from.take().map_or(0, |from| self.end() - from);
        for entry in self.entries.iter_mut().rev().take(broken) {
            if let TranscriptEntry::Answer(passage) = entry {
                passage.retried = true;
            }
        }
        let at = time.saturating_add_unsigned(retry.delay_ms);
        if let Some(turn) = &mut self.turn {
            turn.retry_at = Some(at);
        }
        let limit = retry.max_retries.map(|most| format!(" of {most}")).unwrap_or_default();
        let text = format!("{} (retry {}{limit})", retry.failure, retry.retry);
        if self.end().checked_sub(1).is_some_and(|last| self.is_latest_retry(last)) {
            self.entries.pop_back();
        }
        self.retry_notice = Some(self.end());
        self.push(TranscriptEntry::Notice { tone: Tone::Warning, text });
    }

    fn add_compaction(&mut self, end: &CompactionEnd) {
        if end.shrank() {
            let input_tokens = end.tokens_after;
            self.usage = Some(Usage { input_tokens, estimated: true, ..Usage::default() });
        }
        let tone = if end.went_well() { Tone::Info } else { Tone::Warning };
        self.push(TranscriptEntry::Notice { tone, text: end.news() });
    }

    /// Plugins' messages hold their places as empty texts, since a splice counts them.
    fn splice_waiting(
        &mut self,
        InboxSpliced { target, start, removed_count, inserted, .. }: InboxSpliced,
    ) {
        let mut place = 0..;
        let removed = start..start.saturating_add(removed_count);
        self.waiting.retain(|(queue, _)| {
            *queue != target || place.next().is_some_and(|at| !removed.contains(&at))
        });
        let shown = |message: Message| {
            if message.source == Source::User { message.text() } else { String::new() }
        };
        self.waiting.extend(inserted.into_iter().map(|message| (target, shown(message))));
    }
}
