//! Reasoning that a server left in the answer, between `<think>` tags.

use std::mem::take;

use serde_json::{Value, json};

use super::{ends_in_code, is_closed_model, partial_tag_at, quoted_spans, rewrite};
use crate::core::llm::{Chunk, Chunks};

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";

/// Turns such text into reasoning. Tags further on in an answer are its own words.
pub fn read_think_tags(chunks: Chunks, model: &str) -> Chunks {
    let mut reader = ThinkTags::new(model);
    rewrite(chunks, move |chunk| Ok(reader.push(chunk)))
}

#[derive(Default)]
pub struct ThinkTags {
    place: Place,
    /// Text that may be the start of a tag.
    held: String,
    has_tags: bool,
    has_own_reasoning: bool,
    /// The model has no chat template that could open a tag for it.
    is_closed_model: bool,
}

#[derive(Default)]
enum Place {
    #[default]
    Start,
    Thought,
    /// No tag opened this text, but a chat template may have written that one into the prompt.
    Unopened {
        passed: String,
    },
    /// That text has met a closing tag, which is held. It was reasoning only if more follows.
    Closed,
    AfterThought,
    Answer,
}

impl ThinkTags {
    pub fn new(model: &str) -> Self {
        Self { is_closed_model: is_closed_model(model), ..Self::default() }
    }

    pub fn push(&mut self, chunk: Chunk) -> Vec<Chunk> {
        let mut chunks = Vec::new();
        match chunk {
            Chunk::TextDelta { text } => {
                self.held += &text;
                while self.advance(&mut chunks) {}
            }
            Chunk::ReasoningDelta { .. } => {
                self.has_own_reasoning = true;
                chunks.push(chunk);
            }
            Chunk::Finish { reason, replay_state } => {
                self.release(self.held.len(), &mut chunks);
                chunks.push(Chunk::Finish { reason, replay_state: self.marked(replay_state) });
            }
            Chunk::ToolCallDelta { .. } => {
                if matches!(self.place, Place::Closed) {
                    chunks.push(Chunk::TextWasReasoning);
                    self.end_thought();
                    self.held.clear();
                }
                self.release(self.held.len(), &mut chunks);
                chunks.push(chunk);
            }
            Chunk::Usage { .. } | Chunk::TextWasReasoning => chunks.push(chunk),
        }
        chunks
    }

    /// Passes on what is certain. Returns whether the rest must be read again from a new place.
    fn advance(&mut self, chunks: &mut Vec<Chunk>) -> bool {
        match &self.place {
            Place::Start => {
                let start = self.held.trim_start();
                if let Some(thought) = start.strip_prefix(OPEN) {
                    self.held = thought.to_owned();
                    self.has_tags = true;
                    self.place = Place::Thought;
                } else if OPEN.starts_with(start) {
                    return false;
                } else if self.has_own_reasoning || self.is_closed_model {
                    self.place = Place::Answer;
                } else {
                    self.place = Place::Unopened { passed: String::new() };
                }
                true
            }
            Place::Thought | Place::Unopened { .. } => {
                let Some(end) = self.held.find(CLOSE) else {
                    self.release(partial_tag_at(&self.held, &[CLOSE]), chunks);
                    return false;
                };
                self.release(end, chunks);
                match &self.place {
                    Place::Unopened { passed } if is_mention(passed) => self.place = Place::Answer,
                    Place::Unopened { .. } => self.place = Place::Closed,
                    _ => self.end_thought(),
                }
                true
            }
            Place::Closed => {
                let after = self.held.strip_prefix(CLOSE).unwrap_or_default();
                if after.trim().is_empty() {
                    return false;
                }
                chunks.push(Chunk::TextWasReasoning);
                self.end_thought();
                true
            }
            Place::AfterThought => {
                self.held = self.held.trim_start().to_owned();
                if !self.held.is_empty() {
                    self.place = Place::Answer;
                }
                !self.held.is_empty()
            }
            Place::Answer => {
                self.release(self.held.len(), chunks);
                false
            }
        }
    }

    /// The held text starts with the closing tag.
    fn end_thought(&mut self) {
        self.held = self.held.strip_prefix(CLOSE).unwrap_or_default().to_owned();
        self.has_tags = true;
        self.place = Place::AfterThought;
    }

    fn release(&mut self, bytes: usize, chunks: &mut Vec<Chunk>) {
        if bytes == 0 {
            return;
        }
        let rest = self.held.split_off(bytes);
        let text = take(&mut self.held);
        self.held = rest;
        if let Place::Unopened { passed } = &mut self.place {
            *passed += &text;
        }
        chunks.push(match self.place {
            Place::Thought => Chunk::ReasoningDelta { text },
            _ => Chunk::TextDelta { text },
        });
    }

    /// Models such as MiniMax's need their reasoning back in the tags that it came in.
    fn marked(&self, state: Option<Value>) -> Option<Value> {
        if !self.has_tags || self.has_own_reasoning {
            return state;
        }
        let mut state = state.filter(Value::is_object).unwrap_or_else(|| json!({}));
        state["reasoningField"] = json!("think_tags");
        Some(state)
    }
}

/// Whether a closing tag after this text is being talked about.
fn is_mention(before: &str) -> bool {
    let quoted = quoted_spans(&format!("{before}{CLOSE}"));
    let is_quoted = ends_in_code(before) || quoted.iter().any(|span| span.contains(&before.len()));
    is_quoted || before.ends_with([' ', '"', '\'', '(', '*']) || before.contains(OPEN)
}
