//! Whole steps, for loops that live outside this family, such as a script's.

use std::num::NonZeroUsize;
use std::sync::Arc;

use async_trait::async_trait;

use super::turn::{Asker, AskerServices, enter, run_calls};
use crate::core::agent::{Step, Steps};
use crate::kernel::{Context, NoConfig, Plugin, Service};
use crate::log::{EndReason, Message, StepEnd, ToolCall, ToolSchema};
use crate::seams::tools::Tools;

const READS_AT_ONCE: NonZeroUsize = NonZeroUsize::new(10).expect("10 is not 0");

pub struct AgentSteps {
    asker: Asker,
    tools: Arc<dyn Tools>,
}

impl Plugin for AgentSteps {
    const NAME: &str = "agent-steps";
    const ABOUT: &str = "Takes steps for a loop that a script supplies";
    const PROVIDES: &[&str] = &[<dyn Steps>::NAME];
    type Inject = (AskerServices, Arc<dyn Tools>);
    type Config = NoConfig;

    async fn apply(ctx: &Context, (asker, tools): Self::Inject, _: NoConfig) -> anyhow::Result<()> {
        Ok(ctx.provide::<dyn Steps>(Arc::new(Self { asker: asker.into(), tools }))?)
    }
}

#[async_trait]
impl Steps for AgentSteps {
    async fn take(
        &self,
        step: &Step,
        input: Vec<Message>,
        offer: &(dyn Fn(Vec<Arc<ToolSchema>>) -> Vec<Arc<ToolSchema>> + Sync),
    ) -> Result<Vec<ToolCall>, EndReason> {
        let messages = enter(step, input).await?;
        let offered = offer(self.tools.schemas(step.agent.ctx()));
        let calls = self.asker.ask(step, messages, offered).await?;
        run_calls(&*self.tools, step, &calls, READS_AT_ONCE).await?;
        step.agent.session().append(&StepEnd(step.at));
        Ok(calls)
    }
}
