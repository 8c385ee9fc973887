//! Puts a reply together from its chunks, and logs it in a form that can be sent back.

use std::collections::HashSet;

use serde_json::Value;

use super::recording::StreamRecorder;
use crate::core::agent::Step;
use crate::core::llm::{Chunk, FinishReason};
use crate::core::session::now;
use crate::log::{
    AssistantAttempt, AssistantMessage, Block, CallId, Failure, FailureCode, Message, Millis,
    Request, Role, Source, ToolCall, Usage,
};
use crate::seams::cost::Used;

/// A million tokens, which is over twice what any model is allowed to write.
const MAX_BYTES: usize = 4 << 20;
const MAX_RUNS: usize = 10_000;

pub struct ReplyBuilder {
    request: Request,
    reasoning: String,
    text: String,
    calls: Vec<ToolCall>,
    bytes: usize,
    usage: Option<Usage>,
    finish: Option<FinishReason>,
    replay_state: Option<Value>,
    recording: StreamRecorder,
}

impl ReplyBuilder {
    pub fn new(request: &Request) -> Self {
        Self {
            request: request.clone(),
            reasoning: String::new(),
            text: String::new(),
            calls: Vec::new(),
            bytes: 0,
            usage: None,
            finish: None,
            replay_state: None,
            recording: StreamRecorder::default(),
        }
    }

    pub fn push(&mut self, chunk: &Chunk, time: Millis) -> Result<(), Failure> {
        self.recording.push(chunk, time);
        match chunk {
            Chunk::TextDelta { text } => {
                self.bytes += text.len();
                self.text += text;
            }
            Chunk::ReasoningDelta { text } => {
                self.bytes += text.len();
                self.reasoning += text;
            }
            Chunk::TextWasReasoning => self.reasoning += &std::mem::take(&mut self.text),
            Chunk::ToolCallDelta { index, call } => {
                self.bytes += call.id.0.len() + call.name.len() + call.arguments.len();
                self.add_to_call(*index, call);
            }
            Chunk::Usage { usage } => self.usage = Some(*usage),
            Chunk::Finish { reason, replay_state } => {
                self.finish = Some(reason.clone());
                self.replay_state.clone_from(replay_state);
            }
        }
        if self.bytes > MAX_BYTES || self.recording.runs() > MAX_RUNS {
            let message = "the reply passed 4 MiB or 10,000 blocks, and was stopped; \
                set `maxTokens` for this model";
            return Err(Failure::new(FailureCode::Other("REPLY_TOO_LONG".to_owned()), message));
        }
        Ok(())
    }

    fn add_to_call(&mut self, index: usize, delta: &ToolCall) {
        match self.calls.get_mut(index) {
            Some(call) => call.absorb(delta),
            None => self.calls.push(delta.clone()),
        }
    }

    /// Whether a stream that has ended amounts to a reply.
    pub fn check(&self) -> Result<(), Failure> {
        let empty = self.text.trim().is_empty() && self.calls.is_empty();
        match self.finish {
            None => Err(Failure::new(FailureCode::StreamClosed, "the reply broke off")),
            Some(FinishReason::Stop) if empty => Err(Failure::new(
                FailureCode::EmptyResponse,
                "the model gave no answer and no call",
            )),
            Some(_) => Ok(()),
        }
    }

    pub fn is_cut_off(&self) -> bool {
        self.finish == Some(FinishReason::MaxTokens)
    }

    pub fn log_whole(mut self, step: &Step) -> Vec<ToolCall> {
        self.make_ids_unique(step);
        let calls = self.calls.clone();
        self.log(step, |record| record);
        calls
    }

    /// Keeps what the user saw. Calls that were still being written are dropped.
    pub fn log_interrupted(mut self, step: &Step) {
        self.calls.clear();
        if !self.text.is_empty() || !self.reasoning.is_empty() {
            self.log(step, |record| AssistantMessage { interrupted: true, ..record });
        }
    }

    fn log(self, step: &Step, mark: fn(AssistantMessage) -> AssistantMessage) {
        let agent = step.agent.clone();
        let config = self.request.header.config.clone();
        let record = mark(self.into_record(step));
        agent.session().append(&record);
        let usage = record.usage.unwrap_or_default();
        step.agent.ctx().emit(&Used { agent, at: Some(step.at), purpose: None, config, usage });
    }

    pub fn log_failed(self, step: &Step, failure: &Failure) {
        let stream = self.recording.ending_in(failure, now());
        step.agent.session().append(&AssistantAttempt { at: step.at, stream });
    }

    /// Some servers give no ids, and some count from `call_0` in every reply.
    fn make_ids_unique(&mut self, step: &Step) {
        let mut seen = HashSet::new();
        for call in &mut self.calls {
            let taken = step.agent.session().history(|history| history.has_call(&call.id));
            let is_blank = call.id.0.trim().is_empty();
            if taken || is_blank || !seen.insert(call.id.clone()) {
                // Nine letters and digits is the one form that every provider takes back.
                call.id = CallId(std::iter::repeat_with(fastrand::alphanumeric).take(9).collect());
            }
        }
    }

    fn into_record(self, step: &Step) -> AssistantMessage {
        let usage = self.usage.unwrap_or_else(|| Usage::estimate(&self.request, self.bytes));
        let cut_off = self.is_cut_off();
        let mut content = Vec::new();
        if !self.reasoning.is_empty() {
            content.push(Block::Reasoning { text: self.reasoning });
        }
        if !self.text.is_empty() {
            content.push(Block::Text { text: self.text });
        }
        content.extend(self.calls.into_iter().map(Block::ToolCall));
        let config = &self.request.header.config;
        let source = Source::Model {
            provider: config.provider.clone(),
            model: config.model.clone(),
            replay_state: self.replay_state,
        };
        AssistantMessage {
            at: step.at,
            message: Message::new(Role::Assistant, content, source),
            usage: Some(usage),
            stream: self.recording.finish(),
            interrupted: false,
            cut_off,
        }
    }
}
