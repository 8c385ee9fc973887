//! Language models. A wire format stops at its adapter; everyone else sees requests and chunks.

mod providers;
mod retry;
mod side_request;
mod sign_in;

use std::sync::Arc;

use async_trait::async_trait;
use futures::stream::BoxStream;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::providers::{
    DiscoveredModel, Discovery, KeyStatus, KnownProvider, RouteSetup, Standby,
};
pub use self::retry::{RetryMode, RetryPolicy, RetryScheduled, RetryStarted};
pub use self::side_request::{AsideFailed, CallAsText, Purpose, SideReply, SideRequest};
pub use self::sign_in::{Account, SignIn, SignInAttempt};
use super::agent::{Agent, Step};
use crate::kernel::{Context, Event, FiberState, Registry, Service, Waterfall};
use crate::log::{
    CallConfig, Effort, Failure, FailureCode, ModelChoice, Record, Request, RequestHeader,
    ToolCall, Usage, WindowSource,
};
use crate::seams::cost::Price;
use crate::support::spelling::closest;

/// The one route that is there without being named in the settings.
pub const DEEPSEEK: &str = "deepseek-official";

/// One provider's route to its models.
#[async_trait]
pub trait Adapter: Send + Sync {
    fn models(&self) -> Vec<ModelInfo> {
        Vec::new()
    }

    /// Empty for a model that does not reason. The id need not be listed.
    fn efforts(&self, _model: &str) -> Vec<Effort> {
        Vec::new()
    }

    /// The least effort that the model is known to take, for a summary or a title.
    fn least_effort(&self, model: &str) -> Option<Effort> {
        self.efforts(model).into_iter().min()
    }

    /// A stored session was opened, whose last request went by this route.
    fn resume(&self, _last: &RequestHeader) {}

    /// What a user should know of the provider's terms.
    fn terms(&self) -> Option<String> {
        None
    }

    /// Fills in defaults, without I/O.
    fn resolve(&self, choice: &ModelChoice) -> Result<Route, Failure>;

    /// Asks a local server what window it serves, for `resolve` to use. It comes before each
    /// request, so it must cost nothing where there is no such server.
    async fn ask_window(&self, _model: &str, _: Loading) {}

    /// Where the window that `resolve` gives comes from.
    fn window_source(&self, _model: &str) -> WindowSource {
        WindowSource::Stated
    }

    /// Whether there is a usable key, if the route needs one. Sends nothing.
    async fn check_credentials(&self) -> Result<(), Failure> {
        Ok(())
    }

    fn retry_policy(&self) -> RetryPolicy {
        RetryPolicy::default()
    }

    fn price(&self, _model: &str) -> Option<Price> {
        None
    }

    async fn setup(&self) -> RouteSetup {
        RouteSetup::default()
    }

    /// Whether the user listed this model, as opposed to the catalogue.
    fn settings_list(&self, model: &str) -> bool {
        self.models().iter().any(|listed| listed.id == model)
    }

    /// For a route with a vendor's name: the origin that it reaches in place of the vendor's own.
    fn redirected_to(&self) -> Option<String> {
        None
    }

    /// Asks the server.
    async fn fetch_models(&self) -> Result<Vec<DiscoveredModel>, Failure> {
        Err(Failure::new(FailureCode::InvalidConfig, "this provider has no list to fetch"))
    }

    /// Learns from a refusal. Says what it changed, if the next request will differ for it.
    async fn mend(&self, _sent: &Request, _refusal: &Failure) -> Option<String> {
        None
    }

    /// The body sent must be a pure function of `request`. A stream that succeeds ends with
    /// [`Chunk::Finish`]. Dropping the future or the stream cancels the request.
    async fn stream(&self, request: &Request) -> Result<Chunks, Failure>;
}

/// Whether a server may be made to load a model in order to answer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Loading {
    Allowed,
    Forbidden,
}

