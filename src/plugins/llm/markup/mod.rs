//! A call that the server failed to parse arrives as text, and would pass for the final answer.

#[cfg(test)]
mod tests;

use std::sync::Arc;

use futures::StreamExt;
use pulldown_cmark::{Event, Parser, Tag};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::core::llm::{CallAsText, Chunk, Chunks, FinishReason, StreamRequest};
use crate::kernel::{Context, Next, NoConfig, Plugin};
use crate::log::{Failure, FailureCode, ToolSchema};

const BARS: [char; 3] = ['|', '｜', '‖'];

pub struct MarkupPlugin;

impl Plugin for MarkupPlugin {
    const NAME: &str = "llm-call-markup";
    const ABOUT: &str = "Fails a reply whose tool call came as text, so that it is asked for again";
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
    let header = event.request.header.clone();
    // `None` once there is a real call.
    let mut answer = Some(String::new());
    let watched = next.run(event).await?.map(move |chunk| {
        match (&chunk, &mut answer) {
            (Ok(Chunk::TextDelta { text }), Some(answer)) => *answer += text,
            (Ok(Chunk::ToolCallDelta { .. }), _) => answer = None,
            (Ok(Chunk::Finish { reason: FinishReason::Stop, .. }), Some(answer))
                if is_stray_call(answer, &header.tools) =>
            {
                let message = "the model wrote a tool call as text, so nothing was run; if this \
                    keeps happening, check the server's chat template and tool call parser";
                return Err(Failure::new(FailureCode::MalformedResponse, message));
            }
            _ => {}
        }
        chunk
    });
    Ok(watched.boxed())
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
    let code = Parser::new(answer).into_offset_iter().filter_map(|(event, span)| {
        matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_))).then_some(span)
    });
    let code: Vec<_> = code.collect();
    let mut calls = [first].into_iter().chain(tags.filter(|&at| starts_call(at)));
    calls.any(|at| !code.iter().any(|span| span.contains(&at)))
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
