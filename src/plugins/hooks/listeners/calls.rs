//! The hooks around a tool call, and around the question whether it may run.

use std::sync::Arc;

use serde_json::json;

use super::super::dialect::{self, Dialect};
use super::super::hook::Hook;
use super::super::moment::HookEvent;
use super::super::payload::Subject;
use super::super::scripts;
use super::{Heard, HookListeners, inform, objection};
use crate::core::agent::{GuardStep, Step};
use crate::kernel::{Context, Next};
use crate::log::{Failure, FailureCode};
use crate::seams::approval::{ApprovalRequest, Question, Verdict};
use crate::seams::tools::{
    APPLY_PATCH, Decision, Execute, Execution, Outcome, Revise, ToolError, text_mut,
};
use crate::support::on_drop::OnDrop;

const NEEDS_PATCH: &str = "it rewrites this change, and can do that only to a patch. \
    Make the same change by calling `apply_patch` with a `patch`";

pub(super) fn mount(ctx: &Context, this: &Arc<HookListeners>) {
    ctx.intercept(this.clone(), HookListeners::before_call);
    ctx.intercept(this.clone(), HookListeners::around_call);
    ctx.intercept(this.clone(), HookListeners::asking);
    let this = this.clone();
    ctx.on_bail(move |GuardStep(step): &GuardStep| {
        let why = this.with_state(&step.agent, |state| state.unheard.take())?;
        let message = format!(
            "stopped, since it is not safe to go on: {why}; mend or remove it, or \
            leave out all that are found in Claude Code's and Codex's files with \
            `hooks: {{discover: false}}` in the settings"
        );
        Some(Failure::new(FailureCode::Plugin, message))
    });
}

impl HookListeners {
    /// Codex's hooks have heard of a patch as a whole, and do not hear of its parts again.
    fn hears_of(&self, hook: &Hook, call: &Execution) -> bool {
        let is_part_of_patch = self.with_state(call.agent(), |state| {
            let outer = call.call_id.0.rsplit_once(":code:").map(|(outer, _)| outer);
            state.patches.keys().any(|id| *id == call.call_id || Some(&*id.0) == outer)
        });
        hook.origin.dialect == Dialect::Claude || !is_part_of_patch
    }

    /// Before a patch deletes or moves a file, it asks under its own id whether the file may be
    /// written and whether it may be edited. A hook for both is asked once.
    pub(super) fn is_news_of_patch(&self, hook: &Hook, subject: &Subject) -> bool {
        let Some(call) = &subject.call else { return true };
        let question = format!("{} {}", hook.key(), call.arguments["file_path"]);
        self.with_state(call.agent(), |state| {
            state.patches.get_mut(&call.call_id).is_none_or(|asked| asked.insert(question))
        })
    }

    /// A guard that had no say is a question, and ends the turn where nobody can be asked.
    async fn without_guard(&self, step: &Step, why: &str) -> Decision {
        let text = format!("{why}\nIt may have been meant to stop this call.");
        let choices = ["Do not run the call", "Run the call without it"];
        match step.confirm("A guard has failed", text, choices).await {
            Some(true) => return Decision::Allow,
            Some(false) => {}
            None => self.with_state(&step.agent, |state| state.unheard = Some(why.to_owned())),
        }
        Decision::Deny(ToolError::new("HOOK_FAILED", format!("not run, because {why}")))
    }

    async fn before_call(self: Arc<Self>, mut event: Revise, next: Next<Revise>) -> Revise {
        let call = event.call.clone();
        scripts::ask_about_changes(&self.hooks_of(call.agent()), &call.step).await;
        let subject = |hook: &Hook| {
            self.hears_of(hook, &call).then(|| Subject::of_call(hook.origin.dialect, &call))
        };
        let mut heard =
            self.fire(call.agent(), &call.step.cancel, HookEvent::PreToolUse, &subject).await;
        for (dialect, said) in &mut heard {
            if let Some(why) = said.unheard.take() {
                event.decision = event.decision.and(self.without_guard(&call.step, &why).await);
            }
            // To run the call as it was would write just what the hook meant to take out.
            let changes = said.updated_input.as_ref();
            if changes.is_some_and(|it| dialect::changes_patch(*dialect, &call, it)) {
                said.block.get_or_insert_with(|| NEEDS_PATCH.to_owned());
            }
            let changed =
                said.updated_input.take().and_then(|it| dialect::revise(*dialect, &call, it));
            event.arguments = changed.or(event.arguments);
            let refusal = said.block.take().or_else(|| said.halt.clone());
            event.decision = event.decision.and(decision(&call, refusal, said.ask.take()));
        }
        if call.step.cancel.is_cancelled() {
            event.decision = event.decision.and(Decision::Deny(ToolError::aborted()));
        }
        inform(call.agent(), heard);
        next.run(event).await
    }

