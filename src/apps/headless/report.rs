//! What a headless run prints, as a fold over its events.

use std::mem;

use super::Update;
use crate::core::llm::RetryScheduled;
use crate::log::{
    AssistantMessage, EndReason, Event, InnerCalled, SessionId, ToolCalled, ToolFinished, TurnEnd,
    TurnStart, UserMessage, WholeText,
};
use crate::seams::compaction::CompactionEnd;
use crate::seams::cost::Tally;
use crate::seams::launch::Exit;
use crate::seams::run::{RUN_REMINDER, RunEnded};
use crate::seams::subagents::ChildActed;
use crate::support::text::printable;
use crate::support::words::counted;

#[derive(PartialEq)]
pub enum Format {
    Answer,
    /// An answer that must fit a schema, so that nothing may be added to it.
    Structured,
    /// The log's events, one JSON object to a line.
    Events,
}

pub struct Report {
    format: Format,
    stdout: String,
    stderr: String,
    /// Resuming logs the repair of an earlier turn, which is not this run's news.
    started: bool,
    reasoning: bool,
    pub answer: Option<String>,
    /// What the model had answered when it was reminded. It stands until the model makes a call.
    answer_before_reminder: Option<String>,
    whole_text: WholeText,
    end: Option<EndReason>,
    exit: Option<Exit>,
    tally: Tally,
}

impl Report {
    pub fn new(format: Format) -> Self {
        Self {
            format,
            stdout: String::new(),
            stderr: String::new(),
            started: false,
            reasoning: false,
            answer: None,
            answer_before_reminder: None,
            whole_text: WholeText::default(),
            end: None,
            exit: None,
            tally: Tally::default(),
        }
    }

    /// Of a subagent there is only what the log of `own` tells.
    pub fn update(&mut self, own: &SessionId, update: Update) {
        match update {
            Update::Reasoning(text) => {
                if !self.reasoning {
                    self.say("reasoning:");
                    self.reasoning = true;
                }
                self.stderr += &printable(&text);
            }
            Update::News(text) => self.say(&text),
            Update::Logged(session, _) if session != *own => {}
            Update::Logged(_, event) => {
                if self.format == Format::Events
                    && let Ok(line) = serde_json::to_string(&event)
                {
                    self.stdout.extend([&line, "\n"]);
                }
                self.started |= event.is::<TurnStart>();
                if self.started && !event.replaces() {
                    self.tally.add(&event);
                    self.narrate(&event);
                }
            }
        }
    }

    pub fn notices(&mut self, notices: Vec<String>) {
        for notice in notices {
            self.say(&notice);
        }
    }

    fn narrate(&mut self, event: &Event) {
        if let Some(reply) = event.read::<AssistantMessage>() {
            self.take_reply(&reply);
        } else if let Some(UserMessage(message)) = event.read() {
            if message.is_from(RUN_REMINDER) {
                self.answer_before_reminder = self.answer.clone();
            }
        } else if let Some(ToolCalled { name, title, .. }) = event.read() {
            self.say(format!("{name} {}", first_line(&title)).trim_end());
        } else if let Some(ToolFinished { message, error, meta, .. }) = event.read() {
            match (error, message.result()) {
                (Some(_), Some(result)) => self.say(&format!("  {}", first_line(&result.text()))),
                _ if meta.failed => self.say(&format!("  {}", meta.summary)),
                _ => {}
            }
            if !meta.note.is_empty() {
                self.say(&format!("  {}", meta.note.lines().next().unwrap_or_default()));
            }
        } else if let Some(InnerCalled { name, title, .. }) = event.read() {
            self.say(format!("  {name} {}", first_line(&title)).trim_end());
        } else if let Some(ChildActed { agent, act }) = event.read() {
            self.say(&format!("  {agent}: {}", first_line(&act)));
        } else if let Some(RetryScheduled { retry, delay_ms, failure, .. }) = event.read() {
            self.say(&format!("retry {retry} in {:.1}s: {failure}", delay_ms as f64 / 1000.0));
        } else if let Some(end) = event.read::<CompactionEnd>() {
            self.say(&end.news());
        } else if let Some(TurnEnd { reason, .. }) = event.read() {
            self.end = Some(reason);
        }
    }

    fn take_reply(&mut self, reply: &AssistantMessage) {
        self.end_reasoning();
        let text = self.whole_text.add(reply);
        let has_calls = reply.message.calls().next().is_some();
        if (has_calls || self.format == Format::Structured)
            && let Some(replaced) = self.answer_before_reminder.take()
        {
            self.say(replaced.trim());
        }
        if text.trim().is_empty() {
            return;
        }
        if has_calls {
            self.say(text.trim());
            return;
        }
        self.answer = match &self.answer_before_reminder {
            Some(earlier) if !repeats(&text, earlier.trim()) => {
                Some(format!("{}\n\n{text}", earlier.trim_end()))
            }
            _ => Some(text),
        };
    }

    pub fn finish(&mut self, RunEnded { answer, shortfalls, .. }: RunEnded) {
        self.end_reasoning();
        if self.format != Format::Events
            && let Some(answer) = &answer
        {
            self.stdout.extend([printable(answer).trim_end_matches('\n'), "\n"]);
        }
        if let Some(total) = self.tally.total() {
            let Tally { steps, input, cached, output, .. } = self.tally;
            let steps = counted(steps as usize, ["step", "steps"]);
            self.say(&format!(
                "{total} for {steps}: {input} tokens in ({cached} cached), {output} out"
            ));
        }
        let troubles =
            Vec::from_iter(self.end.iter().filter_map(EndReason::trouble).chain(shortfalls));
        self.exit = Some(if troubles.is_empty() { Exit::Success } else { Exit::Failure });
        self.notices(troubles);
    }

    /// What is due on stdout and on stderr.
    pub fn take(&mut self) -> (String, String) {
        (mem::take(&mut self.stdout), mem::take(&mut self.stderr))
    }

    /// `None` until it has finished.
    pub fn exit(&self) -> Option<Exit> {
        self.exit
    }

    fn say(&mut self, text: &str) {
        self.end_reasoning();
        self.stderr.extend(["dsh: ", &printable(text), "\n"]);
    }

    fn end_reasoning(&mut self) {
        if mem::take(&mut self.reasoning) {
            self.stderr.push('\n');
        }
    }
}

/// A single word, such as a number, may turn up by chance, so it counts only at the start of a line.
fn repeats(later: &str, earlier: &str) -> bool {
    if earlier.contains(char::is_whitespace) {
        return later.contains(earlier);
    }
    let mut rests = later.lines().filter_map(|line| line.trim_start().strip_prefix(earlier));
    rests.any(|rest| !rest.starts_with(char::is_alphanumeric))
}

fn first_line(text: &str) -> &str {
    let line = text.trim_start().lines().next().unwrap_or_default();
    &line[..line.floor_char_boundary(200)]
}
