//! The hooks before and after a summary.

use std::sync::Arc;

use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::super::moment::HookEvent;
use super::{HookListeners, added_context, objection};
use crate::core::agent::Queue;
use crate::kernel::Context;
use crate::log::{History, UserMessage};
use crate::seams::compaction::{CompactionSummary, Summarised, Summarising, Trigger};

pub(super) fn mount(ctx: &Context, this: &Arc<HookListeners>) {
    ctx.on_serial(this.clone(), HookListeners::before_summary);
    ctx.on_parallel(this.clone(), HookListeners::after_summary);
}

/// A compaction is cancelled by being dropped, so these need no token.
impl HookListeners {
    async fn before_summary(self: Arc<Self>, event: Arc<Summarising>) -> Option<String> {
        let trigger = name_of(event.trigger);
        let fields = json!({"trigger": trigger, "custom_instructions": event.focus});
        let cancel = CancellationToken::new();
        let heard =
            self.fire_named(&event.agent, &cancel, HookEvent::PreCompact, &[trigger], fields).await;
        objection(&heard).map(|reason| format!("a hook blocked the summary: {reason}"))
    }

    async fn after_summary(self: Arc<Self>, event: Arc<Summarised>) -> anyhow::Result<()> {
        let agent = &event.agent;
        let trigger = name_of(event.trigger);
        let summary = agent.session().latest::<CompactionSummary>().map(|it| it.text());
        let fields = json!({"trigger": trigger, "compact_summary": summary});
        let cancel = CancellationToken::new();
        self.fire_named(agent, &cancel, HookEvent::PostCompact, &[trigger], fields).await;
        if agent.parent().is_some() {
            return Ok(());
        }
        let fields = json!({"source": "compact"});
        let heard =
            self.fire_named(agent, &cancel, HookEvent::SessionStart, &["compact"], fields).await;
        for message in added_context(heard) {
            // Within a turn the step's messages have been logged, and its request is the next thing.
            if agent.session().history(History::is_in_turn) {
                agent.session().append(&UserMessage(message));
            } else {
                agent.send(Queue::NextStep, message);
            }
        }
        Ok(())
    }
}

fn name_of(trigger: Trigger) -> &'static str {
    if trigger == Trigger::Manual { "manual" } else { "auto" }
}
