//! A request that is no step of a turn, such as for a summary or a title.

use std::fmt;
use std::sync::Arc;

use futures::TryStreamExt;
use serde::{Deserialize, Serialize};

use super::{Adapter, Chunk, FinishReason, Llm};
use crate::core::agent::Agent;
use crate::kernel::{Bail, Event, Serial};
use crate::log::{
    Effort, Failure, FailureCode, Message, ModelChoice, Request, RequestHeader, ToolSchema, Usage,
};
use crate::seams::cost::Used;

/// Far more than any summary, and a bound on a stream that never ends.
const MAX_BYTES: usize = 1 << 20;

/// Work beside the conversation. Most kinds can have a model of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Purpose {
    Subagent,
    Summary,
    Title,
    /// A side question, which always goes to the session's model.
    Question,
    /// A search of the web, whose provider chooses the model.
    Search,
}

impl fmt::Display for Purpose {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

pub struct SideRequest {
    pub choice: ModelChoice,
    pub messages: Vec<Arc<Message>>,
    /// Some providers refuse a history with calls in it unless the tools come too.
    pub tools: Vec<Arc<ToolSchema>>,
    /// Lowers the route's own cap.
    pub max_tokens: Option<u64>,
}

impl SideRequest {
    pub fn request(&self, adapter: &dyn Adapter) -> Result<Request, Failure> {
        let mut route = adapter.resolve(&self.choice)?;
        if let Some(cap) = self.max_tokens {
            let route_cap = route.config.max_tokens.unwrap_or(cap);
            route.config.max_tokens = Some(route_cap.min(cap));
        }
        let header =
            RequestHeader { config: route.config, tools: self.tools.clone(), wire: route.wire };
        Ok(Request { header: Arc::new(header), messages: self.messages.clone() })
    }
}

pub struct SideReply {
    /// It may be empty.
    pub text: String,
    pub usage: Option<Usage>,
    pub finish: FinishReason,
    /// The model tried to call a tool. Nothing is run.
    pub has_calls: bool,
}

/// Asks whether the text of an answer is really a tool call that the server failed to parse. A
/// listener that answers says that it is.
#[derive(Serialize)]
pub struct CallAsText {
    pub text: String,
    pub tools: Vec<Arc<ToolSchema>>,
}

impl Event for CallAsText {
    const NAME: &str = "llm/call-as-text";
}

impl Bail for CallAsText {
    type Answer = ();
}

/// An aside failed. A listener that answers has it sent again.
#[derive(Serialize)]
pub struct AsideFailed {
    pub agent: Arc<Agent>,
    pub provider: String,
    #[serde(skip)]
    pub request: Request,
    pub failure: Failure,
    /// Counting this one.
    pub attempts: u32,
}

impl Event for AsideFailed {
    const NAME: &str = "llm/aside-error";
}

impl Serial for AsideFailed {
    type Answer = ();
}

impl Llm {
    /// Retries as the route says. Only the cost is logged: what comes of the answer is the caller's
    /// to log. Dropping the future cancels the request.
    pub async fn ask(
        &self,
        agent: &Arc<Agent>,
        purpose: Purpose,
        mut aside: SideRequest,
    ) -> Result<SideReply, Failure> {
        let ctx = agent.ctx();
        let provider = &aside.choice.provider.clone();
        self.check_own_route(agent, provider)?;
        let mut attempts = 0;
        loop {
            let adapter = self.adapter(ctx, provider)?;
            let request = aside.request(&*adapter)?;
            let failure = match collect(&*adapter, &request).await {
                Ok(mut answer) => {
                    let doubt =
                        CallAsText { text: answer.text.clone(), tools: aside.tools.clone() };
                    answer.has_calls |= ctx.bail(&doubt).is_some();
                    if let Some(usage) = answer.usage {
                        let agent = agent.clone();
                        let config = request.header.config.clone();
                        ctx.emit(&Used { agent, at: None, purpose: Some(purpose), config, usage });
                    }
                    return Ok(answer);
                }
                Err(failure) => failure,
            };
            attempts += 1;
            let sent_effort = request.header.config.reasoning_effort;
            let failed = AsideFailed {
                agent: agent.clone(),
                provider: provider.clone(),
                request,
                failure: failure.clone(),
                attempts,
            };
            let should_retry = ctx.serial(failed).await.is_some();
            if should_retry {
                continue;
            }
            // The effort of a summary or a title is our choice, and the route's default may work.
            let may_be_the_effort = failure.code == FailureCode::InvalidRequest
                && matches!(purpose, Purpose::Summary | Purpose::Title)
                && aside.choice.reasoning_effort.take().is_some_and(|it| it <= Effort::Low)
                && aside.request(&*adapter)?.header.config.reasoning_effort != sent_effort;
            if !may_be_the_effort {
                return Err(failure);
            }
        }
    }
}

async fn collect(adapter: &dyn Adapter, request: &Request) -> Result<SideReply, Failure> {
    let mut chunks = adapter.stream(request).await?;
    let mut text = String::new();
    let mut usage = None;
    let mut finish = None;
    let mut bytes = 0;
    let mut has_calls = false;
    while let Some(chunk) = chunks.try_next().await? {
        match chunk {
            Chunk::TextDelta { text: more } => {
                bytes += more.len();
                text += &more;
            }
            Chunk::TextWasReasoning => text.clear(),
            Chunk::Usage { usage: reported } => usage = Some(reported),
            Chunk::Finish { reason, .. } => finish = Some(reason),
            Chunk::ToolCallDelta { .. } => {
                has_calls = true;
                bytes += 1;
            }
            Chunk::ReasoningDelta { .. } => bytes += 1,
        }
        if bytes > MAX_BYTES {
            return Ok(SideReply { text, usage, finish: FinishReason::MaxTokens, has_calls });
        }
    }
    let Some(finish) = finish else {
        return Err(Failure::new(FailureCode::StreamClosed, "the reply broke off"));
    };
    Ok(SideReply { text, usage, finish, has_calls })
}
