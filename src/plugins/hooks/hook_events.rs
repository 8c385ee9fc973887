//! Ties hooks to the moments of an agent's life, and acts on what they say.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::dialect::{self, Dialect};
use super::file::{Hook, HookEvent};
use super::payload::{Subject, payload, role_of};
use super::run::{HookOutput, OrdinaryFailure, run};
use super::{Sources, scripts};
use crate::core::agent::{Agent, Created, GuardStep, PerAgent, PreStep, Queue, Step, TurnStopping};
use crate::core::trust::TrustChanged;
use crate::kernel::{Context, Next, Plugin};
use crate::log::{AssistantMessage, Failure, FailureCode, Message, Record, Resumed, Source};
use crate::seams::approval::{ApprovalRequest, Question, Verdict};
use crate::seams::tools::{Decision, Execute, Outcome, Revise, ToolError};
use crate::support::task;
use crate::support::text::shortened;

/// How often Stop hooks may send the agent back to work in one turn.
const MOST_STOPS: u32 = 8;
/// Nobody should have to wait to quit.
const PARTING: Duration = Duration::from_millis(1500);

#[derive(Serialize, Deserialize)]
struct Invoked {
    point: HookEvent,
    dialect: Dialect,
    command: String,
}

impl Record for Invoked {
    const TYPE: &str = "hook/invoked";
}

#[derive(Serialize, Deserialize)]
struct HookAnswered {
    point: HookEvent,
    #[serde(flatten)]
    said: HookOutput,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

impl Record for HookAnswered {
    const TYPE: &str = "hook/result";
}

struct HookListeners {
    sources: Arc<Sources>,
    each: PerAgent<Kept>,
}

struct Kept {
    agent: Arc<Agent>,
    found: Mutex<Vec<Arc<Hook>>>,
    has_begun: AtomicBool,
    /// The turn, and how often its end has been blocked.
    stops: Mutex<(u32, u32)>,
    /// Why a guard had no say in the last step, if nobody could be asked about that.
    unheard: Mutex<Option<String>>,
}

pub(super) fn mount(ctx: &Context, sources: Arc<Sources>) {
    let this = Arc::new(HookListeners { sources, each: PerAgent::new(ctx) });
    ctx.on_parallel(this.clone(), |this: Arc<HookListeners>, created: Arc<Created>| async move {
        // So that the user is asked for trust at once. A copy of the workspace has none of its own.
        if created.agent.local_cwd() == this.sources.launch.cwd {
            this.refresh(&created.agent).await;
        }
        Ok(())
    });
    ctx.on_parallel(this.clone(), |this: Arc<HookListeners>, _: Arc<TrustChanged>| async move {
        for kept in this.each.all() {
            this.refresh(&kept.agent).await;
        }
        Ok(())
    });
    ctx.intercept(this.clone(), HookListeners::before_step);
    ctx.intercept(this.clone(), HookListeners::before_call);
    ctx.intercept(this.clone(), HookListeners::after_call);
    ctx.intercept(this.clone(), HookListeners::asking);
    ctx.on_serial(this.clone(), HookListeners::stopping);
    ctx.on_bail(move |GuardStep(step): &GuardStep| {
        let why = this.each.get(step.agent.session().id())?.unheard.lock().take()?;
        let message = format!("stopped, since it is not safe to go on: {why}; mend or remove it");
        Some(Failure::new(FailureCode::Plugin, message))
    });
}

impl HookListeners {
    fn of(self: &Arc<Self>, agent: &Arc<Agent>) -> Arc<Kept> {
        self.each.get_or_insert_with(agent, |ctx| {
            let (this, ending) = (self.clone(), agent.clone());
            ctx.defer(async move { this.end(&ending).await });
            let (found, has_begun, stops, unheard) = Default::default();
            Kept { agent: agent.clone(), found, has_begun, stops, unheard }
        })
    }

    async fn refresh(self: &Arc<Self>, agent: &Arc<Agent>) {
        let (sources, folder) = (self.sources.clone(), agent.project().to_owned());
        if let Ok(found) = task::spawn_blocking(move || sources.found_for(&folder)).await {
            *self.of(agent).found.lock() = found;
        }
        scripts::guard(&self.hooks_of(agent), agent);
    }

    fn hooks_of(&self, agent: &Agent) -> Vec<Arc<Hook>> {
        let found = self.each.get(agent.session().id()).map(|kept| kept.found.lock().clone());
        self.sources.of_rows.all(agent.ctx()).into_values().chain(found).flatten().collect()
    }

