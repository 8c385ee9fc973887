//! The default loop: ask the model, run its calls, and repeat while anything is owed.

use std::num::NonZeroUsize;
use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::turn::{Asker, AskerServices, enter, run_calls};
use crate::core::agent::{AgentLoop, Queue, ReplyCut, Turn, TurnStopping};
use crate::kernel::{Context, Live, Plugin, Service};
use crate::log::{EndReason, Message, StepEnd};
use crate::seams::tools::Tools;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Config {
    /// How many read-only tool calls may run at once. In a program or a script's loop it is 10.
    max_parallel_tool_calls: NonZeroUsize,
}

impl Default for Config {
    fn default() -> Self {
        Self { max_parallel_tool_calls: const { NonZeroUsize::new(10).expect("10 is not 0") } }
    }
}

pub struct ToolLoop {
    asker: Asker,
    tools: Arc<dyn Tools>,
    config: Live<Config>,
}

impl Plugin for ToolLoop {
    const NAME: &str = "agent-loop";
    const ABOUT: &str = "Runs a turn: asks the model and calls tools until it is done";
    const PROVIDES: &[&str] = &[<dyn AgentLoop>::NAME];
    type Inject = (AskerServices, Arc<dyn Tools>);
    type Config = Config;

    async fn apply(
        ctx: &Context,
        (asker, tools): Self::Inject,
        config: Config,
    ) -> anyhow::Result<()> {
        let this = Self { asker: asker.into(), tools, config: ctx.live(config) };
        Ok(ctx.provide::<dyn AgentLoop>(Arc::new(this))?)
    }
}

#[async_trait]
impl AgentLoop for ToolLoop {
    async fn run(&self, turn: &Turn, mut input: Vec<Message>) -> Result<(), EndReason> {
        let agent = &turn.agent;
        for number in 1.. {
            let step = turn.step(number);
            let messages = enter(&step, input).await?;
            let schemas = self.tools.schemas(agent.ctx());
            let calls = match self.asker.ask(&step, messages, schemas).await {
                Err(EndReason::MaxTokens) => {
                    let cut = ReplyCut { step: step.clone(), message: None };
                    let go_on = agent.ctx().waterfall(cut, async |cut| cut.message).await;
                    agent.send(Queue::NextStep, go_on.ok_or(EndReason::MaxTokens)?);
                    Vec::new()
                }
                asked => asked?,
            };
            let at_once = self.config.get().max_parallel_tool_calls;
            run_calls(&*self.tools, &step, &calls, at_once).await?;
            agent.session().append(&StepEnd(step.at));

            input = agent.claim_steering();
            let concluded_by_tool = agent.take_conclusion();
            let model_is_done = concluded_by_tool || calls.is_empty();
            if model_is_done && input.is_empty() {
                match agent.ctx().serial(TurnStopping(step)).await {
                    Some(message) => input.push(message),
                    None => break,
                }
            }
        }
        Ok(())
    }
}
