//! A script's listeners on the waterfalls of a turn.

use std::sync::{Arc, LazyLock};

use regex::Regex;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Code;
use super::agents::Said;
use super::call_frame::{CallContext, Callback, understood};
use crate::core::agent::{ChooseModel, PreStep, Recovery, RequestFailed, TurnStopping};
use crate::kernel::{Event, Next, Waterfall};
use crate::log::{Message, ModelChoice, ToolSchema};
use crate::seams::prompt::{Assemble, Assembly};
use crate::seams::scripts::ScriptError;

/// The listeners below a script's, and what is at the bottom.
pub enum Rest<E: Waterfall> {
    Ran(E::Output),
    Skipped(E, Next<E>),
}

impl<E: Waterfall> Rest<E> {
    pub async fn output(self) -> E::Output {
        match self {
            Self::Ran(output) => output,
            Self::Skipped(event, next) => next.run(event).await,
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Entered {
    /// It waits in `next()`.
    Next,
    Returned(Value),
}

impl Callback {
    /// The rest of the waterfall runs here and not on a task of the script's, so that it is neither
    /// cut short nor run twice. The answer is `None` if the script passed on what `next()` gave it.
    pub async fn around<E: Waterfall, T: DeserializeOwned>(
        &self,
        (call_context, arguments): (CallContext, Value),
        (event, next): (E, Next<E>),
        shown: impl FnOnce(&E::Output) -> Value,
    ) -> (Result<Option<T>, ScriptError>, Rest<E>) {
        let call_frame = self.enter(call_context);
        let output = match call_frame.call("enter", arguments).await {
            Ok(Entered::Next) => next.run(event).await,
            Ok(Entered::Returned(answer)) => {
                return (understood(answer), Rest::Skipped(event, next));
            }
            Err(error) => return (Err(error), Rest::Skipped(event, next)),
        };
        let shown = shown(&output);
        let answer = call_frame.call::<Value>("resume", json!([shown])).await;
        let answer = answer.and_then(|it| if it == shown { Ok(None) } else { understood(it) });
        (answer, Rest::Ran(output))
    }

    /// For a listener that the turn can do without.
    fn or_reported<E: Event, T>(&self, answer: Result<Option<T>, ScriptError>) -> Option<T> {
        answer.inspect_err(|error| self.failed::<E>(error)).ok()?
    }

    fn failed<E: Event>(&self, error: &ScriptError) {
        self.bridge.report(&format!("its `{}` listener", E::NAME), error);
    }
}

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Admission {
    Enter { messages: Vec<Said> },
    Reject,
}

/// Whether the plugin writes `kind: 'reject'` anywhere, and so is there to keep things from the model.
pub fn can_reject(code: &Code) -> bool {
    static REJECTION: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"kind['"]? *: *['"`]reject['"`]"#).expect("it is valid"));
    match code {
        Code::Files { modules, .. } => modules.values().any(|it| REJECTION.is_match(&it.text)),
        Code::Text { source } => REJECTION.is_match(source),
    }
}

/// A failure blocks the turn only if the plugin is a guard. Any other is passed over.
pub async fn pre_step(hook: Callback, event: PreStep, next: Next<PreStep>) -> Option<Vec<Message>> {
    let (call, cancel) =
        ((CallContext::during(&event.step), json!([event])), event.step.cancel.clone());
    let shown = |messages: &Option<Vec<Message>>| match messages {
        Some(messages) => json!({ "kind": "enter", "messages": messages }),
        None => json!({ "kind": "reject" }),
    };
    match hook.around(call, (event, next), shown).await {
        (Ok(None), rest) => rest.output().await,
        // What another listener refused, such as a step over a spending limit, stays refused.
        (Ok(Some(Admission::Reject)), _) | (Ok(_), Rest::Ran(None)) => None,
        (Ok(Some(Admission::Enter { messages })), rest) => {
            let messages = messages.into_iter().map(|said| said.message(&hook.bridge.id)).collect();
            match rest {
                Rest::Ran(_) => Some(messages),
                Rest::Skipped(event, next) => next.run(PreStep { messages, ..event }).await,
            }
        }
        // The request that follows sees the interruption, and ends the turn as that.
        (Err(_), _) if cancel.is_cancelled() => Some(Vec::new()),
        (Err(error), rest) => {
            hook.failed::<PreStep>(&error);
            if hook.bridge.guards_steps.get() == Some(&false) { rest.output().await } else { None }
        }
    }
}

pub async fn assemble(hook: Callback, event: Assemble, next: Next<Assemble>) -> Assembly {
    #[derive(Deserialize)]
    struct Assembled {
        system: String,
        tools: Vec<Arc<ToolSchema>>,
    }
    let call = (CallContext::during(&event.step), json!([event.assembly, event.step]));
    let (answer, rest) = hook.around(call, (event, next), |it| json!(it)).await;
    match hook.or_reported::<Assemble, _>(answer) {
        Some(Assembled { system, tools }) => Assembly { system, tools },
        None => rest.output().await,
    }
}

pub async fn choose_model(
    hook: Callback,
    event: ChooseModel,
    next: Next<ChooseModel>,
) -> ModelChoice {
    let call = (CallContext::during(&event.step), json!([event]));
    let (answer, rest) = hook.around(call, (event, next), |it| json!(it)).await;
    match hook.or_reported::<ChooseModel, _>(answer) {
        Some(choice) => choice,
        None => rest.output().await,
    }
}

pub async fn request_failed(
    hook: Callback,
    event: RequestFailed,
    next: Next<RequestFailed>,
) -> Recovery {
    #[derive(Deserialize)]
    #[serde(tag = "kind", rename_all = "lowercase")]
    enum Action {
        Retry,
        Fail,
    }
    let (call, failure) =
        ((CallContext::during(&event.step), json!([event])), event.failure.clone());
    let shown = |recovery: &Recovery| match recovery {
        Recovery::Retry => json!({ "kind": "retry" }),
        Recovery::GiveUp(_) => Value::Null,
    };
    let (answer, rest) = hook.around(call, (event, next), shown).await;
    match hook.or_reported::<RequestFailed, _>(answer) {
        Some(Action::Retry) => Recovery::Retry,
        Some(Action::Fail) => Recovery::GiveUp(failure),
        None => rest.output().await,
    }
}

pub async fn turn_stopping(hook: Callback, event: Arc<TurnStopping>) -> Option<Message> {
    let answer = hook.call(CallContext::during(&event.0), "hear", json!([event])).await;
    let said: Said = hook.or_reported::<TurnStopping, _>(answer)?;
    Some(said.message(&hook.bridge.id))
}
