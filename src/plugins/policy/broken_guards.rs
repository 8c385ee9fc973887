//! Stops a run, or asks, when a guard that the user set up does not hold.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::ensure;
use indexmap::IndexSet;
use parking_lot::Mutex;

use crate::core::agent::{Agent, PreStep};
use crate::kernel::{Context, Next, NoConfig, Plugin};
use crate::log::Message;
use crate::seams::guards::CheckGuards;
use crate::seams::launch::Notices;
use crate::seams::run::RunStarting;

pub struct BrokenGuards {
    notices: Arc<Notices>,
    /// What the user has agreed to go on without, until dsh exits.
    waived: Mutex<HashSet<String>>,
}

impl Plugin for BrokenGuards {
    const NAME: &str = "broken-guards";
    const ABOUT: &str = "Stops or asks when a guard, a hooks file or a safety setting is broken";
    type Inject = Arc<Notices>;
    type Config = NoConfig;

    async fn apply(ctx: &Context, notices: Arc<Notices>, _: NoConfig) -> anyhow::Result<()> {
        let this = Arc::new(Self { notices, waived: Mutex::default() });
        ctx.on_parallel(this.clone(), Self::before_run);
        ctx.intercept(this, Self::before_step);
        Ok(())
    }
}

impl BrokenGuards {
    async fn find(&self, agent: &Arc<Agent>) -> Vec<String> {
        let check = CheckGuards { agent: agent.clone(), broken: Vec::new() };
        let broken = agent.ctx().waterfall(check, async |check| check.broken).await;
        // Two plugins may have stumbled over one file.
        let distinct = IndexSet::<String>::from_iter(broken).into_iter();
        distinct.filter(|problem| !self.waived.lock().contains(problem)).collect()
    }

    async fn before_run(self: Arc<Self>, run: Arc<RunStarting>) -> anyhow::Result<()> {
        let broken = self.find(&run.agent).await;
        ensure!(broken.is_empty(), refusal(&broken));
        Ok(())
    }

    async fn before_step(
        self: Arc<Self>,
        event: PreStep,
        next: Next<PreStep>,
    ) -> Option<Vec<Message>> {
        let broken = self.find(&event.step.agent).await;
        if !broken.is_empty() {
            let choices = ["Stop", "Go on regardless"];
            if event.step.confirm("Not safe to go on", broken.join("\n"), choices).await
                != Some(true)
            {
                self.notices.post(refusal(&broken));
                return None;
            }
            self.waived.lock().extend(broken);
        }
        next.run(event).await
    }
}

fn refusal(broken: &[String]) -> String {
    format!("stopped, since it is not safe to go on: {}", broken.join("\n"))
}
