//! A reply's events as chunks. They are read as loose JSON, since any field may be null, missing or
//! of another type on some server.

use serde_json::{Value, json};

use super::calls::Calls;
use super::wire::{ReasoningField, Wire};
use crate::plugins::llm::transport::{Decoder, Progress, ServerEvent, refusal};
use crate::seams::llm::{Chunk, FinishReason};
use crate::session::{Failure, FailureCode, Usage};

#[derive(Default)]
pub struct ReplyDecoder {
    finish_optional: bool,
    parallel_calls: Option<bool>,
    progress: Progress,
    calls: Calls,
    has_content: bool,
    reasoning_field: Option<ReasoningField>,
    usage: Option<Usage>,
    cut_off: bool,
}

impl ReplyDecoder {
    pub fn new(wire: &Wire) -> Self {
        let Wire { finish_optional, parallel_tool_calls: parallel_calls, .. } = *wire;
        Self { finish_optional, parallel_calls, ..Self::default() }
    }

    fn delta(&mut self, delta: &Value) -> Vec<Chunk> {
        let mut chunks = Vec::new();
        // Some servers send the same reasoning under two names.
        let reasoning = (ReasoningField::ALL.into_iter())
            .find_map(|field| Some((field, filled(&delta[field.name()])?)));
        if let Some((field, text)) = reasoning {
            self.reasoning_field.get_or_insert(field);
            chunks.push(Chunk::ReasoningDelta { text });
        }
        for part in items(&delta["content"]).iter().chain(items(&delta["refusal"])) {
            let thoughts = items(&part["thinking"]).iter().filter_map(text_of);
            chunks.extend(thoughts.map(|text| Chunk::ReasoningDelta { text }));
            chunks.extend(text_of(part).map(|text| Chunk::TextDelta { text }));
        }
        let calls = [&delta["tool_calls"], &delta["function_call"]].map(items);
        let calls = calls.into_iter().find(|calls| !calls.is_empty()).unwrap_or_default();
        chunks.extend(calls.iter().filter_map(|call| self.calls.push(call)));
        chunks
    }

    fn stop(&mut self, reason: &str) -> Result<(), Failure> {
        let failed = |code, what: &str| {
            Err(Failure::new(code, format!("{what} (finish reason `{reason}`)")))
        };
        match reason.to_ascii_lowercase().as_str() {
            "null" | "none" => return Ok(()),
            "length" | "max_tokens" | "model_length" => self.cut_off = true,
            "content_filter" | "sensitive" | "safety" => {
                let code = FailureCode::Other("CONTENT_FILTER".to_owned());
                return failed(code, "the provider's content filter stopped the reply");
            }
            "model_context_window_exceeded" => {
                return failed(FailureCode::ContextWindowExceeded, "the context window is full");
            }
            "error" | "network_error" | "insufficient_system_resource" | "abort" | "aborted" => {
                return failed(FailureCode::Server, "the server gave up on the reply");
            }
            _ => {}
        }
        self.progress = Progress::Whole;
        Ok(())
    }
}

impl Decoder for ReplyDecoder {
    /// The small models that llama.cpp mostly serves go on from one call to the next, guessing at
    /// results, for as long as they are let. It does not hold them to `parallel_tool_calls`.
    fn served_by(&mut self, server: &str) {
        if server.starts_with("llama.cpp") {
            self.parallel_calls.get_or_insert(false);
        }
    }

    fn event(&mut self, ServerEvent { name, data }: &ServerEvent) -> Result<Vec<Chunk>, Failure> {
        if name == "error" {
            return Err(refusal(None, data));
        }
        if data == "[DONE]" {
            self.progress = Progress::Done;
        }
        if !data.starts_with('{') {
            return Ok(Vec::new());
        }
        let event: Value = serde_json::from_str(data).map_err(|error| {
            let message = format!("the server sent broken JSON ({error}): {data}");
            Failure::new(FailureCode::MalformedResponse, message)
        })?;
        let choice = &event["choices"][0];
        if let Some(carrier) = [&event, choice].into_iter().find(|it| is_error(it)) {
            return Err(refusal(None, &carrier.to_string()));
        }
        let usages = [&event["usage"], &choice["usage"], &event["x_groq"]["usage"]];
        self.usage = usages.into_iter().find_map(usage).or(self.usage);

        let mut chunks = self.delta(&choice["delta"]);
        // A whole message is an unstreamed answer, unless it only repeats what was streamed.
        if choice["message"].is_object() && chunks.is_empty() && !self.has_content {
            chunks = self.delta(&choice["message"]);
            if choice["delta"].is_null() {
                self.progress = Progress::Whole;
            }
        }
        self.has_content |= !chunks.is_empty();
        if let Some(reason) = filled(&choice["finish_reason"]) {
            self.stop(&reason)?;
        }
        let is_second_call = |it: &Chunk| matches!(it, Chunk::ToolCallDelta { index: 1.., .. });
        if self.parallel_calls == Some(false)
            && let Some(second) = chunks.iter().position(is_second_call)
        {
            chunks.truncate(second);
            (self.progress, self.cut_off) = (Progress::Done, false);
        }
        Ok(chunks)
    }

    fn progress(&self) -> Progress {
        self.progress
    }

    fn finish(&mut self) -> Option<Vec<Chunk>> {
        if self.progress == Progress::Open && !self.finish_optional {
            return None;
        }
        let finish = Chunk::Finish {
            reason: if self.cut_off { FinishReason::MaxTokens } else { FinishReason::Stop },
            replay_state: self.reasoning_field.map(|field| json!(field)),
        };
        Some(self.usage.map(|usage| Chunk::Usage { usage }).into_iter().chain([finish]).collect())
    }
}

fn is_error(event: &Value) -> bool {
    let error = &event["error"];
    error
        .as_object()
        .is_some_and(|error| error.values().any(|it| filled(it).is_some() || it.is_u64()))
        || filled(error).is_some()
        || event["object"] == "error"
        || event["type"] == "error"
}

/// A list, whether it came as one, as its only item or as null.
fn items(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        item => std::slice::from_ref(item),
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
    ]);
    let written = count(&["/prompt_tokens_details/cache_write_tokens"]);
    Some(Usage {
        input_tokens: [read, written].into_iter().flatten().fold(prompt, u64::saturating_sub),
        output_tokens: count(&["/completion_tokens", "/output_tokens"]).unwrap_or(0),
        cache_read_tokens: read,
        cache_write_tokens: written,
        reasoning_tokens: count(&["/completion_tokens_details/reasoning_tokens"]),
        estimated: false,
    })
}
