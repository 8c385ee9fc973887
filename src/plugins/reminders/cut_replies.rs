//! Has the model go on with a reply that the output limit cut off.

use std::sync::Arc;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::core::agent::{PerAgent, ReplyCut, Step};
use crate::kernel::{Context, Next, Plugin};
use crate::log::{AssistantMessage, Message, StepId};
use crate::seams::display::Shown;
use crate::seams::run::CONTINUE_CUT_REPLY;

#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Config {
    /// How many times in a row a reply that hits the output limit goes on.
    max_times: u32,
}

impl Default for Config {
    fn default() -> Self {
        Self { max_times: 3 }
    }
}

pub struct CutReplies {
    config: Config,
    streaks: PerAgent<Mutex<Streak>>,
}

/// Steps that were cut off one after another.
#[derive(Default)]
struct Streak {
    last: StepId,
    length: u32,
}

impl Plugin for CutReplies {
    const NAME: &str = CONTINUE_CUT_REPLY;
    const ABOUT: &str = "Has the model go on with a reply that hit the output limit";
    type Inject = ();
    type Config = Config;

    async fn apply(ctx: &Context, (): (), config: Config) -> anyhow::Result<()> {
        ctx.intercept(Arc::new(Self { config, streaks: PerAgent::new(ctx) }), Self::go_on);
        Ok(())
    }
}

impl CutReplies {
    async fn go_on(self: Arc<Self>, mut cut: ReplyCut, next: Next<ReplyCut>) -> Option<Message> {
        let agent = cut.step.agent.clone();
        let times = self.count(&cut.step);
        let most = self.config.max_times;
        if times <= most
            && let Some(reply) = agent.session().latest::<AssistantMessage>()
        {
            cut.message = Some(Message::context(Self::NAME, advice(&reply.message)));
        }
        let message = next.run(cut).await?;
        if agent.parent().is_none() {
            let news = format!("The reply hit the output limit, and goes on ({times} of {most})");
            agent.ctx().emit(&Shown::Say(news));
        }
        Some(message)
    }

    /// How many steps in a row have been cut off, with this one.
    fn count(&self, step: &Step) -> u32 {
        let streak = self.streaks.of(&step.agent);
        let mut streak = streak.lock();
        let before = if streak.last.next() == step.at { streak.length } else { 0 };
        *streak = Streak { last: step.at, length: before + 1 };
        streak.length
    }
}

fn advice(reply: &Message) -> &'static str {
    if reply.calls().next().is_some() {
        "Your reply hit the output limit, so none of its calls ran. Go on, in smaller pieces."
    } else if reply.text().trim().is_empty() {
        "You hit the output limit while reasoning. Go on, and reason more briefly."
    } else {
        "Your reply hit the output limit. Go on from its very last character: the parts are \
        joined as they are, so repeat nothing and add no preface."
    }
}
