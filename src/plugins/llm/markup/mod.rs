//! An open model's markup that the server failed to parse. It arrives as text, and would pass for
//! the final answer.

#[cfg(test)]
mod tests;
mod think_tags;
mod xml_calls;

use std::ops::Range;
use std::sync::Arc;

use futures::{StreamExt, stream};
use pulldown_cmark::{Event, Parser, Tag};
use serde::Deserialize;
use serde::de::IgnoredAny;

pub use self::think_tags::read_think_tags;
use crate::core::llm::{CallAsText, Chunk, Chunks, FinishReason, StreamRequest};
use crate::kernel::{Context, Next, NoConfig, Plugin};
use crate::log::{Failure, FailureCode, ToolSchema};

/// Held text is not counted against the limit on a reply, so it needs a bound of its own.
const MOST_HELD_BYTES: usize = 1 << 20;
const BARS: [char; 3] = ['|', '｜', '‖'];

pub struct MarkupPlugin;

impl Plugin for MarkupPlugin {
    const NAME: &str = "llm-call-markup";
    const ABOUT: &str = "Reads a tool call that came as text, or has it asked for again";
    type Inject = ();
    type Config = NoConfig;

    async fn apply(ctx: &Context, (): (), _: NoConfig) -> anyhow::Result<()> {
        ctx.intercept((), watch);
        ctx.on_bail(|CallAsText { text, tools }: &CallAsText| {
            is_stray_call(text, tools).then_some(())
        });
        Ok(())
    }
}

async fn watch((): (), event: StreamRequest, next: Next<StreamRequest>) -> Result<Chunks, Failure> {
    let header = &event.request.header;
    let mut reader = CallsInText::new(header.tools.clone(), &header.config.model);
    Ok(rewrite(next.run(event).await?, move |chunk| reader.push(chunk)))
}

struct CallsInText {
    tools: Vec<Arc<ToolSchema>>,
    answer: String,
    /// How much of the answer has been passed on. The rest may turn out to be a call.
    passed: usize,
    has_real_call: bool,
    /// From any other model, a call in Qwen's form is a quotation, and must not be run.
    may_write_xml: bool,
}

impl CallsInText {
    fn new(tools: Vec<Arc<ToolSchema>>, model: &str) -> Self {
        let may_write_xml = !is_closed_model(model) && !model.to_lowercase().contains("deepseek");
        Self { tools, answer: String::new(), passed: 0, has_real_call: false, may_write_xml }
    }

    fn push(&mut self, chunk: Chunk) -> Result<Vec<Chunk>, Failure> {
        let mut chunks = Vec::new();
        match &chunk {
            _ if self.has_real_call => {}
            Chunk::TextDelta { text } => {
                self.answer += text;
                return Ok(Vec::from_iter(self.pass_up_to(self.possible_call_at())));
            }
            Chunk::Finish { reason: FinishReason::Stop, .. } => chunks = self.finish()?,
            Chunk::Finish { .. } => chunks.extend(self.pass_up_to(self.answer.len())),
            Chunk::ToolCallDelta { .. } => {
                chunks.extend(self.pass_up_to(self.answer.len()));
                self.has_real_call = true;
            }
            Chunk::TextWasReasoning => {
                chunks.extend(self.pass_up_to(self.answer.len()));
                self.answer.clear();
                self.passed = 0;
            }
            Chunk::ReasoningDelta { .. } | Chunk::Usage { .. } => {}
        }
        chunks.push(chunk);
        Ok(chunks)
    }

    fn possible_call_at(&self) -> usize {
        let held = &self.answer[self.passed..];
        if !self.may_write_xml || held.len() > MOST_HELD_BYTES {
            return self.answer.len();
        }
        let tags = held.match_indices('<').map(|(at, _)| self.passed + at);
        let mut openings = tags.filter(|&at| {
            xml_calls::OPENINGS.iter().any(|opening| self.answer[at..].starts_with(opening))
        });
        let opening = openings.find(|&at| !ends_in_code(&self.answer[..at]));
        opening.unwrap_or_else(|| self.passed + partial_tag_at(held, &xml_calls::OPENINGS))
    }

    fn pass_up_to(&mut self, end: usize) -> Option<Chunk> {
        let text = self.answer[self.passed..end].to_owned();
        self.passed = end;
        (!text.is_empty()).then_some(Chunk::TextDelta { text })
    }

    fn finish(&mut self) -> Result<Vec<Chunk>, Failure> {
        let has_xml = self.may_write_xml && has_xml_call(&self.answer, &self.tools);
        if !has_xml && !is_stray_call(&self.answer, &self.tools) {
            return Ok(Vec::from_iter(self.pass_up_to(self.answer.len())));
        }
        let Some(calls) = xml_calls::parse(&self.answer[self.passed..], &self.tools) else {
            let message = "the model wrote a tool call as text, so nothing was run; if this keeps \
                happening, check the server's chat template and tool call parser";
            return Err(Failure::new(FailureCode::MalformedResponse, message));
        };
        let calls = calls.into_iter().enumerate();
        Ok(calls.map(|(index, call)| Chunk::ToolCallDelta { index, call }).collect())
    }
}

