//! One short request, sent once and outside any session, and all that can be seen of its reply.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::TryStreamExt;

use crate::core::llm::{Adapter, Chunk, Chunks, SideRequest};
use crate::log::{
    Block, Failure, FailureCode, Message, ModelChoice, Role, Source, ToolCall, ToolSchema,
};

/// Room for a model that always thinks.
const MAX_TOKENS: u64 = 3072;
/// Stops a server that pays no heed to the cap.
const MOST_CHUNKS: usize = 20_000;

pub struct Probe<'a> {
    pub route: &'a dyn Adapter,
    pub choice: ModelChoice,
    pub tools: Vec<Arc<ToolSchema>>,
}

#[derive(Default)]
pub struct Seen {
    pub text: String,
    pub reasoning: String,
    /// It came as text, and only a closing tag showed it to be reasoning.
    pub has_late_reasoning: bool,
    /// The first that it made.
    pub call: Option<ToolCall>,
    pub pieces: usize,
    pub first_after: Duration,
    pub has_usage: bool,
    /// What the route changed about its requests to have this one taken.
    pub mended: Vec<String>,
    replay_state: Option<serde_json::Value>,
}

impl Probe<'_> {
    pub async fn send(&self, messages: &[Message]) -> Result<Seen, Failure> {
        let mut system = Message::context("doctor", "You are being tested. Be brief.");
        system.role = Role::System;
        let aside = SideRequest {
            choice: self.choice.clone(),
            messages: [&system].into_iter().chain(messages).cloned().map(Arc::new).collect(),
            tools: self.tools.clone(),
            max_tokens: Some(MAX_TOKENS),
        };
        let mut mended = Vec::new();
        loop {
            let (request, since) = (aside.request(self.route)?, Instant::now());
            match self.route.stream(&request).await {
                Ok(chunks) => return Seen { mended, ..Seen::default() }.watch(chunks, since).await,
                Err(failure) => {
                    mended.push(self.route.mend(&request, &failure).await.ok_or(failure)?)
                }
            }
        }
    }
}

impl Seen {
    async fn watch(mut self, mut chunks: Chunks, since: Instant) -> Result<Self, Failure> {
        while let Some(chunk) = chunks.try_next().await? {
            match chunk {
                Chunk::TextDelta { text } => self.text += &text,
                Chunk::ReasoningDelta { text } => self.reasoning += &text,
                Chunk::TextWasReasoning => {
                    self.reasoning += &std::mem::take(&mut self.text);
                    self.has_late_reasoning = true;
                }
                Chunk::ToolCallDelta { index: 0, call } => self.add_to_call(call),
                Chunk::ToolCallDelta { .. } => {}
                Chunk::Usage { .. } => {
                    self.has_usage = true;
                    continue;
                }
                Chunk::Finish { replay_state, .. } => return Ok(Self { replay_state, ..self }),
            }
            self.pieces += 1;
            match self.pieces {
                1 => self.first_after = since.elapsed(),
                MOST_CHUNKS => break,
                _ => {}
            }
        }
        Err(Failure::new(FailureCode::StreamClosed, "the reply did not come to an end"))
    }

    fn add_to_call(&mut self, delta: ToolCall) {
        match &mut self.call {
            Some(call) => call.absorb(&delta),
            none => *none = Some(delta),
        }
    }

    /// As it would be sent back.
    pub fn into_message(self, ModelChoice { provider, model, .. }: ModelChoice) -> Message {
        let reasoning =
            (!self.reasoning.is_empty()).then_some(Block::Reasoning { text: self.reasoning });
        let text = (!self.text.is_empty()).then_some(Block::Text { text: self.text });
        let content = [reasoning, text, self.call.map(Block::ToolCall)].into_iter().flatten();
        let source = Source::Model { provider, model, replay_state: self.replay_state };
        Message::new(Role::Assistant, content.collect(), source)
    }
}
