//! The hooks at the start and end of a session, of a turn and of a step.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::super::moment::HookEvent;
use super::super::payload::role_of;
use super::super::scripts;
use super::{Heard, HookListeners, added_context, context, inform, objection};
use crate::core::agent::{Agent, PreStep, Step, TurnStopping};
use crate::core::session::Logged;
use crate::kernel::{Context, Next};
use crate::log::{
    Aborter, AssistantMessage, EndReason, FailureCode, History, Message, Resumed, Source, TurnEnd,
};
use crate::seams::commands::is_expansion;
use crate::seams::compaction::CompactionSummary;

/// How often Stop hooks may send the agent back to work in one turn.
const MOST_STOPS: u32 = 8;

pub(super) fn mount(ctx: &Context, this: &Arc<HookListeners>) {
    ctx.intercept(this.clone(), HookListeners::before_step);
    ctx.on_serial(this.clone(), HookListeners::stopping);
    let this = this.clone();
    ctx.on(move |logged: &Logged| {
        if let Some(end) = logged.event.read::<TurnEnd>()
            && let Some(kept) = this.each.get(&logged.session)
        {
            this.turn_ended(&kept.agent, end.reason);
        }
    });
}

impl HookListeners {
    async fn before_step(
        self: Arc<Self>,
        mut event: PreStep,
        next: Next<PreStep>,
    ) -> Option<Vec<Message>> {
        let step = event.step.clone();
        let Step { agent, at, cancel } = &step;
        if at.step == 1 {
            self.refresh(agent).await;
            scripts::ask_about_changes(&self.hooks_of(agent), &step).await;
        }
        let mut heard = Vec::new();
        if !self.of(agent).has_begun.swap(true, Ordering::Relaxed) {
            heard = self.begin(&step).await;
        }

        let batch = self.with_state(agent, |state| std::mem::take(&mut state.batch));
        if !batch.is_empty() && at.step > 1 {
            let fields = json!({ "tool_calls": batch });
            let said = self.fire_named(agent, cancel, HookEvent::PostToolBatch, &[], fields).await;
            if let Some(reason) = objection(&said) {
                self.sources.notices.post_again(format!("a hook ended the turn: {reason}"));
                return None;
            }
            heard.extend(said);
        }

        let has_expansion = event.messages.iter().any(is_expansion);
        let is_prompt = |it: &&Message| it.source == Source::User && agent.parent().is_none();
        let prompts = Vec::from_iter(event.messages.iter().filter(is_prompt).map(Message::text));
        for prompt in prompts {
            let said = self.hear_prompt(&step, &prompt, has_expansion).await;
            if let Some(reason) = objection(&said) {
                self.sources.notices.post_again(format!("a hook blocked the prompt: {reason}"));
                inform(agent, heard);
                return None;
            }
            heard.extend(said);
        }
        event.messages.extend(added_context(heard));
        next.run(event).await
    }

    async fn begin(&self, Step { agent, cancel, .. }: &Step) -> Heard {
        if let Some(role) = role_of(agent) {
            let moment = HookEvent::SubagentStart;
            return self.fire_named(agent, cancel, moment, &[&role], json!({})).await;
        }
        let session = agent.session();
        let follows_another = self.has_had_session.swap(true, Ordering::Relaxed);
        // The first is the one that the hook is told.
        let sources: &[&str] = if session.history(was_left_after_a_summary) {
            // What those hooks said then was still waiting for a step when the session closed.
            &["resume", "compact"]
        } else if session.latest::<Resumed>().is_some() {
            &["resume"]
        } else if session.header().seed_length.is_some() {
            &["fork", "resume", "startup"]
        } else if follows_another {
            &["startup", "clear"]
        } else {
            &["startup"]
        };
        let fields = json!({"source": sources[0]});
        self.fire_named(agent, cancel, HookEvent::SessionStart, sources, fields).await
    }

    async fn hear_prompt(&self, step: &Step, prompt: &str, has_expansion: bool) -> Heard {
        let Step { agent, cancel, .. } = step;
        let mut heard = Vec::new();
        if let Some(command) = prompt.strip_prefix('/').filter(|_| has_expansion) {
            let (name, arguments) = command.split_once(' ').unwrap_or((command, ""));
            let kind = if name.starts_with("mcp__") { "mcp_prompt" } else { "slash_command" };
            let fields = json!({
                "expansion_type": kind,
                "command_name": name,
                "command_args": arguments,
                "prompt": prompt,
            });
            let moment = HookEvent::UserPromptExpansion;
            heard = self.fire_named(agent, cancel, moment, &[name], fields).await;
            if objection(&heard).is_some() {
                return heard;
            }
            self.with_state(agent, |state| state.commands.insert(name.to_owned()));
        }
        let fields = json!({ "prompt": prompt });
        heard
            .extend(self.fire_named(agent, cancel, HookEvent::UserPromptSubmit, &[], fields).await);
        heard
    }