/// Puts any number of chunks in the place of each one.
fn rewrite(
    chunks: Chunks,
    mut replace: impl FnMut(Chunk) -> Result<Vec<Chunk>, Failure> + Send + 'static,
) -> Chunks {
    let replaced = chunks.flat_map(move |chunk| {
        stream::iter(match chunk.and_then(&mut replace) {
            Ok(chunks) => chunks.into_iter().map(Ok).collect(),
            Err(failure) => vec![Err(failure)],
        })
    });
    replaced.boxed()
}

/// Where the end of `text` could be the start of one of the tags, or else its length.
fn partial_tag_at(text: &str, tags: &[&str]) -> usize {
    let last = text.rfind('<').filter(|&at| tags.iter().any(|tag| tag.starts_with(&text[at..])));
    last.unwrap_or(text.len())
}

/// Markdown cannot be parsed before its end has come, but a span or fence that is open leaves an
/// odd number of backticks.
fn ends_in_code(text: &str) -> bool {
    text.matches('`').count() % 2 == 1
}

/// The code and the block quotes of some Markdown.
fn quoted_spans(text: &str) -> Vec<Range<usize>> {
    let spans = Parser::new(text).into_offset_iter().filter_map(|(event, span)| {
        let is_block = matches!(event, Event::Start(Tag::CodeBlock(_) | Tag::BlockQuote(_)));
        (is_block || matches!(event, Event::Code(_))).then_some(span)
    });
    spans.collect()
}

/// Only its maker serves such a model, so its own markup is never left in the text.
fn is_closed_model(model: &str) -> bool {
    let model = model.to_lowercase();
    // Open models that were trained on a closed one's answers often carry its name.
    let is_open = ["gpt-oss", "qwen", "distill"].iter().any(|name| model.contains(name));
    !is_open && ["claude", "gpt-", "gemini", "grok"].iter().any(|name| model.contains(name))
}

fn has_xml_call(answer: &str, tools: &[Arc<ToolSchema>]) -> bool {
    let tags = answer.match_indices('<').map(|(at, _)| at);
    let calls: Vec<_> = tags.filter(|&at| xml_calls::begins(&answer[at..], tools)).collect();
    let quoted = if calls.is_empty() { Vec::new() } else { quoted_spans(answer) };
    calls.iter().any(|at| !quoted.iter().any(|span| span.contains(at)))
}

fn is_stray_call(answer: &str, tools: &[Arc<ToolSchema>]) -> bool {
    let mut tags = answer.match_indices(['<', '{']).map(|(at, _)| at);
    let starts_call = |at: usize| match answer.split_at(at) {
        (_, tag) if tag.starts_with('<') => is_deepseek(tag) || is_last_call(tag, tools),
        (before, object) => {
            (before.is_empty() || before.ends_with('\n')) && is_bare_call(object, tools)
        }
    };
    let Some(first) = tags.find(|&at| starts_call(at)) else { return false };
    let quoted = quoted_spans(answer);
    let mut calls = [first].into_iter().chain(tags.filter(|&at| starts_call(at)));
    calls.any(|at| !quoted.iter().any(|span| span.contains(&at)))
}

/// `<｜DSML｜…>` or the older `<｜tool▁call…｜>`, opening or closing, with any kind or number of bars.
fn is_deepseek(tag: &str) -> bool {
    let inside = tag.trim_start_matches(['<', '/', ' ']);
    let name = inside.trim_start_matches(|it| BARS.contains(&it) || it == ' ');
    let is_dsml = name.strip_prefix("DSML").is_some_and(|it| it.trim_start().starts_with(BARS));
    is_dsml || (inside.starts_with(BARS) && name.starts_with("tool▁call"))
}

/// The JSON of a call to an offered tool, ending the answer, whose tags were left out or lost.
fn is_bare_call(text: &str, tools: &[Arc<ToolSchema>]) -> bool {
    #[derive(Deserialize)]
    struct Call {
        name: String,
        #[serde(rename = "arguments", alias = "parameters")]
        _arguments: IgnoredAny,
    }

    let json = text.trim_end().trim_end_matches("</tool_call>");
    serde_json::from_str(json).is_ok_and(|Call { name, .. }| tools.iter().any(|it| it.name == name))
}

/// A `<tool_call>` that names an offered tool and ends the answer. Its JSON is often broken, which
/// is why the server passed it on, so it is read as words.
fn is_last_call(tag: &str, tools: &[Arc<ToolSchema>]) -> bool {
    let Some(rest) = tag.trim_end().strip_prefix("<tool_call>") else { return false };
    let block = match rest.split_once("</tool_call>") {
        Some((block, "")) => block,
        None if rest.trim_start().starts_with('{') && rest.ends_with('}') => rest,
        _ => return false,
    };
    let words = block.split(|it: char| !it.is_alphanumeric() && it != '_' && it != '-');
    let words: Vec<_> = ["name"].into_iter().chain(words.filter(|it| !it.is_empty())).collect();
    words.array_windows().any(|&[label, name]| {
        matches!(label, "name" | "function") && tools.iter().any(|tool| tool.name == name)
    })
}
