//! Notices a server that dropped part of a request without an error, by the tokens that it counted.
//!
//! The reply then fails as an overflow, so its calls are not run and the conversation is compacted.

mod size;

use std::collections::HashSet;
use std::sync::Arc;

use futures::StreamExt;
use parking_lot::Mutex;

use crate::core::agent::{PerAgent, Recovery, RequestFailed};
use crate::core::llm::{Chunk, Chunks, StreamRequest};
use crate::kernel::{Context, Next, NoConfig, Plugin};
use crate::log::{Block, Failure, FailureCode, Message, Request, RequestContext, WindowSource};

/// No server has a window under 2,048 tokens, and none keeps less than half of its window. A lower
/// count is a placeholder, or leaves out what was cached.
const LEAST_COUNT: u64 = 1024;
/// Room for what a server may rightly leave out or spell differently.
const SLACK: u64 = 64;
const IN_DOUBT: &str = "PROMPT_COUNT_IN_DOUBT";

pub struct Truncation {
    counts: PerAgent<Mutex<Counts>>,
    /// By provider and model: those whose counts have turned out not to be of the whole request.
    miscounting: Mutex<HashSet<(String, String)>>,
}

#[derive(Default)]
struct Counts {
    /// The newest request that was read whole.
    last: Option<Counted>,
    /// One whose count was too low, and which is being sent again.
    doubted: Option<Counted>,
}

struct Counted {
    request: Request,
    /// The fewest tokens that it can have.
    words: u64,
    /// What the server counted.
    tokens: u64,
}

impl Plugin for Truncation {
    const NAME: &str = "llm-truncation";
    const ABOUT: &str = "Fails a reply to a request that the server cut short without an error";
    type Inject = ();
    type Config = NoConfig;

    async fn apply(ctx: &Context, (): (), _: NoConfig) -> anyhow::Result<()> {
        let this = Arc::new(Self { counts: PerAgent::new(ctx), miscounting: Mutex::default() });
        ctx.intercept(this, Self::watch);
        ctx.intercept((), |(), event: RequestFailed, next: Next<RequestFailed>| async move {
            let is_in_doubt =
                matches!(&event.failure.code, FailureCode::Other(it) if it == IN_DOUBT);
            if is_in_doubt { Recovery::Retry } else { next.run(event).await }
        });
        Ok(())
    }
}

impl Truncation {
    async fn watch(
        self: Arc<Self>,
        event: StreamRequest,
        next: Next<StreamRequest>,
    ) -> Result<Chunks, Failure> {
        let agent = event.step.agent.clone();
        let request = event.request.clone();
        let Some(context) = agent.session().latest::<RequestContext>() else {
            return next.run(event).await;
        };
        // A local server may take minutes over a request that is certain not to fit.
        let window = context.context_window;
        if context.window_source.is_served() && size::of_request(&request) > window {
            let message = format!(
                "the request is too long for the server's context window of {window} tokens"
            );
            return Err(Failure::new(FailureCode::ContextWindowExceeded, message));
        }
        let counts = self.counts.of(&agent);
        let watched = next.run(event).await?.map(move |chunk| {
            if let Ok(Chunk::Usage { usage }) = &chunk
                && !usage.estimated
            {
                self.judge(&request, usage.prompt_tokens(), &context, &mut counts.lock())?;
            }
            chunk
        });
        Ok(watched.boxed())
    }

    fn judge(
        &self,
        request: &Request,
        tokens: u64,
        context: &RequestContext,
        counts: &mut Counts,
    ) -> Result<(), Failure> {
        let model = (context.provider.clone(), context.model.clone());
        let doubted = counts.doubted.take().filter(|it| it.request.messages == request.messages);
        // Truncation gives the same count again. A count of only what was not cached does not.
        if doubted.as_ref().is_some_and(|doubted| doubted.tokens != tokens) {
            self.miscounting.lock().insert(model.clone());
        }
        if tokens < LEAST_COUNT || self.miscounting.lock().contains(&model) {
            return Ok(());
        }

        let last = counts.last.as_ref().filter(|last| last.is_for(context));
        let extended = last.and_then(|last| Some((last, last.added_in(request)?)));
        let words = match extended {
            Some((last, added)) => last.words + size::of_messages(added),
            None => size::of_request(request),
        };
        let counted = Counted { request: request.clone(), words, tokens };
        let window = context.context_window;
        if context.window_source.is_served() {
            if counted.is_cut_to(context, extended.map(|(last, _)| last)) {
                let message = format!(
                    "the request fills the server's context window of {window} tokens, past which \
                    it drops text"
                );
                return Err(Failure::new(FailureCode::ContextWindowExceeded, message));
            }
        } else if tokens < words.saturating_sub(SLACK) {
            let said =
                format!("the server counted {tokens} tokens in a request of at least {words}");
            if doubted.is_some() {
                return Err(found_out(&said, &counted, last));
            }
            counts.doubted = Some(counted);
            return Err(Failure::new(FailureCode::Other(IN_DOUBT.to_owned()), said));
        }
        counts.last = Some(counted);
        Ok(())
    }
}

/// Compaction reads the window from these words, as it does from a server's own refusal.
fn found_out(said: &str, cut: &Counted, last: Option<&Counted>) -> Failure {
    // Whole messages may have gone, so the window can be well above this count.
    let window = cut.tokens.max(last.map_or(0, |last| last.tokens.max(cut.words / 2)));
    let message = format!(
        "{said}, so it drops text to fit a context window of {window} tokens or so (start it with \
        a larger one, as with Ollama's OLLAMA_CONTEXT_LENGTH, and set the model's `contextWindow` \
        to that; if it only counts wrongly, disable the row llm-truncation)"
    );
    Failure::new(FailureCode::ContextWindowExceeded, message)
}

impl Counted {
    fn is_for(&self, context: &RequestContext) -> bool {
        let config = &self.request.header.config;
        config.provider == context.provider && config.model == context.model
    }

    /// `None` unless the later request only adds to this one.
    fn added_in<'a>(&self, later: &'a Request) -> Option<&'a [Arc<Message>]> {
        let added = later.messages.strip_prefix(&self.request.messages[..])?;
        (later.header == self.request.header).then_some(added)
    }

    /// With a known window, a small loss can be told too: Ollama drops the oldest messages, and
    /// with them the task, as soon as one token is too many. This request extends `last`.
    fn is_cut_to(&self, context: &RequestContext, last: Option<&Self>) -> bool {
        let window = context.context_window;
        // Ollama drops whole messages, so what is left stops a little short of the window.
        let margin = if context.window_source == WindowSource::Ollama { window / 20 } else { 1 };
        let is_filled = (window.saturating_sub(margin)..=window).contains(&self.tokens);
        let grown = last.map(|last| last.lasting_tokens().saturating_add(self.words - last.words));
        let least = self.words.max(grown.unwrap_or(0));
        // A request that is nowhere near the window was not cut, whatever the count.
        is_filled || (least >= window / 4 && self.tokens < least.saturating_sub(SLACK))
    }

    /// The part of the count that a later request must have too.
    fn lasting_tokens(&self) -> u64 {
        if self.request.has_images() {
            return 0;
        }
        // Templates drop earlier reasoning, of which each byte may have been a token.
        let blocks = self.request.messages.iter().flat_map(|message| &message.content);
        let reasoning = blocks.map(|block| match block {
            Block::Reasoning { text } => text.len() as u64,
            _ => 0,
        });
        self.tokens.saturating_sub(reasoning.sum())
    }
}