    async fn stopping(self: Arc<Self>, stopping: Arc<TurnStopping>) -> Option<Message> {
        let Step { agent, at, cancel } = &stopping.0;
        let (turn, stops) = self.with_state(agent, |state| state.stops);
        let stops = if turn == at.turn { stops } else { 0 };
        let role = role_of(agent);
        let hook_event = if role.is_some() { HookEvent::SubagentStop } else { HookEvent::Stop };
        if !self.has_hooks_at(agent, hook_event) {
            return None;
        }
        let last = agent.session().latest::<AssistantMessage>().map(|it| it.message.text());
        let fields = json!({"stop_hook_active": stops > 0, "last_assistant_message": last});
        let names = role.as_deref();
        let heard = self.fire_named(agent, cancel, hook_event, names.as_slice(), fields).await;
        let reasons =
            heard.iter().flat_map(|(_, it)| it.block.iter().chain(&it.additional_context));
        let reasons = Vec::from_iter(reasons.map(String::as_str));
        if reasons.is_empty() || heard.iter().any(|(_, said)| said.halt.is_some()) {
            return None;
        }
        if stops == MOST_STOPS {
            self.sources.notices.post(format!(
                "a {hook_event} hook blocked {MOST_STOPS} times in one turn, so the turn ends \
                regardless"
            ));
            return None;
        }
        self.with_state(agent, |state| state.stops = (at.turn, stops + 1));
        Some(context(format!("A hook says that you are not done:\n{}", reasons.join("\n"))))
    }

    fn turn_ended(self: &Arc<Self>, agent: &Arc<Agent>, reason: EndReason) {
        let (hook_event, name, fields) = match reason {
            EndReason::Aborted { reason: Aborter::User } => (HookEvent::Interrupt, None, json!({})),
            EndReason::Error { error } if error.code != FailureCode::Plugin => {
                let kind = failure_kind(&error.code);
                let fields = json!({
                    "error": kind,
                    "error_details": error.message,
                    "last_assistant_message": error.message,
                });
                (HookEvent::StopFailure, Some(kind), fields)
            }
            _ => return,
        };
        if agent.parent().is_some() || !self.has_hooks_at(agent, hook_event) {
            return;
        }
        let this = self.clone();
        let ended = agent.clone();
        // A run that has nothing more to do waits for the hook.
        let hold = agent.hold();
        agent.ctx().spawn(async move {
            let cancel = CancellationToken::new();
            this.fire_named(&ended, &cancel, hook_event, name.as_slice(), fields).await;
            drop(hold);
        });
    }

    pub(super) async fn end(&self, agent: &Arc<Agent>) {
        let kept = self.each.get(agent.session().id());
        let has_begun = kept.is_some_and(|kept| kept.has_begun.load(Ordering::Relaxed));
        if agent.parent().is_none() && has_begun {
            let cancel = CancellationToken::new();
            let names = ["other", "prompt_input_exit"];
            let fields = json!({"reason": "other"});
            self.fire_named(agent, &cancel, HookEvent::SessionEnd, &names, fields).await;
        }
    }
}

/// In Claude Code's words.
fn failure_kind(code: &FailureCode) -> &'static str {
    match code {
        FailureCode::RateLimit => "rate_limit",
        FailureCode::Auth | FailureCode::MissingCredential | FailureCode::InvalidCredential => {
            "authentication_failed"
        }
        FailureCode::Quota => "billing_error",
        FailureCode::InvalidRequest | FailureCode::ContextWindowExceeded => "invalid_request",
        FailureCode::UnknownModel => "model_not_found",
        FailureCode::Server => "server_error",
        _ => "unknown",
    }
}

fn was_left_after_a_summary(history: &History) -> bool {
    let summary = history.latest_seq::<CompactionSummary>();
    history.latest_seq::<TurnEnd>() < summary && summary < history.latest_seq::<Resumed>()
}