pub type Chunks = BoxStream<'static, Result<Chunk, Failure>>;

#[derive(Clone, Debug)]
pub struct ModelInfo {
    pub id: String,
    pub name: String,
    pub context_window: u64,
    pub window_source: WindowSource,
}

pub struct Route {
    pub config: CallConfig,
    /// Whatever else shapes the body. It is logged, and comes back in the request's header.
    pub wire: Value,
    pub context_window: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "kebab-case", rename_all_fields = "camelCase")]
pub enum Chunk {
    TextDelta {
        text: String,
    },
    ReasoningDelta {
        text: String,
    },
    /// The text so far has turned out to be reasoning, and the answer starts here.
    TextWasReasoning,
    /// `index` counts the reply's calls from 0. `arguments` adds to the call's; `id` and `name`
    /// replace its own unless they are empty.
    ToolCallDelta {
        index: usize,
        #[serde(flatten)]
        call: ToolCall,
    },
    Usage {
        usage: Usage,
    },
    Finish {
        reason: FinishReason,
        /// Stored with the message, for the adapter to read when it sends that back.
        #[serde(skip_serializing_if = "Option::is_none")]
        replay_state: Option<Value>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum FinishReason {
    /// The reply is whole. Whether it has calls is told by the calls alone.
    Stop,
    MaxTokens,
}

/// Wraps the call to the adapter. A listener may watch or change the reply, but not the request:
/// that must stay what the log folds to.
#[derive(Serialize)]
pub struct StreamRequest {
    #[serde(flatten)]
    pub step: Step,
    pub request: Request,
}

impl Event for StreamRequest {
    const NAME: &str = "llm/stream";
}

impl Waterfall for StreamRequest {
    type Output = Result<Chunks, Failure>;
}

/// The adapters, by provider id.
#[derive(Default)]
pub struct Llm {
    pub adapters: Registry<Arc<dyn Adapter>>,
    pub standby: Registry<Arc<dyn Standby>>,
    pub sign_ins: Registry<Arc<dyn SignIn>>,
    pub encoders: Registry<Arc<dyn Encoder>>,
}

/// Writes the requests of one protocol. It needs no route, so a logged request outlives its own.
pub trait Encoder: Send + Sync {
    /// `None` if the request's `wire` is another protocol's.
    fn body(&self, request: &Request) -> Option<Result<Vec<u8>, Failure>>;
}

impl Service for Llm {
    const NAME: &str = "llm";
}

impl Llm {
    pub fn adapter(&self, ctx: &Context, provider: &str) -> Result<Arc<dyn Adapter>, Failure> {
        if let Some(adapter) = self.adapters.get(ctx, provider) {
            return Ok(adapter);
        }
        let on_standby =
            self.standby.all(ctx).into_values().find_map(|source| source.route(provider));
        on_standby.ok_or_else(|| self.no_such_provider(ctx, provider))
    }

    fn no_such_provider(&self, ctx: &Context, provider: &str) -> Failure {
        let known = self.adapters.all(ctx).into_keys().collect::<Vec<_>>().join(", ");
        let failed = ctx.rows().into_iter().filter(|row| row.state == FiberState::Failed);
        let causes = failed.filter_map(|row| row.problem).collect::<Vec<_>>().join("; ");
        if known.is_empty() {
            let cause = if causes.is_empty() { "see `dsh --dump-config`" } else { &causes };
            let message = format!("no provider is loaded: {cause}");
            return Failure::new(FailureCode::NoAdapter, message);
        }
        if provider.is_empty() {
            let message = "`agent-default-model` does not say whose model it names, so nothing \
                was sent; set its `provider`, or write its `model` as PROVIDER/MODEL";
            return Failure::new(FailureCode::NoAdapter, message);
        }
        let standby_names = self.standby.all(ctx).into_values().flat_map(|source| source.names());
        let advice = match closest(provider, standby_names) {
            Some(guess) => format!("did you mean `{guess}`?"),
            None => "add it under `llm-pi-ai.providers` in settings.yaml, or see \
                    `dsh models --providers`"
                .to_owned(),
        };
        let message = format!("no provider is named `{provider}` (there are: {known}); {advice}");
        Failure::new(FailureCode::NoAdapter, message)
    }

    /// The exact bytes that are, or were, sent for a request. It may read attachments from disk.
    pub fn body(&self, ctx: &Context, request: &Request) -> Result<Vec<u8>, Failure> {
        let body = self.encoders.all(ctx).into_values().find_map(|encoder| encoder.body(request));
        body.unwrap_or_else(|| {
            let provider = &request.header.config.provider;
            let message = format!("no loaded protocol wrote this request to `{provider}`");
            Err(Failure::new(FailureCode::NoAdapter, message))
        })
    }

    /// The only way to a model during a turn, and so the place that holds every loop and every
    /// listener to the rule that what the model sees has been logged.
    pub async fn stream(self: Arc<Self>, step: Step, request: Request) -> Result<Chunks, Failure> {
        let ctx = step.agent.ctx().clone();
        let send = |StreamRequest { step, request }| async move {
            let session = step.agent.session();
            let is_logged = session.history(|history| history.request()).as_ref() == Some(&request);
            if !is_logged {
                let message = "the request differs from the session log, so it was not sent; \
                    a plugin changed it without logging the change";
                return Err(Failure::new(FailureCode::RequestNotLogged, message));
            }
            session.checkpoint()?;
            let adapter = self.adapter(step.agent.ctx(), &request.header.config.provider)?;
            adapter.stream(&request).await
        };
        ctx.waterfall(StreamRequest { step, request }, send).await
    }
}

/// The model of a session that has chosen none.
pub trait DefaultModel: Send + Sync {
    /// The provider is empty if the settings name a model and it cannot be told whose.
    fn choice(&self) -> ModelChoice;

    /// What `PROVIDER/MODEL` or a bare id stands for, with `current`'s effort if it offers that.
    fn named(&self, typed: &str, current: &ModelChoice) -> anyhow::Result<ModelChoice>;

    /// The same for a pair from a list. Joined by a slash, it could be another route's id.
    fn picked(&self, provider: &str, model: &str, current: &ModelChoice) -> ModelChoice {
        ModelChoice { provider: provider.to_owned(), model: model.to_owned(), ..*current }
    }

    /// The model that the settings give to this kind of work, if any. One that names nothing is an
    /// error, so that the work goes to no other.
    fn set_for(&self, _: Purpose) -> anyhow::Result<Option<ModelChoice>> {
        Ok(None)
    }

    /// Fails if the session's own provider is gone, or now leads somewhere that the user has not
    /// agreed to.
    fn check_route(&self, _: &Agent) -> Result<(), Failure> {
        Ok(())
    }

    /// Logs that the user chose `provider` at the address that it has now. Call it only for a model
    /// that they named, and not for an effort or a copy of an earlier choice. It blocks.
    fn agree_to_address(&self, _: &Agent, _provider: &str) {}

    fn for_purpose(&self, agent: &Agent, purpose: Purpose) -> anyhow::Result<ModelChoice> {
        Ok(self.set_for(purpose)?.unwrap_or_else(|| self.choice_of(agent)))
    }

    fn choice_of(&self, agent: &Agent) -> ModelChoice {
        match agent.session().latest::<ModelSelected>() {
            Some(ModelSelected(choice)) => choice,
            None => self.choice(),
        }
    }
}

impl Service for dyn DefaultModel {
    const NAME: &str = "agentDefaultModel";
}

/// Appending this switches the model from the next request on.
#[derive(Serialize, Deserialize)]
pub struct ModelSelected(pub ModelChoice);

impl Record for ModelSelected {
    const TYPE: &str = "model/selection";
}
