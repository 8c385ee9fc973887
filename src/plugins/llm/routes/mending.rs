//! Sends a refused request again in a form that the server takes, and remembers the form.

use std::sync::Arc;

use serde::Deserialize;

use super::adapter::RouteAdapter;
use crate::core::agent::{Agent, Recovery, RequestFailed};
use crate::core::llm::{Adapter, AsideFailed};
use crate::kernel::{Context, Next};
use crate::log::{CallConfig, Failure, History, ModelChoice, Request, RequestHeader};
use crate::plugins::llm::mend::{self, LearnedFixes, Memory, Mended, RequestFix};
use crate::plugins::llm::protocol::{Refused, is_effort_assumed};

/// More than the switches that one server has ever needed, and a bound on one that names a lower
/// cap each time.
const MAX_ATTEMPTS: u32 = 12;

impl RouteAdapter {
    /// The next attempt is resolved and logged afresh, so what is sent still follows from the log.
    pub(super) fn mend_in(self: &Arc<Self>, ctx: &Context) {
        ctx.intercept(
            self.clone(),
            |this, event: RequestFailed, next: Next<RequestFailed>| async move {
                let RequestFailed { step, provider, failure, attempts } = &event;
                let sent = step.agent.session().history(History::request);
                match sent.filter(|_| *provider == this.id && *attempts <= MAX_ATTEMPTS) {
                    Some(sent) if this.recover(&step.agent, &sent, failure).await => {
                        Recovery::Retry
                    }
                    _ => next.run(event).await,
                }
            },
        );
        ctx.on_serial(self.clone(), |this, event: Arc<AsideFailed>| async move {
            let is_due = event.provider == this.id && event.attempts <= MAX_ATTEMPTS;
            (is_due && this.recover(&event.agent, &event.request, &event.failure).await)
                .then_some(())
        });
    }

    /// Whether the next request will differ.
    async fn recover(&self, agent: &Agent, sent: &Request, failure: &Failure) -> bool {
        // Another request, refused for the same thing, may have been mended meanwhile.
        let is_outdated =
            || self.resolve(&choice_of(sent)).is_ok_and(|it| it.wire != sent.header.wire);
        if !mend::changes(sent, failure).is_empty() && is_outdated() {
            return true;
        }
        let Some(change) = self.learn(sent, failure).await else { return false };
        let kept = if change.lasts() { ", which is remembered if it works" } else { "" };
        self.protocols.tell(format!(
            "{}: the server refused the request, so it is sent again with {change}{kept}",
            self.id
        ));
        let ModelChoice { provider, model, .. } = choice_of(sent);
        agent.session().append(&Mended { provider, model, change, failure: failure.clone() });
        true
    }

    /// Takes up the first change that the refusal points to and that alters what is sent.
    pub(super) async fn learn(&self, sent: &Request, failure: &Failure) -> Option<RequestFix> {
        let choice = choice_of(sent);
        let body = async |fixes: &LearnedFixes| {
            let route = self.resolve_with(&choice, fixes).ok()?;
            let tools = sent.header.tools.clone();
            let header = Arc::new(RequestHeader { config: route.config, tools, wire: route.wire });
            let request = Request { header, messages: sent.messages.clone() };
            Some((
                self.protocols.encode(&request).await.ok()?,
                self.request_headers(&request).ok()?,
            ))
        };
        let known = self.fixes(&choice.model);
        for change in mend::changes(sent, failure) {
            if let Some(fixes) = known.with(&change)
                && body(&fixes).await != body(&known).await
            {
                self.learned.lock().insert(choice.model.clone(), fixes);
                return Some(change);
            }
        }
        None
    }

    pub(super) fn fixes(&self, model: &str) -> LearnedFixes {
        let recall = || self.memory().recall(&self.id, &self.server()?, model);
        let mut learned = self.learned.lock();
        let entry = learned.entry(model.to_owned());
        entry.or_insert_with(|| LearnedFixes::new(recall().unwrap_or_default())).clone()
    }

    /// Leaves out again what the last request of a stored session left out. Refused once more, the
    /// session would lose the reasoning that came after it too.
    pub(super) fn recall_refused(&self, last: &RequestHeader) {
        let refused = Refused::deserialize(&last.wire).unwrap_or_default();
        let images = refused.no_images_through.into_iter();
        let signatures = refused.no_signatures_through.into_iter();
        let changes = (images.map(|through| RequestFix::NoImages { through }))
            .chain(signatures.map(|through| RequestFix::NoSeals { through }));
        let model = &last.config.model;
        for change in changes {
            if let Some(fixes) = self.fixes(model).with(&change) {
                self.learned.lock().insert(model.clone(), fixes);
            }
        }
    }

    /// A guess that never worked is not worth keeping, so this waits for the server's consent.
    pub(super) fn accepted(&self, model: &str) {
        let proven = self.learned.lock().get_mut(model).and_then(LearnedFixes::accepted);
        let memory = self.memory();
        if let Some(lasting) = proven
            && let Some(server) = self.server()
            && let Err(error) = memory.keep(&self.id, &server, model, lasting)
        {
            self.protocols.tell(format!("{} cannot be written: {error}", memory.path.display()));
        }
    }

    fn memory(&self) -> Memory {
        Memory::in_home(&self.launch.home)
    }

    fn server(&self) -> Option<String> {
        Some(format!("{} {}", self.api(), self.site().ok()?.1))
    }
}

fn choice_of(sent: &Request) -> ModelChoice {
    let CallConfig { provider, model, reasoning_effort, .. } = sent.header.config.clone();
    let reasoning_effort = reasoning_effort.filter(|_| !is_effort_assumed(sent));
    ModelChoice { provider, model, reasoning_effort }
}
