//! A loop for questions: one request to a turn, with no tools offered.

use std::sync::Arc;

use async_trait::async_trait;

use super::turn::{Asker, AskerServices, enter};
use crate::core::agent::{AgentLoop, Turn};
use crate::kernel::{Context, NoConfig, Plugin, Service};
use crate::log::{EndReason, Message};

pub struct ChatLoop(Asker);

impl Plugin for ChatLoop {
    const NAME: &str = "agent-loop-chat";
    const ABOUT: &str = "Runs a turn as one request, with no tools";
    const PROVIDES: &[&str] = &[<dyn AgentLoop>::NAME];
    type Inject = AskerServices;
    type Config = NoConfig;

    async fn apply(ctx: &Context, services: AskerServices, _: NoConfig) -> anyhow::Result<()> {
        Ok(ctx.provide::<dyn AgentLoop>(Arc::new(Self(services.into())))?)
    }
}

#[async_trait]
impl AgentLoop for ChatLoop {
    async fn run(&self, turn: &Turn, input: Vec<Message>) -> Result<(), EndReason> {
        let step = turn.step(1);
        let messages = enter(&step, input).await?;
        self.0.ask(&step, messages, Vec::new()).await?;
        Ok(())
    }
}
