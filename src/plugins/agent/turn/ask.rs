//! One request: log what the model is to see, fold the request from the log, and log the reply.

use std::sync::Arc;

use futures::StreamExt;

use super::reply::ReplyBuilder;
use super::{ABORTED, plugin_failure};
use crate::core::agent::{ChooseModel, Recovery, RequestFailed, Routed, Step, Streamed};
use crate::core::llm::{DefaultModel, Llm, Loading, Route};
use crate::core::session::now;
use crate::log::{
    EndReason, Failure, FailureCode, HeaderChanged, HeaderReason, History, Message, ModelChoice,
    Request, RequestContext, RequestHeader, Role, SurfaceOp, SystemMessage, ToolCall, ToolFinished,
    ToolSchema, UserMessage, WindowSource,
};
use crate::seams::prompt::{Assemble, Assembly, SystemPrompt};

pub type AskerServices = (Arc<Llm>, Arc<dyn DefaultModel>, Arc<SystemPrompt>);

pub struct Asker {
    llm: Arc<Llm>,
    model: Arc<dyn DefaultModel>,
    prompt: Arc<SystemPrompt>,
}

impl From<AskerServices> for Asker {
    fn from((llm, model, prompt): AskerServices) -> Self {
        Self { llm, model, prompt }
    }
}

impl Asker {
    /// Returns the calls that the reply makes.
    pub async fn ask(
        &self,
        step: &Step,
        messages: Vec<Message>,
        tools: Vec<Arc<ToolSchema>>,
    ) -> Result<Vec<ToolCall>, EndReason> {
        let ctx = step.agent.ctx();
        let session = step.agent.session();
        let system = self.prompt.render(&step.agent).map_err(plugin_failure)?;
        let event = Assemble { step: step.clone(), assembly: Assembly { system, tools } };
        let Assembly { system, tools } = ctx.waterfall(event, async |event| event.assembly).await;
        log_system_prompt(step, system);
        for message in messages {
            session.append(&UserMessage(message));
        }

        let mut attempts = 0;
        loop {
            let event =
                ChooseModel { step: step.clone(), config: self.model.choice_of(&step.agent) };
            let choice = ctx.waterfall(event, async |event| event.config).await;
            let routing = step.cancel.run_until_cancelled(self.route(step, &choice));
            let (route, window_source) = routing.await.ok_or(ABORTED)??;
            let request = self.log_header(step, route, window_source, tools.clone())?;
            let mut reply = ReplyBuilder::new(&request);
            let receiving = self.receive(step, request, &mut reply);
            let failure = match step.cancel.run_until_cancelled(receiving).await {
                Some(Ok(())) => return accept(step, reply),
                Some(Err(failure)) => failure,
                None => {
                    reply.log_interrupted(step);
                    return Err(ABORTED);
                }
            };
            reply.log_failed(step, &failure);
            attempts += 1;
            let event =
                RequestFailed { step: step.clone(), provider: choice.provider, failure, attempts };
            let recovering = ctx.waterfall(event, async |event| Recovery::GiveUp(event.failure));
            match step.cancel.run_until_cancelled(recovering).await {
                _ if step.cancel.is_cancelled() => return Err(ABORTED),
                Some(Recovery::GiveUp(failure)) => return Err(failure.into()),
                Some(Recovery::Retry) | None => {}
            }
        }
    }

    /// The route of one attempt, once listeners have fitted it and the history together.
    async fn route(
        &self,
        step: &Step,
        choice: &ModelChoice,
    ) -> Result<(Route, WindowSource), Failure> {
        let ctx = step.agent.ctx();
        let adapter = self.llm.adapter(ctx, &choice.provider)?;
        adapter.ask_window(&choice.model, Loading::Allowed).await;
        let route = adapter.resolve(choice)?;
        let own_window = route.context_window;
        let event = Routed { step: step.clone(), route };
        let route = ctx.waterfall(event, async |event| event.route).await;
        let source = if route.context_window == own_window {
            adapter.window_source(&choice.model)
        } else {
            WindowSource::Stated
        };
        Ok((route, source))
    }

    /// Brings the logged header up to date, and returns the request that the log now folds to.
    fn log_header(
        &self,
        step: &Step,
        route: Route,
        window_source: WindowSource,
        tools: Vec<Arc<ToolSchema>>,
    ) -> Result<Request, Failure> {
        let session = step.agent.session();
        let context = RequestContext {
            provider: route.config.provider.clone(),
            model: route.config.model.clone(),
            context_window: route.context_window,
            window_source,
        };
        let header = RequestHeader { config: route.config, tools, wire: route.wire };
        let reason = session.history(|history| match history.header() {
            Some(logged) if *logged == header => None,
            Some(_) => Some(HeaderReason::Change),
            None => Some(HeaderReason::Initial),
        });
        if let Some(reason) = reason {
            session.append(&HeaderChanged { header, reason });
        }
        if session.latest::<RequestContext>().as_ref() != Some(&context) {
            session.append(&context);
        }
        let unlogged = || Failure::new(FailureCode::RequestNotLogged, "the header was not logged");
        session.history(History::request).ok_or_else(unlogged)
    }

    async fn receive(
        &self,
        step: &Step,
        request: Request,
        reply: &mut ReplyBuilder,
    ) -> Result<(), Failure> {
        let mut chunks = self.llm.clone().stream(step.clone(), request).await?;
        while let Some(chunk) = chunks.next().await.transpose()? {
            reply.push(&chunk, now())?;
            step.agent.ctx().emit(&Streamed { step: step.clone(), chunk });
        }
        // Logging a long reply takes milliseconds, so whoever shows its last words goes first.
        tokio::task::yield_now().await;
        reply.check()
    }
}

/// A changed prompt takes the place of the old one.
fn log_system_prompt(step: &Step, text: String) {
    let session = step.agent.session();
    let text = session.masked(&text);
    let op = session.history(|history| match history.system_prompt() {
        Some((_, logged)) if logged.text() == text => None,
        Some((seq, _)) => Some(SurfaceOp::replace(seq)),
        None => Some(SurfaceOp::Append),
    });
    let Some(op) = op else { return };
    let mut message = Message { role: Role::System, ..Message::context("system-prompt", &*text) };
    if text.is_empty() {
        message.content.clear();
    }
    session.append_with(&SystemMessage { at: step.at, message }, op);
}

fn accept(step: &Step, reply: ReplyBuilder) -> Result<Vec<ToolCall>, EndReason> {
    let cut_off = reply.is_cut_off();
    let calls = reply.log_whole(step);
    if !cut_off {
        return Ok(calls);
    }
    // Half a command or half a file may still parse, so none of the reply's calls is run.
    for call in calls {
        let text = "not run: the reply hit the output limit; do the work in smaller calls";
        step.agent.session().append(&ToolFinished::error(
            step.at,
            call.id,
            ToolFinished::NOT_STARTED,
            text,
        ));
    }
    Err(EndReason::MaxTokens)
}
