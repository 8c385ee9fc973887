//! A reply's events as chunks.

use serde_json::{Value, json};

use super::calls::PartialCalls;
use super::signatures::ReplySignatures;
use super::wire::{CompletionsWire, ReasoningField};
use crate::core::llm::{Chunk, FinishReason};
use crate::log::{Failure, FailureCode, Usage};
use crate::plugins::llm::protocol::ParallelCalls;
use crate::plugins::llm::protocol::ending::ending;
use crate::plugins::llm::protocol::lenient_json::{self, items, text};
use crate::plugins::llm::transport::{Decoder, ReplyProgress, ServerEvent};

#[derive(Default)]
pub struct ReplyDecoder {
    finish_optional: bool,
    parallel_calls: ParallelCalls,
    progress: ReplyProgress,
    calls: PartialCalls,
    has_content: bool,
    signatures: ReplySignatures,
    usage: Option<Usage>,
    cut_off: bool,
    /// LiteLLM passes on why Claude refused in the event before the finish reason.
    stop_details: Option<Value>,
}

impl ReplyDecoder {
    pub fn new(wire: &CompletionsWire) -> Self {
        let CompletionsWire { finish_optional, parallel_tool_calls, .. } = *wire;
        Self {
            finish_optional,
            parallel_calls: ParallelCalls(parallel_tool_calls),
            ..Self::default()
        }
    }

    fn ending(&self, choice: &Value) -> Result<Option<FinishReason>, Failure> {
        let carrier = self.stop_details.as_ref().unwrap_or(choice);
        // A gateway may put `stop` for a failure of the provider behind it, and pass on its word.
        for holder in [choice, &choice["provider_specific_fields"]] {
            if let Err(failure) = ending(text(&holder["native_finish_reason"]), carrier)
                && failure.code != FailureCode::incomplete()
            {
                return Err(failure);
            }
        }
        match ending(text(&choice["finish_reason"]), carrier) {
            Err(failure) if self.finish_optional && failure.code == FailureCode::incomplete() => {
                Ok(Some(FinishReason::Stop))
            }
            ending => ending,
        }
    }

    fn delta(&mut self, delta: &Value) -> Vec<Chunk> {
        let mut chunks = Vec::new();
        let passed_on = &delta["provider_specific_fields"];
        if passed_on["stop_details"].is_object() {
            self.stop_details = Some(passed_on.clone());
        }
        // Some servers send the same reasoning under two names.
        let reasoning = (ReasoningField::ALL.into_iter())
            .find_map(|field| Some((field, filled(&delta[field.name()])?)));
        if let Some((field, text)) = reasoning {
            self.signatures.field.get_or_insert(field);
            chunks.push(Chunk::ReasoningDelta { text });
        }
        for part in items(&delta["content"]).iter().chain(items(&delta["refusal"])) {
            let thoughts = items(&part["thinking"]).iter().filter_map(text_of);
            chunks.extend(thoughts.map(|text| Chunk::ReasoningDelta { text }));
            chunks.extend(text_of(part).map(|text| Chunk::TextDelta { text }));
        }
        let calls = [&delta["tool_calls"], &delta["function_call"]].map(items);
        let calls = calls.into_iter().find(|calls| !calls.is_empty()).unwrap_or_default();
        for call in calls {
            chunks.extend(self.calls.push(call));
            self.signatures.add_to_call(self.calls.last(), &call["extra_content"]);
        }
        self.signatures.add_delta(delta);
        chunks
    }
}

impl Decoder for ReplyDecoder {
    fn served_by(&mut self, server: &str) {
        self.parallel_calls.served_by(server);
    }

    fn event(&mut self, sent: &ServerEvent) -> Result<Vec<Chunk>, Failure> {
        let event = lenient_json::parse(sent)?;
        if sent.data == "[DONE]" {
            self.progress = ReplyProgress::Done;
        }
        let choice = &event["choices"][0];
        lenient_json::no_error(choice)?;
        let usages = [&event["usage"], &choice["usage"], &event["x_groq"]["usage"]];
        self.usage = usages.into_iter().filter(|it| it.is_object()).find_map(usage).or(self.usage);

        let mut chunks = self.delta(&choice["delta"]);
        // A whole message is an unstreamed answer, unless it only repeats what was streamed.
        if choice["message"].is_object() && chunks.is_empty() && !self.has_content {
            chunks = self.delta(&choice["message"]);
            if choice["delta"].is_null() {
                self.progress = ReplyProgress::Whole;
            }
        }
        self.has_content |= !chunks.is_empty();
        if let Some(ending) = self.ending(choice)? {
            self.progress = ReplyProgress::Whole;
            self.cut_off |= ending == FinishReason::MaxTokens;
        }
        if self.parallel_calls.cut(&mut chunks) {
            (self.progress, self.cut_off) = (ReplyProgress::Done, false);
        }
        Ok(chunks)
    }

    fn progress(&self) -> ReplyProgress {
        self.progress
    }

    fn finish(&mut self) -> Option<Vec<Chunk>> {
        if self.progress == ReplyProgress::Open && !self.finish_optional {
            return None;
        }
        let finish = Chunk::Finish {
            reason: if self.cut_off { FinishReason::MaxTokens } else { FinishReason::Stop },
            replay_state: (self.signatures != ReplySignatures::default())
                .then(|| json!(self.signatures)),
        };
        Some(self.usage.map(|usage| Chunk::Usage { usage }).into_iter().chain([finish]).collect())
    }
}

fn filled(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}

fn text_of(part: &Value) -> Option<String> {
    filled(part).or_else(|| filled(&part["text"]))
}

/// All zeros is how some servers say that they did not count.
fn usage(usage: &Value) -> Option<Usage> {
    let count =
        |paths: &[&str]| paths.iter().find_map(|path| Some(usage.pointer(path)?.as_f64()? as u64));
    let prompt = count(&["/prompt_tokens", "/input_tokens"]).filter(|&tokens| tokens > 0)?;
    let read = count(&[
        "/prompt_cache_hit_tokens",
        "/prompt_tokens_details/cached_tokens",
        "/cached_tokens",
        "/cache_read_input_tokens",
    ]);
    let written =
        count(&["/prompt_tokens_details/cache_write_tokens", "/cache_creation_input_tokens"]);
    let cached = read.unwrap_or(0).saturating_add(written.unwrap_or(0));
    Some(Usage {
        // A gateway that passes on Anthropic's counts leaves the cached tokens out of the prompt.
        input_tokens: prompt.checked_sub(cached).unwrap_or(prompt),
        output_tokens: count(&["/completion_tokens", "/output_tokens"]).unwrap_or(0),
        cache_read_tokens: read,
        cache_write_tokens: written,
        reasoning_tokens: count(&["/completion_tokens_details/reasoning_tokens"]),
        estimated: false,
    })
}
