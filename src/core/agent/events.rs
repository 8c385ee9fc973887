//! Where plugins attach to an agent's life and to its turns.

use std::sync::Arc;

use serde::Serialize;

use super::{Agent, AgentOptions, Step};
use crate::core::llm::{Chunk, Route};
use crate::kernel::{Bail, Emit, Event, Parallel, Serial, Waterfall};
use crate::log::{Failure, Message, ModelChoice};

/// An agent has been opened, and nobody has seen it yet. An error fails the opening.
#[derive(Serialize)]
pub struct Created {
    pub agent: Arc<Agent>,
    #[serde(skip)]
    pub options: AgentOptions,
}

impl Event for Created {
    const NAME: &str = "agent/created";
}

impl Parallel for Created {}

/// The agent in whose scope this is heard has been told to stop. It may have been idle.
#[derive(Serialize)]
pub struct Cancelled;

impl Event for Cancelled {
    const NAME: &str = "agent/cancelled";
}

impl Emit for Cancelled {}

/// The moment before a step at which rows may come and go. An error fails the turn.
#[derive(Serialize)]
pub struct Prepare(pub Step);

impl Event for Prepare {
    const NAME: &str = "agent/prepare";
}

impl Parallel for Prepare {}

/// An answer ends the turn with that failure, before the step begins.
#[derive(Serialize)]
pub struct GuardStep(pub Step);

impl Event for GuardStep {
    const NAME: &str = "agent/step-guard";
}

impl Bail for GuardStep {
    type Answer = Failure;
}

/// Decides whether a step happens, and which messages it adds to the history.
#[derive(Serialize)]
pub struct PreStep {
    #[serde(flatten)]
    pub step: Step,
    pub messages: Vec<Message>,
}

impl Event for PreStep {
    const NAME: &str = "agent/pre-step";
}

impl Waterfall for PreStep {
    /// `None` refuses the step, which ends the turn as blocked.
    type Output = Option<Vec<Message>>;
}

impl PreStep {
    /// Tells the model something, ahead of what the user said, unless that is already the last
    /// thing that `plugin` told it. Facts that change travel this way to keep the prefix stable.
    /// Compaction keeps the message word for word.
    pub fn state(&mut self, plugin: &str, text: &str) {
        self.step.agent.state.lock().stateful_plugins.insert(plugin.to_owned());
        let masked = self.step.agent.session().masked(text);
        let already_told = self.step.agent.session().history(|history| {
            let last = history.messages().rfind(|message| message.is_from(plugin));
            last.is_some_and(|message| message.text() == masked)
        });
        if already_told {
            return;
        }
        let already_queued =
            self.messages.iter().any(|message| message.is_from(plugin) && message.text() == text);
        if !already_queued {
            self.messages.insert(0, Message::context(plugin, text));
        }
    }
}

/// Chooses the model for one attempt at a request.
#[derive(Serialize)]
pub struct ChooseModel {
    #[serde(flatten)]
    pub step: Step,
    pub config: ModelChoice,
}

impl Event for ChooseModel {
    const NAME: &str = "agent/request";
}

impl Waterfall for ChooseModel {
    type Output = ModelChoice;
}

/// The route of one attempt is known, and the step's messages are logged. A listener may fit the
/// two together: it may rewrite the history, or lower the route's limits.
#[derive(Serialize)]
pub struct Routed {
    #[serde(flatten)]
    pub step: Step,
    #[serde(skip)]
    pub route: Route,
}

impl Event for Routed {
    const NAME: &str = "agent/route";
}

impl Waterfall for Routed {
    type Output = Route;
}

/// Part of a reply has arrived. It is logged later, with the whole reply.
#[derive(Serialize)]
pub struct Streamed {
    #[serde(flatten)]
    pub step: Step,
    pub chunk: Chunk,
}

impl Event for Streamed {
    const NAME: &str = "agent/chunk";
}

impl Emit for Streamed {}

/// A request failed. Unless a listener answers [`Recovery::Retry`], so does the turn.
#[derive(Serialize)]
pub struct RequestFailed {
    #[serde(flatten)]
    pub step: Step,
    pub provider: String,
    pub failure: Failure,
    /// How many times this step's request has failed, counting this one.
    pub attempts: u32,
}

impl Event for RequestFailed {
    const NAME: &str = "agent/request-error";
}

impl Waterfall for RequestFailed {
    type Output = Recovery;
}

pub enum Recovery {
    Retry,
    GiveUp(Failure),
}

/// A reply has hit the output limit. It is logged, and none of its calls is run.
#[derive(Serialize)]
pub struct ReplyCut {
    #[serde(flatten)]
    pub step: Step,
    /// What the next step begins with. With none, the turn ends as `max-tokens`.
    pub message: Option<Message>,
}

impl Event for ReplyCut {
    const NAME: &str = "agent/reply-cut";
}

impl Waterfall for ReplyCut {
    type Output = Option<Message>;
}

/// Nothing more is owed. The first listener to answer keeps the turn going with its message.
#[derive(Serialize)]
pub struct TurnStopping(pub Step);

impl Event for TurnStopping {
    const NAME: &str = "agent/turn-stopping";
}

impl Serial for TurnStopping {
    type Answer = Message;
}
