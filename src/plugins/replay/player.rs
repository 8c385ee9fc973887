//! The adapter that answers each step with the recorded reply to the step of that number.

use std::future::pending;
use std::sync::{Arc, Weak};
use std::time::Duration;

use async_trait::async_trait;
use futures::{StreamExt, stream};
use parking_lot::Mutex;

use super::MODEL;
use super::recording::{RecordedStep, Recording};
use crate::core::agent::{Agent, ReplyCut};
use crate::core::llm::{Adapter, Chunk, Chunks, FinishReason, Llm, ModelInfo, RetryPolicy, Route};
use crate::kernel::Next;
use crate::log::{
    AssistantMessage, CallConfig, Effort, EndReason, Failure, FailureCode, History, Message,
    ModelChoice, Request, Source, StepId, StepStart, ToolCall, TurnEnd, WindowSource,
};
use crate::seams::compaction::{CompactionEnd, CompactionStart, CompactionSummary};
use crate::seams::worktrees::WorktreePaths;

/// For a recording that names none.
const WINDOW: u64 = 128_000;

#[derive(Clone)]
pub struct Player {
    pub recording: Arc<Recording>,
    /// After each word.
    pub pause: Duration,
    /// The route that it stands in for, which still shapes the requests.
    pub real: Option<Arc<dyn Adapter>>,
    /// Whose steps it answers, and where they work.
    pub audience: Option<(Weak<Agent>, WorktreePaths)>,
    /// A step, and how many of its recorded refusals have been played.
    pub refused: Arc<Mutex<(StepId, usize)>>,
}

impl Player {
    pub fn new(recording: &Arc<Recording>) -> Self {
        let (pause, real, audience, refused) = Default::default();
        Self { recording: recording.clone(), pause, real, audience, refused }
    }

    /// From now on it is what that provider's name means to the agent.
    pub fn stand_in(
        self,
        llm: &Llm,
        agent: &Arc<Agent>,
        provider: &str,
        place: WorktreePaths,
    ) -> anyhow::Result<()> {
        agent.ctx().intercept(self.recording.clone(), end_as_recorded);
        let own = Self {
            audience: Some((Arc::downgrade(agent), place)),
            refused: Arc::default(),
            ..self
        };
        Ok(llm.adapters.add(agent.ctx(), provider, Arc::new(own))?)
    }

    fn agent(&self) -> Option<(Arc<Agent>, &WorktreePaths)> {
        let (agent, place) = self.audience.as_ref()?;
        Some((agent.upgrade()?, place))
    }

    /// The step under way, or else the first.
    fn current_step(&self) -> Option<&RecordedStep> {
        let at = self.agent().and_then(|(agent, _)| agent.session().latest::<StepStart>());
        at.and_then(|StepStart(at)| self.recording.step_at(at))
            .or(self.recording.recorded_steps.first())
    }

    fn reply(
        &self,
        agent: Arc<Agent>,
        place: &WorktreePaths,
        at: StepId,
    ) -> Result<Chunks, Failure> {
        let recorded = self.recording.step_at(at);
        let mut refused = self.refused.lock();
        *refused = (at, if refused.0 == at { refused.1 + 1 } else { 0 });
        if let Some(refusal) = recorded.and_then(|recorded| recorded.overflows.get(refused.1)) {
            return Err(refusal.clone());
        }
        let reply = recorded.and_then(|recorded| recorded.reply.as_ref());
        let mut chunks = reply.map(|reply| spell(reply, place)).unwrap_or_default();
        match reply {
            Some(AssistantMessage { interrupted: false, message, .. }) => {
                let replay_state = match &message.source {
                    Source::Model { replay_state, .. } => replay_state.clone(),
                    _ => None,
                };
                chunks.push(Chunk::Finish { reason: self.finish(at), replay_state });
                Ok(self.paced(chunks))
            }
            None if !self.recording.is_broken(at.turn) => {
                let StepId { turn, step } = at;
                Err(unrecorded(&format!("step {step} of turn {turn}")))
            }
            // It stops where the recorded turn did.
            _ => Ok(Box::pin(self.paced(chunks).chain(stream::once(async move {
                agent.cancel();
                pending().await
            })))),
        }
    }

    fn finish(&self, at: StepId) -> FinishReason {
        let reply = self.recording.step_at(at).and_then(|recorded| recorded.reply.as_ref());
        if reply.is_some_and(|reply| reply.cut_off) {
            return FinishReason::MaxTokens;
        }
        // In a log of 0.1.0, only the end of the turn says that its last reply was cut off.
        let is_last = self.recording.step_at(at.next()).is_none();
        let start =
            self.recording.step_at(at).filter(|_| is_last).map(|recorded| recorded.start as usize);
        let end = start
            .and_then(|start| self.recording.log.events[start..].iter().find_map(|it| it.read()));
        match end {
            Some(TurnEnd { reason: EndReason::MaxTokens, .. }) => FinishReason::MaxTokens,
            _ => FinishReason::Stop,
        }
    }