    /// A guard that had no say is a question, and ends the turn where nobody can be asked.
    async fn without_guard(self: &Arc<Self>, step: &Step, why: &str) -> Decision {
        let text = format!("{why}\nIt may have been meant to stop this call.");
        let choices = ["Do not run the call", "Run the call without it"];
        match step.confirm("A guard has failed", text, choices).await {
            Some(true) => return Decision::Allow,
            Some(false) => {}
            None => *self.of(&step.agent).unheard.lock() = Some(why.to_owned()),
        }
        Decision::Deny(ToolError::new("HOOK_FAILED", format!("not run, because {why}")))
    }

    async fn before_step(
        self: Arc<Self>,
        mut event: PreStep,
        next: Next<PreStep>,
    ) -> Option<Vec<Message>> {
        let Step { agent, at, cancel } = &event.step.clone();
        if at.step == 1 {
            self.refresh(agent).await;
            scripts::ask_about_changes(&self.hooks_of(agent), &event.step).await;
        }
        let mut heard = Vec::new();
        if !self.of(agent).has_begun.swap(true, Ordering::Relaxed) {
            let source =
                if agent.session().latest::<Resumed>().is_some() { "resume" } else { "startup" };
            let (hook_event, name) = match agent.parent() {
                Some(_) => (HookEvent::SubagentStart, role_of(agent)),
                None => (HookEvent::SessionStart, Some(source.to_owned())),
            };
            let subject = |_| Subject::named(name.as_deref(), &json!({"source": source}));
            heard = self.fire(agent, cancel, hook_event, subject).await;
        }
        for prompt in
            event.messages.iter().filter(|it| it.source == Source::User && agent.parent().is_none())
        {
            let fields = json!({"prompt": prompt.text()});
            let said = self
                .fire(agent, cancel, HookEvent::UserPromptSubmit, |_| Subject::named(None, &fields))
                .await;
            if let Some(reason) =
                said.iter().find_map(|(_, it)| it.block.as_ref().or(it.halt.as_ref()))
            {
                self.sources.notices.post_again(format!("a hook blocked the prompt: {reason}"));
                inform(agent, heard);
                return None;
            }
            heard.extend(said);
        }
        event
            .messages
            .extend(heard.into_iter().filter_map(|(_, said)| said.additional_context).map(context));
        next.run(event).await
    }

    async fn before_call(self: Arc<Self>, mut event: Revise, next: Next<Revise>) -> Revise {
        let call = event.call.clone();
        scripts::ask_about_changes(&self.hooks_of(call.agent()), &call.step).await;
        let subject = |dialect| Subject::of_call(dialect, &call);
        let mut heard =
            self.fire(call.agent(), &call.step.cancel, HookEvent::PreToolUse, subject).await;
        for (dialect, said) in &mut heard {
            if let Some(why) = said.unheard.take() {
                event.decision = event.decision.and(self.without_guard(&call.step, &why).await);
            }
            let changed =
                said.updated_input.take().and_then(|it| dialect::revise(*dialect, &call, it));
            event.arguments = changed.or(event.arguments);
            let stop = said.halt.clone();
            event.decision =
                event.decision.and(match (said.block.take().or(stop), said.ask.take()) {
                    (Some(reason), _) => Decision::Deny(ToolError::new(
                        "HOOK_DENIED",
                        format!("a hook blocked this call: {reason}"),
                    )),
                    (None, Some(reason)) => Decision::Ask(Question {
                        reason: format!("A hook asks: {reason}"),
                        grant_label: "this call".to_owned(),
                        grant_key: format!("hook {}", json!([call.name, call.title])),
                    }),
                    (None, None) => Decision::Allow,
                });
        }
        if call.step.cancel.is_cancelled() {
            event.decision = event.decision.and(Decision::Deny(ToolError::aborted()));
        }
        inform(call.agent(), heard);
        next.run(event).await
    }

    async fn after_call(self: Arc<Self>, event: Execute, next: Next<Execute>) -> Outcome {
        let call = event.0.clone();
        let outcome = next.run(event).await;
        for hook_event in [HookEvent::PostToolUse, HookEvent::PostToolUseFailure] {
            let subject = |dialect| Subject::of_outcome(dialect, &call, &outcome, hook_event);
            inform(
                call.agent(),
                self.fire(call.agent(), &call.step.cancel, hook_event, subject).await,
            );
        }
        outcome
    }

    /// The question does not wait for the hook.
    async fn asking(
        self: Arc<Self>,
        request: ApprovalRequest,
        next: Next<ApprovalRequest>,
    ) -> Verdict {
        const KIND: &str = "permission_prompt";
        let (step, message) = (
            request.call.step.clone(),
            format!("dsh needs your permission to use {}", request.call.name),
        );
        request.call.agent().ctx().spawn(async move {
            let fields = json!({"notification_type": KIND, "message": message});
            self.fire(&step.agent, &step.cancel, HookEvent::Notification, |_| {
                Subject::named(Some(KIND), &fields)
            })
            .await;
        });
        next.run(request).await
    }