    async fn around_call(self: Arc<Self>, event: Execute, next: Next<Execute>) -> Outcome {
        let call = event.0.clone();
        let agent = call.agent();
        let patch = (call.name == APPLY_PATCH).then(|| {
            self.with_state(agent, |it| {
                it.patches.insert(call.call_id.clone(), Default::default())
            });
            OnDrop(|| drop(self.with_state(agent, |state| state.patches.remove(&call.call_id))))
        });
        let mut outcome = next.run(event).await;
        drop(patch);

        for hook_event in [HookEvent::PostToolUse, HookEvent::PostToolUseFailure] {
            let subject = |hook: &Hook| {
                let subject = Subject::of_outcome(hook.origin.dialect, &call, &outcome, hook_event);
                subject.filter(|_| self.hears_of(hook, &call))
            };
            let mut heard = self.fire(agent, &call.step.cancel, hook_event, &subject).await;
            replace_result(&mut outcome, &mut heard);
            inform(agent, heard);
        }
        if call.name != APPLY_PATCH && self.has_hooks_at(agent, HookEvent::PostToolBatch) {
            let mut fields = Subject::of_call(Dialect::Claude, &call).fields;
            fields["tool_response"] = json!(text_mut(&mut outcome));
            self.with_state(agent, |state| state.batch.push(fields));
        }
        outcome
    }

    /// A hook can refuse for the user. It cannot agree for them, since that would widen the sandbox.
    async fn asking(
        self: Arc<Self>,
        request: ApprovalRequest,
        next: Next<ApprovalRequest>,
    ) -> Verdict {
        const KIND: &str = "permission_prompt";

        let call = request.call.clone();
        let Step { agent, cancel, .. } = call.step.clone();
        let subject = |hook: &Hook| Some(Subject::of_call(hook.origin.dialect, &call));
        let heard = self.fire(&agent, &cancel, HookEvent::PermissionRequest, &subject).await;
        if let Some(reason) = objection(&heard) {
            if heard.iter().any(|(_, said)| said.halt.is_some()) {
                agent.cancel();
            }
            return Verdict::Rejected(Some(format!("(through a hook) {reason}")));
        }
        // The question does not wait for a notification.
        let message = format!("dsh needs your permission to use {}", call.name);
        call.agent().ctx().spawn(async move {
            let fields = json!({"notification_type": KIND, "message": message});
            self.fire_named(&agent, &cancel, HookEvent::Notification, &[KIND], fields).await;
        });
        next.run(request).await
    }
}

fn decision(call: &Execution, refusal: Option<String>, question: Option<String>) -> Decision {
    match (refusal, question) {
        (Some(reason), _) => {
            let message = format!("a hook blocked this call: {reason}");
            Decision::Deny(ToolError::new("HOOK_DENIED", message))
        }
        (None, Some(reason)) => Decision::Ask(Question {
            reason: format!("A hook asks: {reason}"),
            grant_label: "this call".to_owned(),
            grant_key: format!("hook {}", json!([call.name, call.title])),
        }),
        (None, None) => Decision::Allow,
    }
}

/// A hook may keep a result from the model. In Codex, any block of one does.
fn replace_result(outcome: &mut Outcome, heard: &mut Heard) {
    for (dialect, said) in heard {
        let withheld = said.block.take_if(|_| *dialect == Dialect::Codex);
        let withheld =
            withheld.map(|reason| format!("It ran, and a hook withheld the result: {reason}"));
        let Some(text) = withheld.or(said.updated_output.take()) else { continue };
        *text_mut(outcome) = text;
        if let Ok(output) = outcome {
            output.value = None;
        }
    }
}