    /// Of the requests outside a step, a log holds the answers to those for summaries.
    fn aside(&self, history: &History) -> Result<Chunks, Failure> {
        let compacting = history.count::<CompactionStart>() > history.count::<CompactionEnd>();
        let summary = self.recording.summaries.get(history.count::<CompactionSummary>() as usize);
        let step = history.latest().and_then(|StepStart(at)| self.recording.step_at(at));
        let failed = history.is_in_turn() && step.is_some_and(|recorded| recorded.summary_failed);
        let summary = summary.filter(|_| compacting && !failed);
        let text = summary.ok_or_else(|| unrecorded("this request"))?.clone();
        let finish = Chunk::Finish { reason: FinishReason::Stop, replay_state: None };
        Ok(self.paced(vec![Chunk::TextDelta { text }, finish]))
    }

    fn paced(&self, chunks: Vec<Chunk>) -> Chunks {
        let pause = self.pause;
        Box::pin(stream::iter(chunks).then(move |chunk| async move {
            if !pause.is_zero() {
                tokio::time::sleep(pause).await;
            }
            Ok(chunk)
        }))
    }
}

/// A reply that was cut off does not go on if the recorded turn ended with it.
async fn end_as_recorded(
    recording: Arc<Recording>,
    cut: ReplyCut,
    next: Next<ReplyCut>,
) -> Option<Message> {
    let at = cut.step.at;
    if recording.step_at(at).is_some() && recording.step_at(at.next()).is_none() {
        return None;
    }
    next.run(cut).await
}

fn unrecorded(what: &str) -> Failure {
    let message = format!("the recording has no reply to {what}");
    Failure::new(FailureCode::Other("NOT_RECORDED".to_owned()), message)
}

fn spell(reply: &AssistantMessage, place: &WorktreePaths) -> Vec<Chunk> {
    let words =
        |text: String| Vec::from_iter(place.inward(&text).split_inclusive(' ').map(str::to_owned));
    let message = &reply.message;
    let reasoning =
        words(message.reasoning()).into_iter().map(|text| Chunk::ReasoningDelta { text });
    let text = words(message.text()).into_iter().map(|text| Chunk::TextDelta { text });
    let calls = message.calls().enumerate().map(|(index, call)| {
        let call = ToolCall { arguments: place.inward(&call.arguments), ..call.clone() };
        Chunk::ToolCallDelta { index, call }
    });
    let usage = reply.usage.map(|usage| Chunk::Usage { usage });
    reasoning.chain(text).chain(calls).chain(usage).collect()
}

#[async_trait]
impl Adapter for Player {
    fn models(&self) -> Vec<ModelInfo> {
        let context_window =
            self.current_step().and_then(|it| it.step_settings.window).unwrap_or(WINDOW);
        let own = || {
            vec![ModelInfo {
                id: MODEL.to_owned(),
                name: MODEL.to_owned(),
                context_window,
                window_source: WindowSource::Stated,
            }]
        };
        self.real.as_ref().map_or_else(own, |real| real.models())
    }

    fn efforts(&self, model: &str) -> Vec<Effort> {
        self.real.as_ref().map(|real| real.efforts(model)).unwrap_or_default()
    }

    fn resolve(&self, choice: &ModelChoice) -> Result<Route, Failure> {
        if let Some(real) = &self.real {
            return real.resolve(choice);
        }
        let step_settings =
            self.current_step().map(|recorded| recorded.step_settings.clone()).unwrap_or_default();
        let context_window = step_settings.window.unwrap_or(WINDOW);
        let ModelChoice { provider, model, reasoning_effort } = choice.clone();
        let (config, wire) = match step_settings.header.filter(|it| it.config.provider == provider)
        {
            Some(recorded) => (recorded.config.clone(), recorded.wire.clone()),
            None => (CallConfig { provider, model, max_tokens: None, reasoning_effort }, ().into()),
        };
        Ok(Route { config, wire, context_window })
    }

    /// A recording would fail in the same way again.
    fn retry_policy(&self) -> RetryPolicy {
        RetryPolicy { max_retries: Some(0), ..RetryPolicy::default() }
    }

    async fn stream(&self, request: &Request) -> Result<Chunks, Failure> {
        let (agent, place) = self.agent().ok_or_else(|| unrecorded("this request"))?;
        let is_step = agent.session().history(History::request).as_ref() == Some(request);
        match agent.session().latest().filter(|_| is_step) {
            Some(StepStart(at)) => self.reply(agent, place, at),
            None => agent.session().history(|history| self.aside(history)),
        }
    }
}