    async fn stopping(self: Arc<Self>, stopping: Arc<TurnStopping>) -> Option<Message> {
        let (Step { agent, at, cancel }, kept) = (&stopping.0, self.of(&stopping.0.agent));
        let stops =
            Some(*kept.stops.lock()).filter(|(turn, _)| *turn == at.turn).map_or(0, |it| it.1);
        let subject = |_| {
            let last = agent.session().latest::<AssistantMessage>().map(|it| it.message.text());
            Subject::named(
                role_of(agent).as_deref(),
                &json!({"stop_hook_active": stops > 0, "last_assistant_message": last}),
            )
        };
        let hook_event =
            if agent.parent().is_some() { HookEvent::SubagentStop } else { HookEvent::Stop };
        let heard = self.fire(agent, cancel, hook_event, subject).await;
        let reasons = Vec::from_iter(heard.iter().filter_map(|(_, said)| said.block.as_deref()));
        if reasons.is_empty() || heard.iter().any(|(_, said)| said.halt.is_some()) {
            return None;
        }
        if stops == MOST_STOPS {
            self.sources.notices.post(format!("a {hook_event} hook blocked {MOST_STOPS} times in one turn, so the turn ends regardless"));
            return None;
        }
        *kept.stops.lock() = (at.turn, stops + 1);
        Some(context(format!("A hook says that you are not done:\n{}", reasons.join("\n"))))
    }

    async fn end(&self, agent: &Arc<Agent>) {
        let kept = self.each.get(agent.session().id());
        if agent.parent().is_none()
            && kept.is_some_and(|kept| kept.has_begun.load(Ordering::Relaxed))
        {
            let subject = |_| Subject::named(Some("other"), &json!({"reason": "other"}));
            self.fire(agent, &CancellationToken::new(), HookEvent::SessionEnd, subject).await;
        }
    }

    /// Runs the hooks in order. A command that several files name runs once.
    async fn fire<S: Into<Option<Subject>>>(
        &self,
        agent: &Arc<Agent>,
        cancel: &CancellationToken,
        hook_event: HookEvent,
        subject: impl Fn(Dialect) -> S,
    ) -> Vec<(Dialect, HookOutput)> {
        let (mut heard, mut done) = (Vec::new(), HashSet::new());
        for hook in self.hooks_of(agent).into_iter().filter(|hook| hook.hook_event == hook_event) {
            let Some(Subject { names, fields }) = subject(hook.origin.dialect).into() else {
                continue;
            };
            if !hook.applies(&names, &fields["tool_input"]) || !done.insert(hook.line()) {
                continue;
            }
            let (payload, dialect) = (payload(&hook, agent, fields), hook.origin.dialect);
            let running = attend(self.sources.clone(), hook.clone(), agent.clone(), payload);
            if hook.handler.is_detached && hook_event != HookEvent::SessionEnd {
                agent.ctx().spawn(async move { drop(running.await) });
            } else if let Some(said) = cancel.run_until_cancelled(running).await {
                heard.push((dialect, said));
            }
        }
        heard
    }
}

async fn attend(
    sources: Arc<Sources>,
    hook: Arc<Hook>,
    agent: Arc<Agent>,
    payload: Value,
) -> HookOutput {
    let (point, command) = (hook.hook_event, hook.line());
    agent.session().append(&Invoked {
        point,
        dialect: hook.origin.dialect,
        command: command.clone(),
    });
    let limit =
        if point == HookEvent::SessionEnd { hook.timeout().min(PARTING) } else { hook.timeout() };
    let ran = run(&hook, &agent, &payload, limit).await;
    let had_no_say = ran.as_ref().is_err_and(|error| !error.is::<OrdinaryFailure>());
    let error = ran.as_ref().err().map(|error| format!("{error:#}"));
    let answered = HookAnswered { point, said: ran.unwrap_or_default(), error };
    agent.session().append(&answered);

    let HookAnswered { mut said, error, .. } = answered;
    let failure = error
        .map(|error| format!("the {point} hook `{}` failed: {error}", shortened(&command, 80)));
    said.unheard = failure.clone().filter(|_| had_no_say);
    let halt = said.halt.as_ref().map(|reason| format!("a hook ended the turn: {reason}"));
    for notice in [failure, halt, said.system_message.clone()].into_iter().flatten() {
        sources.notices.post(notice);
    }
    said
}

fn context(text: String) -> Message {
    Message::context(Sources::NAME, text)
}

/// What they add follows the step's results.
fn inform(agent: &Agent, heard: Vec<(Dialect, HookOutput)>) {
    for (_, HookOutput { block, additional_context, halt, .. }) in heard {
        let objection = block.map(|reason| format!("A hook objects to the last call: {reason}"));
        objection
            .into_iter()
            .chain(additional_context)
            .for_each(|text| agent.send(Queue::NextStep, context(text)));
        if halt.is_some() {
            agent.cancel();
        }
    }
}
